/* hex.h - numbers and tokens in hex, for the tags that every change has. */
#pragma once

#include "base/cursor.h"

/* 16 bytes as 32 hex digits. The compiler turns these into the vector instructions at hand. */
typedef uint8_t bytes16 __attribute__((vector_size(16)));
typedef int8_t signed16 __attribute__((vector_size(16)));
typedef uint64_t words2 __attribute__((vector_size(16)));

struct hex32 {
    bytes16 first;
    bytes16 second;
};

static inline bytes16 hex_of_nibbles(bytes16 nibbles)
{
    return nibbles + '0' + ((bytes16)((signed16)nibbles > 9) & ('A' - '9' - 1));
}

static inline struct hex32 hex_of_bytes(bytes16 b)
{
    const bytes16 high = b >> 4;
    const bytes16 low = b & 0xF;

    return (struct hex32){
        hex_of_nibbles(__builtin_shufflevector(high, low, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21,
                                               6, 22, 7, 23)),
        hex_of_nibbles(__builtin_shufflevector(high, low, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13,
                                               29, 14, 30, 15, 31)),
    };
}

static inline uint8_t *put_bytes16(uint8_t *to, bytes16 b)
{
    memcpy(to, &b, sizeof b);
    return to + sizeof b;
}

static inline bytes16 hex_of_word(uint64_t number)
{
    return hex_of_bytes((bytes16)(words2){htobe64(number), 0}).first;
}

static inline uint8_t *put_hex32(uint8_t *to, uint32_t number)
{
    const bytes16 hex = hex_of_word((uint64_t)number << 32);

    memcpy(to, &hex, 2 * sizeof number);
    return to + 2 * sizeof number;
}
