/* binding.h - ties a copybook to the segment that it describes. */
#pragma once

#include "conf/dbd.h"

struct binding {
    size_t dbd; /* Its index among those searched. */
    const struct segment *segment;
};

/* Finds a segment by its name, in any letter case. `how_to_choose` is the hint for one that
 * several of the DBDs have. */
MUST_USE bool binding_find(const struct dbd *const *dbds, size_t dbd_count, const char *name,
                           struct where at, const char *how_to_choose, struct binding *found,
                           struct error *err);

/* The segment's name, with its database's in front if another of the DBDs has the same one. */
const char *binding_alias(const struct dbd *const *dbds, size_t dbd_count, struct binding b,
                          struct arena *arena);

/* Refuses a layout that cannot fit the segment, or that leaves out a variable one's size field. */
MUST_USE bool binding_check(const struct layout *layout, const struct segment *segment,
                            struct error *err);
