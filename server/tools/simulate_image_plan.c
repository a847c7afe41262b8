#include "server/tools/simulate_image_plan.h"

#include <stdlib.h>

#define ENOUGH_KEYS UINT64_C(1000000000)

static const struct vocabulary *vocabulary_for(struct image_maker *m, uint16_t ccsid)
{
    for (size_t i = 0; i < m->vocabularies.count; i++)
        if (m->vocabularies.items[i]->ccsid == ccsid)
            return m->vocabularies.items[i];
    return *LIST_ADD(&m->vocabularies) = vocabulary_create(&m->arena, ccsid);
}

static struct value_source source_for(struct image_maker *m, const struct image_plan *p,
                                      const struct field *f)
{
    const bool has_own_page = f->type == FIELD_TEXT && f->ccsid != 0;
    const uint16_t ccsid = has_own_page ? f->ccsid : p->type->codepage->ccsid;

    return value_source_of(f, vocabulary_for(m, f->type == FIELD_NATIONAL ? CCSID_UTF8 : ccsid));
}

static bool overlaps(uint32_t a, uint32_t a_bytes, uint32_t b, uint32_t b_bytes)
{
    return a < b + b_bytes && b < a + a_bytes && a_bytes > 0 && b_bytes > 0;
}

static void add_value(struct image_maker *m, struct image_plan *p, const struct field *f,
                      uint32_t offset)
{
    const struct segment *const s = p->type->segment;
    const bool is_count = p->uses[f->index].is_count;
    struct fill_step step = {
        .kind = is_count ? FILL_COUNT : FILL_VALUE,
        .offset = offset,
        .source = source_for(m, p, f),
        .salt = is_count ? f->index : (uint32_t)(p->type->layout->field_count + p->steps.count),
    };

    if (!is_count && s->key_bytes > 0 && offset >= s->key_offset &&
        offset + f->size_bytes <= s->key_offset + s->key_bytes) {
        step.offset -= s->key_offset;
        step.salt += (uint32_t)p->key_steps.count;
        *LIST_ADD(&p->key_steps) = step;
    } else if (is_count || (f->label != NULL && p->uses[f->index].choices.count == 0)) {
        const bool is_text = f->type == FIELD_TEXT;

        step.source.accent_percent = is_text ? (uint8_t)m->conf.accent_percent : 0;
        step.source.invalid_percent = (uint8_t)m->conf.invalid_percent;
        *LIST_ADD(&p->steps) = step;
    }
}

static size_t open_step(struct image_plan *p, struct fill_step step)
{
    *LIST_ADD(&p->steps) = step;
    return p->steps.count - 1;
}

static void close_step(struct image_plan *p, size_t at)
{
    p->steps.items[at].inner_steps = (uint32_t)(p->steps.count - at - 1);
}

static void add_children(struct image_maker *m, struct image_plan *p, const struct field *group,
                         uint32_t shift);

/* `shift` is how far the occurrences around the field lie from their first ones. */
static void add_field(struct image_maker *m, struct image_plan *p, const struct field *f,
                      uint32_t shift)
{
    for (uint32_t i = 0; i < f->occurs_max; i++, shift += f->size_bytes) {
        const struct fill_step occurrence = {FILL_OCCURRENCE, .source.field = f, .number = i};
        const size_t at = f->depending_on != NULL ? open_step(p, occurrence) : 0;

        if (f->type == FIELD_GROUP)
            add_children(m, p, f, shift);
        else
            add_value(m, p, f, f->offset + shift);
        if (f->depending_on != NULL)
            close_step(p, at);
    }
}

static bool holds_count(const struct image_plan *p, const struct field *f)
{
    for (const struct field *child = f->first_child; child != NULL; child = child->next_sibling)
        if (holds_count(p, child))
            return true;
    return p->uses[f->index].is_count;
}

static void add_view(struct image_maker *m, struct image_plan *p, struct fill_step view,
                     uint32_t shift)
{
    const size_t at = open_step(p, view);

    add_field(m, p, view.source.field, shift);
    close_step(p, at);
}

/* The place of a choice among those of its control field, or their count if it is new. */
static uint32_t choice_number(const struct field_use *control, const struct view_choice *choice)
{
    uint32_t number = 0;

    while (number < control->choices.count &&
           !span_equal(control->choices.items[number]->values[0], choice->values[0]))
        number++;
    return number;
}

/* A view that a control field chooses. Each row makes one choice for each control field. */
static void add_case(struct image_maker *m, struct image_plan *p, const struct field *f,
                     uint32_t shift)
{
    const struct view_choice *const choice = choice_of(p, f);
    const struct field_use *const control = &p->uses[choice->control->index];

    add_view(m, p,
             (struct fill_step){FILL_VIEW, .source.field = f, .salt = choice->control->index,
                                .number = choice_number(control, choice),
                                .limit = (uint32_t)control->choices.count},
             shift);
}

static const struct field *next_view(const struct image_plan *p, const struct field *view)
{
    const struct field *const next = view->next_sibling;

    return next != NULL && next->redefines != NULL && choice_of(p, next) == NULL ? next : NULL;
}

/* Rows differ in which view they fill, unless the first holds a key or a count. The fields of a DBD
 * may overlap in part, so there the first is the only one that is safe. */
static void add_views(struct image_maker *m, struct image_plan *p, const struct field *first,
                      uint32_t shift)
{
    const struct segment *const s = p->type->segment;
    const uint32_t bytes = first->size_bytes * first->occurs_max;
    struct fill_step view = {FILL_VIEW, .salt = first->index};

    for (const struct field *v = first; v != NULL; v = next_view(p, v))
        view.limit++;
    if (view.limit == 1 || p->type->layout == s->layout || holds_count(p, first) ||
        overlaps(first->offset + shift, bytes, s->key_offset, s->key_bytes)) {
        add_field(m, p, first, shift);
        return;
    }
    for (const struct field *v = first; v != NULL; v = next_view(p, v), view.number++) {
        view.source.field = v;
        add_view(m, p, view, shift);
    }
}

static void add_children(struct image_maker *m, struct image_plan *p, const struct field *group,
                         uint32_t shift)
{
    for (const struct field *f = group->first_child; f != NULL; f = f->next_sibling)
        if (choice_of(p, f) != NULL)
            add_case(m, p, f, shift);
        else if (f->redefines == NULL && f != p->type->segment->raw)
            add_views(m, p, f, shift);
}

static void note_table(struct field_use *count, const struct field *table)
{
    count->max = count->is_count ? MIN(count->max, table->occurs_max) : table->occurs_max;
    count->min = MIN(MAX(count->min, table->occurs_min), count->max);
    count->is_count = true;
}

static void note_choice(struct field_use *control, const struct view_choice *choice)
{
    if (choice_number(control, choice) == control->choices.count)
        *LIST_ADD(&control->choices) = choice;
}

static void find_uses(struct image_plan *p)
{
    const struct layout *const layout = p->type->layout;

    p->uses = NEW_ARRAY(struct field_use, layout->field_count);
    for (size_t i = 0; i < layout->field_count; i++) {
        const struct field *const f = layout->fields[i];
        const struct view_choice *const choice = choice_of(p, f);

        if (f->depending_on != NULL)
            note_table(&p->uses[f->depending_on->index], f);
        if (choice != NULL)
            note_choice(&p->uses[choice->control->index], choice);
        p->has_counts |= f->depending_on != NULL;
    }
}

/* The last fields of the key count the rows; once they can count enough, the others vary freely. */
static void plan_key(struct image_maker *m, struct image_plan *p)
{
    const struct segment *const s = p->type->segment;
    uint32_t covered = 0;

    for (size_t i = 0; i < p->key_steps.count; i++)
        covered += p->key_steps.items[i].source.field->size_bytes;
    if (covered != s->key_bytes) {
        p->key_steps.count = 0;
        *LIST_ADD(&p->key_steps) = (struct fill_step){.source = source_for(m, p, s->key)};
    }
    p->key_capacity = s->key_bytes > 0 ? 1 : UINT64_MAX;
    for (size_t i = p->key_steps.count; i-- > 0 && p->key_capacity < ENOUGH_KEYS;) {
        struct fill_step *const step = &p->key_steps.items[i];

        step->kind = FILL_COUNT;
        if (__builtin_mul_overflow(p->key_capacity, value_capacity(&step->source),
                                   &p->key_capacity))
            p->key_capacity = UINT64_MAX;
    }
}

static void find_short_sizes(struct image_plan *p)
{
    const struct segment *const s = p->type->segment;
    const uint32_t least =
        MAX(MAX(s->min_bytes, s->key_offset + s->key_bytes), SIZE_FIELD_BYTES + 1U);

    if (!s->is_variable || p->has_counts)
        return;
    for (const struct field *f = p->type->layout->root->first_child; f != NULL; f = f->next_sibling)
        if (f->offset >= least && f->redefines == NULL)
            *LIST_ADD(&p->short_sizes) = f->offset;
}

struct image_maker *image_maker_create(const struct engine_conf *engine,
                                       const struct image_conf *conf)
{
    struct image_maker *const m = NEW(struct image_maker);

    m->conf = *conf;
    m->plan_count = engine->description_count;
    m->plans = NEW_ARRAY(struct image_plan, m->plan_count);
    for (size_t i = 0; i < m->plan_count; i++) {
        struct image_plan *const p = &m->plans[i];

        p->type = &engine->descriptions[i];
        find_uses(p);
        if (p->type->segment->is_virtual)
            continue;
        add_children(m, p, p->type->layout->root, 0);
        plan_key(m, p);
        find_short_sizes(p);
    }
    return m;
}

void image_maker_destroy(struct image_maker *m)
{
    if (m == NULL)
        return;
    for (size_t i = 0; i < m->plan_count; i++) {
        free(m->plans[i].steps.items);
        free(m->plans[i].key_steps.items);
        for (size_t f = 0; f < m->plans[i].type->layout->field_count; f++)
            free(m->plans[i].uses[f].choices.items);
        free(m->plans[i].uses);
        free(m->plans[i].short_sizes.items);
    }
    free(m->plans);
    free(m->vocabularies.items);
    arena_free(&m->arena);
    free(m);
}
