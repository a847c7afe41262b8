/* simulate_image_plan.h - each layout, flattened once into a list of steps, with every table full.
 *
 * A row skips the steps of the views and occurrences that it lacks.
 */
#pragma once

#include "server/tools/simulate_image.h"
#include "server/tools/simulate_value.h"

/* Fields fall into this many sets, and an update changes one. Those in none never change. */
#define UPDATE_SETS 4U

enum fill_kind {
    FILL_VALUE,
    FILL_COUNT,      /* The object of a DEPENDING ON. */
    FILL_OCCURRENCE, /* Is there only if the count exceeds `number`. */
    FILL_VIEW,       /* Is there only if the row's choice among `limit` views is `number`. */
};

struct fill_step {
    enum fill_kind kind;
    uint32_t offset;
    struct value_source source; /* For a view or an occurrence, just its field. */
    uint32_t salt;              /* Steps with the same one draw the same numbers. */
    uint32_t number;
    uint32_t limit;
    uint32_t inner_steps; /* Those that follow, and belong to this view or occurrence. */
};

/* What other fields need one to be: the count of tables, or the control field of views. */
struct field_use {
    bool is_count;
    uint32_t min;
    uint32_t max;
    LIST(const struct view_choice *) choices;
};

struct image_plan {
    const struct description *type;
    LIST(struct fill_step) steps;
    LIST(struct fill_step) key_steps; /* Their offsets count from the start of the key. */
    uint64_t key_capacity;
    struct field_use *uses; /* By field index. */
    bool has_counts;
    LIST(uint32_t) short_sizes; /* Where a variable-length row may end early. */
};

struct image_maker {
    struct image_conf conf;
    struct arena arena;
    LIST(const struct vocabulary *) vocabularies;
    struct image_plan *plans; /* By description. */
    size_t plan_count;
};

static inline const struct view_choice *choice_of(const struct image_plan *p, const struct field *f)
{
    return p->type->rules[f->index].choice;
}
