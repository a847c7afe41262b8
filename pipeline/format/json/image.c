#include "pipeline/format/json/image.h"

static uint8_t *put_by_rules(uint8_t *to, const struct json_plan *p, struct walk *w, struct slot at,
                             bool is_lost)
{
    struct value value;

    walk_value(w, at, is_lost, &value);
    return json_put_value(to, &value, p->nodes[at.node->index].quotes_number);
}

uint8_t *json_put_slot(uint8_t *to, const struct json_plan *p, struct walk *w, struct slot at)
{
    const struct json_node *const j = &p->nodes[at.node->index];
    const struct field *const f = at.node->field;
    struct span bytes = span_slice(w->record, at.offset, f->size_bytes);
    struct decimal number;

    *to = '"';
    if (j->shortcut == SHORTCUT_TEXT && (f->type != FIELD_NATIONAL || json_utf16_is_plain(bytes))) {
        if (p->plan->options->strip_trailing_blanks)
            bytes = text_without_trailing_blanks(f->type, j->escaped, bytes);

        uint8_t *const end = decode_text(f->type, j->escaped, bytes, to + 1);
        if (LIKELY(end != NULL)) {
            *end = '"';
            return end + 1;
        }
    } else if (j->shortcut == SHORTCUT_DECIMAL && decode_decimal(f, bytes.data, &number)) {
        uint8_t *const end = decimal_put(to + j->quotes_number, &number);

        *end = '"';
        return end + j->quotes_number;
    }
    return put_by_rules(to, p, w, at, false);
}

uint8_t *json_put_slots(uint8_t *to, const struct json_plan *p, struct walk *w, uint32_t first,
                        uint32_t end, uint32_t shift)
{
    for (uint32_t i = first; i < end; i++) {
        if (i > first)
            to = literal_put(to, json_gap_before(p, i));
        to = json_put_slot(to, p, w, slot_shifted(p->plan->slots[i], shift));
    }
    return to;
}

static uint8_t *put_move(uint8_t *to, const struct json_plan *p, struct walk *w,
                         const struct move *m)
{
    const struct json_node *const j = &p->nodes[m->at.node->index];

    if (m->kind == MOVE_RUN) {
        to = p->put_slots(literal_put(to, j->lead), p, w, m->first_slot, m->first_slot + m->count,
                          m->shift);
        return literal_put(to, p->nodes[m->last->index].tail);
    }
    to = literal_put(to, j->name);
    if (m->kind == MOVE_VALUE)
        return put_by_rules(to, p, w, m->at, m->is_lost);
    *to = m->at.node->kind == NODE_ARRAY ? '[' : '{';
    return to + 1;
}

uint8_t *json_put_moves(uint8_t *to, const struct json_plan *p, struct walk *w, struct span record)
{
    bool follows_sibling = false;

    walk_begin(w, p->plan, record, true);
    *to++ = '{';
    for (size_t i = 0; i < w->moves.count; i++) {
        const struct move *const m = &w->moves.items[i];

        if (m->kind == MOVE_CLOSE) {
            *to++ = m->at.node->kind == NODE_ARRAY ? ']' : '}';
            follows_sibling = true;
        } else if (m->kind != MOVE_ABSENT) {
            *to = ',';
            to = put_move(to + follows_sibling, p, w, m);
            follows_sibling = m->kind != MOVE_OPEN;
        }
    }
    *to++ = '}';
    return to;
}
