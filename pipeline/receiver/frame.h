/* frame.h - a block on disk: a zstd frame with a checksum, behind its length.
 *
 * The length is in a skippable frame, so `zstd -t` can check a file of these. Every machine
 * writes its blocks little-endian.
 */
#pragma once

#include "base/file.h"
#include "pipeline/change/block.h"
#include "ring/pool.h"

#include <zstd.h>

/* Scratch space for one thread at a time. Zero is a new one. */
struct frame_codec {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *expander;
    struct block *spare; /* Or NULL. The codec owns it, and reads into it a block that fits. */
    struct buffer frame;
    struct buffer swapped;
    bool hurried;          /* Spend disk space to save time. */
    bool reads_big_endian; /* For a receiver whose head says so. */
};

void frame_codec_free(struct frame_codec *c);

/* Leaves the bytes to store in `c->frame`. */
void frame_compress(struct frame_codec *c, const struct block *b);
/* Moves `*offset` past the frame there. Unless `block` is NULL, expands it into a new block. */
MUST_USE bool frame_read(const struct file *f, uint64_t *offset, struct frame_codec *c,
                         struct pool *pool, struct block **block, struct error *err);
