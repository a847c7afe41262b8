/* map.h - a table from bytes to pointers, for names and other keys off the hot path.
 *
 * Zero is an empty map. Keys are copied; values are the caller's. Nothing is ever removed.
 */
#pragma once

#include "base/memory.h"

struct map {
    struct map_entry *entries;
    size_t count;
    size_t capacity;
    struct arena keys;
};

void *map_get(const struct map *m, struct span key); /* NULL if absent. */
/* Where the key's value is kept: NULL for a new key. Valid until the next call. */
void **map_slot(struct map *m, struct span key);
void map_free(struct map *m);
