/* preview.h - the shapes of the changes in a unit that is too large for a block (UNIT_PREVIEW). */
#pragma once

#include "pipeline/capture/store.h"
#include "pipeline/change/block.h"

/* A large unit has left the cache, and each change says where the next is. So a walk through it
 * fetches ahead, guessing that the changes to come are as long as this one. */
static inline const struct change *change_ahead(struct span changes, size_t at)
{
    const struct change *const c = (const void *)(changes.data + at);

    __builtin_prefetch(changes.data + MIN(at + 32 * (size_t)c->size_bytes, changes.size));
    return c;
}

/* Appends the preview's changes to `to`. It reads every chunk, so a spilled unit that would not
 * read back fails before any of it is released. */
MUST_USE bool preview_build(struct store *store, const struct holding *changes, struct buffer *to,
                            uint32_t *count, struct error *err);
