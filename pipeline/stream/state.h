/* state.h - the insides of a logstream, for the files of this folder.
 *
 * Threads: `lock` guards everything here but `conf`, the marks and `block_bytes`.
 */
#pragma once

#include "base/memory.h"
#include "base/stopwatch.h"
#include "pipeline/stream/backlog.h"
#include "pipeline/stream/stream.h"
#include "ring/thread.h"

struct stream_reader {
    struct stream *stream;
    struct bell *bell; /* NULL unless it is running. */
    bool accompanies;
    uint64_t next;
    uint64_t kept;
    struct backlog_cursor in_backlog; /* Its own thread's; not locked. */
};

struct slot {
    struct lease *lease;
    uint64_t bytes_before; /* Of all earlier blocks. */
};

/* A stretch of time in which the stream never ran empty. */
struct busy_spell {
    int64_t start_micros;
    int64_t throttled_micros_before;
    uint64_t bytes_before;
};

struct stream {
    struct stream_conf conf;
    uint64_t high_bytes;
    uint64_t low_bytes;
    size_t block_bytes;

    pthread_mutex_t lock;
    pthread_cond_t room_made;
    pthread_cond_t offload_wanted;
    LIST(struct stream_reader *) readers;
    LIST(struct block *) spare_blocks;

    struct slot *slots; /* Block n is at n % slot_count, from `first` to `end`. */
    size_t slot_count;
    uint64_t first;
    uint64_t end;
    uint64_t appended_bytes;
    bool ended;
    bool closed;

    bool pressed;           /* From reaching the high mark until back at the low one. */
    uint64_t waiting_bytes; /* Of the block that the appender holds, while it waits. */
    struct stopwatch held;  /* Runs meanwhile. */
    struct busy_spell spell;

    struct thread offloader;
    struct backlog *backlog;
    struct stream_status status;
};

static inline struct slot *stream_slot(const struct stream *s, uint64_t number)
{
    return &s->slots[number % s->slot_count];
}

/* What the blocks in memory take, from this one on. */
static inline uint64_t stream_bytes_from(const struct stream *s, uint64_t number)
{
    number = MAX(number, s->first);
    return number < s->end ? s->appended_bytes - stream_slot(s, number)->bytes_before : 0;
}

/* These are called with the lock held. */
uint64_t stream_oldest_kept(const struct stream *s);
void stream_drop_before(struct stream *s, uint64_t number);
void stream_unhold(struct stream *s, struct lease *lease);
/* Wakes whoever a change of state has given something to do. */
void stream_review(struct stream *s);
