/* buffer.h - bytes that grow. Zero is an empty buffer; setting `size` lower cuts it. */
#pragma once

#include "base/span.h"

#include <stdarg.h>

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

COLD void buffer_grow(struct buffer *b, size_t more);
void buffer_free(struct buffer *b); /* Leaves it empty and usable. */

/* Room for `more` bytes at the end. The caller writes there, then adds what it wrote to `size`. */
static inline uint8_t *buffer_reserve(struct buffer *b, size_t more)
{
    if (UNLIKELY(more >= b->capacity - b->size))
        buffer_grow(b, more);
    return b->data + b->size;
}

/* Ends the buffer where a writer stopped in the room that it reserved. */
static inline void buffer_end_at(struct buffer *b, const uint8_t *end)
{
    b->size = (size_t)(end - b->data);
}

/* Adds `more` bytes for the caller to fill. */
static inline uint8_t *buffer_extend(struct buffer *b, size_t more)
{
    uint8_t *const room = buffer_reserve(b, more);

    b->size += more;
    return room;
}

static inline void buffer_add(struct buffer *b, struct span bytes)
{
    if (bytes.size > 0)
        memcpy(buffer_extend(b, bytes.size), bytes.data, bytes.size);
}

static inline void buffer_add_byte(struct buffer *b, uint8_t byte)
{
    *buffer_extend(b, 1) = byte;
}

static inline void buffer_add_text(struct buffer *b, const char *text)
{
    buffer_add(b, span_of_text(text));
}

static inline void buffer_add_be16(struct buffer *b, uint16_t value)
{
    store_be16(buffer_extend(b, sizeof value), value);
}

static inline void buffer_add_be32(struct buffer *b, uint32_t value)
{
    store_be32(buffer_extend(b, sizeof value), value);
}

static inline void buffer_add_be64(struct buffer *b, uint64_t value)
{
    store_be64(buffer_extend(b, sizeof value), value);
}

static inline struct span buffer_span(const struct buffer *b)
{
    return span_of(b->data != NULL ? b->data : (const uint8_t *)"", b->size);
}

void buffer_add_hex(struct buffer *b, struct span bytes); /* Upper case. */
void buffer_printf(struct buffer *b, const char *format, ...) PRINTF(2, 3);
void buffer_vprintf(struct buffer *b, const char *format, va_list args) PRINTF(2, 0);
/* The contents as a string: a NUL follows them, and is not counted in `size`. */
char *buffer_text(struct buffer *b);
