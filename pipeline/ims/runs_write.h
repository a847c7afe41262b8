/* runs_write.h - run-length compression, as z/OS compression services do it. */
#pragma once

#include "base/buffer.h"

/* Appends the runs that stand for `data`, without the leading mark. */
void runs_compress(struct span data, struct buffer *to);
