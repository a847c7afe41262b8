/* AVX2 can neither permute nor compress bytes across a vector, so it has no use for a template.
 * Text is translated a window at a time, with masks that tell each field its length and whether it
 * is plain; a number's digits are spread and checked in one vector; and each value is then placed
 * by moves of a fixed size. A field that is not valid goes the portable way alone. */
#include "pipeline/format/kernel.h"

#ifdef __x86_64__

#include "base/map.h"
#include "pipeline/format/json_record.h"

#include <immintrin.h>

#define KERNEL __attribute__((target("avx2,bmi,bmi2,lzcnt")))
#define STEP KERNEL ALWAYS_INLINE
#define VECTOR_BYTES 32
#define HALF_BYTES 16
#define WINDOW_BYTES 64
#define FIRST_ROW 4 /* Of 16 codes each. Those below hold control characters. */
#define ROW_COUNT 12
#define WORD_DIGITS 8

enum method { BY_PORTABLE, BY_OPENING_TEXT, BY_TEXT, BY_LONG_TEXT, BY_PACKED, BY_ZONED, BY_BINARY };

/* The glyphs of one byte, and 0 for the others. Each row is XORed with the one before it in its
 * half of the code page, since a code finds its own row and all of those. */
struct rows {
    uint8_t of[ROW_COUNT][HALF_BYTES];
};

struct text_step {
    const struct rows *rows;
    const struct alphabet *alphabet;
    uint64_t bytes; /* Its own, in the window. */
    uint64_t kept;  /* Those before them; and they too, unless it loses its trailing blanks. */
    uint8_t at;
    uint8_t size_bytes;
    uint8_t window_bytes;
};

struct number_step {
    uint32_t digits; /* A bit for each. */
    uint32_t zones;  /* Those whose zone must be F. */
    uint16_t signs;  /* A bit for each nibble that is allowed as its sign. */
    uint8_t sign_at;
    uint8_t sign_shift;
    uint8_t whole_digits;
    uint8_t decimals;
    bool is_quoted;
};

struct binary_step {
    uint32_t one; /* Ten to the power of its decimals. */
    uint8_t decimals;
    uint8_t spare_bits; /* 64 less its own. */
    bool is_signed;
    bool is_quoted;
};

struct slot_step {
    struct span gap;
    enum method method;
    uint32_t offset;
    union {
        struct text_step text;
        struct number_step number;
        struct binary_step binary;
    };
};

struct window {
    uint64_t marks; /* Not blanks. */
    uint64_t odd;   /* Not plain. */
};

STEP __m256i load(const void *from)
{
    return _mm256_loadu_si256(from);
}

STEP void move(uint8_t *to, const uint8_t *from)
{
    _mm256_storeu_si256((void *)to, load(from));
}

STEP __m256i splat(uint8_t byte)
{
    return _mm256_set1_epi8((char)byte);
}

STEP uint32_t bits_equal(__m256i v, uint8_t byte)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(v, splat(byte)));
}

/* A negative index finds zero, and saturation keeps it negative. */
STEP __m256i translate(const struct rows *rows, __m256i codes)
{
    __m256i index = _mm256_subs_epi8(codes, splat(FIRST_ROW * HALF_BYTES));
    __m256i text = _mm256_setzero_si256();

#pragma GCC unroll 12
    for (size_t i = 0; i < ROW_COUNT; i++) {
        const __m256i row = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)rows->of[i]));

        if (FIRST_ROW + i == 8)
            index = _mm256_xor_si256(codes, splat(0x80));
        text = _mm256_xor_si256(text, _mm256_shuffle_epi8(row, index));
        index = _mm256_subs_epi8(index, splat(HALF_BYTES));
    }
    return text;
}

STEP struct window translate_into(uint8_t *text, const struct rows *rows, const uint8_t *bytes)
{
    const __m256i translated = translate(rows, load(bytes));

    _mm256_storeu_si256((void *)text, translated);
    return (struct window){~bits_equal(translated, ' '), bits_equal(translated, 0)};
}

/* `bytes` are the step's own. */
STEP struct window open_window(const struct text_step *t, const uint8_t *bytes, uint8_t *text)
{
    const struct window first = translate_into(text, t->rows, bytes - t->at);

    if (t->window_bytes <= VECTOR_BYTES)
        return first;

    const struct window second =
        translate_into(text + VECTOR_BYTES, t->rows, bytes - t->at + VECTOR_BYTES);
    return (struct window){first.marks | second.marks << VECTOR_BYTES,
                           first.odd | second.odd << VECTOR_BYTES};
}

/* Puts each `odd` character of `text` by the glyph of its code, and the rest again after it. `to`
 * holds the text already. NULL if a code has no glyph. */
STEP uint8_t *mend(uint8_t *to, const struct alphabet *a, const uint8_t *codes, const uint8_t *text,
                   size_t size, uint64_t odd)
{
    size_t done = 0;

    for (; odd != 0; odd = _blsr_u64(odd)) {
        const size_t at = _tzcnt_u64(odd);
        const struct glyph *const g = &a->single[codes[at]];

        if (g->size == 0)
            return NULL;
        to = glyph_put(to + (at - done), g);
        done = at + 1;
        move(to, text + done);
        if (UNLIKELY(size > VECTOR_BYTES))
            move(to + VECTOR_BYTES, text + done + VECTOR_BYTES);
    }
    return to + (size - done);
}

STEP uint8_t *put_text(uint8_t *to, const struct text_step *step, const uint8_t *bytes,
                       struct window w, const uint8_t *text)
{
    const struct text_step t = *step;
    const size_t size = WINDOW_BYTES - _lzcnt_u64((w.marks & t.bytes) | t.kept) - t.at;

    *to++ = '"';
    move(to, text + t.at);
    if (UNLIKELY(t.size_bytes > VECTOR_BYTES))
        move(to + VECTOR_BYTES, text + t.at + VECTOR_BYTES);
    if (LIKELY((w.odd & t.bytes) == 0))
        to += size;
    else if (t.alphabet->nulls_are_blanks || /* Its trailing X'00's are not among the blanks. */
             (to = mend(to, t.alphabet, bytes, text + t.at, size, (w.odd & t.bytes) >> t.at)) ==
                 NULL)
        return NULL;
    *to = '"';
    return to + 1;
}

KERNEL static uint8_t *put_long_text(uint8_t *to, const struct json_plan *p, const struct node *n,
                                     const struct text_step *t, const uint8_t *bytes)
{
    struct span rest = span_of(bytes, n->size_bytes);
    uint8_t text[2 * VECTOR_BYTES] = {0};

    if (p->plan->options->strip_trailing_blanks)
        rest = text_without_trailing_blanks(FIELD_TEXT, t->alphabet, rest);
    *to++ = '"';
    for (size_t size; rest.size > 0; rest = span_from(rest, size)) {
        const uint64_t odd = translate_into(text, t->rows, rest.data).odd;

        size = MIN(rest.size, VECTOR_BYTES);
        move(to, text);
        to = mend(to, t->alphabet, rest.data, text, size, _bzhi_u64(odd, (uint32_t)size));
        if (to == NULL)
            return NULL;
    }
    *to++ = '"';
    return to;
}

STEP void put_digits(uint8_t *to, const uint8_t *digits, size_t most)
{
    memcpy(to, digits, HALF_BYTES);
    if (UNLIKELY(most > HALF_BYTES))
        memcpy(to + HALF_BYTES, digits + HALF_BYTES, HALF_BYTES);
}

/* `room` has a zero before the place of the digits, for a number that has no whole part. */
STEP uint8_t *put_number(uint8_t *to, const struct number_step *step, const uint8_t *bytes,
                         __m256i digits, uint32_t bad_zones, uint8_t *room)
{
    const struct number_step n = *step;
    const unsigned sign = bytes[n.sign_at] >> n.sign_shift & 0xF;
    const uint32_t over_nine = (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(digits, splat(9)));
    const uint32_t significant = ~bits_equal(digits, 0) & n.digits;
    const int first = MIN((int)_tzcnt_u32(significant), n.whole_digits - 1);
    uint8_t *const text = room + VECTOR_BYTES;

    if (UNLIKELY((over_nine & n.digits) | bad_zones | (~n.signs >> sign & 1)))
        return NULL;
    _mm256_storeu_si256((void *)text, _mm256_or_si256(digits, splat('0')));
    if (UNLIKELY(n.is_quoted))
        *to++ = '"';
    *to = '-';
    to += (SIGNS_NEGATIVE >> sign & 1) & (significant != 0);
    put_digits(to, text + first, n.whole_digits);
    to += n.whole_digits - first;
    if (n.decimals > 0) {
        *to++ = '.';
        put_digits(to, text + n.whole_digits, n.decimals);
        to += n.decimals;
    }
    if (UNLIKELY(n.is_quoted))
        *to++ = '"';
    return to;
}

STEP uint8_t *put_packed(uint8_t *to, const struct number_step *n, const uint8_t *bytes,
                         uint8_t *room)
{
    const __m256i wide = _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)bytes));
    const __m256i both = _mm256_or_si256(_mm256_srli_epi16(wide, 4), _mm256_slli_epi16(wide, 8));

    return put_number(to, n, bytes, _mm256_and_si256(both, splat(0xF)), 0, room);
}

STEP uint8_t *put_zoned(uint8_t *to, const struct number_step *n, const uint8_t *bytes,
                        uint8_t *room)
{
    const __m256i zoned = load(bytes);
    const uint32_t bad_zones = ~bits_equal(_mm256_or_si256(zoned, splat(0xF)), 0xFF) & n->zones;

    return put_number(to, n, bytes, _mm256_and_si256(zoned, splat(0xF)), bad_zones, room);
}

STEP uint8_t *put_binary(uint8_t *to, const struct binary_step *step, const uint8_t *bytes)
{
    const struct binary_step b = *step;
    const uint64_t at_top = load_be64(bytes) >> b.spare_bits << b.spare_bits;
    const uint64_t negative = -(at_top >> 63 & b.is_signed);
    const uint64_t magnitude = ((at_top ^ negative) - negative) >> b.spare_bits;

    *to = '"';
    to += b.is_quoted;
    *to = '-';
    to -= negative;
    if (b.decimals == 0) {
        to = put_integer(to, magnitude);
    } else {
        to = put_integer(to, magnitude / b.one);
        *to++ = '.';
        to = put_last_digits(to, (uint32_t)(magnitude % b.one), b.decimals);
    }
    *to = '"';
    return to + b.is_quoted;
}

STEP uint8_t *put_gap(uint8_t *to, struct span gap)
{
    if (UNLIKELY(gap.size > VECTOR_BYTES))
        return literal_put(to, gap);
    move(to, gap.data);
    return to + gap.size;
}

/* A run may start after the step that opens its first window. */
KERNEL static struct window open_first_window(const struct slot_step *s,
                                              const struct slot_step *end, const uint8_t *record,
                                              uint32_t shift, uint8_t *text)
{
    for (; s != end && s->method != BY_OPENING_TEXT; s++)
        if (s->method == BY_TEXT)
            return open_window(&s->text, record + (s->offset - shift), text);
    return (struct window){0};
}

KERNEL static uint8_t *put_slots(uint8_t *to, const struct json_plan *p, struct walk *w,
                                 uint32_t first, uint32_t end, uint32_t shift)
{
    const struct slot_step *const steps = p->kernel_plan;
    const uint8_t *const record = w->record.data;
    _Alignas(WINDOW_BYTES) uint8_t text[2 * WINDOW_BYTES];
    _Alignas(WINDOW_BYTES) uint8_t room[3 * VECTOR_BYTES];
    struct window window = {0};

    if (first > 0)
        window = open_first_window(steps + first, steps + end, record, shift, text);
    room[VECTOR_BYTES - 1] = '0';
    for (const struct slot_step *s = steps + first;; to = put_gap(to, s->gap)) {
        const uint8_t *const bytes = record + (s->offset - shift);
        uint8_t *written = NULL;

        if (s->method == BY_TEXT) {
            written = put_text(to, &s->text, bytes, window, text);
        } else if (s->method == BY_OPENING_TEXT) {
            window = open_window(&s->text, bytes, text);
            written = put_text(to, &s->text, bytes, window, text);
        } else if (s->method == BY_PACKED) {
            written = put_packed(to, &s->number, bytes, room);
        } else if (s->method == BY_ZONED) {
            written = put_zoned(to, &s->number, bytes, room);
        } else if (s->method == BY_BINARY) {
            written = put_binary(to, &s->binary, bytes);
        } else if (s->method == BY_LONG_TEXT) {
            written = put_long_text(to, p, p->plan->slots[s - steps].node, &s->text, bytes);
        }
        to = LIKELY(written != NULL)
                 ? written
                 : json_put_slot(to, p, w, slot_shifted(p->plan->slots[s - steps], shift));
        if (++s == steps + end)
            return to;
    }
}

KERNEL static void write_record(struct formatter *f, const struct record *r, struct buffer *b,
                                struct error *err)
{
    json_write_record(f, r, b, err, json_put_whole);
}

static const struct rows *rows_of(struct arena *arena, struct map *known, const struct alphabet *a)
{
    void **const entry = map_slot(known, span_of(&a, sizeof a));

    if (*entry != NULL)
        return *entry;

    struct rows *const rows = *entry = ARENA_NEW(arena, struct rows);
    for (size_t code = FIRST_ROW * HALF_BYTES; code < COUNT_OF(a->single); code++) {
        const size_t row = code / HALF_BYTES - FIRST_ROW;
        const uint8_t plain = a->single[code].size == 1 ? a->single[code].utf8[0] : 0;

        rows->of[row][code % HALF_BYTES] ^= plain;
        if ((code + HALF_BYTES) % 0x80 >= HALF_BYTES)
            rows->of[row + 1][code % HALF_BYTES] = plain;
    }
    return rows;
}

/* `*opener` is the step that opened the latest window, and knows how much of it is used. */
static void plan_text(struct slot_step *s, size_t size, bool trims, struct slot_step **opener)
{
    const struct slot_step *const o = *opener;

    if (o == NULL || o->text.rows != s->text.rows || s->offset < o->offset ||
        s->offset + size > o->offset + WINDOW_BYTES)
        *opener = s;
    s->method = *opener == s ? BY_OPENING_TEXT : BY_TEXT;
    s->text.at = (uint8_t)(s->offset - (*opener)->offset);
    s->text.size_bytes = (uint8_t)size;
    s->text.bytes = UINT64_MAX >> (WINDOW_BYTES - size) << s->text.at;
    s->text.kept = ((UINT64_C(1) << s->text.at) - 1) | (trims ? 0 : s->text.bytes);
    s->text.window_bytes = *opener == s ? 0 : WINDOW_BYTES;
    (*opener)->text.window_bytes = (uint8_t)MAX((*opener)->text.window_bytes, s->text.at + size);
}

static void plan_binary(struct slot_step *s, const struct field *f, bool is_quoted)
{
    if (f->scale < 0 || f->scale > WORD_DIGITS)
        return;
    s->method = BY_BINARY;
    s->binary = (struct binary_step){1, (uint8_t)f->scale, (uint8_t)(64 - 8 * f->size_bytes),
                                     f->sign != SIGN_NONE, is_quoted};
    for (int i = 0; i < f->scale; i++)
        s->binary.one *= 10;
}

static void plan_number(struct slot_step *s, const struct field *f, bool is_quoted)
{
    const unsigned count = field_digits_held(f);
    const uint8_t sign_at = (uint8_t)(f->sign == SIGN_LEADING ? 0 : f->size_bytes - 1);
    const uint32_t digits = UINT32_MAX >> (VECTOR_BYTES - count);

    if (f->is_national || f->sign >= SIGN_TRAILING_SEPARATE || f->scale < 0 ||
        f->scale > (int)count)
        return;
    s->method = f->type == FIELD_PACKED ? BY_PACKED : BY_ZONED;
    s->number = (struct number_step){
        .digits = digits,
        .zones = f->sign == SIGN_NONE ? digits : digits & ~(1U << sign_at),
        .signs = f->sign == SIGN_NONE ? SIGNS_NONE : SIGNS_ANY,
        .sign_at = sign_at,
        .sign_shift = f->type == FIELD_ZONED ? 4 : 0,
        .whole_digits = (uint8_t)((int)count - f->scale),
        .decimals = (uint8_t)f->scale,
        .is_quoted = is_quoted,
    };
}

static const void *compile(struct arena *arena, const struct json_plan *p)
{
    struct slot_step *const steps = ARENA_ARRAY(arena, struct slot_step, p->plan->slot_count);
    struct slot_step *opener = NULL;
    struct map known_rows = {0};

    for (uint32_t i = 0; i < p->plan->slot_count; i++) {
        const struct node *const n = p->plan->slots[i].node;
        const struct json_node *const j = &p->nodes[n->index];
        struct slot_step *const s = &steps[i];

        *s = (struct slot_step){json_gap_before(p, i), BY_PORTABLE, p->plan->slots[i].offset};
        if (j->shortcut == SHORTCUT_DECIMAL && n->field->type == FIELD_BINARY) {
            plan_binary(s, n->field, j->quotes_number);
        } else if (j->shortcut == SHORTCUT_DECIMAL) {
            plan_number(s, n->field, j->quotes_number);
        } else if (j->shortcut == SHORTCUT_TEXT && n->field->type == FIELD_TEXT) {
            s->method = BY_LONG_TEXT;
            s->text.alphabet = j->escaped;
            s->text.rows = rows_of(arena, &known_rows, j->escaped);
            if (n->size_bytes <= WINDOW_BYTES)
                plan_text(s, n->size_bytes, p->plan->options->strip_trailing_blanks, &opener);
        }
    }
    map_free(&known_rows);
    return steps;
}

static bool is_supported(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}

const struct kernel kernel_avx2 = {"avx2", is_supported, compile, put_slots, write_record};

#endif
