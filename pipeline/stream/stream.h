/* stream.h - the logstream: a bounded, ordered run of blocks, shared by all engines.
 *
 *     offloaded        | in memory                          |
 *     0 ............. first ...... kept ...... next ...... end
 *                                   \_ of each reader _/
 *
 * Blocks are numbered from 0. A reader reads from `next`, and keeps those from `kept` on until it
 * has checkpointed past them. A block goes when no reader keeps it.
 *
 * Threads:   one appender; a reader belongs to one thread at a time. Any thread may make and free
 *            blocks, close the stream and ask for its status.
 * Ownership: appending a block gives it away. Destroying the stream frees its readers.
 */
#pragma once

#include "base/depth.h"
#include "base/error.h"
#include "pipeline/change/block.h"
#include "ring/bell.h"
#include "ring/pool.h"

struct stream;
struct stream_reader;

struct stream_conf {
    uint64_t size_bytes;
    unsigned high_percent;
    unsigned low_percent;
    bool unthrottled;           /* Offload at the high mark instead of holding capture. */
    const char *offload_folder; /* Emptied at the start. NULL if there is only one reader. */
    struct pool *pool;          /* For compression and expansion; may be NULL. */
};

/* For a stream with one reader and a fixed input. */
#define STREAM_PRIVATE ((struct stream_conf){DEPTH(16 * MIB, 64 * KIB), 80, 50})

/* Lowers the marks to what this many ordinary blocks take. Each block more costs its page faults.
 */
void stream_conf_hold_to(struct stream_conf *conf, unsigned block_count);

struct stream_status {
    uint64_t used_bytes;
    uint64_t peak_bytes;
    int64_t held_micros;      /* For which capture waited for room. */
    int64_t throttled_micros; /* The same, unless the throttle is off. */
    uint64_t offloaded_bytes; /* Ever, before compression. */
    uint64_t backlog_bytes;   /* Of those, the ones that a reader still keeps. */
    /* An estimate of the size at which nothing would have been throttled or offloaded. */
    uint64_t recommended_bytes;
    bool holds_capture;
    uint64_t block_count;
    uint64_t oldest_clock;      /* Of the first change ever appended. */
    struct position newest;     /* Of the last change appended. */
    struct error offload_error; /* Why offload waits; ERROR_NONE if it does not. */
};

struct stream *stream_create(const struct stream_conf *conf, struct error *err);
/* Makes appends fail from now on, one that is waiting too. */
void stream_close(struct stream *s);
void stream_destroy(struct stream *s); /* Accepts NULL. */
void stream_status(struct stream *s, struct stream_status *status);

/* The capacity of an ordinary block. */
size_t stream_block_bytes(const struct stream *s);
/* An empty block with a zero restart point, of the ordinary capacity or `least_bytes` if that is
 * more. Ordinary blocks are recycled, and a block that is mostly empty is shrunk on appending. */
struct block *stream_new_block(struct stream *s, size_t least_bytes);
void stream_free_block(struct stream *s, struct block *b); /* Accepts NULL. */

/* Waits while the throttle holds capture. False, with the block freed, once it is closed. */
MUST_USE bool stream_append(struct stream *s, struct block *b);
void stream_end(struct stream *s); /* Nothing more will be appended. */

/* A block on loan. It stays valid until it is returned, even if it is offloaded meanwhile. */
struct lease {
    struct block *block;
    uint64_t number;
    unsigned holders; /* The stream's own business. */
};

enum stream_result { STREAM_BLOCK, STREAM_EMPTY, STREAM_ENDED, STREAM_FAILED };

/* A reader from block 0, so call it before anything is appended. It starts out not running. */
struct stream_reader *stream_subscribe(struct stream *s);
/* The bell is rung when there is news for the reader. NULL marks it as not running: the throttle
 * then takes no account of it, and its backlog is offloaded. */
void stream_attend(struct stream_reader *r, struct bell *bell);
/* The same for a reader that never sets the pace: capture is not let go on for its sake. */
void stream_accompany(struct stream_reader *r, struct bell *bell);
/* For good: it keeps nothing, and reads no more. */
void stream_leave(struct stream_reader *r);
/* Never waits. */
enum stream_result stream_read(struct stream_reader *r, struct lease **lease, struct error *err);
void stream_return(struct stream_reader *r, struct lease *lease);
/* Lets go of the blocks before this one. */
void stream_keep_from(struct stream_reader *r, uint64_t number);
/* Whether capture is held, and would go on if the reader let go of the blocks before this one. */
bool stream_needs_release(struct stream_reader *r, uint64_t number);
/* Reads again from the first block that it keeps, whose number is returned. */
uint64_t stream_rewind(struct stream_reader *r);
