/* lanes.h - tables of 64 bytes, into which plans are compiled for the vector kernels. */
#pragma once

#include "base/memory.h"

#define LANES 64
/* A plan with more is left to the portable kernel, whose tables are the smallest. */
#define KERNEL_SLOTS_MAX 65535

struct lanes {
    _Alignas(LANES) uint8_t bytes[LANES];
};

/* A byte for each byte of a code page. */
struct table {
    _Alignas(LANES) uint8_t bytes[256];
};

/* Zeroed, and aligned for vectors. */
static inline void *lanes_array(struct arena *arena, size_t count, size_t size)
{
    uint8_t *const room = arena_zeroed(arena, count * size + LANES, 1);

    return room + -(uintptr_t)room % LANES;
}

/* The lanes from `start` up to `end`. */
static inline uint64_t lane_range(size_t start, size_t end)
{
    return start < end ? UINT64_MAX >> (LANES - (end - start)) << start : 0;
}
