/* followers.h - finds the changes that are so like one before them that they need no checks of
 * their own, and can be formatted together. Loads and batch jobs consist of little else.
 *
 * Their places are worked out, not read, so that no load waits for the one before.
 */
#pragma once

#include "pipeline/format/message/record.h"
#include "pipeline/script/fit.h"

#define FOLLOWERS_LEAST 3 /* With fewer changes left, a unit is not worth searching. */
#define FOLLOWERS_MOST 15 /* So that those that were compared are still in the cache. */

static inline bool changes_are_alike(const struct change *c, const struct change *fitted,
                                     const struct version_cache *cache)
{
    const size_t lengths_at = offsetof(struct change, key_bytes);

    return memcmp(c, fitted, offsetof(struct change, stck)) == 0 &&
           memcmp((const uint8_t *)c + lengths_at, (const uint8_t *)fitted + lengths_at,
                  sizeof *c - lengths_at) == 0 &&
           c->path_count == 0 &&
           (c->version_bytes == 0 || version_is_cached(change_version(c), cache));
}

static inline const void *follower_place(const void *first, size_t stride_bytes, uint32_t number)
{
    return (const uint8_t *)first + number * stride_bytes;
}

static inline uint32_t followers_in_unit(const struct record *r, const struct version_cache *cache)
{
    const uint32_t later = r->unit->change_count - 1 - (r->index - r->unit->first.index);
    const uint32_t most = later < FOLLOWERS_LEAST ? 0 : MIN(later, (uint32_t)FOLLOWERS_MOST);
    uint32_t count = 0;

    while (count < most &&
           changes_are_alike(follower_place(r->change, r->change->size_bytes, count + 1), r->change,
                             cache))
        count++;
    return count;
}

/* Each row of an extract is a unit. Rows have no file to be counted under, and are never late. */
static inline uint32_t followers_among_rows(const struct record *r, const struct unit *end,
                                            const struct version_cache *cache)
{
    const struct unit *const first = r->unit;
    uint32_t count = 0;

    for (; count < FOLLOWERS_MOST; count++) {
        const struct unit *const u = follower_place(first, first->size_bytes, count + 1);

        if (u == end || u->size_bytes != first->size_bytes || u->change_count != 1 ||
            u->flags != first->flags || !changes_are_alike(unit_first_change(u), r->change, cache))
            break;
    }
    return count;
}

/* For a change of a fixed-length segment that has just been found to fit, by this cache. */
static inline uint32_t followers_count(const struct record *r, const struct unit *end,
                                       const struct version_cache *cache)
{
    return (r->unit->flags & UNIT_ROWS) != 0 && r->unit->change_count == 1
               ? followers_among_rows(r, end, cache)
               : followers_in_unit(r, cache);
}
