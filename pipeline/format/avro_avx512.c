/* Text for Avro, 64 bytes at a time. */
#include "pipeline/format/avro_run.h"

#ifdef __x86_64__

#include "pipeline/format/avx512.h"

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

/* Stores the first `count` lanes, last first. */
STEP uint8_t *put_reversed(uint8_t *to, __m512i lanes, unsigned count)
{
    const __m512i downwards = _mm512_set_epi64(
        0x0001020304050607, 0x08090A0B0C0D0E0F, 0x1011121314151617, 0x18191A1B1C1D1E1F,
        0x2021222324252627, 0x28292A2B2C2D2E2F, 0x3031323334353637, 0x38393A3B3C3D3E3F);

    _mm512_storeu_si512(
        to, _mm512_permutexvar_epi8(_mm512_add_epi8(downwards, splat((uint8_t)count)), lanes));
    return to + count;
}

STEP uint8_t *put_panel(uint8_t *to, const struct avro_step *s, const uint8_t *window,
                        uint64_t lanes)
{
    const struct text_panel *const p = s->panel;
    const __m512i codes = _mm512_permutexvar_epi8(load(&p->index), load(window));
    const __m512i text = _mm512_mask_blend_epi8(p->characters, load(&p->constants),
                                                look_up(&s->alphabet->bytes, codes));
    const uint64_t blanks =
        _mm512_cmpeq_epi8_mask(_mm512_or_si512(codes, splat(p->blank_bits)), splat(EBCDIC_BLANK)) &
        p->strippable;
    const uint64_t carried = blanks + p->starts;
    const uint64_t kept = lanes & (carried | ~blanks);

    if (UNLIKELY((_mm512_movepi8_mask(text) & p->characters & lanes) != 0))
        return NULL;

    const __m512i lengths = _mm512_maskz_compress_epi8(carried & ~blanks, load(&p->lengths));
    const __m512i whole = _mm512_mask_expand_epi8(text, p->length_lanes, lengths);
    return put_reversed(to, _mm512_maskz_compress_epi8(kept, whole),
                        (unsigned)__builtin_popcountll(kept));
}

KERNEL uint8_t *avro_put_run_avx512(uint8_t *to, const struct avro_plan *p, struct walk *w,
                                    uint32_t first, uint32_t end, uint32_t shift)
{
    return avro_run(to, p, w, first, end, shift, translate, put_panel);
}

#endif
