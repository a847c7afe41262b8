#include "pipeline/target/kafka/batch.h"

#define CHUNK_BYTES MIB
#define KEPT_BYTES_MAX (64 * MIB)

uint8_t *batch_room(struct batch *b, size_t size)
{
    for (;; b->current++) {
        if (b->current == b->chunks.count)
            *LIST_ADD(&b->chunks) = (struct buffer){0};

        struct buffer *const chunk = &b->chunks.items[b->current];
        if (chunk->size == 0) /* Nothing points into it, so it may grow. */
            buffer_reserve(chunk, MAX(size, CHUNK_BYTES - 1));
        if (size < chunk->capacity - chunk->size)
            return buffer_extend(chunk, size);
    }
}

void batch_clear(struct batch *b)
{
    size_t kept_bytes = 0;

    for (size_t i = 0; i < b->chunks.count; i++) {
        b->chunks.items[i].size = 0;
        kept_bytes += b->chunks.items[i].capacity;
        if (kept_bytes > KEPT_BYTES_MAX)
            buffer_free(&b->chunks.items[i]);
    }
    b->messages.count = b->current = 0;
}

void batch_free(struct batch *b)
{
    for (size_t i = 0; i < b->chunks.count; i++)
        buffer_free(&b->chunks.items[i]);
    free(b->chunks.items);
    free(b->messages.items);
    *b = (struct batch){0};
}
