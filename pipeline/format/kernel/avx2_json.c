/* Runs a galley plan, which galley.h explains. AVX2 can neither permute nor compress bytes across a
 * vector, so it has no use for a template. A field that is not valid goes the portable way alone.
 */
#include "pipeline/format/kernel/kernel.h"

#ifdef __x86_64__

#include "pipeline/format/json/record.h"
#include "pipeline/format/kernel/avx2.h"
#include "pipeline/format/kernel/galley.h"

/* What only the unusual steps need. */
struct run {
    const struct json_plan *json;
    struct walk *walk;
    uint32_t shift;
};

STEP __m256i spell_numbers(const struct number_vector *v, const uint8_t *record, ptrdiff_t shift)
{
    const __m256i bytes =
        _mm256_shuffle_epi8(_mm256_loadu2_m128i((const void *)(record + (v->offsets[1] - shift)),
                                                (const void *)(record + (v->offsets[0] - shift))),
                            load(v->index));
    const __m256i nibbles =
        _mm256_or_si256(_mm256_and_si256(_mm256_srli_epi16(bytes, 4), load(v->high)),
                        _mm256_and_si256(bytes, load(v->low)));
    const __m256i traits = _mm256_and_si256(look_up(nibble_traits, nibbles), load(v->traits));
    const __m256i missing_zone = _mm256_andnot_si256(bytes, load(v->zones));
    const __m256i has_no_zone = _mm256_cmpgt_epi8(_mm256_srli_epi16(missing_zone, 4), splat(0));

    return _mm256_or_si256(_mm256_add_epi8(traits, load(v->bases)), has_no_zone);
}

STEP void spell(__m256i *restrict galley, const struct galley_section *section,
                struct vector_range wanted, const uint8_t *record, ptrdiff_t shift)
{
    for (size_t i = wanted.text_start; i < wanted.text_end; i++)
        galley[i] = translate(&section->rows, load(record + (section->text_offsets[i] - shift)));
    for (size_t i = wanted.number_start; i < wanted.number_end; i++)
        galley[SECTION_VECTORS + i] = spell_numbers(&section->numbers[i], record, shift);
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

/* Of up to two vectors. */
STEP uint8_t *put_any_text(uint8_t *to, const struct alphabet *a, const struct galley_step *s,
                           const uint8_t *codes, const uint8_t *text, uint8_t blank)
{
    const uint64_t lanes =
        s->method == BY_TEXT ? s->lanes : (uint64_t)s->lanes << VECTOR_BYTES | UINT32_MAX;
    const __m256i first = load(text);
    const __m256i second = load(text + VECTOR_BYTES);
    const uint64_t blanks = bits_equal(first, blank) | (uint64_t)bits_equal(second, blank)
                                                           << VECTOR_BYTES;
    const uint64_t odd = (top_bits(first) | (uint64_t)top_bits(second) << VECTOR_BYTES) & lanes;

    /* Its trailing X'00's would not be among the blanks. */
    if (odd != 0 && a->nulls_are_blanks)
        return NULL;
    move(to, text);
    move(to + VECTOR_BYTES, text + VECTOR_BYTES);
    return mend(to, a, codes, text, 2 * VECTOR_BYTES - _lzcnt_u64(~blanks & lanes), odd);
}

KERNEL static uint8_t *put_long_text(uint8_t *to, const struct alphabet *a,
                                     const struct glyph_rows *rows, struct span rest, bool trims)
{
    uint8_t text[2 * VECTOR_BYTES] = {0};

    if (trims)
        rest = text_without_trailing_blanks(FIELD_TEXT, a, rest);
    for (size_t size; to != NULL && rest.size > 0; rest = span_from(rest, size)) {
        const __m256i translated = translate(rows, load(rest.data));

        size = MIN(rest.size, VECTOR_BYTES);
        _mm256_storeu_si256((void *)text, translated);
        _mm256_storeu_si256((void *)to, translated);
        to = mend(to, a, rest.data, text, size, _bzhi_u32(top_bits(translated), (uint32_t)size));
    }
    return to;
}

/* Any step but a binary one, with its `after`. */
KERNEL static __attribute__((noinline)) uint8_t *
put_unusual(uint8_t *to, const struct run *r, const struct galley_step *s, const uint8_t *galley)
{
    const struct galley_plan *const g = r->json->kernel_plan;
    const struct slot at = slot_shifted(r->json->plan->slots[s - g->steps], r->shift);
    const struct alphabet *const a = r->json->nodes[at.node->index].escaped;
    const struct span bytes = span_slice(r->walk->record, at.offset, at.node->size_bytes);
    uint8_t *end = NULL;

    if (s->method == BY_TEXT || s->method == BY_TWO_VECTORS)
        end = put_any_text(to, a, s, bytes.data, galley + s->at, g->blank);
    else if (s->method == BY_LONG_TEXT)
        end = put_long_text(to, a, &g->sections[g->seats[s - g->steps].section].rows, bytes,
                            g->blank != 0);
    if (end != NULL)
        return literal_put(end, span_of(s->after, s->after_bytes));

    /* The portable way writes its own quotes, if it has any. */
    return literal_put(json_put_slot(to - s->is_quoted, r->json, r->walk, at),
                       span_from(span_of(s->after, s->after_bytes), s->is_quoted));
}

STEP uint8_t *put_number(uint8_t *to, const struct number_step *n, const uint8_t *figures)
{
    const uint32_t zeros = bits_equal(load(figures), '0');
    const uint32_t first = _tzcnt_u32((zeros & n->droppable) + 1);
    const size_t count = n->figure_count;
    const bool is_negative = figures[count] & n->is_signed & ((~zeros & n->digits) != 0);

    *to = '-';
    move(to + is_negative, figures + first);
    return to + is_negative + (count - first);
}

STEP uint8_t *put_binary(uint8_t *to, const struct binary_step *step, const uint8_t *bytes)
{
    const struct binary_step b = *step;
    const uint64_t at_top = load_be64(bytes) >> b.spare_bits << b.spare_bits;
    const uint64_t negative = -(at_top >> 63 & b.is_signed);
    const uint64_t magnitude = ((at_top ^ negative) - negative) >> b.spare_bits;

    *to = '-';
    to -= (ptrdiff_t)negative;
    if (b.decimals == 0) {
        to = put_integer(to, magnitude);
    } else {
        to = put_integer(to, magnitude / b.one);
        *to++ = '.';
        to = put_last_digits(to, (uint32_t)(magnitude % b.one), b.decimals);
    }
    return to;
}

STEP uint8_t *put_steps(uint8_t *to, const struct run *r, const struct galley_step *s,
                        const struct galley_step *end, const uint8_t *galley, __m256i blanks)
{
    do {
        const uint8_t *const spelt = galley + s->at;
        const __m256i value = load(spelt);
        const uint32_t lanes = s->lanes;
        const bool is_plain = (top_bits(value) & lanes) == 0;

        if (LIKELY(is_plain && s->method == BY_TEXT)) {
            _mm256_storeu_si256((void *)to, value);
            to += VECTOR_BYTES - _lzcnt_u32(~top_bits(_mm256_cmpeq_epi8(value, blanks)) & lanes);
        } else if (LIKELY(is_plain && s->method == BY_NUMBER)) {
            to = put_number(to, &s->number, spelt);
        } else if (s->method == BY_BINARY) {
            to = put_binary(to, &s->binary, r->walk->record.data + (s->binary.offset - r->shift));
        } else {
            to = put_unusual(to, r, s, galley);
            continue;
        }
        to = literal_put(to, span_of(s->after, s->after_bytes));
    } while (++s != end);
    return to;
}

STEP uint8_t *put_run(uint8_t *to, const struct run *r, uint32_t first, uint32_t end)
{
    const struct galley_plan *const g = r->json->kernel_plan;
    const struct galley_section *section = &g->sections[g->seats[first].section];
    __m256i galley[2 * SECTION_VECTORS + 2]; /* A move may start at the last lane. */

    *to = '"';
    to += g->steps[first].is_quoted;
    for (uint32_t stop; first < end; first = stop, section++) {
        stop = MIN(section->end_slot, end);

        const struct vector_range from = g->seats[first].vectors;
        const struct vector_range until = g->seats[stop - 1].vectors;
        spell(galley, section,
              (struct vector_range){from.text_start, until.text_end, from.number_start,
                                    until.number_end},
              r->walk->record.data, r->shift);
        to = put_steps(to, r, g->steps + first, g->steps + stop, (const uint8_t *)galley,
                       splat(g->blank));
    }
    return to - (g->steps[end - 1].after_bytes - g->steps[end - 1].is_quoted);
}

KERNEL static uint8_t *put_slots(uint8_t *to, const struct json_plan *p, struct walk *w,
                                 uint32_t first, uint32_t end, uint32_t shift)
{
    return put_run(to, &(struct run){p, w, shift}, first, end);
}

KERNEL static inline uint8_t *put_whole(uint8_t *to, const struct json_plan *p, struct walk *w)
{
    if (UNLIKELY(p->kernel_plan == NULL))
        return json_put_whole(to, p, w);
    return put_run(to, &(struct run){p, w, 0}, 0, p->plan->slot_count);
}

KERNEL static void write_record(struct formatter *f, const struct record *r, struct buffer *b,
                                struct error *err)
{
    json_write_record(f, r, b, err, put_whole);
}

static const void *compile(struct arena *arena, const struct json_plan *p)
{
    return galley_compile(arena, p);
}

static bool is_supported(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}

const struct kernel kernel_avx2 = {
    .name = "avx2",
    .is_supported = is_supported,
    .json = {compile, put_slots, write_record},
    .avro = {avx2_put_avro_run},
};

#endif
