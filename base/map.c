#include "base/map.h"

#include <stdlib.h>
#include <xxhash.h>

struct map_entry {
    struct span key; /* No data marks a free entry. */
    void *value;
};

/* The key's entry, or the free one where it belongs. The map is never more than half full. */
static struct map_entry *probe(const struct map *m, struct span key)
{
    for (size_t i = (size_t)XXH3_64bits(key.data, key.size);; i++) {
        struct map_entry *const entry = &m->entries[i & (m->capacity - 1)];

        if (entry->key.data == NULL || span_equal(entry->key, key))
            return entry;
    }
}

static void grow(struct map *m)
{
    const struct map old = *m;

    m->capacity = MAX(2 * old.capacity, (size_t)16);
    m->entries = NEW_ARRAY(struct map_entry, m->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].key.data != NULL)
            *probe(m, old.entries[i].key) = old.entries[i];
    free(old.entries);
}

void *map_get(const struct map *m, struct span key)
{
    return m->count > 0 ? probe(m, key)->value : NULL;
}

void **map_slot(struct map *m, struct span key)
{
    if (2 * m->count >= m->capacity)
        grow(m);

    struct map_entry *const entry = probe(m, key);
    if (entry->key.data == NULL) {
        entry->key = span_of(arena_copy(&m->keys, key), key.size);
        m->count++;
    }
    return &entry->value;
}

void map_free(struct map *m)
{
    free(m->entries);
    arena_free(&m->keys);
    *m = (struct map){0};
}
