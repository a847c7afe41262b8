#include "pipeline/format/kernel/galley.h"

#include "pipeline/format/kernel/numeral.h"

#include <stdlib.h>

#define HALVES_APART_MAX 64

/* Each is placed so that a lane's base carries it to the top bit. */
enum trait {
    TRAIT_VALUE = 0x0F, /* Of a digit. Of a sign, 1 if it is negative. */
    TRAIT_NEGATIVE = 0x01,
    TRAIT_ONLY_SIGNED = 0x10,
    TRAIT_NOT_DIGIT = 0x60,
    TRAIT_NOT_SIGN = 0x80,
};

#define TRAITS(n)                                                                                  \
    ((SIGNS_ANY >> (n)&1) == 0 ? TRAIT_NOT_SIGN | (n)                                              \
                               : TRAIT_NOT_DIGIT | (SIGNS_NEGATIVE >> (n)&1) |                     \
                                     (~SIGNS_NONE >> (n)&1) * TRAIT_ONLY_SIGNED)
#define FOUR_TRAITS(n) TRAITS(n), TRAITS((n) + 1), TRAITS((n) + 2), TRAITS((n) + 3)
const uint8_t nibble_traits[HALF_BYTES] = {FOUR_TRAITS(0), FOUR_TRAITS(4), FOUR_TRAITS(8),
                                           FOUR_TRAITS(12)};

struct builder {
    struct arena *arena;
    const struct json_plan *json;
    struct galley_step *steps;
    struct galley_seat *seats;
    LIST(struct galley_section) sections;

    /* Of the section at hand. */
    uint32_t first_slot;
    const struct alphabet *alphabet; /* NULL until it has text. */
    uint32_t text_offsets[SECTION_VECTORS];
    size_t text_count;
    struct number_vector *numbers; /* SECTION_VECTORS of them. */
    size_t number_lanes;
    bool shares_text; /* The next field may use the last vector too. */
    uint32_t reached; /* The end of the last slot's bytes. */
};

static struct glyph_rows rows_of_alphabet(const struct alphabet *a)
{
    uint8_t glyphs[COUNT_OF(a->single)] = {0};

    for (size_t code = 0; a != NULL && code < sizeof glyphs; code++)
        glyphs[code] = a->single[code].size == 1 ? a->single[code].utf8[0] : 0;
    return glyph_rows_of(glyphs);
}

static size_t number_count(const struct builder *b)
{
    return ROUND_UP(b->number_lanes, VECTOR_BYTES) / VECTOR_BYTES;
}

static void end_section(struct builder *b, uint32_t end_slot)
{
    const size_t number_bytes = number_count(b) * sizeof *b->numbers;
    struct vector_range later = {UINT8_MAX, 0, UINT8_MAX, 0};

    *LIST_ADD(&b->sections) = (struct galley_section){
        rows_of_alphabet(b->alphabet),
        arena_copy(b->arena, span_of(b->text_offsets, b->text_count * sizeof *b->text_offsets)),
        memcpy(lanes_array(b->arena, 1, number_bytes), b->numbers, number_bytes), end_slot};
    for (uint32_t slot = end_slot; slot-- > b->first_slot;) {
        struct vector_range *const own = &b->seats[slot].vectors;

        own->text_start = later.text_start = MIN(own->text_start, later.text_start);
        own->number_start = later.number_start = MIN(own->number_start, later.number_start);
    }
    memset(b->numbers, 0, number_bytes);
    b->first_slot = end_slot;
    b->alphabet = NULL;
    b->text_count = b->number_lanes = 0;
    b->shares_text = false;
}

static void plan_text(struct builder *b, const struct slot *s, struct galley_step *step,
                      struct vector_range *vectors)
{
    const uint32_t size = s->node->size_bytes;

    if (!b->shares_text || s->offset - b->text_offsets[b->text_count - 1] >= VECTOR_BYTES)
        b->text_offsets[b->text_count++] = s->offset;
    b->shares_text = true;

    const size_t first = b->text_count - 1;
    vectors->text_start = (uint8_t)first;
    step->method = size <= VECTOR_BYTES ? BY_TEXT : BY_TWO_VECTORS;
    step->at = (uint16_t)(first * VECTOR_BYTES + s->offset - b->text_offsets[first]);
    step->lanes = (uint32_t)lane_range(0, (size - 1) % VECTOR_BYTES + 1);
    for (; b->text_count * VECTOR_BYTES < step->at + size; b->text_count++)
        b->text_offsets[b->text_count] = b->text_offsets[b->text_count - 1] + VECTOR_BYTES;
}

/* `from` is the first byte that this figure, or a later one, can need. */
static void add_lane(struct builder *b, const struct slot *s, struct figure f, uint32_t from)
{
    struct number_vector *const v = &b->numbers[b->number_lanes / VECTOR_BYTES];
    const size_t lane = b->number_lanes++ % VECTOR_BYTES;

    if (lane % HALF_BYTES == 0)
        v->offsets[lane / HALF_BYTES] = v->offsets[1] = s->offset + from;
    v->index[lane] = (uint8_t)(s->offset + f.byte - v->offsets[lane / HALF_BYTES]);
    (f.is_high ? v->high : v->low)[lane] = 0xF;
    v->zones[lane] = f.has_zone ? 0xF0 : 0;
    if (f.class == LANE_DIGIT) {
        v->traits[lane] = TRAIT_NOT_DIGIT | TRAIT_VALUE;
        v->bases[lane] = '0';
    } else if (f.class == LANE_SIGN) {
        v->traits[lane] = TRAIT_NOT_SIGN | TRAIT_NEGATIVE;
    } else if (f.class == LANE_NO_SIGN) {
        v->traits[lane] = TRAIT_NOT_SIGN | TRAIT_ONLY_SIGNED;
        v->bases[lane] = 0x80 - TRAIT_ONLY_SIGNED;
    } else {
        v->bases[lane] = lane_spellings[f.class];
    }
}

/* Moves on to the next half, or the next vector, unless the one at hand can load the field. */
static void find_lane(struct builder *b, const struct slot *s)
{
    const struct number_vector *const v = &b->numbers[b->number_lanes / VECTOR_BYTES];
    const uint32_t end = s->offset + s->node->size_bytes;

    if (b->number_lanes % HALF_BYTES != 0 && end > v->offsets[1] + HALF_BYTES)
        b->number_lanes = ROUND_UP(b->number_lanes, HALF_BYTES);
    if (b->number_lanes % VECTOR_BYTES != 0 && end > v->offsets[0] + HALVES_APART_MAX)
        b->number_lanes = ROUND_UP(b->number_lanes, VECTOR_BYTES);
}

static void plan_number(struct builder *b, const struct slot *s, const struct numeral *n,
                        struct galley_step *step, struct vector_range *vectors)
{
    const bool has_sign = n->sign.class != LANE_EMPTY;
    uint32_t from = 0;

    find_lane(b, s);
    vectors->number_start = (uint8_t)(b->number_lanes / VECTOR_BYTES);
    step->method = BY_NUMBER;
    step->at = (uint16_t)(SECTION_VECTORS * VECTOR_BYTES + b->number_lanes);
    step->lanes = (uint32_t)lane_range(0, n->count + has_sign);
    step->number.figure_count = (uint8_t)n->count;
    step->number.is_signed = n->sign.class == LANE_SIGN;
    for (size_t i = 0; i < n->count; i++) {
        step->number.digits |= (uint32_t)(n->figures[i].class == LANE_DIGIT) << i;
        step->number.droppable |= (uint32_t)n->figures[i].is_droppable << i;
        if (s->node->size_bytes > HALF_BYTES && !figure_is_constant(n->figures[i]))
            from = n->figures[i].byte;
        add_lane(b, s, n->figures[i], from);
    }
    if (has_sign)
        add_lane(b, s, n->sign, from);
}

static void plan_binary(const struct slot *s, struct galley_step *step)
{
    const struct field *const f = s->node->field;

    if (f->scale < 0 || f->scale > DIGITS_PER_WORD)
        return;
    step->method = BY_BINARY;
    step->binary = (struct binary_step){s->offset, 1, (uint8_t)f->scale,
                                        (uint8_t)(64 - 8 * f->size_bytes), f->sign != SIGN_NONE};
    for (int i = 0; i < f->scale; i++)
        step->binary.one *= 10;
}

/* Makes sure of room for any one field. A vector is shared only while offsets rise, so that a run
 * of slots lies between the fields that share one. */
static void begin_slot(struct builder *b, uint32_t slot, const struct alphabet *alphabet)
{
    const struct slot *const s = &b->json->plan->slots[slot];

    if (MAX(b->text_count, number_count(b)) + 3 > SECTION_VECTORS ||
        (alphabet != NULL && b->alphabet != NULL && alphabet != b->alphabet))
        end_section(b, slot);
    if (s->offset < b->reached) {
        b->shares_text = false;
        b->number_lanes = ROUND_UP(b->number_lanes, VECTOR_BYTES);
    }
    b->reached = s->offset + s->node->size_bytes;
    b->alphabet = alphabet != NULL ? alphabet : b->alphabet;
    b->seats[slot] = (struct galley_seat){(uint32_t)b->sections.count, {UINT8_MAX, 0, UINT8_MAX}};
}

static void plan_slot(struct builder *b, uint32_t slot)
{
    const struct slot *const s = &b->json->plan->slots[slot];
    const struct json_node *const j = &b->json->nodes[s->node->index];
    const struct field *const f = s->node->field;
    const bool is_text = j->shortcut == SHORTCUT_TEXT && f->type == FIELD_TEXT;
    struct galley_step *const step = &b->steps[slot];
    struct vector_range *const vectors = &b->seats[slot].vectors;
    struct numeral n;

    begin_slot(b, slot, is_text ? j->escaped : NULL);
    step->method = is_text ? BY_LONG_TEXT : BY_PORTABLE;
    if (is_text && f->size_bytes <= 2 * VECTOR_BYTES)
        plan_text(b, s, step, vectors);
    else if (j->shortcut == SHORTCUT_DECIMAL && f->type == FIELD_BINARY)
        plan_binary(s, step);
    else if (j->shortcut == SHORTCUT_DECIMAL && !f->is_national &&
             (f->size_bytes <= HALF_BYTES || f->sign != SIGN_LEADING) &&
             numeral_of(f, VECTOR_BYTES - 1, &n) && !n.has_separate_sign)
        plan_number(b, s, &n, step, vectors);
    step->is_quoted = step->method != BY_PORTABLE && (is_text || j->quotes_number);
    vectors->text_end = (uint8_t)b->text_count;
    vectors->number_end = (uint8_t)number_count(b);
}

static void join_steps(const struct builder *b)
{
    const uint32_t count = b->json->plan->slot_count;
    struct buffer text = {0};

    for (uint32_t slot = 0; slot < count; slot++) {
        const size_t start = text.size;

        buffer_add(&text, span_of("\"", b->steps[slot].is_quoted));
        if (slot + 1 < count) {
            buffer_add(&text, json_gap_before(b->json, slot + 1));
            buffer_add(&text, span_of("\"", b->steps[slot + 1].is_quoted));
        }
        b->steps[slot].after_bytes = (uint32_t)(text.size - start);
    }
    buffer_reserve(&text, 1);

    const uint8_t *after = literal_copy(b->arena, buffer_span(&text)).data;
    for (struct galley_step *s = b->steps; s != b->steps + count; after += s++->after_bytes)
        s->after = after;
    buffer_free(&text);
}

const struct galley_plan *galley_compile(struct arena *arena, const struct json_plan *p)
{
    const uint32_t count = p->plan->slot_count;
    struct galley_plan *const g = ARENA_NEW(arena, struct galley_plan);
    struct number_vector numbers[SECTION_VECTORS] = {0};
    struct builder b = {arena, p, ARENA_ARRAY(arena, struct galley_step, count),
                        ARENA_ARRAY(arena, struct galley_seat, count), .numbers = numbers};

    for (uint32_t slot = 0; slot < count; slot++)
        plan_slot(&b, slot);
    end_section(&b, count);
    join_steps(&b);
    *g = (struct galley_plan){
        arena_copy(arena, span_of(b.sections.items, b.sections.count * sizeof *b.sections.items)),
        b.steps, b.seats, p->plan->options->strip_trailing_blanks ? ' ' : 0};
    free(b.sections.items);
    return g;
}
