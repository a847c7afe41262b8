/* record.h - a change as one Avro datum, in the order of the fields that its schema has. */
#pragma once

#include "pipeline/format/avro/image.h"
#include "pipeline/format/message/encoding.h"

void avro_compile(struct format *f, const struct avro_kernel *kernel);
