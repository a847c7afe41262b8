#include "pipeline/format/plan/walk.h"

#include "pipeline/format/plan/view.h"

#include <stdlib.h>

#define COUNT_DIGITS_MAX 9

/* What the subscripts of the tables around a node add to those of its first occurrence. */
struct place {
    uint32_t offset;
    uint32_t slot;
    uint32_t ordinal;
};

static struct slot locate(const struct walk *w, const struct node *n, struct place p)
{
    return (struct slot){n, n->offset + p.offset - w->shift, p.ordinal};
}

static void add_move(struct walk *w, enum move_kind kind, struct slot at, uint32_t count)
{
    if (at.node->is_shown)
        *LIST_ADD(&w->moves) = (struct move){kind, w->is_lost, at, count};
}

static void add_run(struct walk *w, const struct node *first, const struct node *last,
                    struct place p, uint32_t slot_count)
{
    *LIST_ADD(&w->moves) = (struct move){
        .kind = MOVE_RUN,
        .at = locate(w, first, p),
        .count = slot_count,
        .first_slot = first->first_slot + p.slot,
        .shift = w->shift,
        .last = last,
    };
}

/* NULL unless the record carries all of it. */
static const uint8_t *anchor_bytes(const struct walk *w, const struct anchor *a)
{
    const size_t offset = w->anchor_offsets.items[a->index];

    return offset + a->field->size_bytes <= w->record.size ? w->record.data + offset : NULL;
}

/* Whether text equals the value once each X'00' counts as a blank. */
static bool equals_but_for_nulls(const struct field *f, const uint8_t *text, struct span value)
{
    const bool is_national = f->type == FIELD_NATIONAL;

    if (f->type != FIELD_TEXT && !is_national)
        return false;
    for (size_t i = 0; i < f->size_bytes; i += is_national ? 2 : 1) {
        const unsigned found = is_national ? load_be16(text + i) : text[i];
        const unsigned wanted = is_national ? load_be16(value.data + i) : value.data[i];

        if (found != wanted && (found != 0 || wanted != (is_national ? ' ' : EBCDIC_BLANK)))
            return false;
    }
    return true;
}

static bool is_chosen(const struct walk *w, const struct node *n)
{
    const struct field *const f = n->control->field;
    const uint8_t *const control = anchor_bytes(w, n->control);

    for (size_t i = 0; control != NULL && i < n->choice->value_count; i++) {
        const struct span value = n->choice->values[i];

        if (span_equal(value, span_of(control, f->size_bytes)) ||
            (w->plan->options->strip_nulls && equals_but_for_nulls(f, control, value)))
            return true;
    }
    return false;
}

static bool read_count(const struct walk *w, const struct node *n, uint32_t *count)
{
    const uint8_t *const bytes = anchor_bytes(w, n->counter);
    struct decimal number;

    if (w->is_lost || bytes == NULL || !field_is_decimal(n->counter->field) ||
        !decode_decimal(n->counter->field, bytes, &number) || number.is_negative ||
        number.count > COUNT_DIGITS_MAX)
        return false;
    *count = 0;
    for (size_t i = 0; i < number.count; i++)
        *count = *count * 10 + (uint32_t)(number.digits[i] - '0');
    return *count >= n->field->occurs_min && *count <= n->field->occurs_max;
}

static void walk_node(struct walk *w, const struct node *n, struct place p);

/* The last of the fixed siblings from `first` on that the record carries whole; or NULL. */
static const struct node *last_carried(const struct walk *w, const struct node *first,
                                       struct place p)
{
    const size_t size = w->record.size + w->shift;
    const struct node *last = NULL;

    if (!first->is_fixed || !w->wants_runs || w->is_lost)
        return NULL;
    if (first->run_end + p.offset <= size)
        return first->run_last;
    for (const struct node *n = first; n->offset + n->size_bytes + p.offset <= size;
         n = n->next_sibling)
        last = n;
    return last;
}

static void walk_members(struct walk *w, const struct node *parent, struct place p)
{
    for (const struct node *n = parent->first_child; n != NULL; n = n->next_sibling) {
        const struct node *const last = last_carried(w, n, p);

        if (last == NULL) {
            walk_node(w, n, p);
        } else {
            add_run(w, n, last, p, last->first_slot + last->slot_count - n->first_slot);
            n = last;
        }
    }
}

static bool is_carried(const struct walk *w, struct slot at)
{
    return at.offset < w->record.size || w->is_lost;
}

static struct place place_of_element(const struct node *array, struct place p, uint32_t i)
{
    const struct node *const element = array->first_child;

    return (struct place){p.offset + i * element->size_bytes, p.slot + i * element->slot_count,
                          p.ordinal * array->field->occurs_max + i};
}

/* Returns how many of them the record carries. */
static uint32_t walk_elements(struct walk *w, const struct node *array, struct place p,
                              uint32_t count)
{
    const struct node *const element = array->first_child;
    uint32_t done = 0;

    if (element->is_fixed && !element->is_shown)
        return count;
    if (element->is_fixed && w->wants_runs && !w->is_lost && count > 0) {
        const size_t left = w->record.size - locate(w, array, p).offset;

        done = left >= (size_t)count * element->size_bytes ? count
                                                           : (uint32_t)(left / element->size_bytes);
        if (done > 0)
            add_run(w, element, element, place_of_element(array, p, 0), done * element->slot_count);
    }
    for (; done < count && is_carried(w, locate(w, element, place_of_element(array, p, done)));
         done++)
        walk_node(w, element, place_of_element(array, p, done));
    return done;
}

static void walk_array(struct walk *w, const struct node *n, struct place p)
{
    const struct slot at = locate(w, n, p);
    uint32_t count = n->field->occurs_max;

    if (n->counter != NULL && !read_count(w, n, &count)) {
        w->is_lost |= anchor_bytes(w, n->counter) != NULL || is_carried(w, at);
        add_move(w, w->is_lost ? MOVE_VALUE : MOVE_ABSENT, at, 0);
        return;
    }
    if (count == 0 || is_carried(w, at)) {
        const size_t opening = w->moves.count;

        add_move(w, MOVE_OPEN, at, 0);

        const uint32_t carried = walk_elements(w, n, p, count);
        if (n->is_shown)
            w->moves.items[opening].count = carried;
        add_move(w, MOVE_CLOSE, at, 0);
    } else {
        add_move(w, MOVE_ABSENT, at, 0);
    }
    w->shift += (n->field->occurs_max - count) * n->field->size_bytes;
}

static void add_absence(struct walk *w, const struct node *n, struct place p)
{
    if (n->kind != NODE_SPLICE) {
        add_move(w, MOVE_ABSENT, locate(w, n, p), 0);
        return;
    }
    for (const struct node *child = n->first_child; child != NULL; child = child->next_sibling)
        add_absence(w, child, p);
}

/* An object that starts where the record ends is there only if it holds an empty table. */
static void walk_object(struct walk *w, const struct node *n, struct place p)
{
    const struct slot at = locate(w, n, p);
    const size_t opening = w->moves.count;
    bool is_there = is_carried(w, at);

    add_move(w, MOVE_OPEN, at, 0);
    walk_members(w, n, p);
    for (size_t i = opening + 1; !is_there && i < w->moves.count; i++)
        is_there = w->moves.items[i].kind != MOVE_ABSENT;
    if (!is_there)
        w->moves.count = opening;
    add_move(w, is_there ? MOVE_CLOSE : MOVE_ABSENT, at, 0);
}

static void walk_node(struct walk *w, const struct node *n, struct place p)
{
    const struct slot at = locate(w, n, p);
    const uint32_t shift = w->shift;
    const bool was_lost = w->is_lost;

    if (n->marks != NULL)
        w->anchor_offsets.items[n->marks->index] = at.offset;
    if (n->choice != NULL && !w->enters_every_view && !is_chosen(w, n)) {
        if (n->is_view)
            view_mark_unfit(w, n->view, p.ordinal);
        add_absence(w, n, p);
    } else if (at.offset > w->record.size && !w->is_lost) {
        add_absence(w, n, p);
    } else if (n->kind == NODE_VALUE) {
        add_move(w, is_carried(w, at) ? MOVE_VALUE : MOVE_ABSENT, at, 0);
    } else if (n->kind == NODE_ARRAY) {
        walk_array(w, n, p);
    } else if (n->kind == NODE_OBJECT) {
        walk_object(w, n, p);
    } else {
        walk_members(w, n, p);
    }
    /* Each view starts afresh, and what follows them has a fixed place. */
    if (n->is_view) {
        w->shift = shift;
        w->is_lost = was_lost;
    }
}

/* Whether a replacement applies depends on views that come later, so those are settled first. */
static void settle_ahead(struct walk *w)
{
    struct value value;

    for (size_t n = 0; n < w->moves.count; n++) {
        const struct move *const m = &w->moves.items[n];

        if (m->kind == MOVE_VALUE)
            walk_value(w, m->at, m->is_lost, &value);
        for (uint32_t i = 0; m->kind == MOVE_RUN && i < m->count; i++)
            walk_value(w, slot_shifted(w->plan->slots[m->first_slot + i], m->shift), false, &value);
    }
    view_excuse_faults(w);
    w->settled_count = w->faults.count;
    w->faults.count = 0;
}

static void find_moves(struct walk *w, bool enters_every_view)
{
    w->enters_every_view = enters_every_view;
    w->is_lost = false;
    w->shift = 0;
    w->moves.count = 0;
    walk_members(w, w->plan->root, (struct place){0});
}

void walk_begin(struct walk *w, const struct plan *plan, struct span record, bool wants_runs)
{
    walk_begin_whole(w, plan, record);
    w->wants_runs = wants_runs;
    w->anchor_offsets.count = 0;
    for (size_t i = 0; i < plan->anchor_count; i++)
        *LIST_ADD(&w->anchor_offsets) = plan->anchors[i]->field->offset;

    /* A control field may lie after its view, or within one, so its place is found first. */
    if (UNLIKELY(plan->controls_slide))
        find_moves(w, true);
    find_moves(w, false);
    if (plan->replaces_in_view)
        settle_ahead(w);
}

void walk_drop_excused(struct walk *w)
{
    size_t kept = 0;

    if (w->plan->view_depth == 0)
        return;
    view_excuse_faults(w);
    for (size_t i = 0; i < w->faults.count; i++)
        if (!w->faults.items[i].is_excused)
            w->faults.items[kept++] = w->faults.items[i];
    w->faults.count = kept;
}

void walk_free(struct walk *w)
{
    free(w->moves.items);
    free(w->faults.items);
    free(w->unfit.items);
    free(w->anchor_offsets.items);
    buffer_free(&w->text);
    *w = (struct walk){0};
}
