#include "pipeline/stream/offload.h"

#include "pipeline/stream/throttle.h"

#include <time.h>

#define RETRY_SECONDS 1

static bool has_obsolete_files(const struct stream *s)
{
    return s->backlog != NULL && backlog_next_obsolete(s->backlog) <= stream_oldest_kept(s);
}

bool offload_has_work(const struct stream *s)
{
    /* After a failure the thread waits for its timer, however often it is asked. */
    return has_obsolete_files(s) ||
           (s->status.offload_error.kind == ERROR_NONE && throttle_offload_count(s, 1) > 0);
}

static void remove_obsolete_files(struct stream *s)
{
    const uint64_t oldest_kept = stream_oldest_kept(s);

    pthread_mutex_unlock(&s->lock);
    const uint64_t freed_bytes = backlog_remove_before(s->backlog, oldest_kept);
    pthread_mutex_lock(&s->lock);
    s->status.backlog_bytes -= freed_bytes;
}

static void wait_after_failure(struct stream *s, const struct error *err)
{
    struct timespec retry;

    if (s->status.offload_error.kind == ERROR_NONE)
        report_warning(where_file(err->place), "%s; capture waits until offload can go on",
                       err->cause);
    s->status.offload_error = *err;
    clock_gettime(CLOCK_MONOTONIC, &retry);
    retry.tv_sec += RETRY_SECONDS;
    if (!s->closed)
        pthread_cond_clockwait(&s->offload_wanted, &s->lock, CLOCK_MONOTONIC, &retry);
}

static void offload_blocks(struct stream *s, size_t count)
{
    const uint64_t first = s->first;
    const bool hurried = throttle_waits_for_offload(s);
    struct lease *leases[BACKLOG_BATCH_MAX];
    const struct block *blocks[BACKLOG_BATCH_MAX];
    uint64_t bytes = 0;
    struct error err;

    for (size_t i = 0; i < count; i++) {
        leases[i] = stream_slot(s, first + i)->lease;
        leases[i]->holders++;
        blocks[i] = leases[i]->block;
        bytes += block_stored_bytes(blocks[i]);
    }
    pthread_mutex_unlock(&s->lock);
    const bool ok = backlog_append(s->backlog, first, blocks, count, hurried, &err);
    pthread_mutex_lock(&s->lock);
    for (size_t i = 0; i < count; i++)
        stream_unhold(s, leases[i]);

    if (!ok) {
        wait_after_failure(s, &err);
        return;
    }
    s->status.offload_error.kind = ERROR_NONE;
    s->status.offloaded_bytes += bytes;
    s->status.backlog_bytes += bytes;
    stream_drop_before(s, first + count);
    stream_review(s);
}

static void offload_until_closed(void *context)
{
    struct stream *const s = context;

    pthread_mutex_lock(&s->lock);
    while (!s->closed) {
        const size_t count = throttle_offload_count(s, BACKLOG_BATCH_MAX);

        if (has_obsolete_files(s)) {
            remove_obsolete_files(s);
        } else if (count > 0) {
            offload_blocks(s, count);
        } else {
            s->status.offload_error.kind = ERROR_NONE;
            pthread_cond_wait(&s->offload_wanted, &s->lock);
        }
    }
    pthread_mutex_unlock(&s->lock);
}

bool offload_start(struct stream *s, struct error *err)
{
    s->backlog = backlog_create(s->conf.offload_folder, s->conf.pool, err);
    return s->backlog != NULL &&
           thread_start(&s->offloader, "offload", offload_until_closed, s, err);
}
