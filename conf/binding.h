/* binding.h - ties a copybook to the segment that it describes. */
#pragma once

#include "base/map.h"
#include "conf/dbd.h"

struct binding {
    size_t dbd; /* Its index among those searched. */
    const struct segment *segment;
};

/* DBDs, with their segments by name. Zero is empty. */
struct binder {
    LIST(const struct dbd *) dbds;
    struct map by_name;
    struct arena arena;
};

void binder_add(struct binder *b, const struct dbd *dbd);
void binder_free(struct binder *b);

/* Finds a segment by its name, in any letter case. `how_to_choose` is the hint for one that
 * several of the DBDs have. */
MUST_USE bool binding_find(const struct binder *b, const char *name, struct where at,
                           const char *how_to_choose, struct binding *found, struct error *err);
/* Likewise, in one DBD. NULL on error. */
const struct segment *binding_find_in(const struct dbd *dbd, const char *name, struct where at,
                                      struct error *err);

/* The segment's name, with its database's in front if another of the DBDs has the same one. */
const char *binding_alias(const struct binder *b, struct binding own, struct arena *arena);

/* Refuses a layout that cannot fit the segment, or that leaves out a variable one's size field. */
MUST_USE bool binding_check(const struct layout *layout, const struct segment *segment,
                            struct error *err);
