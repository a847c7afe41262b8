/* repeats.h - notices an unload or extract that is given twice.
 *
 * Rows have no LSNs to show an overlap by, so whole files are compared. Only those that agree in
 * size and in their first bytes are read through, each once.
 *
 * Ownership: paths are kept, not copied. Zero is empty.
 */
#pragma once

#include "base/file.h"
#include "base/map.h"

struct repeats {
    struct map by_inode;
    struct map by_start; /* The first file with that size and beginning. */
    struct map by_contents;
    struct map summed; /* The paths that are in `by_contents`. */
};

struct repeat {
    char *of;     /* The earlier file's path, or NULL. */
    bool is_copy; /* It has the same bytes, and is not the same file. */
};

MUST_USE bool repeats_add(struct repeats *r, char *path, const struct file *f, struct repeat *found,
                          struct error *err);
void repeats_free(struct repeats *r);
