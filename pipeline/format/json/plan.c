/* Draws the skeleton of a JSON plan. */
#include "base/map.h"
#include "pipeline/format/json/kernel.h"
#include "pipeline/format/plan/lanes.h"

#include <stdlib.h>

/* Places in the skeleton, for a node's first occurrence. */
struct extent {
    size_t start;
    size_t name_end;
    size_t end;
};

struct drawing {
    struct buffer skeleton;
    struct extent *extents; /* By node index. */
    const struct node **nodes;
    uint32_t *slot_at;
    uint32_t slot_count;
    size_t value_bytes;
};

static void draw(struct drawing *d, const struct node *n);

static void draw_children(struct drawing *d, const struct node *n)
{
    const uint32_t count = n->kind == NODE_ARRAY ? n->field->occurs_max : 1;
    bool is_first = true;

    for (uint32_t i = 0; i < count; i++) {
        for (const struct node *child = n->first_child; child != NULL;
             child = child->next_sibling) {
            if (!child->is_shown)
                continue;
            if (!is_first)
                buffer_add_byte(&d->skeleton, ',');
            is_first = false;
            draw(d, child);
        }
    }
}

static void draw(struct drawing *d, const struct node *n)
{
    static const char *const openers[] = {
        [NODE_OBJECT] = "{", [NODE_ARRAY] = "[", [NODE_SPLICE] = ""};
    static const char *const closers[] = {
        [NODE_OBJECT] = "}", [NODE_ARRAY] = "]", [NODE_SPLICE] = ""};
    struct extent extent = {.start = d->skeleton.size};

    if (n->name != NULL)
        json_add_name(&d->skeleton, span_of_text(n->name));
    extent.name_end = d->skeleton.size;
    if (n->kind == NODE_VALUE) {
        d->slot_at[d->slot_count++] = (uint32_t)d->skeleton.size;
        d->value_bytes += json_most_value_bytes(n);
    } else {
        buffer_add_text(&d->skeleton, openers[n->kind]);
        draw_children(d, n);
        buffer_add_text(&d->skeleton, closers[n->kind]);
        d->value_bytes += sizeof "null";
    }
    extent.end = d->skeleton.size;
    if (d->nodes[n->index] == NULL) {
        d->nodes[n->index] = n;
        d->extents[n->index] = extent;
    }
}

/* Under PSEUDO NULL, X'00' is given no glyph, so that a field that has one takes the long way. */
static const struct alphabet *escape_alphabet(struct arena *arena, struct map *known,
                                              const struct alphabet *plain, bool pseudo_null)
{
    void **const entry = map_slot(known, span_of(&plain, sizeof plain));

    if (*entry != NULL)
        return *entry;

    struct alphabet *const a = *entry = arena_copy(arena, span_of(plain, sizeof *plain));
    for (size_t code = 0; code < COUNT_OF(a->single); code++) {
        const struct glyph *const g = &plain->single[code];
        uint8_t text[JSON_ESCAPE_MAX * sizeof g->utf8];
        const size_t size = (size_t)(json_put_escaped(text, span_of(g->utf8, g->size)) - text);

        a->single[code] = (struct glyph){0};
        if (size <= JSON_ESCAPE_MAX && !(code == 0 && pseudo_null)) {
            memcpy(a->single[code].utf8, text, size);
            a->single[code].size = (uint8_t)size;
        }
    }
    a->nulls_are_blanks &= !pseudo_null;
    return a;
}

static enum shortcut shortcut_of(const struct node *n, const struct output_options *options)
{
    const enum field_type type = n->field->type;

    if (n->kind != NODE_VALUE || n->rule.conceal != CONCEAL_NONE)
        return SHORTCUT_NONE;
    if (field_is_decimal(n->field))
        return SHORTCUT_DECIMAL;
    /* No double byte of a mixed page stands for a character that needs an escape. */
    return type == FIELD_HEX_FLOAT || (type == FIELD_BYTES && options->pseudo_null) ? SHORTCUT_NONE
                                                                                    : SHORTCUT_TEXT;
}

static const struct json_node *describe_nodes(struct arena *arena, const struct json_plan *p,
                                              const struct drawing *d)
{
    const struct output_options *const options = p->plan->options;
    struct json_node *const all = ARENA_ARRAY(arena, struct json_node, p->plan->node_count);
    struct map alphabets = {0};

    for (size_t i = 0; i < p->plan->node_count; i++) {
        const struct node *const n = d->nodes[i];
        const struct extent e = d->extents[i];

        if (n == NULL)
            continue;
        all[i].name = span_of(p->skeleton + e.start, e.name_end - e.start);
        all[i].shortcut = shortcut_of(n, options);
        all[i].quotes_number = json_quotes_number(n->field, options);
        if (n->kind == NODE_VALUE)
            all[i].escaped = escape_alphabet(arena, &alphabets, n->alphabet, options->pseudo_null);
        if (n->slot_count > 0) {
            const size_t last = p->slot_at[n->first_slot + n->slot_count - 1];

            all[i].lead = span_of(p->skeleton + e.start, p->slot_at[n->first_slot] - e.start);
            all[i].tail = span_of(p->skeleton + last, e.end - last);
        }
    }
    map_free(&alphabets);
    return all;
}

const struct json_plan *json_plan_compile(struct arena *arena, const struct plan *plan,
                                          const struct json_kernel *kernel)
{
    const bool is_portable = kernel->compile == NULL || plan->slot_count > KERNEL_SLOTS_MAX;
    struct json_plan *const p = ARENA_NEW(arena, struct json_plan);
    struct drawing d = {
        .extents = NEW_ARRAY(struct extent, plan->node_count),
        .nodes = NEW_ARRAY(const struct node *, plan->node_count),
        .slot_at = ARENA_ARRAY(arena, uint32_t, plan->slot_count),
    };

    draw(&d, plan->root);
    ASSERT(d.slot_count == plan->slot_count && d.skeleton.size <= UINT32_MAX);
    *p = (struct json_plan){
        .plan = plan,
        .skeleton = literal_copy(arena, buffer_span(&d.skeleton)).data,
        .slot_at = d.slot_at,
        .room_bytes = d.skeleton.size + d.value_bytes + JSON_SLACK_BYTES,
        .put_slots = is_portable ? json_put_slots : kernel->put_slots,
    };
    p->nodes = describe_nodes(arena, p, &d);
    p->lead = p->nodes[plan->root->index].lead;
    p->tail = p->nodes[plan->root->index].tail;
    if (!is_portable)
        p->kernel_plan = kernel->compile(arena, p);
    buffer_free(&d.skeleton);
    free(d.extents);
    free(d.nodes);
    return p;
}
