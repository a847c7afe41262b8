/* difference.h - how two sets of descriptions read the same bytes differently.
 *
 * Ownership: texts live in the arena given; the caller frees the list's items.
 */
#pragma once

#include "conf/engine.h"

enum difference_kind {
    /* These leave every value that is still delivered as it was. */
    DIFFERENCE_SEGMENT_ADDED,
    DIFFERENCE_SEGMENT_REMOVED,
    DIFFERENCE_RENAMED,
    DIFFERENCE_REMOVED,
    /* These do not. */
    DIFFERENCE_SEGMENT_CHANGED,
    DIFFERENCE_ADDED,
    DIFFERENCE_MOVED,
    DIFFERENCE_CHANGED,
};

struct difference {
    enum difference_kind kind;
    const struct description *description; /* The new one, if there is one. */
    const struct field *before;            /* Each NULL where there is none. */
    const struct field *after;
    const char *text; /* For people, without the segment's name. */
};

typedef LIST(struct difference) difference_list;

static inline bool difference_alters_values(const struct difference *d)
{
    return d->kind >= DIFFERENCE_SEGMENT_CHANGED;
}

/* The description in `other` that stands where `d` does in `own`, or NULL. */
const struct description *description_counterpart(const struct engine_conf *own,
                                                  const struct description *d,
                                                  const struct engine_conf *other);
/* Appends them, those of one description together. */
void differences_find(struct arena *arena, const struct engine_conf *before,
                      const struct engine_conf *after, difference_list *found);
