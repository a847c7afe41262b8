#include "base/buffer.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

void buffer_grow(struct buffer *b, size_t more)
{
    if (more > SIZE_MAX / 4 - b->size)
        memory_exhausted();
    b->capacity = MAX(b->size + more + 1, b->capacity + b->capacity / 2 + 64);
    b->data = memory_resize(b->data, b->capacity, 1);
}

void buffer_free(struct buffer *b)
{
    free(b->data);
    *b = (struct buffer){0};
}

void buffer_add_hex(struct buffer *b, struct span bytes)
{
    text_put_hex((char *)buffer_extend(b, 2 * bytes.size), bytes);
}

void buffer_vprintf(struct buffer *b, const char *format, va_list args)
{
    va_list again;

    va_copy(again, args);
    const int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    ASSERT(length >= 0);
    vsnprintf((char *)buffer_reserve(b, (size_t)length + 1), (size_t)length + 1, format, args);
    b->size += (size_t)length;
}

void buffer_printf(struct buffer *b, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    buffer_vprintf(b, format, args);
    va_end(args);
}

char *buffer_text(struct buffer *b)
{
    *buffer_reserve(b, 1) = '\0';
    return (char *)b->data;
}
