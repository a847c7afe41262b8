#include "pipeline/change/block.h"

#include "base/memory.h"

struct block *block_create(size_t capacity_bytes)
{
    struct block *const b = memory_resize(NULL, 1, sizeof *b + capacity_bytes + BLOCK_SLACK_BYTES);

    ASSERT(capacity_bytes <= UINT32_MAX);
    *b = (struct block){.capacity_bytes = (uint32_t)capacity_bytes};
    return b;
}
