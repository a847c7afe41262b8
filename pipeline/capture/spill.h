/* spill.h - a temporary file of compressed frames, for what open units cannot keep in memory.
 *
 * The file has no name and is not synced: after a crash its contents come from the logs again.
 * Space that is given back is used again, so the file is no larger than its peak demands.
 *
 * Threads: one owner. Compression and expansion run on the pool.
 */
#pragma once

#include "base/depth.h"
#include "base/file.h"
#include "ring/pool.h"

#define SPILL_BATCH_MAX DEPTH(8, 1)

struct spill;

struct frame {
    uint64_t offset;
    uint32_t stored_bytes;
    uint32_t expanded_bytes;
};

struct spill *spill_create(const char *folder, struct pool *pool); /* Makes no file yet. */
void spill_destroy(struct spill *s);

/* Stores up to SPILL_BATCH_MAX spans, as a frame each. */
MUST_USE bool spill_write(struct spill *s, const struct span *spans, struct frame *frames,
                          size_t count, struct error *err);
/* The contents are valid until the next call. */
MUST_USE bool spill_read(struct spill *s, struct frame frame, struct span *contents,
                         struct error *err);
void spill_forget(struct spill *s, struct frame frame);
