/* simulate_random.h - seeded numbers, the same on every machine (SplitMix64).
 *
 * Neighbouring seeds give unrelated sequences, so a value can be drawn afresh from what names it.
 */
#pragma once

#include "base/compiler.h"

struct random {
    uint64_t state;
};

static inline uint64_t random_next(struct random *r)
{
    uint64_t z = r->state += UINT64_C(0x9E3779B97F4A7C15);

    z = (z ^ z >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    z = (z ^ z >> 27) * UINT64_C(0x94D049BB133111EB);
    return z ^ z >> 31;
}

/* A seed made of two numbers. */
static inline uint64_t random_mix(uint64_t a, uint64_t b)
{
    return random_next(&(struct random){a}) ^ b;
}

static inline uint32_t random_below(struct random *r, uint32_t limit)
{
    return (uint32_t)((random_next(r) >> 32) * limit >> 32);
}

/* Both ends included. */
static inline uint32_t random_between(struct random *r, uint32_t low, uint32_t high)
{
    return low + random_below(r, high - low + 1);
}

static inline bool random_percent(struct random *r, uint64_t percent)
{
    return percent > 0 && random_below(r, 100) < percent;
}
