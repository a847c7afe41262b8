/* check_resolution.h - Avro's rules of schema resolution, for the types that Weir's schemas use. */
#pragma once

#include "base/buffer.h"

/* Whether the reader's schema can read every datum of the writer's. If not, appends the first
 * obstacle and its path. Each is the JSON of one of Weir's schemas. */
bool resolution_succeeds(const char *writer, const char *reader, struct buffer *obstacle);
