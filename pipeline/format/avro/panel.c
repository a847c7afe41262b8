#include "pipeline/format/avro/panel.h"

#define LANES_AROUND_TEXT 2 /* Its branch and its length. */
#define DIGITS_MAX (2 * WORD_BYTES)
#define VALUE_BITS_MAX (8 * LENGTH_BYTE)
#define NUMBERS_WORTH_A_PANEL 3 /* Fewer are as quickly written one by one. */

/* Consecutive steps, while they are gathered. */
struct group {
    struct avro_step *steps;
    const struct slot *slots;
    size_t count;
    size_t lane_count;
    size_t number_count;
    uint32_t start; /* Of their bytes. */
    uint32_t end;
    const struct narrow_alphabet *alphabet;
};

static bool fits_a_word(const struct avro_step *s, const struct field *f)
{
    if (s->shape == SHAPE_BINARY)
        return f->sign != SIGN_NONE || f->size_bytes < WORD_BYTES;
    return s->shape != SHAPE_OTHER && field_digits_held(f) <= DIGITS_MAX &&
           f->sign != SIGN_LEADING_SEPARATE && f->sign != SIGN_TRAILING_SEPARATE;
}

/* The most that it needs, less its branch and any length. A digit is under 10/3 bits. */
static size_t number_bytes(const struct avro_step *s, const struct field *f)
{
    const size_t bits = s->shape == SHAPE_BINARY ? 8 * f->size_bytes + (f->sign == SIGN_NONE)
                                                 : (10 * field_digits_held(f) + 2) / 3 + 1;
    const size_t bits_per_byte = s->is_decimal ? 8 : 7;

    return (MIN(bits, (size_t)VALUE_BITS_MAX) + bits_per_byte - 1) / bits_per_byte;
}

static bool take_next(struct group *g)
{
    const struct avro_step *const s = &g->steps[g->count];
    const struct slot at = g->slots[g->count];
    const struct field *const f = at.node->field;
    struct group more = *g;

    if (s->shape == SHAPE_TEXT && (g->alphabet == NULL || g->alphabet == s->alphabet)) {
        more.lane_count += LANES_AROUND_TEXT + f->size_bytes;
        more.alphabet = s->alphabet;
    } else if (s->shape != SHAPE_TEXT && fits_a_word(s, f)) {
        more.lane_count += 1U + s->is_decimal + number_bytes(s, f);
        more.number_count++;
    } else {
        return false;
    }
    more.lane_count += more.count++ > 0 ? s->gap.size : 0;
    more.start = MIN(g->start, at.offset);
    more.end = MAX(g->end, at.offset + f->size_bytes);
    if (more.lane_count > LANES || more.number_count > PANEL_WORDS || more.end - more.start > LANES)
        return false;
    *g = more;
    return true;
}

/* Each of these seats a value from `lane` on, last byte first, and returns the next free lane. */
static size_t seat_text(struct avro_panel *p, const struct avro_step *s, size_t lane)
{
    p->starts |= UINT64_C(1) << lane;
    for (uint32_t length = s->end - s->offset; length > 0; length--, lane++) {
        p->index.bytes[lane] = (uint8_t)(s->offset - p->offset + length - 1);
        p->lengths.bytes[lane] = (uint8_t)(2 * length);
        p->characters |= UINT64_C(1) << lane;
    }
    p->length_lanes |= UINT64_C(1) << lane;
    return lane + 1;
}

static size_t seat_number(struct avro_panel *p, const struct avro_step *s, size_t size, size_t word,
                          size_t lane)
{
    const size_t first = lane;

    for (size_t i = 0; i < size; i++)
        p->index.bytes[lane++] = (uint8_t)(WORD_BYTES * word + (s->is_decimal ? i : size - 1 - i));
    if (s->is_decimal)
        p->index.bytes[lane++] = (uint8_t)(WORD_BYTES * word + LENGTH_BYTE);
    p->number_lanes |= lane_range(first, lane);
    return lane;
}

/* A signed field lies at the top of its word, for an arithmetic shift to bring down. */
static void gather_binary(struct panel_numbers *n, const struct avro_step *s, size_t word,
                          uint32_t window)
{
    const size_t size = WORD_BYTES - s->spare_bits / 8U;
    const size_t lowest = WORD_BYTES * word + (s->is_signed ? WORD_BYTES - size : 0);

    for (size_t i = 0; i < size; i++)
        n->sign_index.bytes[lowest + i] = (uint8_t)(s->end - 1 - i - window);
    n->sign_bytes |= lane_range(lowest, lowest + size);
    n->sign_shifts.of[word] = s->is_signed ? s->spare_bits : 0;
    n->binaries |= (uint8_t)(1U << word);
}

static void gather_digits(struct panel_numbers *n, const struct avro_step *s, const struct field *f,
                          size_t word, uint32_t window)
{
    const bool is_packed = f->type == FIELD_PACKED;

    for (uint32_t digit = 0; digit < field_digits_held(f); digit++) {
        const uint32_t offset = s->end - 1 - (is_packed ? (digit + 1) / 2 : digit);
        const size_t byte = WORD_BYTES * word + digit / 2;
        struct gather *const g = digit % 2 == 0 ? &n->units : &n->tens;

        g->index.bytes[byte] = (uint8_t)(offset - window);
        g->zones.bytes[byte] = is_packed || offset == s->offset ? 0 : 0xF0;
        *(digit % 2 == 0 ? &n->unit_bytes : &n->ten_bytes) |= UINT64_C(1) << byte;
    }
    n->unit_shifts.of[word] = is_packed ? 4 : 0;
    n->sign_shifts.of[word] = is_packed ? 0 : 4;
    n->sign_index.bytes[WORD_BYTES * word] = (uint8_t)(s->offset - window);
    n->sign_bytes |= UINT64_C(1) << WORD_BYTES * word;
    for (unsigned nibble = 0; nibble <= 0xF; nibble++) {
        const int8_t sign = s->digits.signs[is_packed ? nibble : nibble << 4];

        n->sign_rules.of[word] |= (uint64_t)((sign != 0) | (sign < 0) << NEGATIVE_SIGNS_SHIFT)
                                  << nibble;
    }
}

static size_t add_number(struct avro_panel *p, struct panel_numbers *n, const struct avro_step *s,
                         const struct field *f, size_t word, size_t lane)
{
    if (s->shape == SHAPE_BINARY)
        gather_binary(n, s, word, p->offset);
    else
        gather_digits(n, s, f, word, p->offset);
    n->decimals |= (uint8_t)(s->is_decimal << word);
    return seat_number(p, s, number_bytes(s, f), word, lane);
}

static void build_panel(struct arena *arena, const struct group *g, bool strips)
{
    struct avro_panel *const p = lanes_array(arena, 1, sizeof *p);
    struct panel_numbers *const numbers =
        g->number_count > 0 ? lanes_array(arena, 1, sizeof *numbers) : NULL;
    size_t lane = 0;
    size_t word = 0;

    *p = (struct avro_panel){.offset = g->start,
                             .alphabet = g->alphabet,
                             .numbers = numbers,
                             .end = g->steps + g->count};
    for (size_t i = g->count; i-- > 0;) {
        struct avro_step *const s = &g->steps[i];

        s->panel = p;
        s->to = (struct share){UINT64_MAX << lane, (uint8_t)(UINT8_MAX << word)};
        if (s->shape == SHAPE_TEXT)
            lane = seat_text(p, s, lane);
        else if (numbers != NULL)
            lane = add_number(p, numbers, s, g->slots[i].node->field, word++, lane);
        p->constants.bytes[lane++] = BRANCH_VALUE;
        s->from = (struct share){lane_range(0, lane), (uint8_t)lane_range(0, word)};
        for (size_t left = i > 0 ? s->gap.size : 0; left > 0; left--)
            p->constants.bytes[lane++] = s->gap.data[left - 1];
    }
    p->strippable = strips ? p->characters : 0;
    if (g->alphabet != NULL && g->alphabet->trimming.nulls_are_blanks)
        p->blank_bits = EBCDIC_BLANK;
}

void avro_panels_compile(struct arena *arena, const struct plan *plan, struct avro_step *steps)
{
    for (size_t i = 0; i < plan->slot_count;) {
        struct group g = {&steps[i], &plan->slots[i], .start = UINT32_MAX};

        while (i + g.count < plan->slot_count && take_next(&g))
            continue;
        if (g.alphabet != NULL || g.number_count >= NUMBERS_WORTH_A_PANEL)
            build_panel(arena, &g, plan->options->strip_trailing_blanks);
        i += MAX(g.count, (size_t)1);
    }
}
