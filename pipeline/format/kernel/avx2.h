/* avx2.h - what JSON and Avro share of the AVX2 kernel: look-ups, and the translation of text. */
#pragma once

#include "pipeline/format/plan/glyph_rows.h"

#include <immintrin.h>

#define KERNEL __attribute__((target("avx2,bmi,bmi2,lzcnt")))
#define STEP KERNEL ALWAYS_INLINE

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

STEP uint32_t top_bits(__m256i v)
{
    return (uint32_t)_mm256_movemask_epi8(v);
}

STEP __m256i look_up(const uint8_t table[HALF_BYTES], __m256i index)
{
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)),
                               index);
}

/* X'FF' for a code that the rows lack. A negative index finds zero, and saturation keeps it
 * negative. */
STEP __m256i translate(const struct glyph_rows *rows, __m256i codes)
{
    const __m256i row = _mm256_and_si256(_mm256_srli_epi16(codes, 4), splat(0xF));
    const __m256i is_in_run = _mm256_cmpgt_epi8(look_up(rows->limits, row),
                                                _mm256_add_epi8(codes, look_up(rows->shifts, row)));
    __m256i text =
        _mm256_and_si256(is_in_run, _mm256_add_epi8(codes, look_up(rows->distances, row)));
    __m256i index = _mm256_subs_epi8(codes, splat(MARK_ROW_FIRST * HALF_BYTES));

#pragma GCC unroll 4
    for (size_t i = 0; i < MARK_ROW_COUNT; i++) {
        text = _mm256_xor_si256(text, look_up(rows->marks[i], index));
        index = _mm256_subs_epi8(index, splat(HALF_BYTES));
    }
    return _mm256_or_si256(text, _mm256_cmpeq_epi8(text, _mm256_setzero_si256()));
}
