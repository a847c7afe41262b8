#include "pipeline/subscriber.h"

#include "pipeline/engine/edition.h"

#include <stdio.h>

void subscriber_start(struct subscriber *s)
{
    if (s->engine != NULL)
        return;
    s->fault.kind = ERROR_NONE;
    s->feed = FEED_NONE;
    s->paused = s->stopping = s->needs_no_logs = false;
    s->engine = engine_create(&s->conf->engine, &s->fault);
}

void subscriber_pause(struct subscriber *s, bool paused)
{
    s->paused = paused;
    if (s->engine != NULL)
        engine_pause(s->engine, paused);
}

void subscriber_stop(struct subscriber *s, enum change_reason reason)
{
    if (s->engine != NULL && !s->stopping)
        engine_stop(s->engine, reason);
    s->stopping = true;
}

void subscriber_close(struct subscriber *s)
{
    engine_destroy(s->engine);
    s->engine = NULL;
    lane_close(&s->own);
}

static void feed_from_own_lane(struct subscriber *s, const struct capture_conf *capture,
                               struct position after)
{
    struct capture_conf own = *capture;
    struct feed feed = {.after = after, .is_load = s->feed <= FEED_RELOAD};

    own.totals = NULL; /* The shared capture has counted all that this one reads. */
    if (lane_open(&s->own, &own, &STREAM_PRIVATE, &feed.reader, 1, &s->fault))
        engine_feed(s->engine, &feed);
    else
        subscriber_stop(s, REASON_STOP);
}

/* `reloaded` is NULL for the initial load. */
static void feed_from_unloads(struct subscriber *s, const char *const *paths, size_t path_count,
                              const struct position *from, const struct ims_name *reloaded)
{
    const struct capture_conf *const shared = &s->shared->conf;
    struct engine_setup then = s->conf->engine;

    edition_advance(&then, from);
    s->load_source =
        (struct source_conf){.name = {"load"}, .paths = paths, .path_count = path_count};
    feed_from_own_lane(s,
                       &(struct capture_conf){.sources = &s->load_source,
                                              .source_count = 1,
                                              .unloads_only = true,
                                              .reloaded = reloaded,
                                              .dbds = then.conf->dbds,
                                              .dbd_count = then.conf->dbd_count,
                                              .from = *from,
                                              .memory_bytes = shared->memory_bytes,
                                              .spill_folder = shared->spill_folder,
                                              .pool = shared->pool,
                                              .events = shared->events},
                       (struct position){0});
}

static void feed_from_logs(struct subscriber *s, const struct position *from,
                           const struct restart *start, const struct restart *end)
{
    const bool is_new = start->member_count == 0;
    struct capture_conf capture = s->shared->conf;

    s->own_start = *start;
    s->own_end = *end;
    capture.start = is_new ? NULL : &s->own_start;
    capture.end = &s->own_end;
    capture.from = *from;
    capture.reach_clock = from->clock;
    feed_from_own_lane(s, &capture, *from);
}

static void start_load(struct subscriber *s)
{
    s->feed = FEED_LOAD;
    feed_from_unloads(s, s->conf->loads, s->conf->load_count, &s->conf->from, NULL);
}

static void start_reload_phase(struct subscriber *s, const struct engine_status *engine)
{
    const struct reload *const r = reload_next(&s->conf->engine.reloads, &engine->reload);

    s->feed = FEED_RELOAD;
    s->needs_no_logs = false;
    if (engine->reload.phase == RELOAD_ROWS)
        feed_from_unloads(s, r->paths, r->path_count, &r->cutoff.after, &r->cutoff.database);
    else
        feed_from_logs(s, &r->cutoff.after, &engine->reload.restart, &engine->restart);
}

static void start_catching_up(struct subscriber *s, const struct restart *restart)
{
    s->feed = FEED_CATCH_UP;
    feed_from_logs(s, &s->conf->from, restart, s->shared->conf.start);
}

/* True if it has a feed or must wait for one; false if the receivers have nothing for it. */
static bool start_replaying(struct subscriber *s, const struct engine_status *engine)
{
    const struct retention_conf *const retention = retainer_conf(s->retainer);
    const struct position need = holdings_need(&s->conf->from, &engine->restart);
    struct capture_conf capture = s->shared->conf;
    struct retainer_status retainer;
    struct holdings holdings;

    retainer_status(s->retainer, &retainer);
    if (!retainer.caught_up && !retainer.ended)
        return true;
    if (!holdings_load(retention, &holdings, &s->fault)) {
        subscriber_stop(s, REASON_STOP);
        return true;
    }
    s->feed = FEED_RECEIVERS;
    if (!holdings_serve(&holdings, &need, &engine->newest, &capture.start->released))
        return false;
    s->needs_no_logs = retainer.caught_up;
    capture.receiver_folder = retention->receiver_folder;
    capture.from = position_is_zero(&need) ? holdings.after : need;
    capture.until = retainer.last;
    if (position_compare(&capture.from, &capture.until) >= 0)
        return false;
    feed_from_own_lane(s, &capture, s->conf->from);
    return true;
}

static bool is_behind(const struct subscriber *s, const struct restart *restart)
{
    const struct restart *const start = s->shared->conf.start;

    return !s->has_shared && !s->needs_no_logs && start != NULL &&
           position_compare(&restart->released, &start->released) < 0 &&
           position_compare(&s->conf->from, &start->released) < 0;
}

/* Closes its own lane once that has ended well. True if the next feed can follow at once. */
static bool leave_own_lane(struct subscriber *s)
{
    struct capture_status capture;

    capture_status(s->own.capture, &capture);
    if (!capture.ended)
        return false;
    if (capture.error.kind != ERROR_NONE) {
        s->fault = capture.error;
        subscriber_stop(s, REASON_STOP);
        return false;
    }
    lane_close(&s->own);
    if (s->feed > FEED_RELOAD)
        return true;
    engine_note_loaded(s->engine);
    return false; /* What comes next is known once the engine has stored that. */
}

static void give_next_feed(struct subscriber *s, const struct engine_status *engine)
{
    const bool reloading = engine->reload.phase != RELOAD_OVER;

    if (reloading && s->feed != FEED_RELOAD)
        lane_close(&s->own); /* It was dropped part-way. */
    if (lane_is_open(&s->own) && !leave_own_lane(s))
        return;
    if (reloading) {
        start_reload_phase(s, engine);
    } else if (s->feed == FEED_LOGSTREAM) {
        subscriber_stop(s, REASON_STOP); /* Capture has ended. */
    } else if (s->feed < FEED_LOAD && s->conf->load_count > 0 && !engine->loaded) {
        start_load(s);
    } else if (s->feed < FEED_RECEIVERS && s->retainer != NULL && is_behind(s, &engine->restart)) {
        if (!start_replaying(s, engine))
            give_next_feed(s, engine);
    } else if (s->feed < FEED_CATCH_UP && is_behind(s, &engine->restart)) {
        start_catching_up(s, &engine->restart);
    } else {
        s->feed = FEED_LOGSTREAM;
        s->has_shared = true;
        engine_feed(s->engine, &(struct feed){s->shared_reader, s->conf->from});
    }
}

void subscriber_advance(struct subscriber *s)
{
    if (s->engine == NULL)
        return;
    engine_status(s->engine, &s->last_status);
    if (s->last_status.state >= ENGINE_STOPPED)
        subscriber_close(s);
    else if (s->last_status.state == ENGINE_UNFED && s->last_status.obeyed && !s->stopping)
        give_next_feed(s, &s->last_status);
}

static bool own_lane_is_idle(struct subscriber *s, struct subscriber_status *status)
{
    struct capture_status capture;

    capture_status(s->own.capture, &capture);
    for (size_t i = 0; i < s->own.conf.source_count; i++)
        if (capture.sources[i].awaited[0] != '\0')
            snprintf(status->awaited, sizeof status->awaited, "%s", capture.sources[i].awaited);
    return capture.idle && !capture.ended;
}

void subscriber_status(struct subscriber *s, struct subscriber_status *status)
{
    *status = (struct subscriber_status){.engine = s->last_status, .feed = s->feed};
    if (s->engine == NULL) {
        if (s->fault.kind != ERROR_NONE)
            status->engine.error = s->fault;
        status->engine.state =
            status->engine.error.kind != ERROR_NONE ? ENGINE_FAILED : ENGINE_STOPPED;
        status->engine.obeyed = true;
        return;
    }

    /* From the source downwards, so that what is found idle cannot have been fed since. */
    const bool has_own = lane_is_open(&s->own);
    const bool fed_all = !has_own || own_lane_is_idle(s, status);
    struct stream_status stream;

    stream_status(has_own ? s->own.stream : s->shared->stream, &stream);
    engine_status(s->engine, &status->engine);
    status->idle = fed_all && status->engine.state == ENGINE_RUNNING && status->engine.obeyed &&
                   status->engine.next_block == stream.block_count;
    if (status->engine.state >= ENGINE_STOPPED) { /* Not for callers, until it is cleared up. */
        status->engine.state = ENGINE_RUNNING;
        status->engine.obeyed = false;
    }
}
