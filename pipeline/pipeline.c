#include "pipeline/pipeline.h"

#include "base/clock.h"
#include "pipeline/engine/checkpoint.h"

#define DRAIN_MICROS (5 * MICROS_PER_SECOND)

struct pipeline {
    const struct pipeline_conf *conf;
    struct restart start;
    struct lane shared;
    struct subscriber *subscribers;
    struct retainer *retainer; /* Or NULL. */
    enum change_reason stop;
    int64_t drained_by_micros;
};

static void consider(const struct pipeline_conf *conf, const char *folder, const char *identity,
                     struct restart *start)
{
    struct checkpoint c = {0};
    struct error err;

    if (checkpoint_load(folder, identity, &c, &err)) {
        if (start->member_count == 0 || restart_is_later(&c.seen, start))
            *start = c.seen;
        if (conf->capture.totals != NULL)
            totals_absorb(conf->capture.totals, checkpoint_section(&c, SECTION_TOTALS));
    }
    checkpoint_free(&c);
}

/* The restart point of the subscriber that has come furthest, and the newest totals. One whose
 * checkpoint cannot be read fails when it starts. */
static void find_start(const struct pipeline_conf *conf, struct restart *start)
{
    if (conf->retention != NULL)
        consider(conf, conf->retention->state_folder, RETENTION_IDENTITY, start);
    for (size_t i = 0; i < conf->engine_count; i++) {
        const struct engine_setup *const engine = &conf->engines[i].engine;

        if (engine->state_folder != NULL)
            consider(conf, engine->state_folder, engine->identity, start);
    }
}

/* Capture may drop only what no engine wants, and must reach back to every engine's --from. */
static void apply_earliest_from(const struct pipeline_conf *conf, struct capture_conf *capture)
{
    for (size_t i = 0; i < conf->engine_count; i++) {
        const struct position *const from = &conf->engines[i].from;

        if (i == 0 || position_compare(from, &capture->from) < 0)
            capture->from = *from;
        if (from->clock != 0 && (capture->reach_clock == 0 || from->clock < capture->reach_clock))
            capture->reach_clock = from->clock;
    }
}

static struct capture_conf shared_capture(const struct pipeline_conf *conf, struct restart *start)
{
    struct capture_conf capture = conf->capture;

    find_start(conf, start);
    capture.start = start->member_count > 0 ? start : NULL;
    if (capture.follow)
        apply_earliest_from(conf, &capture);
    return capture;
}

bool pipeline_probe(const struct pipeline_conf *conf, size_t source, const struct skip *wanted,
                    struct finding *found, struct error *err)
{
    struct restart start = {0};
    struct capture_conf capture = shared_capture(conf, &start);
    bool ok = capture_probe(&capture, source, wanted, found, err);
    const struct error shared_obstacle = found->obstacle;

    for (size_t i = 0; ok && !found->found && i < conf->engine_count; i++) {
        const struct subscriber_conf *const e = &conf->engines[i];
        struct checkpoint c = {0};

        ok = checkpoint_load(e->engine.state_folder, e->engine.identity, &c, err);
        capture.start = c.restart.member_count > 0 ? &c.restart : NULL;
        capture.end = &start;
        capture.from = e->from;
        capture.reach_clock = e->from.clock;
        if (ok && position_compare(&c.restart.released, &start.released) < 0)
            ok = capture_probe(&capture, source, wanted, found, err);
        checkpoint_free(&c);
    }
    if (shared_obstacle.kind != ERROR_NONE)
        found->obstacle = shared_obstacle;
    return ok;
}

struct pipeline *pipeline_start(const struct pipeline_conf *conf, struct error *err)
{
    struct pipeline *const p = NEW(struct pipeline);
    struct stream_reader *readers[ENGINES_MAX + 1];
    struct capture_conf capture = shared_capture(conf, &p->start);

    ASSERT(conf->engine_count <= ENGINES_MAX);
    if (!lane_open(&p->shared, &capture, &conf->stream, readers,
                   conf->engine_count + (conf->retention != NULL), err) ||
        (conf->retention != NULL &&
         (p->retainer = retainer_start(conf->retention, &p->shared, readers[conf->engine_count],
                                       err)) == NULL)) {
        lane_close(&p->shared);
        free(p);
        return NULL;
    }
    p->conf = conf;
    p->subscribers = NEW_ARRAY(struct subscriber, conf->engine_count);
    for (size_t i = 0; i < conf->engine_count; i++) {
        p->subscribers[i] = (struct subscriber){.conf = &conf->engines[i],
                                                .shared = &p->shared,
                                                .shared_reader = readers[i],
                                                .retainer = p->retainer};
        subscriber_start(&p->subscribers[i]);
    }
    return p;
}

void pipeline_destroy(struct pipeline *p)
{
    if (p == NULL)
        return;
    for (size_t i = 0; i < p->conf->engine_count; i++)
        subscriber_stop(&p->subscribers[i], REASON_STOP);
    for (size_t i = 0; i < p->conf->engine_count; i++)
        subscriber_close(&p->subscribers[i]);
    retainer_destroy(p->retainer);
    lane_close(&p->shared);
    free(p->subscribers);
    free(p);
}

/* One that is paused, limited or far behind would only make the stop slow. */
static bool is_draining(struct subscriber *s)
{
    struct subscriber_status status;

    subscriber_status(s, &status);
    return status.feed == FEED_LOGSTREAM && !s->paused && s->conf->engine.max_rate == 0 &&
           !status.idle;
}

/* Such an engine would wait for a log for ever, and keep the failure from being reported. */
static bool waits_beside_failed_capture(const struct pipeline *p, struct subscriber *s)
{
    struct capture_status capture;
    struct subscriber_status status;

    if (!lane_is_open(&s->own))
        return false;
    capture_status(p->shared.capture, &capture);
    if (!capture.ended || capture.error.kind == ERROR_NONE)
        return false;
    subscriber_status(s, &status);
    return status.idle;
}

static struct retainer_status status_of_retainer(const struct pipeline *p)
{
    struct retainer_status status = {.ended = true, .obeyed = true};

    if (p->retainer != NULL)
        retainer_status(p->retainer, &status);
    return status;
}

static bool has_retained_all(const struct retainer_status *retainer,
                             const struct stream_status *stream)
{
    return retainer->ended || (retainer->caught_up && retainer->next_block == stream->block_count);
}

static void advance_retainer(struct pipeline *p, bool out_of_time)
{
    const struct retainer_status retainer = status_of_retainer(p);
    struct position oldest = {0};
    struct stream_status stream;

    for (size_t i = 0; i < p->conf->engine_count; i++) {
        const struct subscriber *const s = &p->subscribers[i];
        const struct position need = holdings_need(&s->conf->from, &s->last_status.restart);

        if (i == 0 || position_compare(&need, &oldest) < 0)
            oldest = need;
    }
    retainer_keep_after(p->retainer, &oldest);
    stream_status(p->shared.stream, &stream);
    if (p->stop != REASON_NONE &&
        (out_of_time || !retainer.caught_up || has_retained_all(&retainer, &stream)))
        retainer_stop(p->retainer, p->stop);
}

int64_t pipeline_advance(struct pipeline *p)
{
    const bool stopping = p->stop != REASON_NONE;
    const bool out_of_time = stopping && clock_steady_micros() >= p->drained_by_micros;

    for (size_t i = 0; i < p->conf->engine_count; i++) {
        struct subscriber *const s = &p->subscribers[i];

        if (stopping && (out_of_time || !is_draining(s)))
            subscriber_stop(s, p->stop);
        else if (waits_beside_failed_capture(p, s))
            subscriber_stop(s, REASON_STOP);
        subscriber_advance(s);
    }
    if (p->retainer != NULL)
        advance_retainer(p, out_of_time);
    return stopping && !out_of_time ? p->drained_by_micros : NO_DEADLINE;
}

void pipeline_status(struct pipeline *p, struct pipeline_status *status,
                     struct subscriber_status *engines)
{
    bool any_engine = false;
    bool all_idle = true;

    capture_status(p->shared.capture, &status->capture);
    stream_status(p->shared.stream, &status->stream);
    status->retainer = status_of_retainer(p);
    for (size_t i = 0; i < p->conf->engine_count; i++) {
        const struct subscriber *const s = &p->subscribers[i];

        subscriber_status(&p->subscribers[i], &engines[i]);
        if (s->engine == NULL)
            continue;
        any_engine = true;
        all_idle &= engines[i].idle && (s->feed != FEED_LOGSTREAM || status->capture.idle);
    }
    status->idle = all_idle && has_retained_all(&status->retainer, &status->stream) &&
                   (!any_engine || !status->capture.ended);
    status->ended =
        !any_engine && status->retainer.ended && (p->stop != REASON_NONE || status->capture.ended);
}

struct subscriber *pipeline_subscriber(struct pipeline *p, size_t engine)
{
    return &p->subscribers[engine];
}

void pipeline_change_receivers(struct pipeline *p, enum change_reason reason)
{
    for (size_t i = 0; i < p->conf->engine_count; i++)
        if (p->subscribers[i].engine != NULL)
            engine_change_receivers(p->subscribers[i].engine, reason);
    if (p->retainer != NULL)
        retainer_change_receiver(p->retainer, reason);
}

void pipeline_pause(struct pipeline *p, bool paused)
{
    capture_pause(p->shared.capture, paused);
    for (size_t i = 0; i < p->conf->engine_count; i++)
        subscriber_pause(&p->subscribers[i], paused);
}

void pipeline_stop_source(struct pipeline *p, size_t source, bool stopped)
{
    capture_stop_source(p->shared.capture, source, stopped);
    for (size_t i = 0; i < p->conf->engine_count; i++)
        if (p->subscribers[i].feed == FEED_CATCH_UP && lane_is_open(&p->subscribers[i].own))
            capture_stop_source(p->subscribers[i].own.capture, source, stopped);
}

void pipeline_stop(struct pipeline *p, enum change_reason reason)
{
    if (p->stop != REASON_NONE)
        return;
    p->stop = reason;
    p->drained_by_micros = clock_steady_micros() + (reason == REASON_SWITCH ? 0 : DRAIN_MICROS);
    capture_pause(p->shared.capture, true);
}
