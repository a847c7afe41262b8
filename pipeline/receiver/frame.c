#include "pipeline/receiver/frame.h"

#include "pipeline/change/byte_order.h"

#include <stdlib.h>

/* Compression competes with the engines for CPU, and blocks are repetitive enough at this level. */
#define COMPRESSION_LEVEL (-10)
#define HURRIED_LEVEL (-1000) /* Little more than a copy and a checksum. */
#define BLOCK_STORED_BYTES_MAX (64 * MIB)

/* Little-endian, as zstd has it. */
struct length_frame {
    uint32_t magic;
    uint32_t content_bytes;
    uint32_t next_frame_bytes;
};

struct expansion {
    struct frame_codec *codec;
    struct block *block; /* NULL if the frame is damaged. */
};

void frame_codec_free(struct frame_codec *c)
{
    ZSTD_freeCCtx(c->compressor);
    ZSTD_freeDCtx(c->expander);
    free(c->spare);
    buffer_free(&c->frame);
    buffer_free(&c->swapped);
    *c = (struct frame_codec){0};
}

static const void *little_endian(struct frame_codec *c, const struct block *b)
{
    if (!MACHINE_IS_BIG_ENDIAN)
        return b;
    c->swapped.size = 0;
    buffer_add(&c->swapped, span_of(b, block_stored_bytes(b)));
    block_make_foreign((void *)c->swapped.data);
    return c->swapped.data;
}

void frame_compress(struct frame_codec *c, const struct block *b)
{
    const size_t room = ZSTD_compressBound(block_stored_bytes(b));
    struct length_frame length = {htole32(ZSTD_MAGIC_SKIPPABLE_START), htole32(sizeof(uint32_t))};

    if (c->compressor == NULL) {
        if ((c->compressor = ZSTD_createCCtx()) == NULL)
            memory_exhausted();
        ZSTD_CCtx_setParameter(c->compressor, ZSTD_c_checksumFlag, 1);
    }
    ZSTD_CCtx_setParameter(c->compressor, ZSTD_c_compressionLevel,
                           c->hurried ? HURRIED_LEVEL : COMPRESSION_LEVEL);
    c->frame.size = 0;

    uint8_t *const to = buffer_reserve(&c->frame, sizeof length + room);
    const size_t size = ZSTD_compress2(c->compressor, to + sizeof length, room, little_endian(c, b),
                                       block_stored_bytes(b));
    if (ZSTD_isError(size)) /* With room for the bound, only an allocation can fail. */
        memory_exhausted();
    length.next_frame_bytes = htole32((uint32_t)size);
    memcpy(to, &length, sizeof length);
    c->frame.size = sizeof length + size;
}

static struct block *take_block(struct frame_codec *c, size_t least_bytes)
{
    struct block *const spare = c->spare;

    if (spare == NULL || spare->capacity_bytes < least_bytes)
        return block_create(least_bytes);
    c->spare = NULL;
    return spare;
}

static void expand(void *context, size_t unused UNUSED)
{
    struct expansion *const e = context;
    struct frame_codec *const c = e->codec;
    const unsigned long long size = ZSTD_getFrameContentSize(c->frame.data, c->frame.size);

    if (size < sizeof(struct block) || size > BLOCK_STORED_BYTES_MAX)
        return;
    if (c->expander == NULL && (c->expander = ZSTD_createDCtx()) == NULL)
        memory_exhausted();

    struct block *const b = take_block(c, size - sizeof *b);
    const uint32_t capacity_bytes = b->capacity_bytes;
    const bool is_whole =
        ZSTD_decompressDCtx(c->expander, b, size, c->frame.data, c->frame.size) == size;
    if (is_whole && c->reads_big_endian != MACHINE_IS_BIG_ENDIAN)
        block_make_native(b, size);
    if (!is_whole || block_stored_bytes(b) != size) {
        free(b);
        return;
    }
    b->capacity_bytes = capacity_bytes;
    e->block = b;
}

static bool damaged(const struct file *f, uint64_t offset, struct error *err)
{
    return error_set(err, ERROR_INPUT, where_byte(f->path, offset), NULL,
                     "a stored block is cut short or fails its checksum");
}

bool frame_read(const struct file *f, uint64_t *offset, struct frame_codec *c, struct pool *pool,
                struct block **block, struct error *err)
{
    struct length_frame length = {0};
    size_t got;

    if (!file_read(f, *offset, &length, sizeof length, &got, err))
        return false;

    const size_t size = le32toh(length.next_frame_bytes);
    if (got < sizeof length || le32toh(length.magic) != ZSTD_MAGIC_SKIPPABLE_START ||
        size > ZSTD_COMPRESSBOUND(BLOCK_STORED_BYTES_MAX))
        return damaged(f, *offset, err);
    if (block != NULL) {
        struct expansion e = {.codec = c};

        c->frame.size = 0;
        if (!file_read(f, *offset + sizeof length, buffer_reserve(&c->frame, size), size,
                       &c->frame.size, err))
            return false;
        pool_run(pool, expand, &e, 1);
        if ((*block = e.block) == NULL)
            return damaged(f, *offset, err);
    }
    *offset += sizeof length + size;
    return true;
}
