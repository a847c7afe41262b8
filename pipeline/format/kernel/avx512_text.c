/* Text beyond single bytes in lanes: long, mixed, DBCS and national fields. */
#ifdef __x86_64__

#include "pipeline/format/kernel/avx512.h"

#define EVEN_LANES (UINT64_MAX / 3)
#define CHARACTERS_AT_ONCE 16 /* Each takes 32 bits, which hold its UTF-8. */

STEP __m512i splat32(int value)
{
    return _mm512_set1_epi32(value);
}

/* `blank` is two bytes as they lie in memory. Bits that are `ignored` count as set. */
STEP size_t size_without_blanks(struct span bytes, uint16_t blank, uint8_t ignored)
{
    for (size_t size = bytes.size; size > 0; size -= MIN(size, LANES)) {
        const size_t start = size - MIN(size, LANES);
        const __m512i last = _mm512_or_si512(load(bytes.data + start), splat(ignored));
        const uint64_t others = _mm512_mask_cmpneq_epi8_mask(lane_range(0, size - start), last,
                                                             _mm512_set1_epi16((short)blank));

        if (others != 0)
            return start + LANES - _lzcnt_u64(others);
    }
    return 0;
}

STEP uint8_t *put_characters(uint8_t *to, __m512i utf8)
{
    const uint64_t kept = _mm512_test_epi8_mask(utf8, utf8);

    _mm512_storeu_si512(to, _mm512_mask_compress_epi8(utf8, kept, utf8));
    return to + _mm_popcnt_u64(kept);
}

STEP uint8_t *put_single_bytes(uint8_t *to, const struct template *t, const struct planes *planes,
                               struct span bytes)
{
    for (size_t done = 0; done < bytes.size && to != NULL; done += LANES) {
        const size_t count = MIN(bytes.size - done, LANES);
        const uint64_t live = lane_range(0, count);
        const __m512i codes = _mm512_mask_loadu_epi8(splat(EBCDIC_BLANK), live, bytes.data + done);
        const __m512i narrow = look_up(&planes->narrow, codes);

        _mm512_storeu_si512(to, narrow);
        if (_mm512_movepi8_mask(narrow) == 0)
            to += count;
        else
            to = put_wide(to, t->bare_text, &(struct cut){0}, planes, codes, live, narrow);
    }
    return to;
}

/* Replaces the `wanted` codes by their glyphs. False unless each has from one to three bytes. */
STEP bool gather(__m512i *codes, const struct glyph *pairs, __mmask16 wanted)
{
    *codes = _mm512_mask_i32gather_epi32(*codes, wanted, *codes, pairs, sizeof *pairs);
    return _mm512_mask_cmpge_epu32_mask(wanted, _mm512_sub_epi32(*codes, splat32(1)),
                                        splat32(0xFFFFFF)) == 0;
}

/* Each character is a byte of `low`: its glyph, or with the byte of `high` a double byte's code. */
STEP uint8_t *put_gathered(uint8_t *to, const struct glyph *pairs, __m512i high, __m512i low,
                           uint64_t are_pairs, size_t count)
{
    for (size_t done = 0; done < count; done += CHARACTERS_AT_ONCE) {
        const __mmask16 wanted = (__mmask16)(are_pairs >> done);
        const __m512i highs = _mm512_maskz_cvtepu8_epi32(wanted, _mm512_castsi512_si128(high));
        __m512i utf8 = _mm512_or_si512(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(low)),
                                       _mm512_slli_epi32(highs, 8));

        if (!gather(&utf8, pairs, wanted))
            return NULL;
        to = put_characters(to, utf8);
        high = _mm512_alignr_epi32(high, high, 4);
        low = _mm512_alignr_epi32(low, low, 4);
    }
    return to;
}

/* Takes up to a vector of bytes from `rest`, ending between two characters. */
STEP uint8_t *put_mixed_step(uint8_t *to, const struct glyph *pairs, const struct planes *planes,
                             struct span *rest, bool *is_shifted)
{
    const __m512i codes = load(rest->data);
    size_t size = MIN(rest->size, LANES - 2);
    const uint64_t outs =
        _mm512_cmpeq_epi8_mask(codes, splat(EBCDIC_SHIFT_OUT)) & lane_range(0, size);
    const uint64_t ins =
        _mm512_cmpeq_epi8_mask(codes, splat(EBCDIC_SHIFT_IN)) & lane_range(0, size);
    const uint64_t opens = outs << 1 | *is_shifted;
    const uint64_t shifted = ins - opens;
    const uint64_t from_even = shifted & ~(shifted + (opens & EVEN_LANES));
    const uint64_t all_firsts = shifted & ~(from_even ^ EVEN_LANES);

    size += size < rest->size && (all_firsts >> (size - 1) & 1);

    const uint64_t firsts = all_firsts & lane_range(0, size);
    const uint64_t seconds = shifted & ~all_firsts & lane_range(0, size);
    const uint64_t singles = ~(shifted | outs | ins) & lane_range(0, size);
    const __m512i narrow = look_up(&planes->narrow, codes);
    if ((shifted & (outs | ins)) | (firsts << 1 ^ seconds) |
        (_mm512_movepi8_mask(narrow) & singles))
        return NULL;
    *is_shifted = shifted >> size & 1;
    *rest = span_from(*rest, size);

    const __m512i low = _mm512_maskz_compress_epi8(seconds | singles,
                                                   _mm512_mask_blend_epi8(singles, codes, narrow));
    if (firsts == 0) {
        _mm512_storeu_si512(to, low);
        return to + _mm_popcnt_u64(singles);
    }
    return put_gathered(to, pairs, _mm512_maskz_compress_epi8(firsts | singles, codes), low,
                        _pext_u64(firsts, firsts | singles),
                        (size_t)_mm_popcnt_u64(firsts | singles));
}

STEP uint8_t *put_mixed(uint8_t *to, const struct glyph *pairs, const struct planes *planes,
                        struct span rest)
{
    bool is_shifted = false;

    while (rest.size > 0 && to != NULL)
        to = put_mixed_step(to, pairs, planes, &rest, &is_shifted);
    return to;
}

/* Whether each shift-out has its shift-in in the same field, after whole characters. Fields are
 * reversed, so the shift-in has the lower lane. */
STEP bool are_balanced(uint64_t ins, uint64_t shifted, uint64_t outs, uint64_t ends)
{
    return ((shifted & (ins | outs)) | ((shifted | ins) << 1 ^ (shifted | outs)) |
            ((shifted | ins) & ends) |
            (_pext_u64(EVEN_LANES, ins) ^ _pext_u64(~EVEN_LANES, outs))) == 0;
}

/* Of each glyph in two vectors, its bytes `plane` + 2 and `plane`, which suit reversed lanes. */
STEP __m512i plane_of_glyphs(const __m512i *utf8, uint8_t plane)
{
    const __m512i glyphs =
        _mm512_set_epi16(31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13,
                         12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    const __m512i index = _mm512_add_epi16(_mm512_mullo_epi16(glyphs, _mm512_set1_epi16(0x404)),
                                           _mm512_set1_epi16((short)(2 + plane * 0x101)));

    return _mm512_permutex2var_epi8(utf8[0], index, utf8[1]);
}

/* A double byte has two lanes, and so four bytes of the stencil for its glyph. */
KERNEL uint8_t *avx512_put_shifted(uint8_t *to, const struct panel *p, const struct cut *cut,
                                   __m512i codes, uint64_t kept, __m512i numbers)
{
    const struct planes *const tables = p->text.planes;
    const uint64_t ins = _mm512_mask_cmpeq_epi8_mask(kept, codes, splat(EBCDIC_SHIFT_IN));
    const uint64_t outs = _mm512_mask_cmpeq_epi8_mask(kept, codes, splat(EBCDIC_SHIFT_OUT));
    const uint64_t shifted = outs - (ins << 1);
    const uint64_t singles = kept & ~(ins | shifted | outs);
    const uint32_t live = _bzhi_u32(UINT32_MAX, (uint32_t)_mm_popcnt_u64(shifted) / 2);
    const __m512i pairs = _mm512_maskz_compress_epi8(shifted, codes);
    __m512i utf8[] = {_mm512_cvtepu16_epi32(_mm512_castsi512_si256(pairs)),
                      _mm512_cvtepu16_epi32(_mm512_extracti64x4_epi64(pairs, 1))};
    __m512i planes[] = {_mm512_maskz_mov_epi8(singles, look_up(&tables->of[0], codes)),
                        _mm512_maskz_mov_epi8(singles, look_up(&tables->second, codes))};
    const __mmask16 lower = (__mmask16)live;
    const __mmask16 upper = (__mmask16)(live >> CHARACTERS_AT_ONCE);

    if (!are_balanced(ins, shifted, outs, p->text.ends) ||
        _mm512_cmpeq_epi8_mask(planes[1], splat(BAD_LANE)) != 0 ||
        !gather(&utf8[0], tables->pairs, lower) ||
        (upper != 0 && !gather(&utf8[1], tables->pairs, upper)))
        return NULL;
    planes[0] = _mm512_mask_expand_epi8(planes[0], shifted, plane_of_glyphs(utf8, 0));
    planes[1] = _mm512_mask_expand_epi8(planes[1], shifted, plane_of_glyphs(utf8, 1));
    return put_stencil(to, p->stencils, WIDTH_DOUBLE, cut, planes, numbers);
}

STEP uint8_t *put_dbcs(uint8_t *to, const struct glyph *pairs, struct span bytes)
{
    for (size_t done = 0; done < bytes.size && to != NULL; done += LANES) {
        const uint64_t live = lane_range(0, MIN(bytes.size - done, LANES));
        const size_t count = (size_t)_mm_popcnt_u64(live) / 2;
        const __m512i codes = _mm512_maskz_loadu_epi8(live, bytes.data + done);

        to = put_gathered(to, pairs, _mm512_castsi256_si512(_mm512_cvtepi16_epi8(codes)),
                          _mm512_castsi256_si512(_mm512_cvtepi16_epi8(_mm512_srli_epi16(codes, 8))),
                          lane_range(0, count), count);
    }
    return to;
}

/* Surrogates, and the characters that json_utf16_is_plain() refuses. */
STEP __mmask16 unusual_units(__m512i c)
{
    return _mm512_cmplt_epu32_mask(c, splat32(' ')) | _mm512_cmpeq_epi32_mask(c, splat32('"')) |
           _mm512_cmpeq_epi32_mask(c, splat32('\\')) | _mm512_cmpeq_epi32_mask(c, splat32(0x85)) |
           _mm512_cmpeq_epi32_mask(_mm512_or_si512(c, splat32(1)), splat32(0x2029)) |
           _mm512_cmpeq_epi32_mask(_mm512_or_si512(c, splat32(0x7FF)), splat32(0xDFFF));
}

STEP uint8_t *put_national(uint8_t *to, struct span bytes)
{
    for (size_t done = 0; done < bytes.size; done += 2 * CHARACTERS_AT_ONCE) {
        const __mmask16 live =
            (__mmask16)lane_range(0, MIN((bytes.size - done) / 2, CHARACTERS_AT_ONCE));
        const __m256i units = _mm256_maskz_loadu_epi16(live, bytes.data + done);
        const __m512i c = _mm512_cvtepu16_epi32(_mm256_shldi_epi16(units, units, 8));
        /* Its bits from 12, from 6 and from 0, a byte for each. */
        const __m512i sixes =
            _mm512_and_si512(_mm512_multishift_epi64_epi8(_mm512_set1_epi64(0x0020262C0000060C), c),
                             splat32(0x3F3F0F));
        const __m512i marks = _mm512_mask_blend_epi32(_mm512_cmplt_epu32_mask(c, splat32(0x800)),
                                                      splat32(0x8080E0), splat32(0x80C000));

        if (unusual_units(c) & live)
            return NULL;
        to = put_characters(
            to, _mm512_mask_or_epi32(c, _mm512_cmpge_epu32_mask(c, splat32(0x80)), sixes, marks));
    }
    return to;
}

KERNEL uint8_t *avx512_put_text(uint8_t *to, const struct json_plan *p, const struct node *n,
                                const struct planes *planes, const uint8_t *bytes)
{
    const struct alphabet *const a = p->nodes[n->index].escaped;
    const enum field_type type = n->field->type;
    struct span text = span_of(bytes, n->size_bytes);

    if (type != FIELD_TEXT && (text.size % 2 != 0 || (type == FIELD_DBCS && a->pairs == NULL)))
        return NULL;
    if (p->plan->options->strip_trailing_blanks) {
        text.size =
            size_without_blanks(text, type == FIELD_NATIONAL ? ' ' << 8 : EBCDIC_BLANK * 0x101,
                                type == FIELD_TEXT && a->nulls_are_blanks ? EBCDIC_BLANK : 0);
        text.size += type != FIELD_TEXT && text.size % 2 != 0;
    }
    *to++ = '"';
    if (type == FIELD_NATIONAL)
        to = put_national(to, text);
    else if (type == FIELD_DBCS)
        to = put_dbcs(to, a->pairs, text);
    else if (a->pairs != NULL)
        to = put_mixed(to, a->pairs, planes, text);
    else
        to = put_single_bytes(to, p->kernel_plan, planes, text);
    if (to == NULL)
        return NULL;
    *to = '"';
    return to + 1;
}

#endif
