/* probe.h - looks at one of a record's fields without formatting it.
 *
 * Ownership: a probe lives in the arena that it was compiled in, and is shared between threads.
 *            Each thread brings a `struct walk` of its own: zero at first, then walk_free().
 */
#pragma once

#include "pipeline/format/plan/walk.h"

enum probe_result { PROBE_FOUND, PROBE_ABSENT, PROBE_INVALID };

/* For one named elementary field, at its first occurrence. The options apply, but no rule does: it
 * is read whatever view is chosen, and is not concealed. NULL on error. */
const struct plan *probe_compile(struct arena *arena, const struct layout *layout,
                                 const struct codepage *codepage, const struct field *field,
                                 const struct output_options *options, struct error *err);
/* The value is a decimal, a float or text; decimal_put() spells the first two. A pseudo null is
 * absent. */
enum probe_result probe_read(struct walk *w, const struct plan *probe, struct span record,
                             struct value *value);
