/* storage.h - the type, size and offset that IBM Enterprise COBOL gives each item.
 *
 * Addresses have 4 bytes and PIC N is national, as under the compiler's default options.
 */
#pragma once

#include "conf/copybook/entry.h"
#include "conf/layout_builder.h"

/* Sets an elementary field's type and size. `clauses` are its own, else its groups'. */
MUST_USE bool storage_describe(struct field *f, const struct entry *entry,
                               const struct inherited *clauses, struct error *err);
/* The multiple of bytes at which SYNCHRONIZED puts an elementary field. */
uint8_t storage_boundary(const struct field *f);
/* Sets every offset, and the size of every group. `boundaries` has, for each field's index, that
 * of an elementary field, or the largest in a group; 1 where there is no SYNCHRONIZED. */
MUST_USE bool storage_place(struct field *root, const uint8_t *boundaries, struct error *err);
