/* text_files.h - targets that write messages as they are, one after another. NULL on error. */
#pragma once

#include "pipeline/target/target.h"

struct target *text_file_open(const struct target_conf *conf, struct error *err);
struct target *text_chain_open(const struct target_conf *conf, struct error *err);

/* Creates a target's one file, or resumes it at the extent in its state. A survey gets no writer.
 */
MUST_USE bool text_file_writer(const struct target_conf *conf, struct writer **writer,
                               struct error *err);
