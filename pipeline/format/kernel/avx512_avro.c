/* Writes Avro's panels, which avro/panel.h explains, and long text. */
#include "pipeline/format/avro/run.h"
#include "pipeline/format/kernel/kernel.h"

#ifdef __x86_64__

#include "pipeline/format/kernel/avx512.h"

#define A_OR_NOT_B_AND_C 0xF2
#define A_OR_B_AND_C 0xF8

/* Lanes, and which of them to write. */
struct spelt {
    __m512i bytes;
    uint64_t kept;
};

STEP __m512i splat_word(uint64_t word)
{
    return _mm512_set1_epi64((int64_t)word);
}

STEP bool translate(uint8_t *to, struct span codes, const struct table *narrow)
{
    uint64_t wide = 0;

    for (size_t done = 0; done < codes.size; done += LANES) {
        const __m512i text = look_up(narrow, load(codes.data + done));

        wide |= _bzhi_u64(_mm512_movepi8_mask(text), (unsigned)MIN(codes.size - done, LANES));
        _mm512_storeu_si512(to + done, text);
    }
    return wide == 0;
}

STEP uint8_t *put_text(uint8_t *to, const struct narrow_alphabet *a, struct span codes, bool strips)
{
    return put_translated(to, a, codes, strips, translate);
}

/* Sets a bit of `*faults` for each word that is invalid or unusual. */
STEP __m512i read_numbers(const struct panel_numbers *n, __m512i window, __mmask8 *faults)
{
    const __m512i of_units =
        _mm512_maskz_permutexvar_epi8(n->unit_bytes, load(&n->units.index), window);
    const __m512i of_tens =
        _mm512_maskz_permutexvar_epi8(n->ten_bytes, load(&n->tens.index), window);
    const __m512i units =
        _mm512_and_si512(_mm512_srlv_epi64(of_units, load(&n->unit_shifts)), splat(0xF));
    const __m512i tens = _mm512_and_si512(of_tens, splat(0xF));
    const __m512i signs = _mm512_srav_epi64(
        _mm512_maskz_permutexvar_epi8(n->sign_bytes, load(&n->sign_index), window),
        load(&n->sign_shifts));
    const __m512i rules =
        _mm512_srlv_epi64(load(&n->sign_rules), _mm512_and_si512(signs, splat_word(0xF)));
    __m512i wrong = _mm512_subs_epu8(_mm512_max_epu8(units, tens), splat(9));

    wrong = _mm512_ternarylogic_epi64(wrong, of_units, load(&n->units.zones), A_OR_NOT_B_AND_C);
    wrong = _mm512_ternarylogic_epi64(wrong, of_tens, load(&n->tens.zones), A_OR_NOT_B_AND_C);
    wrong = _mm512_ternarylogic_epi64(wrong, rules, splat_word(1), A_OR_NOT_B_AND_C);
    *faults = _mm512_mask_test_epi64_mask((__mmask8)~n->binaries, wrong, wrong);

    const __m512i twos = _mm512_add_epi8(units, _mm512_mullo_epi16(tens, _mm512_set1_epi16(10)));
    const __m512i fours = _mm512_maddubs_epi16(twos, _mm512_set1_epi16(100 << 8 | 1));
    const __m512i eights = _mm512_madd_epi16(fours, _mm512_set1_epi32(10000 << 16 | 1));
    const __m512i magnitudes =
        _mm512_sub_epi64(eights, _mm512_mul_epu32(_mm512_srli_epi64(eights, 32),
                                                  splat_word((UINT64_C(1) << 32) - WORD_LIMIT)));
    const __mmask8 negative = _mm512_test_epi64_mask(rules, splat_word(1 << NEGATIVE_SIGNS_SHIFT));

    return _mm512_mask_mov_epi64(
        _mm512_mask_sub_epi64(magnitudes, negative, _mm512_setzero_si512(), magnitudes),
        n->binaries, signs);
}

/* A number's zigzag form has just as many bits as its two's complement needs. */
STEP __mmask8 spell_numbers(const struct avro_panel *p, __m512i window, struct spelt *s)
{
    const __mmask8 decimals = p->numbers->decimals;
    const __m512i length_byte = splat_word(UINT64_C(0xFF) << 8 * LENGTH_BYTE);
    __mmask8 faults;
    const __m512i values = read_numbers(p->numbers, window, &faults);
    const __m512i zigzag =
        _mm512_xor_si512(_mm512_add_epi64(values, values), _mm512_srai_epi64(values, 63));
    const __m512i sevens = _mm512_and_si512(
        _mm512_multishift_epi64_epi8(splat_word(0x312A231C150E0700), zigzag), splat(0x7F));
    const __m512i longest =
        _mm512_or_si512(_mm512_mask_mov_epi64(sevens, decimals, zigzag), splat_word(1));
    const __m512i spare_bits = _mm512_and_si512(_mm512_lzcnt_epi64(longest), splat_word(56));
    const __m512i needed = _mm512_srlv_epi64(splat(0xFF), spare_bits);
    const __m512i longs =
        _mm512_ternarylogic_epi64(sevens, _mm512_srli_epi64(needed, 8), splat(0x80), A_OR_B_AND_C);
    const __m512i lengths =
        _mm512_slli_epi64(_mm512_sub_epi64(splat_word(64), spare_bits), 8 * LENGTH_BYTE - 2);
    const __m512i words =
        _mm512_mask_or_epi64(longs, decimals, lengths, _mm512_andnot_si512(length_byte, values));
    const __m512i index = load(&p->index);

    s->bytes = _mm512_mask_permutexvar_epi8(s->bytes, p->number_lanes, index, words);
    s->kept &=
        ~p->number_lanes | _mm512_movepi8_mask(_mm512_permutexvar_epi8(
                               index, _mm512_mask_or_epi64(needed, decimals, needed, length_byte)));
    return faults | _mm512_test_epi64_mask(zigzag, length_byte);
}

/* Returns the characters that are not narrow. */
STEP uint64_t spell_text(const struct avro_panel *p, __m512i codes, struct spelt *s)
{
    const __m512i text = look_up(&p->alphabet->bytes, codes);
    const uint64_t blanks =
        _mm512_cmpeq_epi8_mask(_mm512_or_si512(codes, splat(p->blank_bits)), splat(EBCDIC_BLANK)) &
        p->strippable;
    const uint64_t carried = blanks + p->starts;
    const __m512i lengths = _mm512_maskz_compress_epi8(carried & ~blanks, load(&p->lengths));
    const uint64_t wide = _mm512_movepi8_mask(text) & p->characters & s->kept;

    s->bytes = _mm512_mask_expand_epi8(_mm512_mask_mov_epi8(s->bytes, p->characters, text),
                                       p->length_lanes, lengths);
    s->kept &= carried | ~blanks;
    return wide;
}

STEP uint8_t *put_backwards(uint8_t *to, struct spelt s)
{
    const unsigned count = (unsigned)__builtin_popcountll(s.kept);
    const __m512i index = _mm512_sub_epi8(splat((uint8_t)(count - 1)), lane_numbers());

    _mm512_storeu_si512(
        to, _mm512_permutexvar_epi8(index, _mm512_mask_compress_epi8(s.bytes, s.kept, s.bytes)));
    return to + count;
}

/* Counting wide characters and lengths together, each length's rank less that of the one before
 * is one more than the wide characters of its field. */
STEP __m512i with_longer_lengths(const struct avro_panel *p, __m512i bytes, uint64_t wide)
{
    const __m512i ranks = _mm512_maskz_compress_epi8(
        p->length_lanes, _mm512_maskz_expand_epi8(wide | p->length_lanes, lane_numbers()));
    const __m512i first_ranks =
        _mm512_maskz_expand_epi8(~UINT64_C(1), _mm512_add_epi8(ranks, splat(1)));
    const __m512i counts =
        _mm512_maskz_expand_epi8(p->length_lanes, _mm512_sub_epi8(ranks, first_ranks));

    return _mm512_add_epi8(bytes, _mm512_add_epi8(counts, counts));
}

/* For text with characters of two bytes. NULL if one has more, or a length then needs two. */
STEP uint8_t *put_widened(uint8_t *to, const struct avro_panel *p, struct spelt s, __m512i codes,
                          uint64_t wide)
{
    const __m512i seconds = _mm512_maskz_mov_epi8(wide, look_up(&p->alphabet->second_bytes, codes));
    const __m512i firsts = with_longer_lengths(p, s.bytes, wide);
    const __m512i flags = _mm512_movm_epi8(s.kept);
    /* Lane 63 of both, then lane 62 of both, and so on. */
    __m512i index = _mm512_xor_si512(interleaving(), splat(LANES - 1));

    if (_mm512_movepi8_mask(seconds) != wide ||
        (_mm512_movepi8_mask(firsts) & p->length_lanes) != 0)
        return NULL;
    for (size_t half = 0; half < 2; half++, index = _mm512_sub_epi8(index, splat(LANES / 2))) {
        const __m512i pairs = _mm512_permutex2var_epi8(firsts, index, seconds);
        const uint64_t kept = _mm512_movepi8_mask(_mm512_permutex2var_epi8(flags, index, seconds));

        _mm512_storeu_si512(to, _mm512_mask_compress_epi8(pairs, kept, pairs));
        to += __builtin_popcountll(kept);
    }
    return to;
}

STEP uint8_t *put_panel(uint8_t *to, const struct avro_panel *p, const uint8_t *bytes,
                        struct share share)
{
    const __m512i window = load(bytes);
    struct spelt s = {load(&p->constants), share.lanes};

    if (p->numbers != NULL && UNLIKELY((spell_numbers(p, window, &s) & share.words) != 0))
        return NULL;
    if (p->alphabet == NULL)
        return put_backwards(to, s);

    const __m512i codes = _mm512_permutexvar_epi8(load(&p->index), window);
    const uint64_t wide = spell_text(p, codes, &s);
    return LIKELY(wide == 0) ? put_backwards(to, s) : put_widened(to, p, s, codes, wide);
}

KERNEL uint8_t *avx512_put_avro_run(uint8_t *to, const struct avro_plan *p, struct walk *w,
                                    uint32_t first, uint32_t end, uint32_t shift)
{
    return avro_run(to, p, w, first, end, shift, put_text, put_panel);
}

#endif
