/* Chooses how each slot of an Avro plan is written. */
#include "base/map.h"
#include "pipeline/format/avro/run.h"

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
        const bool is_plain = !is_shift && !(code == 0 && c->options->pseudo_null);

        a->bytes.bytes[code] = is_plain && g->size > 0 ? (uint8_t)g->utf8[0] : NOT_NARROW;
        a->second_bytes.bytes[code] = is_plain && g->size == 2 ? (uint8_t)g->utf8[1] : 0;
    }
    a->rows = glyph_rows_of(a->bytes.bytes);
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

void avro_steps_compile(struct arena *arena, const struct avro_plan *p, struct avro_step *steps)
{
    struct compiler c = {arena, p->plan->options};

    for (size_t i = 0; i < p->plan->slot_count; i++)
        plan_step(&c, p->plan->slots[i], p->nodes[p->plan->slots[i].node->index].type, &steps[i]);
    map_free(&c.alphabets);
    map_free(&c.sign_tables);
}
