/* fit.h - finds a change's description, and checks that the description still fits it.
 *
 * A copybook that no longer fits gives plausible wrong values, so whatever the log can show of a
 * changed database stops the engine.
 *
 * Threads: a table is built once and shared. A version cache belongs to one thread.
 */
#pragma once

#include "conf/engine.h"
#include "pipeline/change/block.h"

/* A segment type, with the lengths that it can have. */
struct fit_entry {
    uint64_t database; /* The bytes of its names. */
    uint64_t segment;
    const struct description *description; /* NULL in an empty slot. */
    /* By enum operation: the script's one step, if all that it does is send the change on. */
    const struct step *sole_steps[3];
    uint32_t key_bytes;
    uint32_t min_bytes;
    uint32_t max_bytes;
    uint16_t dbd; /* Index in the engine's. */
    bool is_variable;
};

/* Open addressing; at most a quarter full, so that a miss is as quick as a hit. */
struct fit_table {
    struct fit_entry *entries;
    size_t mask;
};

/* The last version that was found right for a database. */
struct version_cache {
    uint64_t hash; /* 0 before the first. */
    uint8_t size;
    uint8_t bytes[UINT8_MAX];
};

void fit_table_build(struct fit_table *c, const struct engine_conf *conf);
void fit_table_free(struct fit_table *c);

static inline uint64_t name_bits(struct ims_name name)
{
    uint64_t bits;

    memcpy(&bits, &name, sizeof bits);
    return bits;
}

/* Its entry, else the empty slot where that would be. A described database has an entry with a
 * segment of 0, which is no name. */
static inline struct fit_entry *fit_table_slot(const struct fit_table *c, uint64_t database,
                                               uint64_t segment)
{
    const uint64_t mixed = (database * UINT64_C(0x9E3779B97F4A7C15)) ^ segment;

    for (size_t i = (mixed * UINT64_C(0xD6E8FEB86659FD93)) >> 44;; i++) {
        struct fit_entry *const e = &c->entries[i & c->mask];

        if ((e->database == database && e->segment == segment) || e->description == NULL)
            return e;
    }
}

/* These return false with a cause and a hint; the caller adds the position. */
COLD bool fit_refuse_segment(const struct change *c, struct error *err);
COLD bool fit_refuse_key(const struct fit_entry *e, const struct change *c, struct error *err);
COLD bool fit_refuse_length(const struct fit_entry *e, size_t size, struct error *err);
COLD bool fit_refuse_size_field(const struct fit_entry *e, struct span image, struct error *err);
MUST_USE bool fit_check_path(const struct fit_table *table, const struct fit_entry *e,
                             const struct change *c, struct error *err);
/* `*known` is the job's hash for the database. */
COLD bool fit_check_new_version(const struct fit_entry *e, struct span version,
                                struct version_cache *cache, uint64_t *known, struct error *err);

/* By words, since a call of memcmp() costs more than all the other checks together. */
static inline bool version_is_cached(struct span version, const struct version_cache *cache)
{
    const size_t last = version.size - sizeof(uint64_t);

    if (UNLIKELY(version.size != cache->size || version.size < sizeof(uint64_t)))
        return span_equal(version, span_of(cache->bytes, cache->size));

    bool is_same = memcmp(version.data + last, cache->bytes + last, sizeof(uint64_t)) == 0;
    for (size_t i = 0; is_same && i < last; i += sizeof(uint64_t))
        is_same = memcmp(version.data + i, cache->bytes + i, sizeof(uint64_t)) == 0;
    return is_same;
}

static inline bool fit_check_version(const struct fit_entry *e, struct span version,
                                     struct version_cache *cache, uint64_t *known,
                                     struct error *err)
{
    return LIKELY(cache->hash == *known && cache->hash != 0 && version_is_cached(version, cache)) ||
           fit_check_new_version(e, version, cache, known, err);
}

static inline bool fit_check_length(const struct fit_entry *e, size_t size, struct error *err)
{
    return LIKELY(size >= e->min_bytes && size <= e->max_bytes) || fit_refuse_length(e, size, err);
}

/* All that a preview can show. */
static inline bool fit_check_lengths(const struct fit_entry *e, const struct change *c,
                                     struct error *err)
{
    if (UNLIKELY(c->key_bytes != e->key_bytes) && (c->flags & CHANGE_HAS_KEY) != 0)
        return fit_refuse_key(e, c, err);
    return ((c->flags & CHANGE_HAS_AFTER) == 0 || fit_check_length(e, c->after_bytes, err)) &&
           ((c->flags & CHANGE_HAS_BEFORE) == 0 || fit_check_length(e, c->before_bytes, err));
}

/* Of a variable segment whose lengths fit. Cuts the before image to its size field. */
static inline bool fit_check_size_fields(const struct fit_entry *e, const struct change *c,
                                         struct span *before, struct error *err)
{
    if ((c->flags & CHANGE_HAS_AFTER) != 0 && load_be16(change_after(c).data) != c->after_bytes)
        return fit_refuse_size_field(e, change_after(c), err);
    if ((c->flags & CHANGE_HAS_BEFORE) == 0)
        return true;

    const size_t size = load_be16(before->data);
    if (size > before->size || (size < before->size && c->operation != OPERATION_UPDATE))
        return fit_refuse_size_field(e, *before, err);
    before->size = size;
    return fit_check_length(e, size, err);
}
