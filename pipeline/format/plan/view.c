#include "pipeline/format/plan/view.h"

/* A fault as one of the views around it sees it. */
struct sighting {
    const struct view *view;
    uint32_t occurrence; /* Of the view. */
    uint32_t start;      /* Of its bytes, in the view's first occurrence. */
    uint32_t end;
};

/* False if it is already excused, or lies in no view of that depth. */
static inline bool sight(const struct fault *f, uint32_t depth, struct sighting *s)
{
    const struct node *const node = f->at.node;
    const struct view *v = node->view;

    if (f->is_excused || v == NULL || v->depth < depth)
        return false;
    while (v->depth > depth)
        v = v->outer;
    *s = (struct sighting){v, f->at.ordinal, node->field->offset};

    /* Takes off the subscripts of the tables within the view. An array is not within itself. */
    const struct field *table = node->kind == NODE_ARRAY ? node->field->parent : node->field;
    for (; s->occurrence > 0 && table != v->field->parent; table = table->parent) {
        if (table->is_table) {
            s->start += s->occurrence % table->occurs_max * table->size_bytes;
            s->occurrence /= table->occurs_max;
        }
    }
    s->end = s->start + f->size_bytes;
    return true;
}

static bool fits(const struct walk *w, const struct view *v, uint32_t occurrence)
{
    return v->shows_values && w->unfit.items[v->first_instance + occurrence] != w->stamp;
}

static bool covers(const struct field *f, const struct sighting *s)
{
    return s->start == s->end ||
           (f->offset <= s->start && s->end <= f->offset + f->size_bytes * f->occurs_max);
}

static const struct view *first_that_fits(const struct walk *w, const struct view *from,
                                          uint32_t occurrence)
{
    while (from != NULL && !fits(w, from, occurrence))
        from = from->next;
    return from;
}

static void excuse_at_depth(struct walk *w, uint32_t depth)
{
    struct fault *const end = w->faults.items + w->faults.count;
    struct sighting last = {0};
    const struct view *fitting = NULL;
    struct sighting s;

    for (const struct fault *f = w->faults.items; f != end; f++)
        if (sight(f, depth, &s))
            view_mark_unfit(w, s.view, s.occurrence);
    for (struct fault *f = w->faults.items; f != end; f++) {
        if (!sight(f, depth, &s) || s.view->is_chosen)
            continue;
        /* The faults of one set come together, so its views are searched about once. */
        if (last.view == NULL || last.view->first != s.view->first ||
            last.occurrence != s.occurrence)
            fitting = first_that_fits(w, s.view->first, s.occurrence);
        last = s;
        for (const struct view *v = fitting; v != NULL && !f->is_excused; v = v->next)
            f->is_excused = covers(v->field, &s) && fits(w, v, s.occurrence);
    }
}

void view_excuse_faults(struct walk *w)
{
    for (uint32_t depth = w->plan->view_depth; depth > 0 && w->faults.count > 0; depth--)
        excuse_at_depth(w, depth);
}
