#include "pipeline/capture/store.h"

#include "base/depth.h"

#include <stdlib.h>

#define SPARES_MAX DEPTH(512, 1)
#define CHUNK_ROOM_BYTES (CHUNK_BYTES + 24 * KIB) /* The change that fills it usually fits. */

void store_init(struct store *s, struct budget *budget, const char *spill_folder, struct pool *pool)
{
    *s = (struct store){.budget = budget, .spill = spill_create(spill_folder, pool)};
    TAILQ_INIT(&s->residents);
}

static void free_spares(struct store *s)
{
    while (s->spares.count > 0) {
        struct buffer *const spare = &s->spares.items[--s->spares.count];

        s->memory_bytes -= spare->capacity;
        buffer_free(spare);
    }
}

/* Tells the budget what this store holds, and gives what all hold. */
static uint64_t report_use(struct store *s)
{
    const uint64_t change = s->memory_bytes - s->reported_bytes;

    s->reported_bytes = s->memory_bytes;
    return atomic_fetch_add_explicit(&s->budget->used_bytes, change, memory_order_relaxed) + change;
}

void store_destroy(struct store *s)
{
    free_spares(s);
    (void)report_use(s);
    free(s->spares.items);
    spill_destroy(s->spill);
}

static void set_memory(struct store *s, struct holding *h, uint64_t bytes)
{
    if (h->memory_bytes == 0 && bytes > 0) {
        TAILQ_INSERT_TAIL(&s->residents, h, link);
        s->resident_count++;
    } else if (h->memory_bytes > 0 && bytes == 0) {
        TAILQ_REMOVE(&s->residents, h, link);
        s->resident_count--;
    }
    s->memory_bytes += bytes - h->memory_bytes;
    h->memory_bytes = bytes;
}

static void count_tail(struct store *s, struct holding *h)
{
    set_memory(s, h, h->memory_bytes + h->tail.capacity - h->counted_tail_bytes);
    h->counted_tail_bytes = h->tail.capacity;
}

static void free_tail(struct store *s, struct holding *h)
{
    buffer_free(&h->tail);
    count_tail(s, h);
}

static void seal_tail(struct holding *h)
{
    *LIST_ADD(&h->chunks) = (struct chunk){.changes = h->tail};
    h->sealed_bytes += h->tail.size;
    h->tail = (struct buffer){0};
    h->counted_tail_bytes = 0;
}

static void renew_tail(struct store *s, struct holding *h)
{
    if (s->spares.count > 0) {
        h->tail = s->spares.items[--s->spares.count];
        s->memory_bytes -= h->tail.capacity;
    } else {
        buffer_reserve(&h->tail, CHUNK_ROOM_BYTES);
    }
    count_tail(s, h);
}

/* Takes a chunk's memory from its holding. */
static void release_memory(struct store *s, struct holding *h, struct chunk *chunk, bool as_spare)
{
    const struct buffer memory = {.data = chunk->changes.data, .capacity = chunk->changes.capacity};

    chunk->changes = (struct buffer){.size = chunk->changes.size};
    set_memory(s, h, h->memory_bytes - memory.capacity);
    if (as_spare && s->spares.count < SPARES_MAX) {
        *LIST_ADD(&s->spares) = memory;
        s->memory_bytes += memory.capacity;
    } else {
        free(memory.data);
    }
}

static bool spill_holding(struct store *s, struct holding *h, struct error *err)
{
    count_tail(s, h);
    if (h->tail.size > 0)
        seal_tail(h);
    free_tail(s, h);
    while (h->spilled_count < h->chunks.count) {
        struct chunk *const chunks = &h->chunks.items[h->spilled_count];
        const size_t count = MIN(h->chunks.count - h->spilled_count, (size_t)SPILL_BATCH_MAX);
        struct span spans[SPILL_BATCH_MAX];
        struct frame frames[SPILL_BATCH_MAX];

        for (size_t i = 0; i < count; i++)
            spans[i] = buffer_span(&chunks[i].changes);
        if (!spill_write(s->spill, spans, frames, count, err))
            return false;
        for (size_t i = 0; i < count; i++) {
            chunks[i].frame = frames[i];
            s->spilled_bytes += spans[i].size;
            release_memory(s, h, &chunks[i], false);
        }
        h->spilled_count += count;
    }
    return true;
}

/* A store cannot spill for another, which may be asleep. So a quarter of the budget is shared out
 * for each to keep whatever the others hold, and they compete for the rest. */
static bool is_over_budget(struct store *s)
{
    const uint64_t reserved = s->budget->limit_bytes / 4;

    return report_use(s) > s->budget->limit_bytes - reserved &&
           s->memory_bytes > reserved / s->budget->store_count;
}

/* Spills the holdings of at least half the average size. That frees at least half the memory, and
 * so pays for the pass over all of them. */
static bool relieve(struct store *s, struct error *err)
{
    free_spares(s);
    if (!is_over_budget(s))
        return true;

    const uint64_t least_bytes = s->memory_bytes / s->resident_count / 2;
    struct holding *next;
    for (struct holding *h = TAILQ_FIRST(&s->residents); h != NULL; h = next) {
        next = TAILQ_NEXT(h, link);
        if (h->memory_bytes >= least_bytes && !spill_holding(s, h, err))
            return false;
    }
    (void)report_use(s);
    return true;
}

bool holding_account(struct store *s, struct holding *h, struct error *err)
{
    count_tail(s, h);
    if (h->tail.size >= CHUNK_BYTES) {
        seal_tail(h);
        renew_tail(s, h);
    }
    return !is_over_budget(s) || relieve(s, err);
}

bool holding_read(struct store *s, const struct holding *h, size_t chunk, struct span *changes,
                  struct error *err)
{
    if (chunk >= h->spilled_count) {
        *changes =
            buffer_span(chunk < h->chunks.count ? &h->chunks.items[chunk].changes : &h->tail);
        return true;
    }
    if (!spill_read(s->spill, h->chunks.items[chunk].frame, changes, err))
        return false;
    changes->size = h->chunks.items[chunk].changes.size; /* It may have been cut since. */
    return true;
}

void holding_cut(struct store *s, struct holding *h, uint64_t bytes)
{
    h->tail.size = bytes > h->sealed_bytes ? (size_t)(bytes - h->sealed_bytes) : 0;
    while (h->sealed_bytes > bytes) {
        struct chunk *const last = &h->chunks.items[h->chunks.count - 1];
        const size_t excess = (size_t)MIN(h->sealed_bytes - bytes, (uint64_t)last->changes.size);

        h->sealed_bytes -= excess;
        last->changes.size -= excess;
        if (last->changes.size > 0)
            break;
        if (h->chunks.count-- > h->spilled_count) {
            release_memory(s, h, last, true);
        } else {
            spill_forget(s->spill, last->frame);
            h->spilled_count--;
        }
    }
}

void holding_free(struct store *s, struct holding *h)
{
    holding_cut(s, h, 0);
    free_tail(s, h);
    free(h->chunks.items);
    *h = (struct holding){0};
}
