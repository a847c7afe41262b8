#include "pipeline/retainer.h"

#include "base/clock.h"
#include "pipeline/retention/archive.h"
#include "ring/thread.h"

#include <stdlib.h>

#define CHECKPOINT_MICROS (100 * MICROS_PER_MS)

struct wishes {
    struct position need;
    uint64_t change_number; /* Of changes ordered so far. */
    enum change_reason change;
    enum change_reason stop;
};

struct retainer {
    const struct retention_conf *conf;
    const struct lane *shared;
    struct stream_reader *reader;
    struct thread thread;
    struct bell bell;

    pthread_mutex_t lock; /* Guards these three. */
    struct wishes given;
    struct retainer_status status;
    uint64_t met_number;

    /* The rest is its thread's. */
    struct archive archive;
    struct wishes taken;
    struct retainer_status own;
    uint64_t changed_number;
    int64_t save_micros;
};

/* Also takes the owner's wishes. */
static void publish(struct retainer *r, bool is_news)
{
    if (!r->archive.unsaved && r->own.error.kind == ERROR_NONE)
        r->own.last = r->archive.progress.done;
    pthread_mutex_lock(&r->lock);
    is_news |= r->met_number != r->changed_number;
    r->status = r->own;
    r->met_number = r->changed_number;
    r->taken = r->given;
    pthread_mutex_unlock(&r->lock);
    if (is_news)
        bell_ring(r->shared->conf.events);
}

static enum stream_result take_blocks(struct retainer *r, struct stream_reader *reader,
                                      struct error *err)
{
    struct lease *leases[ARCHIVE_BATCH_MAX];
    const struct block *blocks[ARCHIVE_BATCH_MAX];
    enum stream_result result = STREAM_BLOCK;
    size_t count = 0;

    for (; count < ARCHIVE_BATCH_MAX; count++) {
        if ((result = stream_read(reader, &leases[count], err)) != STREAM_BLOCK)
            break;
        blocks[count] = leases[count]->block;
    }
    if (count == 0)
        return result;

    const uint64_t next = leases[count - 1]->number + 1;
    const bool ok = result != STREAM_FAILED && archive_add(&r->archive, blocks, count, err);
    for (size_t i = 0; i < count; i++)
        stream_return(reader, leases[i]);
    stream_keep_from(reader, next);
    if (reader == r->reader)
        r->own.next_block = next;
    return ok ? STREAM_BLOCK : STREAM_FAILED;
}

static bool keep_house(struct retainer *r, struct error *err)
{
    struct archive *const a = &r->archive;
    const bool asked = r->changed_number != r->taken.change_number && !a->inside_unit;

    archive_keep_after(a, &r->taken.need);
    if (!archive_review(a, asked ? r->taken.change : REASON_NONE, err))
        return false;
    if (asked) {
        r->changed_number = r->taken.change_number;
        r->own.change_missed = a->wishes.vetoed;
    }
    if (!a->unsaved || a->inside_unit || clock_steady_micros() < r->save_micros)
        return true;

    const bool ok = archive_save(a, err);
    r->save_micros = clock_steady_micros() + CHECKPOINT_MICROS;
    return ok;
}

static int64_t wake_micros(const struct retainer *r)
{
    const struct archive *const a = &r->archive;
    const int64_t review = a->wishes.review_micros != 0 ? a->wishes.review_micros : NO_DEADLINE;

    return a->unsaved && !a->inside_unit ? MIN(review, r->save_micros) : review;
}

/* The shared capture has been further, so whatever its own lane waits for is gone. */
static bool check_lane(const struct lane *own, struct error *err)
{
    struct capture_status status;
    const char *awaited = "more of them";

    capture_status(own->capture, &status);
    for (size_t i = 0; i < own->conf.source_count; i++)
        if (status.sources[i].awaited[0] != '\0')
            awaited = status.sources[i].awaited;
    if (status.error.kind != ERROR_NONE) {
        *err = status.error;
        return false;
    }
    return status.ended || !status.idle ||
           error_set(err, ERROR_INPUT, NOWHERE, "Put the logs back, then stop and start capture.",
                     "logs are gone that had not been retained; it awaits %s", awaited);
}

/* Until the feed ends or it is stopped. `own` is the reader's lane, unless that is the shared. */
static bool follow(struct retainer *r, struct stream_reader *reader, const struct lane *own,
                   struct error *err)
{
    for (;;) {
        const uint32_t seen = bell_listen(&r->bell);

        publish(r, false);
        if (r->taken.stop != REASON_NONE)
            return true;

        const enum stream_result result = take_blocks(r, reader, err);
        if (result == STREAM_FAILED || !keep_house(r, err) ||
            (result != STREAM_BLOCK && own != NULL && !check_lane(own, err)))
            return false;
        if (result == STREAM_ENDED)
            return true;
        if (result == STREAM_EMPTY) {
            publish(r, true);
            bell_wait(&r->bell, seen, wake_micros(r));
        }
    }
}

static bool catch_up(struct retainer *r, struct error *err)
{
    const struct restart start = r->archive.progress.restart;
    struct capture_conf capture = r->shared->conf;
    struct stream_reader *reader;
    struct lane own;

    if (capture.start == NULL || position_compare(&start.released, &capture.start->released) >= 0)
        return true;
    capture.end = capture.start;
    capture.start = start.member_count > 0 ? &start : NULL;
    capture.reach_clock = 0; /* It starts at the oldest log that is left. */
    capture.events = &r->bell;
    capture.totals = NULL; /* The shared capture has counted all that this one reads. */
    if (!lane_open(&own, &capture, &STREAM_PRIVATE, &reader, 1, err))
        return false;
    stream_attend(reader, &r->bell);

    const bool ok = follow(r, reader, &own, err) && archive_save(&r->archive, err);
    lane_close(&own);
    return ok;
}

static bool retain(struct retainer *r, struct error *err)
{
    struct archive *const a = &r->archive;

    if (!archive_attach(a, err) || !catch_up(r, err))
        return false;
    r->own.caught_up = r->taken.stop == REASON_NONE;
    publish(r, true);
    if (!follow(r, r->reader, NULL, err))
        return false;
    archive_keep_after(a, &r->taken.need);
    return archive_review(a, r->taken.stop != REASON_NONE ? r->taken.stop : REASON_STOP, err) &&
           (!a->unsaved || archive_save(a, err));
}

static void run_retainer(void *context)
{
    struct retainer *const r = context;
    struct error err = {0};

    stream_accompany(r->reader, &r->bell);
    if (!retain(r, &err))
        r->own.error = err;
    stream_leave(r->reader);
    r->own.ended = true;
    publish(r, true);
}

struct retainer *retainer_start(const struct retention_conf *conf, const struct lane *shared,
                                struct stream_reader *reader, struct error *err)
{
    struct retainer *const r = NEW(struct retainer);

    r->conf = conf;
    r->shared = shared;
    r->reader = reader;
    pthread_mutex_init(&r->lock, NULL);
    if (archive_open(&r->archive, conf, &shared->conf, err)) {
        r->own.last = r->status.last = r->archive.progress.done;
        if (thread_start(&r->thread, "retainer", run_retainer, r, err))
            return r;
    }
    retainer_destroy(r);
    return NULL;
}

void retainer_destroy(struct retainer *r)
{
    if (r == NULL)
        return;
    retainer_stop(r, REASON_STOP);
    thread_join(&r->thread);
    archive_close(&r->archive);
    pthread_mutex_destroy(&r->lock);
    free(r);
}

void retainer_status(struct retainer *r, struct retainer_status *status)
{
    pthread_mutex_lock(&r->lock);
    *status = r->status;
    status->obeyed = status->ended || r->met_number == r->given.change_number;
    pthread_mutex_unlock(&r->lock);
}

const struct retention_conf *retainer_conf(const struct retainer *r)
{
    return r->conf;
}

void retainer_keep_after(struct retainer *r, const struct position *need)
{
    pthread_mutex_lock(&r->lock);
    const bool moved = position_compare(need, &r->given.need) != 0;
    r->given.need = *need;
    pthread_mutex_unlock(&r->lock);
    if (moved)
        bell_ring(&r->bell);
}

void retainer_change_receiver(struct retainer *r, enum change_reason reason)
{
    pthread_mutex_lock(&r->lock);
    r->given.change = reason;
    r->given.change_number++;
    pthread_mutex_unlock(&r->lock);
    bell_ring(&r->bell);
}

void retainer_stop(struct retainer *r, enum change_reason reason)
{
    pthread_mutex_lock(&r->lock);
    if (r->given.stop == REASON_NONE)
        r->given.stop = reason;
    pthread_mutex_unlock(&r->lock);
    bell_ring(&r->bell);
}
