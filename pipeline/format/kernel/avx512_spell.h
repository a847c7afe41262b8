/* avx512_spell.h - a panel's windows, spelt as lanes. template.h explains how. */
#pragma once

#include "pipeline/format/kernel/avx512.h"

#define A_AND_B_OR_C 0xEA

/* In each field, the lanes from its start up to the first that is not marked, or to its end. */
STEP uint64_t reach(uint64_t marked, uint64_t starts, uint64_t ends)
{
    const uint64_t passable = marked & ~ends;

    return (passable + starts) ^ passable;
}

#define TENS(t) t##0, t##1, t##2, t##3, t##4, t##5, t##6, t##7, t##8, t##9
static const uint8_t packed_pairs[2 * LANES] = {TENS(0x0), TENS(0x1), TENS(0x2), TENS(0x3),
                                                TENS(0x4), TENS(0x5), TENS(0x6), TENS(0x7),
                                                TENS(0x8), TENS(0x9)};

/* Words below 10^8 as two packed digits in every other byte, the lowest first. Each division is by
 * a reciprocal. */
STEP __m512i digits_of_words(__m512i words)
{
    const __m512i by_10000 =
        _mm512_srli_epi64(_mm512_mul_epu32(words, _mm512_set1_epi64(109951163)), 40);
    const __m512i fours = _mm512_add_epi64(
        words, _mm512_mul_epu32(by_10000, _mm512_set1_epi64((INT64_C(1) << 32) - 10000)));
    const __m512i by_100 = _mm512_srli_epi16(_mm512_mulhi_epu16(fours, _mm512_set1_epi16(5243)), 3);
    const __m512i twos =
        _mm512_add_epi32(fours, _mm512_mullo_epi32(by_100, _mm512_set1_epi32((1 << 16) - 100)));

    return _mm512_permutex2var_epi8(load(packed_pairs), twos, load(packed_pairs + LANES));
}

/* Each word's quotient by 10^8 if it is in `upper`, else its remainder; for words of 40 bits. */
STEP __m512i split_short(__m512i words, __mmask8 upper)
{
    const __m512i quotient = _mm512_srli_epi64(
        _mm512_mul_epu32(_mm512_srli_epi64(words, 8), _mm512_set1_epi64(1441151881)), 49);

    return _mm512_mask_sub_epi64(quotient, (__mmask8)~upper, words,
                                 _mm512_mul_epu32(quotient, _mm512_set1_epi64(WORD_LIMIT)));
}

/* The same for any words. The estimate is never high, and is low by at most one. */
STEP __m512i split_long(__m512i words, __mmask8 upper)
{
    const __m512i limit = _mm512_set1_epi64(WORD_LIMIT);
    const __m512d low_reciprocal = _mm512_set1_pd((1 - 0x1p-48) / WORD_LIMIT);
    const __m512i estimate =
        _mm512_cvttpd_epu64(_mm512_mul_pd(_mm512_cvtepu64_pd(words), low_reciprocal));
    const __m512i rest = _mm512_sub_epi64(words, _mm512_mullo_epi64(estimate, limit));
    const __mmask8 is_low = _mm512_cmpge_epu64_mask(rest, limit);

    return _mm512_mask_blend_epi64(
        upper, _mm512_mask_sub_epi64(rest, is_low, rest, limit),
        _mm512_mask_add_epi64(estimate, is_low, estimate, _mm512_set1_epi64(1)));
}

STEP __m512i binary_digits(const struct panel *p, __m512i window)
{
    const __m512i at_top =
        _mm512_maskz_permutexvar_epi8(p->numbers.binary_bytes, load(&p->binary_index), window);
    const __m512i magnitudes = _mm512_mask_abs_epi64(at_top, p->words.is_signed, at_top);
    const __m512i words =
        _mm512_srlv_epi64(magnitudes, _mm512_cvtepu8_epi64(_mm_loadu_si64(p->words.spare_bits)));

    return digits_of_words(
        p->words.has_long ? split_short(split_long(words, p->words.is_upper), p->words.is_topmost)
                          : split_short(words, p->words.is_upper));
}

/* Gives + and - the zones of an overpunched sign, and anything else none. */
STEP __m512i overpunch(__m512i bytes, uint64_t signs)
{
    const __m512i cleared = _mm512_maskz_mov_epi8(~signs, bytes);
    const __m512i with_plus = _mm512_mask_mov_epi8(
        cleared, _mm512_mask_cmpeq_epi8_mask(signs, bytes, splat(EBCDIC_PLUS)), splat(0xC0));

    return _mm512_mask_mov_epi8(
        with_plus, _mm512_mask_cmpeq_epi8_mask(signs, bytes, splat(EBCDIC_MINUS)), splat(0xD0));
}

/* The byte from which each lane takes its nibble. */
STEP __m512i number_bytes(const struct panel *p, __m512i window)
{
    const struct number_window *const n = &p->numbers;

    if (LIKELY((n->binary_bytes | n->separate_signs) == 0))
        return _mm512_permutexvar_epi8(load(&p->number_index), window);

    const __m512i digits = n->binary_bytes != 0 ? binary_digits(p, window) : window;
    const __m512i bytes = _mm512_permutex2var_epi8(window, load(&p->number_index), digits);
    return UNLIKELY(n->separate_signs != 0) ? overpunch(bytes, n->separate_signs) : bytes;
}

STEP __m512i text_codes(const struct panel *p, __m512i window)
{
    return _mm512_permutexvar_epi8(load(&p->text_index), window);
}

/* Both of these give zero for a lane that is dropped, and set the top bit of one that is invalid or
 * wide. */
STEP __m512i spell_numbers(const struct panel *p, __m512i window)
{
    const struct number_window *const n = &p->numbers;
    const __m512i bytes = number_bytes(p, window);
    const __m512i nibbles = load(&p->nibbles);
    const __m512i shifted = _mm512_multishift_epi64_epi8(load(&p->shifts), bytes);
    const uint64_t zeros = _mm512_testn_epi8_mask(shifted, nibbles);
    const __m512i codes =
        _mm512_ternarylogic_epi32(shifted, nibbles, load(&p->classes), A_AND_B_OR_C);
    const __m512i spelt = _mm512_mask_mov_epi8(
        _mm512_permutex2var_epi8(load(lane_spellings), codes, load(lane_spellings + LANES)),
        _mm512_cmplt_epu8_mask(bytes, load(&p->floors)), splat(BAD_LANE));
    const uint64_t dropped = reach(zeros, n->starts, n->ends) & ((zeros & n->droppable) | n->signs);

    return _mm512_mask_subs_epu8(spelt, dropped, spelt, splat(INT8_MAX));
}

STEP __m512i spell_text(const struct panel *p, const struct planes *planes, __m512i window,
                        uint64_t starts)
{
    const __m512i narrow = look_up(&planes->narrow, text_codes(p, window));
    const uint64_t blanks = _mm512_cmpeq_epi8_mask(narrow, splat(' '));
    const uint64_t dropped = reach(blanks, starts, p->text.ends) & blanks;
    const __m512i text = _mm512_mask_mov_epi8(narrow, dropped, _mm512_setzero_si512());

    if (LIKELY(p->text.masked == 0))
        return text;

    const uint64_t hidden = (~dropped & p->text.masked) << p->text.mask_keeps & p->text.masked;
    return _mm512_mask_mov_epi8(text, hidden & ~_mm512_movepi8_mask(text), splat('*'));
}
