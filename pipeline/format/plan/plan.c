#include "pipeline/format/plan/plan.h"

#include "base/map.h"
#include "pipeline/format/plan/names.h"

#include <stdlib.h>

/* What is gathered about one field of the layout. */
struct notes {
    struct anchor *anchor;
    struct view *view;        /* The one that it is. */
    struct view *last_of_set; /* If it is the first of one. */
    bool is_covered_set;
};

struct compiler {
    struct arena *arena;
    const struct plan_request *request;
    struct plan *plan;
    struct notes *notes;
    LIST(struct node *) nodes;
    struct map alphabets;
    struct map flat_names;
    uint32_t first_variable_table; /* Its field index. */
    struct error *err;
    bool failed;
};

/* What a field inherits from those around it. */
struct scope {
    struct view *view;
    uint32_t occurrences;
    bool in_table;
    struct field_rule concealment;
};

/* Siblings being collected. */
struct chain {
    struct node *first;
    struct node *last;
};

/* Nodes and views are linked through the const pointers that readers see. */
static struct node *own_node(const struct compiler *c, const struct node *n)
{
    return n != NULL ? c->nodes.items[n->index] : NULL;
}

static struct view *own_view(const struct compiler *c, const struct view *v)
{
    return v != NULL ? c->notes[v->field->index].view : NULL;
}

static struct field_rule rule_of(const struct compiler *c, const struct field *f)
{
    const struct plan_request *const r = c->request;
    struct field_rule rule = {.on_invalid = INVALID_SET_NULL, .choice = f->choice};

    if (r->rules != NULL)
        rule = r->rules[f->index];
    if (r->is_key)
        rule.choice = NULL;
    return rule;
}

static void note_anchor(struct compiler *c, const struct field *f)
{
    if (c->notes[f->index].anchor != NULL)
        return;
    c->notes[f->index].anchor = ARENA_NEW(c->arena, struct anchor);
    *c->notes[f->index].anchor = (struct anchor){f, c->plan->anchor_count++};
}

static void note_view(struct compiler *c, const struct field *f)
{
    struct notes *const head = &c->notes[f->redefines->index];
    struct view *const v = ARENA_NEW(c->arena, struct view);

    if (head->view == NULL) {
        head->view = head->last_of_set = ARENA_NEW(c->arena, struct view);
        *head->view = (struct view){.field = f->redefines, .first = head->view};
    }
    *v = (struct view){.field = f, .first = head->view};
    head->last_of_set->next = v;
    head->last_of_set = c->notes[f->index].view = v;
}

static void take_notes(struct compiler *c)
{
    const struct layout *const layout = c->request->layout;

    for (uint32_t i = 0; i < layout->field_count; i++) {
        const struct field *const f = layout->fields[i];
        const struct field_rule rule = rule_of(c, f);

        if (f->depending_on != NULL && !c->request->is_key) {
            note_anchor(c, f->depending_on);
            c->first_variable_table = MIN(c->first_variable_table, i);
        }
        if (rule.choice != NULL)
            note_anchor(c, rule.choice->control);
        if (f->redefines != NULL)
            note_view(c, f);
        c->plan->conceals |= rule.conceal != CONCEAL_NONE;
    }

    const struct anchor **const anchors =
        ARENA_ARRAY(c->arena, const struct anchor *, c->plan->anchor_count);
    for (size_t i = 0; i < layout->field_count; i++)
        if (c->notes[i].anchor != NULL)
            anchors[c->notes[i].anchor->index] = c->notes[i].anchor;
    c->plan->anchors = anchors;
}

static const struct alphabet *alphabet_of(struct compiler *c, const struct field *f)
{
    const bool has_own = f->ccsid != 0 && (f->type == FIELD_TEXT || f->type == FIELD_DBCS);
    const uint16_t ccsid = has_own ? f->ccsid : c->request->codepage->ccsid;
    void **const known = map_slot(&c->alphabets, span_of(&ccsid, sizeof ccsid));

    if (*known == NULL) {
        const struct codepage *const page = codepage_get(ccsid, c->err);

        *known = ARENA_NEW(c->arena, struct alphabet);
        if (page != NULL)
            alphabet_init(*known, page, c->request->options->strip_nulls);
        c->failed |= page == NULL;
    }
    return *known;
}

static bool can_fail(const struct node *n)
{
    if (n->field->type != FIELD_TEXT)
        return n->field->type != FIELD_BYTES;
    return !n->alphabet->maps_every_byte;
}

static struct node *new_node(struct compiler *c, enum node_kind kind, const struct field *f,
                             const struct scope *s)
{
    struct node *const n = ARENA_NEW(c->arena, struct node);
    const uint32_t origin = c->request->key_offset;

    *n = (struct node){
        .kind = kind,
        .index = (uint32_t)c->nodes.count,
        .field = f,
        .offset = MAX(f->offset, origin) - origin, /* A group may start before its key. */
        .size_bytes = f->size_bytes,
        .first_slot = c->plan->slot_count,
        .view = s->view,
    };
    *LIST_ADD(&c->nodes) = n;
    return n;
}

static void chain_join(struct chain *chain, struct chain more)
{
    if (more.first == NULL)
        return;
    if (chain->first == NULL)
        chain->first = more.first;
    else
        chain->last->next_sibling = more.first;
    chain->last = more.last;
}

static struct node *compile_value(struct compiler *c, const struct field *f, const struct scope *s)
{
    const struct plan_request *const r = c->request;
    struct node *const n = new_node(c, NODE_VALUE, f, s);

    n->rule = rule_of(c, f);
    n->rule.conceal = s->concealment.conceal;
    n->rule.mask_keeps = s->concealment.mask_keeps;
    n->is_shown = f->label != NULL && n->rule.conceal != CONCEAL_DROP &&
                  (r->only == NULL || r->only[f->index]);
    if (s->in_table || f->index > c->first_variable_table)
        n->marks = c->notes[f->index].anchor;
    n->is_fixed = n->marks == NULL;
    if (!n->is_shown)
        return n;

    n->alphabet = alphabet_of(c, f);
    n->slot_count = 1;
    c->plan->slot_count++;
    c->plan->replaces_in_view |= s->view != NULL && rule_replaces(&n->rule);
    for (struct view *v = s->view; v != NULL; v = own_view(c, v->outer)) {
        v->shows_values = true;
        v->can_fail |= can_fail(n);
    }
    return n;
}

/* Gives a node its children, and what follows from them. */
static void adopt(struct compiler *c, struct node *n, struct node *first_child)
{
    n->first_child = first_child;
    n->slot_count = c->plan->slot_count - n->first_slot;
    n->is_fixed = true;
    for (struct node *child = first_child; child != NULL;
         child = own_node(c, child->next_sibling)) {
        child->parent = n;
        n->is_fixed &= child->is_fixed;
        n->is_shown |= child->is_shown;
    }
}

static struct chain compile_field(struct compiler *c, const struct field *f, struct scope s);

static struct node *compile_group(struct compiler *c, const struct field *f, const struct scope *s)
{
    const struct plan_request *const r = c->request;
    const bool is_object = f == r->layout->root || (f->label != NULL && !r->is_flat);
    struct node *const n = new_node(c, is_object ? NODE_OBJECT : NODE_SPLICE, f, s);
    struct chain children = {0};

    for (const struct field *child = f->first_child; child != NULL; child = child->next_sibling)
        chain_join(&children, compile_field(c, child, *s));
    adopt(c, n, children.first);
    if (is_object && r->only == NULL && s->concealment.conceal != CONCEAL_DROP &&
        n->slot_count == 0) {
        n->is_shown = true; /* A named group of fillers is an empty object. */
        n->is_fixed = false;
    }
    return n;
}

static struct node *compile_occurrence(struct compiler *c, const struct field *f,
                                       const struct scope *s)
{
    return f->type == FIELD_GROUP ? compile_group(c, f, s) : compile_value(c, f, s);
}

static struct node *compile_table(struct compiler *c, const struct field *f, struct scope s)
{
    struct node *const n = new_node(c, NODE_ARRAY, f, &s);

    s.in_table = true;
    s.occurrences *= f->occurs_max;
    adopt(c, n, compile_occurrence(c, f, &s));
    n->size_bytes *= f->occurs_max;
    n->slot_count *= f->occurs_max;
    c->plan->slot_count = n->first_slot + n->slot_count;
    if (f->depending_on != NULL && !c->request->is_key) {
        n->counter = c->notes[f->depending_on->index].anchor;
        n->rule = rule_of(c, f->depending_on);
        n->is_fixed = false;
        for (struct view *v = s.view; v != NULL; v = own_view(c, v->outer))
            v->can_fail = true;
    }
    return n;
}

static void enter_view(struct compiler *c, struct view *v, struct scope *s)
{
    v->outer = s->view;
    v->depth = s->view != NULL ? s->view->depth + 1 : 1;
    v->occurrences = s->occurrences;
    v->first_instance = c->plan->view_instances;
    v->is_chosen = rule_of(c, v->field).choice != NULL;
    c->plan->view_instances += s->occurrences;
    c->plan->view_depth = MAX(c->plan->view_depth, v->depth);
    s->view = v;
}

static const char *name_of(struct compiler *c, const struct field *f)
{
    const char *const name = c->request->labels ? f->label : f->written_label;

    return c->request->is_flat ? name_made_distinct(c->arena, &c->flat_names, name) : name;
}

static struct chain compile_field(struct compiler *c, const struct field *f, struct scope s)
{
    const struct field_rule rule = rule_of(c, f);

    if (rule.conceal != CONCEAL_NONE && s.concealment.conceal != CONCEAL_DROP)
        s.concealment = rule;
    if (c->notes[f->index].view != NULL)
        enter_view(c, c->notes[f->index].view, &s);

    struct node *const n = f->is_table ? compile_table(c, f, s) : compile_occurrence(c, f, &s);
    n->is_view = c->notes[f->index].view != NULL;
    if (!n->is_shown && n->is_fixed)
        return (struct chain){0};
    if (rule.choice != NULL) {
        n->choice = rule.choice;
        n->control = c->notes[rule.choice->control->index].anchor;
        n->is_fixed = false;
        c->plan->controls_slide |= rule.choice->control->index > c->first_variable_table;
    }
    if (n->kind != NODE_SPLICE && n->is_shown)
        n->name = name_of(c, f);
    if (n->kind != NODE_SPLICE || !n->is_fixed)
        return (struct chain){n, n};

    struct chain hoisted = {own_node(c, n->first_child), own_node(c, n->first_child)};
    ASSERT(hoisted.last != NULL); /* Only a child makes a splice shown. */
    while (hoisted.last->next_sibling != NULL)
        hoisted.last = own_node(c, hoisted.last->next_sibling);
    return hoisted;
}

/* Later siblings have higher indexes, so going backwards finds each run's end first. */
static void link_runs(struct compiler *c)
{
    for (size_t i = c->nodes.count; i-- > 0;) {
        struct node *const n = c->nodes.items[i];
        const struct node *const next = n->next_sibling;
        const bool goes_on = next != NULL && next->is_fixed;

        n->run_last = goes_on ? next->run_last : n;
        n->run_end = MAX(n->offset + n->size_bytes, goes_on ? next->run_end : 0);
    }
}

static uint32_t end_of(const struct field *f)
{
    return f->offset + f->size_bytes * f->occurs_max;
}

/* Finds the sets in which one view covers all the others and always fits. */
static void mark_covered_views(struct view *first, const struct compiler *c)
{
    uint32_t start = UINT32_MAX;
    uint32_t end = 0;

    for (const struct view *v = first; v != NULL; v = v->next) {
        start = MIN(start, v->field->offset);
        end = MAX(end, end_of(v->field));
    }
    for (const struct view *v = first; v != NULL; v = v->next)
        c->notes[first->field->index].is_covered_set |=
            v->shows_values && !v->can_fail && !v->is_chosen && v->field->offset == start &&
            end_of(v->field) == end;
}

static void mark_excused(struct compiler *c)
{
    for (size_t i = 0; i < c->request->layout->field_count; i++)
        if (c->notes[i].last_of_set != NULL)
            mark_covered_views(c->notes[i].view, c);
    for (size_t i = 0; i < c->nodes.count; i++) {
        struct node *const n = c->nodes.items[i];

        for (const struct view *v = n->view; v != NULL && !v->is_chosen; v = v->outer)
            n->is_always_excused |= c->notes[v->first->field->index].is_covered_set;
    }
}

static struct slot *fill_slots(struct slot *to, const struct node *n, uint32_t shift,
                               uint32_t ordinal)
{
    const uint32_t count = n->kind == NODE_ARRAY ? n->field->occurs_max : 1;

    if (n->slot_count == 0)
        return to;
    if (n->kind == NODE_VALUE)
        *to++ = (struct slot){n, n->offset + shift, ordinal};
    for (uint32_t i = 0; i < count; i++)
        for (const struct node *child = n->first_child; child != NULL; child = child->next_sibling)
            to = fill_slots(to, child, shift + i * n->field->size_bytes, ordinal * count + i);
    return to;
}

const struct plan *plan_compile(struct arena *arena, const struct plan_request *request,
                                struct error *err)
{
    struct plan *const plan = ARENA_NEW(arena, struct plan);
    struct compiler c = {
        .arena = arena,
        .request = request,
        .plan = plan,
        .notes = NEW_ARRAY(struct notes, request->layout->field_count),
        .first_variable_table = UINT32_MAX,
        .err = err,
    };
    const struct field *const root = request->layout->root;

    plan->options = request->options;
    take_notes(&c);

    struct node *const top = compile_group(
        &c, root, &(struct scope){.occurrences = 1, .concealment = rule_of(&c, root)});
    top->is_shown = true;
    plan->root = top;
    plan->node_count = (uint32_t)c.nodes.count;
    link_runs(&c);
    mark_excused(&c);
    plan->whole_bytes = top->is_fixed && top->first_child != NULL && !plan->replaces_in_view
                            ? top->first_child->run_end
                            : SIZE_MAX;

    struct slot *const slots = ARENA_ARRAY(arena, struct slot, plan->slot_count);
    const struct slot *const end = fill_slots(slots, top, 0, 0);
    ASSERT(end == slots + plan->slot_count);
    plan->slots = slots;

    free(c.notes);
    free(c.nodes.items);
    map_free(&c.alphabets);
    map_free(&c.flat_names);
    return c.failed ? NULL : plan;
}

void node_path(const struct node *node, uint32_t ordinal, struct buffer *to)
{
    const struct node *const parent = node->parent;

    if (parent == NULL)
        return;
    if (parent->kind == NODE_ARRAY) {
        struct decimal subscript;

        node_path(parent, ordinal / parent->field->occurs_max, to);
        decimal_set(&subscript, ordinal % parent->field->occurs_max, false, 0);
        buffer_add_byte(to, '[');
        buffer_end_at(to, decimal_put(buffer_reserve(to, DECIMAL_TEXT_MAX), &subscript));
        buffer_add_byte(to, ']');
        return;
    }
    node_path(parent, ordinal, to);
    if (node->name != NULL) {
        buffer_add_byte(to, '.');
        buffer_add_text(to, node->name);
    }
}
