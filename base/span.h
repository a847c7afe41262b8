/* span.h - a view of bytes that someone else owns, and the big-endian integers in them. */
#pragma once

#include "base/compiler.h"

#include <endian.h>
#include <string.h>

struct span {
    const uint8_t *data;
    size_t size;
};

/* The arguments for "%.*s". */
#define SPAN_ARGS(span) (int)(span).size, (const char *)(span).data

static inline struct span span_of(const void *data, size_t size)
{
    return (struct span){data, size};
}

static inline struct span span_of_text(const char *text)
{
    return span_of(text, strlen(text));
}

static inline struct span span_slice(struct span s, size_t offset, size_t size)
{
    DEBUG_ASSERT(offset <= s.size && size <= s.size - offset);
    return span_of(s.data + offset, size);
}

static inline struct span span_from(struct span s, size_t offset)
{
    return span_slice(s, offset, s.size - offset);
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* load_be16(p), store_be16(p, value) and so on, at any alignment. */
#define BIG_ENDIAN_ACCESSORS(bits)                                                                 \
    static inline uint##bits##_t load_be##bits(const void *from)                                   \
    {                                                                                              \
        uint##bits##_t value;                                                                      \
        memcpy(&value, from, sizeof value);                                                        \
        return be##bits##toh(value);                                                               \
    }                                                                                              \
    static inline void store_be##bits(void *to, uint##bits##_t value)                              \
    {                                                                                              \
        value = htobe##bits(value);                                                                \
        memcpy(to, &value, sizeof value);                                                          \
    }
BIG_ENDIAN_ACCESSORS(16)
BIG_ENDIAN_ACCESSORS(32)
BIG_ENDIAN_ACCESSORS(64)
#undef BIG_ENDIAN_ACCESSORS
