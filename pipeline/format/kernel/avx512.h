/* avx512.h - what the files of the AVX-512 kernel share: look-ups, and the filling of stencils. */
#pragma once

#include "pipeline/format/kernel/template.h"
#include "pipeline/format/message/encoding.h"

#include <immintrin.h>

#define KERNEL                                                                                     \
    __attribute__((target("avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512vbmi,avx512vbmi2,"    \
                          "bmi,bmi2,lzcnt,popcnt")))
#define STEP KERNEL ALWAYS_INLINE

/* The part of a panel that a run takes. */
struct cut {
    const struct seat *first; /* NULL for the whole panel, with the gap before it. */
    const struct seat *last;
};

/* A text, national or DBCS field of any size, with its quotes. NULL if it has anything unusual,
 * for the portable kernel to see to. */
uint8_t *avx512_put_text(uint8_t *to, const struct json_plan *p, const struct node *n,
                         const struct planes *planes, const uint8_t *bytes);

/* Like put_double(), for a panel's lanes in a mixed code page. */
KERNEL uint8_t *avx512_put_shifted(uint8_t *to, const struct panel *p, const struct cut *cut,
                                   __m512i codes, uint64_t kept, __m512i numbers);

message_writer avx512_write_by_sheet;

STEP __m512i load(const void *from)
{
    return _mm512_loadu_si512(from);
}

STEP __m512i splat(uint8_t byte)
{
    return _mm512_set1_epi8((char)byte);
}

STEP __m512i lane_numbers(void)
{
    return _mm512_set_epi64(0x3F3E3D3C3B3A3938, 0x3736353433323130, 0x2F2E2D2C2B2A2928,
                            0x2726252423222120, 0x1F1E1D1C1B1A1918, 0x1716151413121110,
                            0x0F0E0D0C0B0A0908, 0x0706050403020100);
}

/* For a permute of two vectors: lane 0 of both, then lane 1 of both, and so on. */
STEP __m512i interleaving(void)
{
    return _mm512_add_epi16(
        _mm512_set1_epi16(LANES << 8),
        _mm512_mullo_epi16(_mm512_cvtepu8_epi16(_mm512_castsi512_si256(lane_numbers())),
                           _mm512_set1_epi16(0x0101)));
}

STEP __m512i look_up(const struct table *t, __m512i codes)
{
    const __m512i lower = _mm512_permutex2var_epi8(load(t->bytes), codes, load(t->bytes + LANES));
    const __m512i upper =
        _mm512_permutex2var_epi8(load(t->bytes + 2 * LANES), codes, load(t->bytes + 3 * LANES));

    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(codes), lower, upper);
}

/* A chunk's own bytes, and the lanes that it names. */
STEP __m512i fill_chunk(__m512i chunk, __m512i text, __m512i numbers)
{
    return _mm512_mask2_permutex2var_epi8(text, chunk, _mm512_movepi8_mask(chunk), numbers);
}

/* Those that are wanted and not zero. Compressing into the register itself avoids a false
 * dependency, and the form that stores is very slow, on some processors. */
STEP uint8_t *put_bytes(uint8_t *to, __m512i bytes, uint64_t wanted)
{
    const uint64_t kept = _mm512_mask_test_epi8_mask(wanted, bytes, bytes);

    _mm512_storeu_si512(to, _mm512_mask_compress_epi8(bytes, kept, bytes));
    return to + _mm_popcnt_u64(kept);
}

STEP uint8_t *put_chunk(uint8_t *to, const struct stencil *s, size_t i, enum width width,
                        const __m512i *planes, __m512i numbers, uint64_t wanted)
{
    const size_t more_planes = width_bytes(width) - 1;
    const __m512i chunk = load(&s->chunks[i]);
    __m512i bytes = fill_chunk(chunk, planes[0], numbers);

#pragma GCC unroll 5
    for (size_t k = 0; k < more_planes; k++)
        bytes = _mm512_mask_permutexvar_epi8(bytes, s->plane_masks[i * more_planes + k], chunk,
                                             planes[k + 1]);
    return put_bytes(to, bytes, wanted);
}

STEP uint8_t *put_stencil(uint8_t *to, const struct stencil *stencils, enum width width,
                          const struct cut *cut, const __m512i *planes, __m512i numbers)
{
    const struct stencil s = stencils[width];

    if (cut->first == NULL) {
        for (size_t i = 0; i < s.chunk_count; i++)
            to = put_chunk(to, &s, i, width, planes, numbers, UINT64_MAX);
        return to;
    }

    const size_t start = cut->first->start + (width_bytes(width) - 1) * cut->first->text_start;
    const size_t last = cut->last->end + (width_bytes(width) - 1) * cut->last->text_end - 1;
    uint64_t wanted = UINT64_MAX << start % LANES;
    for (size_t i = start / LANES; i < last / LANES; i++, wanted = UINT64_MAX)
        to = put_chunk(to, &s, i, width, planes, numbers, wanted);
    return put_chunk(to, &s, last / LANES, width, planes, numbers,
                     wanted & lane_range(0, last % LANES + 1));
}

/* For text whose glyphs have one or two bytes, as accented letters do; else NULL. A lane that the
 * stencil takes but that is not `kept` must hold a blank. */
STEP uint8_t *put_double(uint8_t *to, const struct stencil *stencils, const struct cut *cut,
                         const struct planes *tables, __m512i codes, uint64_t kept, __m512i numbers)
{
    const __m512i planes[] = {_mm512_maskz_mov_epi8(kept, look_up(&tables->of[0], codes)),
                              look_up(&tables->second, codes)};

    if (UNLIKELY(_mm512_mask_cmpeq_epi8_mask(kept, planes[1], splat(BAD_LANE)) != 0))
        return NULL;
    return put_stencil(to, stencils, WIDTH_DOUBLE, cut, planes, numbers);
}

/* The same for glyphs of any size. NULL if some byte has none. */
STEP uint8_t *put_wide(uint8_t *to, const struct stencil *stencils, const struct cut *cut,
                       const struct planes *tables, __m512i codes, uint64_t kept, __m512i numbers)
{
    uint8_t *const end = put_double(to, stencils, cut, tables, codes, kept, numbers);
    __m512i planes[JSON_ESCAPE_MAX];

    if (end != NULL)
        return end;
    planes[0] = _mm512_maskz_mov_epi8(kept, look_up(&tables->of[0], codes));
    if (UNLIKELY(_mm512_cmpeq_epi8_mask(planes[0], splat(BAD_LANE)) != 0))
        return NULL;
#pragma GCC unroll 5
    for (size_t k = 1; k < JSON_ESCAPE_MAX; k++)
        planes[k] = look_up(&tables->of[k], codes);
    return put_stencil(to, stencils, WIDTH_ESCAPED, cut, planes, numbers);
}
