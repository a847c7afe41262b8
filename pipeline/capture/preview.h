/* preview.h - the shapes of the changes in a unit that is too large for a block (UNIT_PREVIEW). */
#pragma once

#include "pipeline/capture/store.h"

/* Appends the preview's changes to `to`. It reads every chunk, so a spilled unit that would not
 * read back fails before any of it is released. */
MUST_USE bool preview_build(struct store *store, const struct holding *changes, struct buffer *to,
                            uint32_t *count, struct error *err);
