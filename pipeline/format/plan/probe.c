#include "pipeline/format/plan/probe.h"

#include <stdlib.h>

const struct plan *probe_compile(struct arena *arena, const struct layout *layout,
                                 const struct codepage *codepage, const struct field *field,
                                 const struct output_options *options, struct error *err)
{
    bool *const only = NEW_ARRAY(bool, layout->field_count);
    struct field_rule *const no_rules = NEW_ARRAY(struct field_rule, layout->field_count);

    only[field->index] = true;

    const struct plan_request request = {layout,  no_rules,     codepage,
                                         options, .only = only, .is_flat = true};
    const struct plan *const plan = plan_compile(arena, &request, err);
    free(only);
    free(no_rules);
    return plan;
}

enum probe_result probe_read(struct walk *w, const struct plan *probe, struct span record,
                             struct value *value)
{
    walk_begin(w, probe, record, false);
    for (size_t i = 0; i < w->moves.count; i++) {
        const struct move *const m = &w->moves.items[i];

        if (m->kind == MOVE_VALUE) {
            walk_value(w, m->at, m->is_lost, value);
            if (value->kind != VALUE_NULL)
                return PROBE_FOUND;
            return w->faults.count > 0 ? PROBE_INVALID : PROBE_ABSENT;
        }
    }
    value->kind = VALUE_NULL;
    return PROBE_ABSENT;
}
