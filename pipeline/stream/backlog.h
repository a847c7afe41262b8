/* backlog.h - offloaded blocks, in files that last only as long as their logstream.
 *
 * Nothing here is synced: after a crash the logs are read again instead.
 *
 * Threads: one appends and removes. Any number read, each with a cursor of its own, and only
 *          blocks that have been appended and not removed.
 */
#pragma once

#include "base/depth.h"
#include "base/file.h"
#include "pipeline/receiver/frame.h"
#include "ring/pool.h"

#define BACKLOG_BATCH_MAX DEPTH(4, 1) /* Blocks that are compressed in parallel. */

struct backlog;

/* Zero is a new one. */
struct backlog_cursor {
    struct file file;
    uint64_t file_first; /* The number of the file's first block. */
    uint64_t number;     /* Of the block at `offset`. */
    uint64_t offset;
    struct frame_codec codec;
};

/* Removes what an earlier run left in the folder. NULL on error. */
struct backlog *backlog_create(const char *folder, struct pool *pool, struct error *err);
void backlog_destroy(struct backlog *b); /* Removes its files. Accepts NULL. */

/* Numbers rise, but may leave gaps. After a failure none of the blocks counts as appended. */
MUST_USE bool backlog_append(struct backlog *b, uint64_t first, const struct block *const *blocks,
                             size_t count, bool hurried, struct error *err);
/* The lowest number at which backlog_remove_before() would remove a file; or UINT64_MAX. */
uint64_t backlog_next_obsolete(struct backlog *b);
/* Returns what the blocks in the removed files took before compression. */
uint64_t backlog_remove_before(struct backlog *b, uint64_t number);

/* A new block, or NULL on error. Cheapest in rising order. */
struct block *backlog_read(struct backlog *b, struct backlog_cursor *c, uint64_t number,
                           struct error *err);
void backlog_cursor_free(struct backlog_cursor *c);
