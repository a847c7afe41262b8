#include "pipeline/stream/stream.h"

#include "base/clock.h"
#include "base/depth.h"
#include "pipeline/stream/offload.h"
#include "pipeline/stream/throttle.h"

#include <stdlib.h>

/* Large enough that a hand-over costs little beside the work, small enough to stay in cache. */
#define BLOCK_BYTES_MAX DEPTH(512 * KIB, BLOCK_BYTES_MIN)
#define BLOCK_BYTES_MIN (4 * KIB)
#define BLOCKS_PER_STREAM 32

void stream_conf_hold_to(struct stream_conf *conf, unsigned block_count)
{
    conf->high_percent = MIN(conf->high_percent, block_count * 100 / BLOCKS_PER_STREAM + 1);
    conf->low_percent = MIN(conf->low_percent, conf->high_percent / 2);
}

struct stream *stream_create(const struct stream_conf *conf, struct error *err)
{
    struct stream *const s = NEW(struct stream);
    const size_t share = ROUND_UP(conf->size_bytes / BLOCKS_PER_STREAM, ENTRY_ALIGNMENT);

    s->conf = *conf;
    s->high_bytes = conf->size_bytes * conf->high_percent / 100;
    s->low_bytes = conf->size_bytes * conf->low_percent / 100;
    s->block_bytes = MIN(MAX(share, BLOCK_BYTES_MIN), BLOCK_BYTES_MAX);
    pthread_mutex_init(&s->lock, NULL);
    pthread_cond_init(&s->room_made, NULL);
    pthread_cond_init(&s->offload_wanted, NULL);
    if (conf->offload_folder != NULL && !offload_start(s, err)) {
        stream_destroy(s);
        return NULL;
    }
    return s;
}

void stream_close(struct stream *s)
{
    pthread_mutex_lock(&s->lock);
    s->closed = true;
    pthread_cond_signal(&s->room_made);
    pthread_cond_signal(&s->offload_wanted);
    pthread_mutex_unlock(&s->lock);
}

void stream_destroy(struct stream *s)
{
    if (s == NULL)
        return;
    stream_close(s);
    thread_join(&s->offloader);
    stream_drop_before(s, s->end);
    for (size_t i = 0; i < s->readers.count; i++) {
        backlog_cursor_free(&s->readers.items[i]->in_backlog);
        free(s->readers.items[i]);
    }
    for (size_t i = 0; i < s->spare_blocks.count; i++)
        free(s->spare_blocks.items[i]);
    backlog_destroy(s->backlog);
    pthread_cond_destroy(&s->offload_wanted);
    pthread_cond_destroy(&s->room_made);
    pthread_mutex_destroy(&s->lock);
    free(s->spare_blocks.items);
    free(s->readers.items);
    free(s->slots);
    free(s);
}

void stream_status(struct stream *s, struct stream_status *status)
{
    pthread_mutex_lock(&s->lock);
    *status = s->status;
    status->used_bytes = stream_bytes_from(s, s->first);
    status->block_count = s->end;
    status->holds_capture = s->waiting_bytes > 0;
    status->held_micros = stopwatch_micros(&s->held);
    if (!s->conf.unthrottled)
        status->throttled_micros = status->held_micros;
    pthread_mutex_unlock(&s->lock);
}

size_t stream_block_bytes(const struct stream *s)
{
    return s->block_bytes;
}

struct block *stream_new_block(struct stream *s, size_t least_bytes)
{
    struct block *b = NULL;

    pthread_mutex_lock(&s->lock);
    if (least_bytes <= s->block_bytes && s->spare_blocks.count > 0)
        b = s->spare_blocks.items[--s->spare_blocks.count];
    pthread_mutex_unlock(&s->lock);
    if (b == NULL)
        return block_create(MAX(least_bytes, s->block_bytes));
    *b = (struct block){.capacity_bytes = b->capacity_bytes};
    return b;
}

static void recycle(struct stream *s, struct block *b)
{
    if (b != NULL && b->capacity_bytes == s->block_bytes)
        *LIST_ADD(&s->spare_blocks) = b;
    else
        free(b);
}

void stream_free_block(struct stream *s, struct block *b)
{
    pthread_mutex_lock(&s->lock);
    recycle(s, b);
    pthread_mutex_unlock(&s->lock);
}

void stream_unhold(struct stream *s, struct lease *lease)
{
    if (--lease->holders > 0)
        return;
    recycle(s, lease->block);
    free(lease);
}

uint64_t stream_oldest_kept(const struct stream *s)
{
    uint64_t oldest = s->end;

    for (size_t i = 0; i < s->readers.count; i++)
        oldest = MIN(oldest, s->readers.items[i]->kept);
    return oldest;
}

void stream_drop_before(struct stream *s, uint64_t number)
{
    for (; s->first < number; s->first++)
        stream_unhold(s, stream_slot(s, s->first)->lease);
}

void stream_review(struct stream *s)
{
    stream_drop_before(s, stream_oldest_kept(s));
    if (stream_bytes_from(s, s->first) <= throttle_relief_bytes(s))
        s->pressed = false;
    if (s->waiting_bytes > 0 && throttle_admits(s, s->waiting_bytes))
        pthread_cond_signal(&s->room_made);
    if (offload_has_work(s))
        pthread_cond_signal(&s->offload_wanted);
}

static void ring_readers(const struct stream *s)
{
    for (size_t i = 0; i < s->readers.count; i++)
        if (s->readers.items[i]->bell != NULL)
            bell_ring(s->readers.items[i]->bell);
}

/* A quiet source sends many blocks with little in them, which must not fill the stream. */
static struct block *shrink(struct stream *s, struct block *b)
{
    if (b->size_bytes >= b->capacity_bytes / 2)
        return b;

    struct block *const small = block_create(b->size_bytes);
    memcpy(small, b, block_stored_bytes(b));
    small->capacity_bytes = b->size_bytes;
    stream_free_block(s, b);
    return small;
}

static void wait_for_room(struct stream *s, uint64_t bytes)
{
    if (stream_bytes_from(s, s->first) + bytes > s->high_bytes)
        s->pressed = true;
    if (throttle_admits(s, bytes))
        return;

    s->waiting_bytes = bytes;
    stopwatch_run(&s->held, true);
    stream_review(s);
    ring_readers(s); /* A checkpoint of theirs may be all that it takes. */
    while (!s->closed && !throttle_admits(s, bytes))
        pthread_cond_wait(&s->room_made, &s->lock);
    stopwatch_run(&s->held, false);
    if (!s->conf.unthrottled)
        s->status.throttled_micros = stopwatch_micros(&s->held);
    s->waiting_bytes = 0;
}

static void grow_slots(struct stream *s)
{
    const size_t count = MAX(2 * s->slot_count, (size_t)BLOCKS_PER_STREAM);
    struct slot *const slots = NEW_ARRAY(struct slot, count);

    for (uint64_t n = s->first; n < s->end && s->slot_count > 0; n++)
        slots[n % count] = *stream_slot(s, n);
    free(s->slots);
    s->slots = slots;
    s->slot_count = count;
}

static void add_block(struct stream *s, struct block *b, uint64_t bytes)
{
    struct lease *const lease = NEW(struct lease);

    *lease = (struct lease){.block = b, .number = s->end, .holders = 1};
    if (s->end - s->first == s->slot_count)
        grow_slots(s);
    *stream_slot(s, s->end++) = (struct slot){lease, s->appended_bytes};
    s->appended_bytes += bytes;
    if (s->status.oldest_clock == 0 && b->size_bytes > 0)
        s->status.oldest_clock = block_first_unit(b)->first.clock;
    s->status.newest = b->restart.released;
    throttle_note_append(s, bytes);
    stream_review(s);
    ring_readers(s);
}

bool stream_append(struct stream *s, struct block *b)
{
    b = shrink(s, b);

    const uint64_t bytes = sizeof *b + b->capacity_bytes;
    pthread_mutex_lock(&s->lock);
    wait_for_room(s, bytes);

    const bool open = !s->closed;
    if (open)
        add_block(s, b, bytes);
    else
        recycle(s, b);
    pthread_mutex_unlock(&s->lock);
    return open;
}

void stream_end(struct stream *s)
{
    pthread_mutex_lock(&s->lock);
    s->ended = true;
    ring_readers(s);
    pthread_mutex_unlock(&s->lock);
}
