#include "pipeline/script/reach.h"

#include "base/map.h"

#include <stdlib.h>

/* Each step once, though the paths through them may be very many. */
struct survey {
    LIST(const struct step *) steps;
    struct map seen;
};

static void visit(struct survey *survey, const struct step *s)
{
    if (s == NULL || map_get(&survey->seen, span_of(s, sizeof *s)) != NULL)
        return;
    *map_slot(&survey->seen, span_of(s, sizeof *s)) = survey;
    *LIST_ADD(&survey->steps) = s;
}

void reach_find(const struct step *first, uint64_t *targets)
{
    struct survey survey = {0};
    uint64_t routes[DATASTORES_MAX] = {0};

    visit(&survey, first);
    for (size_t i = 0; i < survey.steps.count; i++) {
        const struct step *const s = survey.steps.items[i];

        if (s->kind == STEP_ROUTE)
            routes[s->target] |= UINT64_C(1) << s->route;
        visit(&survey, s->next);
        visit(&survey, s->otherwise);
    }
    for (size_t i = 0; i < survey.steps.count; i++) {
        const struct step *const s = survey.steps.items[i];

        if (s->kind == STEP_REPLICATE)
            targets[s->description->index] |=
                s->is_routed ? routes[s->target] : UINT64_C(1) << s->target;
    }
    map_free(&survey.seen);
    free(survey.steps.items);
}
