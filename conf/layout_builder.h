/* layout_builder.h - what copybooks and DBDs share in making a layout.
 *
 * A parser adds fields and fills in their types, offsets and sizes. The builder links and numbers
 * them, gives them their labels and holds them to the limits.
 *
 * Ownership: fields and the layout live in the arena, as must the names given; the builder itself
 *            needs no freeing.
 */
#pragma once

#include "base/memory.h"
#include "conf/layout.h"

struct layout_builder {
    struct arena *arena;
    struct field *root; /* A made group, for the outermost fields. */
    size_t field_count;
};

/* `name` is the root's, and the layout's. */
struct layout_builder layout_begin(struct arena *arena, const char *name, struct where at);
/* A new last child of `parent`: a group that is no table, until the caller says otherwise. A NULL
 * name makes a filler. NULL, with the error set, past the limit of fields or of depth. */
struct field *layout_add(struct layout_builder *b, const struct field *parent, const char *name,
                         struct where at, struct error *err);
/* A field that a link leads to, to be changed before layout_finish(). Accepts NULL. */
struct field *layout_edit(const struct field *f);
/* Refuses a field that would end past LAYOUT_BYTES_MAX; call it before narrowing a size. */
MUST_USE bool layout_check_end(const struct field *f, uint64_t end_offset, struct error *err);
/* `root` is `b->root`, or a group that is its only child. Its size, which the caller has set, is
 * the layout's. NULL, with the error set, past the limits. */
const struct layout *layout_finish(struct layout_builder *b, struct field *root, struct error *err);

/* Lower snake case, and a legal Avro name: each character but a letter or digit becomes `_`, and
 * a leading digit gets `_` in front. The colons of a :TAG: are dropped. */
const char *layout_label(struct arena *arena, const char *name);
