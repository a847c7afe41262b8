/* Draws the skeleton of an Avro plan. */
#include "pipeline/format/avro/panel.h"
#include "pipeline/format/message/json.h"

#include <stdlib.h>

/* Places in the skeleton, for a node's first occurrence. */
struct extent {
    const struct node *node;
    size_t start;
    size_t end;
};

struct drawing {
    struct buffer skeleton;
    struct extent *extents; /* By node index. */
    /* Set to draw a key within its whole image: the key's nodes, by the address of their field. */
    struct map *key_nodes;
    size_t *slot_at;
    uint32_t slot_count;
    size_t value_bytes;
};

/* A branch, and then a number, or a length and no more text than JSON has. */
static size_t most_value_bytes(const struct node *n)
{
    return 1 + AVRO_LONG_BYTES_MAX + json_most_value_bytes(n);
}

static uint32_t count_members(const struct node *object)
{
    uint32_t count = 0;

    for (const struct node *n = object != NULL ? object->first_child : NULL; n != NULL;
         n = n->next_sibling)
        count += n->kind == NODE_SPLICE ? count_members(n) : n->is_shown;
    return count;
}

static void add_nulls(struct buffer *b, size_t count)
{
    memset(buffer_extend(b, count), BRANCH_NULL, count);
}

static void draw(struct drawing *d, const struct node *n);

static void draw_children(struct drawing *d, const struct node *parent)
{
    for (const struct node *n = parent->first_child; n != NULL; n = n->next_sibling) {
        if (!n->is_shown)
            continue;
        if (d->key_nodes != NULL && n->kind != NODE_SPLICE &&
            map_get(d->key_nodes, span_of(&n->field, sizeof n->field)) == NULL)
            add_nulls(&d->skeleton, 1);
        else
            draw(d, n);
    }
}

static void draw(struct drawing *d, const struct node *n)
{
    const size_t start = d->skeleton.size;

    if (n->kind == NODE_VALUE) {
        d->slot_at[d->slot_count++] = start;
        d->value_bytes += most_value_bytes(n);
    } else if (n->name != NULL) {
        buffer_add_byte(&d->skeleton, BRANCH_VALUE);
    }
    if (n->kind == NODE_ARRAY) {
        avro_add_long(&d->skeleton, n->field->occurs_max);
        for (uint32_t i = 0; i < n->field->occurs_max; i++)
            draw_children(d, n);
        buffer_add_byte(&d->skeleton, AVRO_END_OF_BLOCKS);
    } else {
        draw_children(d, n);
    }
    if (d->key_nodes == NULL && d->extents[n->index].node == NULL)
        d->extents[n->index] = (struct extent){n, start, d->skeleton.size};
}

static void note_nodes(struct map *by_field, const struct node *parent)
{
    for (const struct node *n = parent->first_child; n != NULL; n = n->next_sibling) {
        *map_slot(by_field, span_of(&n->field, sizeof n->field)) = by_field;
        note_nodes(by_field, n);
    }
}

/* Returns the number of members that its record has. */
static uint32_t draw_record(struct drawing *d, const struct plans *plans, enum plan_role role)
{
    const struct node *const own = plans->by_role[role]->root;
    const struct node *const image = plans->by_role[ROLE_IMAGE]->root;
    const struct node *const stand_in = plans_stand_in(plans);
    struct map key_nodes = {0};

    if (role == ROLE_KEY) {
        draw(d, own);
        return count_members(own);
    }
    if (role == ROLE_IMAGE) {
        draw(d, own);
        add_nulls(&d->skeleton, count_members(stand_in));
    } else if (stand_in != NULL) {
        add_nulls(&d->skeleton, count_members(image));
        draw(d, own);
    } else {
        note_nodes(&key_nodes, own);
        d->key_nodes = &key_nodes;
        draw(d, image);
        d->key_nodes = NULL;
        map_free(&key_nodes);
    }
    return count_members(image) + count_members(stand_in);
}

static const struct avro_node *describe_nodes(struct arena *arena, const struct plan *plan,
                                              const struct drawing *d, const uint8_t *skeleton)
{
    struct avro_node *const all = ARENA_ARRAY(arena, struct avro_node, plan->node_count);

    for (size_t i = 0; i < plan->slot_count; i++)
        if (plan->slots[i].ordinal == 0)
            all[plan->slots[i].node->index].type = avro_type_of(plan->slots[i].node, plan->options);
    for (size_t i = 0; i < plan->node_count; i++) {
        const struct extent e = d->extents[i];

        if (e.node == NULL || e.node->slot_count == 0)
            continue;

        const size_t last = d->slot_at[e.node->first_slot + e.node->slot_count - 1];
        all[i].lead = span_of(skeleton + e.start, d->slot_at[e.node->first_slot] - e.start);
        all[i].tail = span_of(skeleton + last, e.end - last);
    }
    return all;
}

static void choose_kernel(struct arena *arena, struct avro_plan *p, struct avro_step *steps,
                          const struct avro_kernel *kernel)
{
    avro_steps_compile(arena, p, steps);
    p->steps = steps;
    p->put_run = kernel->put_run;
    if (kernel->has_panels && p->plan->slot_count <= KERNEL_SLOTS_MAX)
        avro_panels_compile(arena, p->plan, steps);
}

const struct avro_plan *avro_plan_compile(struct arena *arena, const struct plans *plans,
                                          enum plan_role role, const struct avro_kernel *kernel)
{
    const struct plan *const plan = plans->by_role[role];
    struct avro_plan *const p = ARENA_NEW(arena, struct avro_plan);
    struct avro_step *const steps = ARENA_ARRAY(arena, struct avro_step, plan->slot_count);
    struct drawing d = {.extents = NEW_ARRAY(struct extent, plan->node_count),
                        .slot_at = NEW_ARRAY(size_t, plan->slot_count + 1)};
    const uint32_t member_count = draw_record(&d, plans, role);
    const struct span skeleton = literal_copy(arena, buffer_span(&d.skeleton));

    ASSERT(d.slot_count == plan->slot_count);
    *p = (struct avro_plan){
        .plan = plan,
        .nodes = describe_nodes(arena, plan, &d, skeleton.data),
        .lead = span_slice(skeleton, 0, d.slot_at[0]),
        .tail = span_from(skeleton, d.slot_at[MAX(d.slot_count, 1U) - 1]),
        .nulls = span_of(arena_zeroed(arena, member_count + LITERAL_STEP, 1), member_count),
        .added_nulls = count_members(plans_stand_in(plans)),
        .is_key = role != ROLE_IMAGE,
        .room_bytes = skeleton.size + member_count + d.value_bytes + AVRO_SLACK_BYTES,
    };
    for (size_t i = 1; i < plan->slot_count; i++)
        steps[i].gap = span_slice(skeleton, d.slot_at[i - 1], d.slot_at[i] - d.slot_at[i - 1]);
    choose_kernel(arena, p, steps, kernel);
    buffer_free(&d.skeleton);
    free(d.extents);
    free(d.slot_at);
    return p;
}
