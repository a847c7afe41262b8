/* AVX2 can neither permute nor compress bytes across a vector, so it has no use for a template.
 * Text is translated a window at a time, with masks that tell each field its length and whether it
 * is plain; a number's digits are spread and checked in one vector; and each value is then placed
 * by moves of a fixed size. A field that is not plain or not valid goes the portable way alone. */
#include "pipeline/format/kernel.h"

#ifdef __x86_64__

#include "base/map.h"

#include <immintrin.h>

#define KERNEL __attribute__((target("avx2,bmi,bmi2,lzcnt")))
#define STEP KERNEL ALWAYS_INLINE
#define VECTOR_BYTES 32
#define HALF_BYTES 16
#define WINDOW_BYTES 64
#define FIRST_ROW 4 /* Of 16 codes each. Those below hold control characters. */
#define ROW_COUNT 12
#define WORD_DIGITS 8

enum method { BY_PORTABLE, BY_TEXT, BY_LONG_TEXT, BY_PACKED, BY_ZONED, BY_BINARY };

/* The glyphs of one byte, and 0 for the others. Each row is XORed with the one before it in its
 * half of the code page, since a code finds its own row and all of those. */
struct rows {
    uint8_t of[ROW_COUNT][HALF_BYTES];
};

struct text_step {
    const struct rows *rows;
    uint64_t bytes;       /* Its own, in the window. */
    uint64_t always_kept; /* The same, unless it loses its trailing blanks. */
    uint8_t at;
    uint8_t window_bytes;
    bool opens_window;
};

struct number_step {
    uint32_t digits; /* A bit for each. */
    uint32_t zones;  /* Those whose zone must be F. */
    uint16_t signs;  /* A bit for each nibble that is allowed as its sign. */
    uint8_t sign_at;
    uint8_t sign_shift;
    uint8_t size_bytes;
    uint8_t whole_digits;
    uint8_t decimals;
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

STEP struct window open_window(const struct rows *rows, const uint8_t *bytes, size_t size,
                               uint8_t *text)
{
    struct window w = {0};

    for (size_t at = 0; at < size; at += VECTOR_BYTES) {
        const __m256i translated = translate(rows, load(bytes + at));

        _mm256_storeu_si256((void *)(text + at), translated);
        w.marks |= (uint64_t)~bits_equal(translated, ' ') << at;
        w.odd |= (uint64_t)bits_equal(translated, 0) << at;
    }
    return w;
}

STEP uint8_t *put_text(uint8_t *to, const struct text_step *t, struct window w, const uint8_t *text)
{
    const size_t size = WINDOW_BYTES - _lzcnt_u64(((w.marks & t->bytes) | t->always_kept) >> t->at);

    if (UNLIKELY(w.odd & t->bytes))
        return NULL;
    *to++ = '"';
    memcpy(to, text + t->at, VECTOR_BYTES);
    if (UNLIKELY(t->bytes >> t->at > UINT32_MAX))
        memcpy(to + VECTOR_BYTES, text + t->at + VECTOR_BYTES, VECTOR_BYTES);
    to[size] = '"';
    return to + size + 1;
}

/* What is not plain is put by its glyph, and the vectors go on after it. */
KERNEL static uint8_t *put_long_text(uint8_t *to, const struct json_plan *p, const struct node *n,
                                     const struct rows *rows, const uint8_t *bytes)
{
    const struct alphabet *const a = p->nodes[n->index].escaped;
    struct span rest = span_of(bytes, n->size_bytes);
    uint8_t text[2 * VECTOR_BYTES] = {0};

    if (p->plan->options->strip_trailing_blanks)
        rest = text_without_trailing_blanks(FIELD_TEXT, a, rest);
    *to++ = '"';
    for (size_t size; rest.size > 0; rest = span_from(rest, size)) {
        const __m256i translated = translate(rows, load(rest.data));
        size_t done = 0;

        size = MIN(rest.size, VECTOR_BYTES);
        _mm256_storeu_si256((void *)text, translated);
        _mm256_storeu_si256((void *)to, translated);
        for (uint32_t odd = _bzhi_u32(bits_equal(translated, 0), (uint32_t)size); odd != 0;
             odd = _blsr_u32(odd)) {
            const size_t at = _tzcnt_u32(odd);

            if (a->single[rest.data[at]].size == 0)
                return NULL;
            to = glyph_put(to + (at - done), &a->single[rest.data[at]]);
            done = at + 1;
            memcpy(to, text + done, VECTOR_BYTES);
        }
        to += size - done;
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
STEP uint8_t *put_number(uint8_t *to, const struct number_step *n, __m256i digits, bool is_negative,
                         uint8_t *room)
{
    const uint32_t significant = ~bits_equal(digits, 0) & n->digits;
    const int first = MIN((int)_tzcnt_u32(significant), n->whole_digits - 1);
    uint8_t *const text = room + VECTOR_BYTES;

    _mm256_storeu_si256((void *)text, _mm256_or_si256(digits, splat('0')));
    *to = '"';
    to += n->is_quoted;
    *to = '-';
    to += is_negative & (significant != 0);
    put_digits(to, text + first, n->whole_digits);
    to += n->whole_digits - first;
    if (n->decimals > 0) {
        *to++ = '.';
        put_digits(to, text + n->whole_digits, n->decimals);
        to += n->decimals;
    }
    *to = '"';
    return to + n->is_quoted;
}

STEP uint8_t *put_checked(uint8_t *to, const struct number_step *n, const uint8_t *bytes,
                          __m256i digits, uint32_t bad_zones, uint8_t *room)
{
    const unsigned sign = bytes[n->sign_at] >> n->sign_shift & 0xF;
    const uint32_t over_nine = (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(digits, splat(9)));

    if (UNLIKELY((over_nine & n->digits) | bad_zones | (~n->signs >> sign & 1)))
        return NULL;
    return put_number(to, n, digits, SIGNS_NEGATIVE >> sign & 1, room);
}

STEP uint8_t *put_packed(uint8_t *to, const struct number_step *n, const uint8_t *bytes,
                         uint8_t *room)
{
    const __m256i wide = _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)bytes));
    const __m256i both = _mm256_or_si256(_mm256_srli_epi16(wide, 4), _mm256_slli_epi16(wide, 8));

    return put_checked(to, n, bytes, _mm256_and_si256(both, splat(0xF)), 0, room);
}

STEP uint8_t *put_zoned(uint8_t *to, const struct number_step *n, const uint8_t *bytes,
                        uint8_t *room)
{
    const __m256i zoned = load(bytes);
    const uint32_t bad_zones = ~bits_equal(_mm256_or_si256(zoned, splat(0xF)), 0xFF) & n->zones;

    return put_checked(to, n, bytes, _mm256_and_si256(zoned, splat(0xF)), bad_zones, room);
}

/* Words below 10^8 as eight digits each, the highest first. Each division is by a reciprocal. */
STEP __m256i digits_of_words(__m256i words)
{
    const __m256i by_10000 =
        _mm256_srli_epi64(_mm256_mul_epu32(words, _mm256_set1_epi64x(109951163)), 40);
    const __m256i fours = _mm256_or_si256(
        by_10000,
        _mm256_slli_epi64(
            _mm256_sub_epi64(words, _mm256_mul_epu32(by_10000, _mm256_set1_epi64x(10000))), 32));
    const __m256i by_100 = _mm256_srli_epi16(_mm256_mulhi_epu16(fours, _mm256_set1_epi16(5243)), 3);
    const __m256i twos = _mm256_or_si256(
        by_100,
        _mm256_slli_epi32(
            _mm256_sub_epi16(fours, _mm256_mullo_epi16(by_100, _mm256_set1_epi16(100))), 16));
    const __m256i by_10 = _mm256_mulhi_epu16(twos, _mm256_set1_epi16(6554));

    return _mm256_or_si256(
        by_10, _mm256_slli_epi16(
                   _mm256_sub_epi16(twos, _mm256_mullo_epi16(by_10, _mm256_set1_epi16(10))), 8));
}

STEP uint8_t *put_binary(uint8_t *to, const struct number_step *n, const uint8_t *bytes,
                         uint8_t *room)
{
    const uint64_t at_top = load_be64(bytes) & UINT64_MAX << (64 - 8 * n->size_bytes);
    const uint64_t negative = -(at_top >> 63 & n->is_signed);
    const uint64_t magnitude = ((at_top ^ negative) - negative) >> (64 - 8 * n->size_bytes);
    const int64_t upper = (int64_t)(magnitude / WORD_LIMIT);
    const int64_t lower = (int64_t)(magnitude % WORD_LIMIT);
    const __m256i words = n->digits > UINT16_MAX
                              ? _mm256_setr_epi64x(upper / WORD_LIMIT, upper % WORD_LIMIT, lower, 0)
                              : _mm256_zextsi128_si256(_mm_set_epi64x(lower, upper));

    return put_number(to, n, digits_of_words(words), negative != 0, room);
}

KERNEL static uint8_t *put_slots(uint8_t *to, const struct json_plan *p, struct walk *w,
                                 uint32_t first, uint32_t end, uint32_t shift)
{
    const struct slot_step *const steps = p->kernel_plan;
    const uint8_t *const record = w->record.data;
    _Alignas(WINDOW_BYTES) uint8_t text[2 * WINDOW_BYTES];
    _Alignas(WINDOW_BYTES) uint8_t room[3 * VECTOR_BYTES];
    struct window window = {0};
    bool has_window = false;

    room[VECTOR_BYTES - 1] = '0';
    for (const struct slot_step *s = steps + first;; to = literal_put(to, s->gap)) {
        const uint8_t *const bytes = record + (s->offset - shift);
        uint8_t *written = NULL;

        if (s->method == BY_TEXT) {
            if (s->text.opens_window || !has_window)
                window = open_window(s->text.rows, bytes - s->text.at, s->text.window_bytes, text);
            has_window = true;
            written = put_text(to, &s->text, window, text);
        } else if (s->method == BY_PACKED) {
            written = put_packed(to, &s->number, bytes, room);
        } else if (s->method == BY_ZONED) {
            written = put_zoned(to, &s->number, bytes, room);
        } else if (s->method == BY_BINARY) {
            written = put_binary(to, &s->number, bytes, room);
        } else if (s->method == BY_LONG_TEXT) {
            written = put_long_text(to, p, p->plan->slots[s - steps].node, s->text.rows, bytes);
        }
        to = LIKELY(written != NULL)
                 ? written
                 : json_put_slot(to, p, w, slot_shifted(p->plan->slots[s - steps], shift));
        if (++s == steps + end)
            return to;
    }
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
    s->method = BY_TEXT;
    s->text.opens_window = *opener == s;
    s->text.at = (uint8_t)(s->offset - (*opener)->offset);
    s->text.bytes = UINT64_MAX >> (WINDOW_BYTES - size) << s->text.at;
    s->text.always_kept = trims ? 0 : s->text.bytes;
    s->text.window_bytes = s->text.opens_window ? 0 : WINDOW_BYTES;
    (*opener)->text.window_bytes = (uint8_t)MAX((*opener)->text.window_bytes, s->text.at + size);
}

static void plan_number(struct slot_step *s, const struct field *f, bool is_quoted)
{
    const unsigned held = field_digits_held(f);
    const unsigned count =
        f->type == FIELD_BINARY ? MAX(ROUND_UP(held, WORD_DIGITS), 2 * WORD_DIGITS) : held;
    const uint8_t sign_at = (uint8_t)(f->sign == SIGN_LEADING ? 0 : f->size_bytes - 1);
    const uint32_t digits = UINT32_MAX >> (VECTOR_BYTES - count);

    if (f->is_national || f->sign >= SIGN_TRAILING_SEPARATE || f->scale < 0 ||
        f->scale > (int)count)
        return;
    s->method = f->type == FIELD_PACKED ? BY_PACKED : f->type == FIELD_ZONED ? BY_ZONED : BY_BINARY;
    s->number = (struct number_step){
        .digits = digits,
        .zones = f->sign == SIGN_NONE ? digits : digits & ~(1U << sign_at),
        .signs = f->sign == SIGN_NONE ? SIGNS_NONE : SIGNS_ANY,
        .sign_at = sign_at,
        .sign_shift = f->type == FIELD_ZONED ? 4 : 0,
        .size_bytes = (uint8_t)f->size_bytes,
        .whole_digits = (uint8_t)((int)count - f->scale),
        .decimals = (uint8_t)f->scale,
        .is_signed = f->sign != SIGN_NONE,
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
        if (j->shortcut == SHORTCUT_DECIMAL) {
            plan_number(s, n->field, j->quotes_number);
        } else if (j->shortcut == SHORTCUT_TEXT && n->field->type == FIELD_TEXT) {
            s->method = BY_LONG_TEXT;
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

const struct kernel kernel_avx2 = {"avx2", is_supported, compile, put_slots};

#endif
