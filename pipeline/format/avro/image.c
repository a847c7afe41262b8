#include "pipeline/format/avro/run.h"

uint8_t *avro_put_slot(uint8_t *to, const struct avro_plan *p, struct walk *w, struct slot at)
{
    struct value value;

    walk_value(w, at, false, &value);
    return avro_put_value(to, &value, p->nodes[at.node->index].type);
}

uint8_t *avro_put_run_portable(uint8_t *to, const struct avro_plan *p, struct walk *w,
                               uint32_t first, uint32_t end, uint32_t shift)
{
    return avro_run(to, p, w, first, end, shift, put_text_by_table, NULL);
}

static uint8_t *put_move(uint8_t *to, const struct avro_plan *p, struct walk *w,
                         const struct move *m)
{
    const struct node *const n = m->at.node;
    struct value value;

    switch (m->kind) {
    case MOVE_RUN:
        to = p->put_run(literal_put(to, p->nodes[n->index].lead), p, w, m->first_slot,
                        m->first_slot + m->count, m->shift);
        return literal_put(to, p->nodes[m->last->index].tail);
    case MOVE_VALUE:
        walk_value(w, m->at, m->is_lost, &value);
        return avro_put_value(to, &value, p->nodes[n->index].type);
    case MOVE_OPEN:
        *to = BRANCH_VALUE;
        to += n->name != NULL;
        return n->kind == NODE_ARRAY && m->count > 0 ? avro_put_long(to, m->count) : to;
    case MOVE_CLOSE:
        *to = AVRO_END_OF_BLOCKS;
        return to + (n->kind == NODE_ARRAY);
    case MOVE_ABSENT:
        break;
    }
    *to = BRANCH_NULL;
    return to + 1;
}

uint8_t *avro_put_moves(uint8_t *to, const struct avro_plan *p, struct walk *w, struct span record)
{
    walk_begin(w, p->plan, record, true);
    if (p->is_key && (record.size == 0 || p->plan->slot_count == 0))
        return literal_put(to, p->nulls);
    if (p->is_key) {
        to = p->put_run(literal_put(to, p->lead), p, w, 0, p->plan->slot_count, 0);
        return literal_put(to, p->tail);
    }
    for (size_t i = 0; i < w->moves.count; i++)
        to = put_move(to, p, w, &w->moves.items[i]);
    return literal_put(to, span_slice(p->nulls, 0, p->added_nulls));
}
