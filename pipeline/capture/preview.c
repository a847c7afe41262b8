#include "pipeline/capture/preview.h"

#include "base/map.h"

/* Changes that differ only in the lengths of their images are one kind. It is shown twice, with
 * its least lengths and its greatest: if those fit a segment, so do all between. */
struct kind {
    struct change least;
    struct change most;
    struct span version;
    struct kind *next;
};

struct kinds {
    struct map by_shape;
    struct arena arena;
    struct kind *first;
    struct kind **end;
};

/* memcmp() would read far enough ahead to miss the cache. */
static bool is_same_version(struct span a, struct span b)
{
    size_t same = 0;

    while (same < MIN(a.size, b.size) && a.data[same] == b.data[same])
        same++;
    return same == a.size && same == b.size;
}

static bool is_of_kind(const struct change *c, const struct kind *k)
{
    return ims_name_equal(c->segment, k->least.segment) &&
           ims_name_equal(c->database, k->least.database) && c->operation == k->least.operation &&
           c->flags == k->least.flags && c->key_bytes == k->least.key_bytes &&
           c->path_count == k->least.path_count && is_same_version(change_version(c), k->version);
}

static struct kind *kind_of(struct kinds *kinds, const struct change *c)
{
    uint8_t key[sizeof *c + UINT8_MAX];
    struct change shape = *c;

    shape.size_bytes = (uint32_t)ROUND_UP(sizeof *c + c->version_bytes, ENTRY_ALIGNMENT);
    shape.stck = shape.path_bytes = shape.after_bytes = shape.before_bytes = 0;
    memcpy(mempcpy(key, &shape, sizeof shape), change_version(c).data, c->version_bytes);

    void **const slot = map_slot(&kinds->by_shape, span_of(key, sizeof shape + c->version_bytes));
    if (*slot == NULL) {
        struct kind *const k = ARENA_NEW(&kinds->arena, struct kind);

        k->least = *c;
        k->least.size_bytes = shape.size_bytes;
        k->most = k->least;
        k->version = span_of(arena_copy(&kinds->arena, change_version(c)), c->version_bytes);
        *slot = *kinds->end = k;
        kinds->end = &k->next;
    }
    return *slot;
}

static void note_changes(struct kinds *kinds, struct span changes)
{
    struct kind *k = NULL;

    for (size_t at = 0; at < changes.size;) {
        const struct change *const c = change_ahead(changes, at);

        if (k == NULL || !is_of_kind(c, k))
            k = kind_of(kinds, c);
        k->least.after_bytes = MIN(k->least.after_bytes, c->after_bytes);
        k->least.before_bytes = MIN(k->least.before_bytes, c->before_bytes);
        k->most.after_bytes = MAX(k->most.after_bytes, c->after_bytes);
        k->most.before_bytes = MAX(k->most.before_bytes, c->before_bytes);
        at += c->size_bytes;
    }
}

static void add_shape(struct buffer *to, const struct change *c, struct span version)
{
    uint8_t *const entry = memset(buffer_extend(to, c->size_bytes), 0, c->size_bytes);

    memcpy(mempcpy(entry, c, sizeof *c), version.data, version.size);
}

bool preview_build(struct store *store, const struct holding *changes, struct buffer *to,
                   uint32_t *count, struct error *err)
{
    struct kinds kinds = {.end = &kinds.first};
    bool ok = true;

    for (size_t i = 0; ok && i < holding_chunk_count(changes); i++) {
        struct span chunk;

        ok = holding_read(store, changes, i, &chunk, err);
        if (ok)
            note_changes(&kinds, chunk);
    }
    *count = 0;
    for (const struct kind *k = kinds.first; k != NULL; k = k->next) {
        const bool varies = memcmp(&k->least, &k->most, sizeof k->most) != 0;

        add_shape(to, &k->least, k->version);
        if (varies)
            add_shape(to, &k->most, k->version);
        *count += 1U + varies;
    }
    map_free(&kinds.by_shape);
    arena_free(&kinds.arena);
    return ok;
}
