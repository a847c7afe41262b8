/* avro.h - Avro's longs and strings, of which both its datums and its files are made. */
#pragma once

#include "base/buffer.h"

#define AVRO_LONG_BYTES_MAX 10 /* And the room that writing any long needs. */

/* Zigzag, then seven bits a byte from the lowest, each but the last with its top bit set. Up to
 * eight bytes are spread without a branch, since a loop's end would be mispredicted. */
static inline uint8_t *avro_put_long(uint8_t *to, int64_t number)
{
    uint64_t bits = (uint64_t)number << 1 ^ (uint64_t)(number >> 63);

    for (; UNLIKELY(bits >> 56 != 0); bits >>= 7)
        *to++ = (uint8_t)(bits | 0x80);
    bits += (bits & UINT64_C(0x00FFFFFFF0000000)) * 15;
    bits += (bits & UINT64_C(0x0FFFC0000FFFC000)) * 3;
    bits += bits & UINT64_C(0x3F803F803F803F80);

    const unsigned spare_bits = (unsigned)__builtin_clzll(bits | 1) & ~7U;
    bits = htole64(bits | UINT64_C(0x0080808080808080) >> spare_bits);
    memcpy(to, &bits, sizeof bits);
    return to + sizeof bits - spare_bits / 8;
}

static inline uint8_t *avro_put_string(uint8_t *to, struct span bytes)
{
    to = avro_put_long(to, (int64_t)bytes.size);
    if (bytes.size > 0)
        memcpy(to, bytes.data, bytes.size);
    return to + bytes.size;
}

static inline void avro_add_long(struct buffer *b, int64_t number)
{
    buffer_end_at(b, avro_put_long(buffer_reserve(b, AVRO_LONG_BYTES_MAX), number));
}

static inline void avro_add_string(struct buffer *b, struct span bytes)
{
    buffer_end_at(b, avro_put_string(buffer_reserve(b, AVRO_LONG_BYTES_MAX + bytes.size), bytes));
}
