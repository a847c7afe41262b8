/* avro_files.h - targets that write Avro datums to container files. NULL on error. */
#pragma once

#include "pipeline/target/target.h"

/* One container. With several descriptions, its schema is the union of theirs. */
struct target *avro_file_open(const struct target_conf *conf, struct error *err);
/* A chain of containers for each description. */
struct target *avro_chains_open(const struct target_conf *conf, struct error *err);
