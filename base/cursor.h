/* cursor.h - bounds-checked reading of bytes from outside.
 *
 * Invariant: an overrun fails the cursor for good and yields zeros, so a parser reads a group of
 *            fields and checks once, before it acts on any of them.
 */
#pragma once

#include "base/span.h"

struct cursor {
    struct span rest;
    bool failed;
};

static inline struct cursor cursor_over(struct span bytes)
{
    return (struct cursor){.rest = bytes};
}

static inline size_t cursor_left(const struct cursor *c)
{
    return c->rest.size;
}

static inline bool cursor_failed(const struct cursor *c)
{
    return c->failed;
}

/* The next `size` bytes, or none after an overrun. */
static inline struct span cursor_span(struct cursor *c, size_t size)
{
    if (UNLIKELY(size > c->rest.size)) {
        c->failed = true;
        c->rest.size = 0;
        return c->rest;
    }
    const struct span taken = span_of(c->rest.data, size);
    c->rest = span_from(c->rest, size);
    return taken;
}

static inline void cursor_skip(struct cursor *c, size_t size)
{
    (void)cursor_span(c, size);
}

static inline void cursor_copy(struct cursor *c, void *to, size_t size)
{
    const struct span taken = cursor_span(c, size);

    if (LIKELY(taken.size > 0))
        memcpy(to, taken.data, size);
    else
        memset(to, 0, size);
}

static inline uint8_t cursor_u8(struct cursor *c)
{
    uint8_t value;
    cursor_copy(c, &value, sizeof value);
    return value;
}

static inline uint16_t cursor_be16(struct cursor *c)
{
    uint16_t value;
    cursor_copy(c, &value, sizeof value);
    return be16toh(value);
}

static inline uint32_t cursor_be32(struct cursor *c)
{
    uint32_t value;
    cursor_copy(c, &value, sizeof value);
    return be32toh(value);
}

static inline uint64_t cursor_be64(struct cursor *c)
{
    uint64_t value;
    cursor_copy(c, &value, sizeof value);
    return be64toh(value);
}
