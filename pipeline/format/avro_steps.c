/* Chooses how each slot of an Avro plan is written, and gathers text into panels. */
#include "base/map.h"
#include "pipeline/format/avro_run.h"

#define LANES_AROUND_TEXT 2 /* Its branch and its length. */

struct compiler {
    struct arena *arena;
    const struct output_options *options;
    struct map alphabets;
    struct map sign_tables;
};

/* Under PSEUDO NULL, X'00' is not narrow, so that a field that has one takes the long way. */
static const struct narrow_alphabet *narrow_alphabet_of(struct compiler *c,
                                                        const struct alphabet *plain)
{
    void **const known = map_slot(&c->alphabets, span_of(&plain, sizeof plain));

    if (*known != NULL)
        return *known;

    struct narrow_alphabet *const a = *known = lanes_array(c->arena, 1, sizeof *a);
    for (size_t code = 0; code < COUNT_OF(plain->single); code++) {
        const struct glyph *const g = &plain->single[code];
        const bool is_shift =
            plain->pairs != NULL && (code == EBCDIC_SHIFT_OUT || code == EBCDIC_SHIFT_IN);
        const bool is_narrow = g->size == 1 && !is_shift && !(code == 0 && c->options->pseudo_null);

        a->bytes.bytes[code] = is_narrow ? (uint8_t)g->utf8[0] : NOT_NARROW;
    }
    a->trimming = *plain;
    a->trimming.nulls_are_blanks &= !c->options->pseudo_null;
    return a;
}

static bool sign_leads(const struct field *f)
{
    return f->sign == SIGN_LEADING || f->sign == SIGN_LEADING_SEPARATE;
}

/* Asks the decoder what each byte means, beside a digit 1 in a field of the same kind. */
static const int8_t *sign_table_of(struct compiler *c, const struct field *f)
{
    const uint8_t kind[] = {(uint8_t)f->type, (uint8_t)f->sign};
    void **const known = map_slot(&c->sign_tables, span_of(kind, sizeof kind));
    const struct field probe = {.type = f->type, .sign = f->sign, .size_bytes = 2};

    if (*known != NULL)
        return *known;

    int8_t *const signs = *known = ARENA_ARRAY(c->arena, int8_t, UINT8_MAX + 1);
    for (size_t byte = 0; byte <= UINT8_MAX; byte++) {
        const uint8_t one = f->type == FIELD_PACKED ? 0x01 : 0xF1;
        uint8_t bytes[2 * DECIMAL_DIGITS_MAX] = {one, one};
        struct decimal number;

        bytes[sign_leads(f) ? 0 : 1] = (uint8_t)byte;
        if (byte != EBCDIC_BLANK && decode_decimal(&probe, bytes, &number))
            signs[byte] = number.is_negative ? -1 : 1;
    }
    return signs;
}

static uint64_t last_bytes(size_t count)
{
    return UINT64_MAX >> 8 * (WORD_BYTES - count);
}

static void plan_number(struct compiler *c, const struct field *f, uint32_t offset,
                        struct avro_step *s)
{
    const bool is_separate = f->sign == SIGN_LEADING_SEPARATE || f->sign == SIGN_TRAILING_SEPARATE;
    const size_t size = f->size_bytes - is_separate;
    const bool is_long = size > WORD_BYTES;
    struct digits *const d = &s->digits;

    if (size > 2 * WORD_BYTES)
        return;
    s->offset = sign_leads(f) ? offset : offset + f->size_bytes - 1;
    s->end = offset + f->size_bytes - (f->sign == SIGN_TRAILING_SEPARATE);
    d->mask = last_bytes(is_long ? size - WORD_BYTES : size);
    if (f->type == FIELD_BINARY) {
        s->shape = SHAPE_BINARY;
        s->is_signed = f->sign != SIGN_NONE;
        s->spare_bits = (uint8_t)(8 * (WORD_BYTES - size));
        return;
    }
    d->signs = sign_table_of(c, f);
    if (f->type == FIELD_PACKED) {
        s->shape = is_long ? SHAPE_LONG_PACKED : SHAPE_PACKED;
        return;
    }
    s->shape = is_long ? SHAPE_LONG_ZONED : SHAPE_ZONED;
    d->zones = EACH_BYTE(0xF0) & (f->sign == SIGN_LEADING ? d->mask >> 8 : d->mask);
    d->last_zones = EACH_BYTE(0xF0);
    if (f->sign == SIGN_TRAILING)
        *(is_long ? &d->last_zones : &d->zones) &= ~last_bytes(1);
}

static void plan_step(struct compiler *c, struct slot at, struct avro_type type,
                      struct avro_step *s)
{
    const struct field *const f = at.node->field;

    if (at.node->rule.conceal != CONCEAL_NONE)
        return;
    if (f->type == FIELD_TEXT) {
        s->shape = SHAPE_TEXT;
        s->offset = at.offset;
        s->end = at.offset + f->size_bytes;
        s->alphabet = narrow_alphabet_of(c, at.node->alphabet);
    } else if (field_is_decimal(f) && type.kind != AVRO_STRING && !f->is_national &&
               f->scale >= 0) {
        s->is_decimal = type.kind == AVRO_DECIMAL;
        plan_number(c, f, at.offset, s);
    }
}

/* How many steps from `first` on fit one panel; `*offset` is then that of its window. */
static size_t count_fitting(const struct avro_step *first, size_t most, uint32_t *offset)
{
    uint32_t end = 0;
    size_t lanes = 0;
    size_t count = 0;

    *offset = UINT32_MAX;
    for (const struct avro_step *s = first; count < most; s++, count++) {
        lanes += (count > 0 ? s->gap.size : 0) + LANES_AROUND_TEXT + (s->end - s->offset);
        end = MAX(end, s->end);
        if (s->shape != SHAPE_TEXT || s->alphabet != first->alphabet || lanes > LANES ||
            end - MIN(*offset, s->offset) > LANES)
            break;
        *offset = MIN(*offset, s->offset);
    }
    return count;
}

/* Returns the next free lane. */
static size_t seat_text(struct text_panel *p, struct avro_step *s, size_t lane)
{
    s->shape = SHAPE_PANEL;
    s->panel = p;
    s->lanes_to = UINT64_MAX << lane;
    p->starts |= UINT64_C(1) << lane;
    for (uint32_t length = s->end - s->offset; length > 0; length--, lane++) {
        p->index.bytes[lane] = (uint8_t)(s->offset - p->offset + length - 1);
        p->lengths.bytes[lane] = (uint8_t)(2 * length);
        p->characters |= UINT64_C(1) << lane;
    }
    p->length_lanes |= UINT64_C(1) << lane++;
    p->constants.bytes[lane++] = BRANCH_VALUE;
    s->lanes_from = lane_range(0, lane);
    return lane;
}

static void build_panel(struct compiler *c, struct avro_step *first, size_t count, uint32_t offset)
{
    struct text_panel *const p = lanes_array(c->arena, 1, sizeof *p);
    size_t lane = 0;

    p->offset = offset;
    p->end = first + count;
    p->blank_bits = first->alphabet->trimming.nulls_are_blanks ? EBCDIC_BLANK : 0;
    for (size_t i = count; i-- > 0;) {
        lane = seat_text(p, &first[i], lane);
        for (size_t left = i > 0 ? first[i].gap.size : 0; left > 0; left--)
            p->constants.bytes[lane++] = first[i].gap.data[left - 1];
    }
    p->strippable = c->options->strip_trailing_blanks ? p->characters : 0;
}

void avro_steps_compile(struct arena *arena, const struct avro_plan *p, struct avro_step *steps,
                        bool has_panels)
{
    struct compiler c = {arena, p->plan->options};
    const size_t slot_count = p->plan->slot_count;

    for (size_t i = 0; i < slot_count; i++)
        plan_step(&c, p->plan->slots[i], p->nodes[p->plan->slots[i].node->index].type, &steps[i]);
    for (size_t i = 0; has_panels && i < slot_count;) {
        uint32_t offset;
        const size_t count = count_fitting(&steps[i], slot_count - i, &offset);

        if (count > 0)
            build_panel(&c, &steps[i], count, offset);
        i += MAX(count, (size_t)1);
    }
    map_free(&c.alphabets);
    map_free(&c.sign_tables);
}
