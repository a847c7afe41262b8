/* Writes Avro with AVX2, which helps with text of up to one vector. */
#include "pipeline/format/avro/run.h"
#include "pipeline/format/kernel/kernel.h"

#ifdef __x86_64__

#include "pipeline/format/kernel/avx2.h"

STEP uint8_t *put_text(uint8_t *to, const struct narrow_alphabet *a, struct span codes, bool strips)
{
    const __m256i text = translate(&a->rows, load(codes.data));
    const uint32_t marks = strips ? ~bits_equal(load(codes.data), EBCDIC_BLANK) : UINT32_MAX;
    const uint32_t size = VECTOR_BYTES - _lzcnt_u32(_bzhi_u32(marks, (uint32_t)codes.size));

    if (UNLIKELY(codes.size > VECTOR_BYTES || _bzhi_u32(top_bits(text), size) != 0))
        return put_text_by_table(to, a, codes, strips);
    to[0] = BRANCH_VALUE;
    to[1] = (uint8_t)(2 * size);
    _mm256_storeu_si256((void *)(to + 2), text);
    return to + 2 + size;
}

KERNEL uint8_t *avx2_put_avro_run(uint8_t *to, const struct avro_plan *p, struct walk *w,
                                  uint32_t first, uint32_t end, uint32_t shift)
{
    return avro_run(to, p, w, first, end, shift, put_text, NULL);
}

#endif
