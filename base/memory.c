#include "base/memory.h"

#include "base/buffer.h"
#include "base/error.h"

#include <stdalign.h>
#include <stdlib.h>
#include <unistd.h>

#define ARENA_CHUNK_BYTES (32 * KIB)

struct arena_chunk {
    struct arena_chunk *older;
    size_t used_bytes;
    size_t capacity_bytes;
    alignas(max_align_t) uint8_t bytes[];
};

REPLACEABLE void memory_exhausted(void)
{
    struct error err;

    error_fill(&err, ERROR_SYSTEM, NOWHERE,
               "Give Weir more memory, or lower --memory, --size or --threads, then start again.",
               "out of memory");
    report_error(&err);
    _exit(EXIT_FAILURE);
}

void *memory_resize(void *old, size_t count, size_t size)
{
    /* A size of zero would free `old` and look like a failure. */
    void *const resized = reallocarray(old, MAX(count, (size_t)1), MAX(size, (size_t)1));

    if (resized == NULL)
        memory_exhausted();
    return resized;
}

void *memory_zeroed(size_t count, size_t size)
{
    return memset(memory_resize(NULL, count, size), 0, count * size);
}

char *memory_text(const char *text)
{
    const size_t size = strlen(text) + 1;

    return memcpy(memory_resize(NULL, size, 1), text, size);
}

char *memory_printf(const char *format, ...)
{
    struct buffer text = {0};
    va_list args;

    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    return buffer_text(&text);
}

void *arena_zeroed(struct arena *a, size_t count, size_t size)
{
    struct arena_chunk *chunk = a->newest;
    size_t bytes;

    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        memory_exhausted();
    bytes = ROUND_UP(bytes, alignof(max_align_t));
    if (chunk == NULL || bytes > chunk->capacity_bytes - chunk->used_bytes) {
        const size_t capacity = MAX(bytes, ARENA_CHUNK_BYTES);

        chunk = memory_resize(NULL, 1, sizeof *chunk + capacity);
        *chunk = (struct arena_chunk){.older = a->newest, .capacity_bytes = capacity};
        a->newest = chunk;
    }
    chunk->used_bytes += bytes;
    return memset(chunk->bytes + chunk->used_bytes - bytes, 0, bytes);
}

void *arena_copy(struct arena *a, struct span bytes)
{
    void *const copy = arena_zeroed(a, bytes.size + 1, 1);

    return bytes.size > 0 ? memcpy(copy, bytes.data, bytes.size) : copy;
}

char *arena_printf(struct arena *a, const char *format, ...)
{
    struct buffer text = {0};
    va_list args;

    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);

    char *const copy = arena_copy(a, buffer_span(&text));
    buffer_free(&text);
    return copy;
}

void arena_free(struct arena *a)
{
    while (a->newest != NULL) {
        struct arena_chunk *const chunk = a->newest;

        a->newest = chunk->older;
        free(chunk);
    }
}
