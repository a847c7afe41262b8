/* byte_order.h - a block as a machine of the other byte order would hold it. */
#pragma once

#include "pipeline/change/block.h"

#define MACHINE_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/* Both work in place. Nothing can read a foreign block until it is made native again. */
void block_make_foreign(struct block *b);
/* Keeps within `stored_bytes`, which cover at least the header, whatever the block holds. */
void block_make_native(struct block *b, size_t stored_bytes);
