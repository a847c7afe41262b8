/* view.h - when an invalid field of a REDEFINES view counts as invalid.
 *
 * It is excused if a sibling of a view that it lies in covers its bytes, shows something, and has
 * no invalid field of its own that counts. A view that its control field chose has no such excuse.
 */
#pragma once

#include "pipeline/format/plan/walk.h"

static inline void view_mark_unfit(struct walk *w, const struct view *v, uint32_t occurrence)
{
    while (UNLIKELY(w->unfit.count < w->plan->view_instances))
        *LIST_ADD(&w->unfit) = 0;
    w->unfit.items[v->first_instance + occurrence] = w->stamp;
}

/* Sets `is_excused` in the walk's faults. */
void view_excuse_faults(struct walk *w);
