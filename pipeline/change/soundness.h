/* soundness.h - whether a block that comes from outside has the structure that block.h promises. */
#pragma once

#include "pipeline/change/block.h"

/* Its `size_bytes` of entries must be readable; nothing else is assumed. */
bool block_is_sound(const struct block *b);
