/* store.h - keeps the changes of open units, in memory while a shared budget lasts, then on disk.
 *
 *     holding:  spilled chunks | chunks in memory | tail
 *
 * Changes are appended to the tail, which is sealed as a chunk when it is large enough or has to
 * spill. A chunk holds whole changes.
 *
 * Threads: a store and its holdings belong to one reader. Only the budget is shared.
 */
#pragma once

#include "pipeline/capture/spill.h"

#include <stdatomic.h>
#include <sys/queue.h>

#define CHUNK_BYTES (96 * KIB)

struct budget {
    uint64_t limit_bytes;
    size_t store_count;
    _Atomic uint64_t used_bytes; /* An estimate, which orders nothing. */
};

struct chunk {
    struct buffer changes; /* Once it is spilled, only the size is left. */
    struct frame frame;
};

/* Zero is empty. */
struct holding {
    struct buffer tail;
    size_t counted_tail_bytes; /* The capacity that the store knows of. */
    uint64_t sealed_bytes;
    LIST(struct chunk) chunks;
    size_t spilled_count;
    uint64_t memory_bytes;
    TAILQ_ENTRY(holding) link; /* While memory_bytes is not 0. */
};

struct store {
    struct budget *budget;
    struct spill *spill;
    uint64_t memory_bytes;
    uint64_t reported_bytes; /* To the budget. */
    uint64_t spilled_bytes;  /* Ever, before compression. */
    TAILQ_HEAD(, holding) residents;
    size_t resident_count;
    LIST(struct buffer) spares; /* Fresh memory would cost a page fault for every few changes. */
};

void store_init(struct store *s, struct budget *budget, const char *spill_folder,
                struct pool *pool);
void store_destroy(struct store *s); /* Free the holdings first. */

MUST_USE bool holding_account(struct store *s, struct holding *h, struct error *err);

/* Call it after appending a change to the tail. Any holding of the store may be spilled. */
static inline bool holding_grew(struct store *s, struct holding *h, struct error *err)
{
    return LIKELY(h->tail.capacity == h->counted_tail_bytes && h->tail.size < CHUNK_BYTES) ||
           holding_account(s, h, err);
}

static inline uint64_t holding_bytes(const struct holding *h)
{
    return h->sealed_bytes + h->tail.size;
}

/* Counting the tail as the last. */
static inline size_t holding_chunk_count(const struct holding *h)
{
    return h->chunks.count + 1;
}

/* The changes are valid until the next call on the store. */
MUST_USE bool holding_read(struct store *s, const struct holding *h, size_t chunk,
                           struct span *changes, struct error *err);

/* Goes back to a size that it once had. */
void holding_cut(struct store *s, struct holding *h, uint64_t bytes);

/* Keeps the tail's memory for the next use. */
static inline void holding_clear(struct store *s, struct holding *h)
{
    if (UNLIKELY(h->chunks.count > 0))
        holding_cut(s, h, 0);
    h->tail.size = 0;
}

void holding_free(struct store *s, struct holding *h);
