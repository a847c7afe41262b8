/* soundness.h - whether a block that comes from outside has the structure that block.h promises. */
#pragma once

#include "pipeline/change/block.h"

/* Its `size_bytes` of entries must be readable; nothing else is assumed. */
bool block_is_sound(const struct block *b);

static inline bool is_entry_size(uint64_t size, uint64_t least, uint64_t room)
{
    return size >= least && size <= room && size % ENTRY_ALIGNMENT == 0;
}
