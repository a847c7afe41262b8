#include "pipeline/engine/engine.h"

#include "base/stopwatch.h"
#include "pipeline/engine/delivery.h"
#include "pipeline/engine/edition.h"
#include "ring/thread.h"

/* The longest that delivered changes wait for a checkpoint while more keep coming. An engine that
 * has caught up checkpoints at once. */
#define BUSY_CHECKPOINT_MICROS (100 * MICROS_PER_MS)
/* The same when only the restart point has moved, or inside a unit, which Kafka would rather have
 * in one transaction. */
#define LAZY_CHECKPOINT_MICROS MICROS_PER_SECOND
#define RATE_STEPS_PER_SECOND 50

/* What the owner has asked for. */
struct orders {
    uint64_t number;
    struct feed feed; /* No reader once it has been taken. */
    bool paused;
    bool loaded; /* Given once. */
    enum change_reason change;
    enum change_reason stop;
};

struct engine {
    struct thread thread;
    struct bell bell;
    atomic_bool stopping;

    pthread_mutex_t lock; /* Guards these three. */
    struct orders given;
    struct engine_status status;
    struct stopwatch spent[ACTIVITY_COUNT];

    /* The rest is the engine thread's. */
    struct engine_setup setup; /* With the edition in force. */
    struct script *script;
    struct crew *crew;
    struct delivery delivery;
    struct orders orders;
    struct feed feed;
    struct reload_placer placer;
    struct sieve sieve;
    bool feed_ended;
    bool attending;
    bool caught_up;
    bool change_missed;
    uint64_t next_block;
    int64_t unsaved_since_micros; /* 0 if everything is saved. */
    int64_t next_write_micros;    /* Under a rate limit. */
    int64_t wake_micros;
    bool worked; /* In this turn, so there may be more to do at once. */
};

static void take_orders(struct engine *e)
{
    const enum change_reason still_due = e->orders.change;

    pthread_mutex_lock(&e->lock);
    e->orders = e->given;
    e->given.feed.reader = NULL;
    e->given.change = REASON_NONE;
    e->given.loaded = false;
    pthread_mutex_unlock(&e->lock);

    if (e->orders.change == REASON_NONE)
        e->orders.change = still_due;
    if (e->orders.loaded)
        delivery_end_load(&e->delivery);
    if (e->orders.feed.reader != NULL) {
        e->feed = e->orders.feed;
        e->feed_ended = false;
        e->delivery.loading = e->feed.is_load;
        e->placer = (struct reload_placer){e->delivery.progress.reload.done,
                                           e->delivery.progress.reload.placed};
        e->next_block = stream_rewind(e->feed.reader);
    }
}

static void copy_figures(const struct delivery *d, struct engine_status *status)
{
    const bool durable = !d->has_unsaved_output && !d->has_unsaved_progress;

    status->done = d->progress.done;
    if (!durable && d->setup->state_folder != NULL)
        return;
    status->changes = d->progress.changes;
    status->newest = d->progress.newest;
    status->loaded = d->progress.loaded;
    status->restart = d->progress.restart;
    status->reload = d->progress.reload;
    status->total = (struct tally){0};
    for (size_t i = 0; d->ledger.tallies != NULL && i <= d->setup->conf->description_count; i++)
        tally_add(&status->total, &d->ledger.tallies[i]);
}

static void publish(struct engine *e, enum engine_state state)
{
    struct engine_status *const status = &e->status;

    pthread_mutex_lock(&e->lock);
    const bool obeyed = state >= ENGINE_STOPPED ||
                        (e->orders.number == e->given.number && e->orders.change == REASON_NONE);
    const bool news = state != status->state || obeyed != status->obeyed ||
                      (e->caught_up && status->next_block != e->next_block);

    status->state = state;
    status->obeyed = obeyed;
    status->change_missed = e->change_missed;
    if (e->caught_up && e->orders.number == e->given.number) /* Not of a feed since replaced. */
        status->next_block = e->next_block;
    copy_figures(&e->delivery, status);
    pthread_mutex_unlock(&e->lock);
    if (news)
        bell_ring(e->setup.events);
}

/* ACTIVITY_COUNT for none. It is called a few times a block, never for a change. */
static void turn_to(struct engine *e, enum activity activity)
{
    pthread_mutex_lock(&e->lock);
    for (size_t i = 0; i < ACTIVITY_COUNT; i++)
        stopwatch_run(&e->spent[i], i == activity);
    pthread_mutex_unlock(&e->lock);
}

static void attend(struct engine *e, bool attending)
{
    if (e->feed.reader != NULL && attending != e->attending) {
        stream_attend(e->feed.reader, attending ? &e->bell : NULL);
        e->attending = attending;
    }
}

static void wake_by(struct engine *e, int64_t micros)
{
    e->wake_micros = MIN(e->wake_micros, micros);
}

static bool submit_blocks(struct engine *e, struct error *err)
{
    const struct checkpoint *const c = &e->delivery.progress;
    const bool reloading = delivery_is_reloading(&e->delivery);
    const struct position after =
        reloading ? reload_done(&c->reload) : position_later(c->done, e->feed.after);
    const struct position *const until =
        e->setup.later != NULL && !reloading ? &e->setup.later->after : NULL;
    const struct late_bounds late = {position_is_time(&e->feed.after) ? e->feed.after.clock : 0,
                                     e->setup.edition_clock};

    if (crew_is_idle(e->crew))
        crew_use_sieve(e->crew, reload_sieve(&e->setup.reloads, &c->reload, &e->sieve));
    while (!e->feed_ended && !crew_is_full(e->crew)) {
        struct lease *lease;

        turn_to(e, ACTIVITY_LOGSTREAM);
        const enum stream_result result = stream_read(e->feed.reader, &lease, err);
        turn_to(e, ACTIVITY_TARGET);

        e->feed_ended = result == STREAM_ENDED;
        if (result != STREAM_BLOCK)
            return result != STREAM_FAILED;
        if (reloading && !reload_place(&e->placer, lease->block, err)) {
            stream_return(e->feed.reader, lease);
            return false;
        }
        crew_submit(e->crew, lease, &after, until, late, e->delivery.ledger.versions);
    }
    return true;
}

/* How many messages the rate limit lets out now. */
static size_t allowance(struct engine *e)
{
    const uint64_t rate = e->setup.max_rate;

    if (rate == 0)
        return SIZE_MAX;

    const int64_t now = clock_steady_micros();
    if (now < e->next_write_micros) {
        wake_by(e, e->next_write_micros);
        return 0;
    }

    const uint64_t most = MAX(rate / RATE_STEPS_PER_SECOND, (uint64_t)1);
    const uint64_t step = MAX(
        outlet_step(&e->delivery.outlets[0], &e->delivery.job->work.outputs[0], most), (size_t)1);
    /* Time lost to a sync is made up for, but a long rest earns no burst. */
    e->next_write_micros = MAX(e->next_write_micros, now - BUSY_CHECKPOINT_MICROS) +
                           (int64_t)(step * MICROS_PER_SECOND / rate);
    return step;
}

static void release_oldest(struct engine *e)
{
    stream_return(e->feed.reader, crew_oldest(e->crew)->lease);
    crew_release(e->crew);
    e->delivery.job = NULL;
}

static bool deliver_oldest(struct engine *e, struct error *err)
{
    struct delivery *const d = &e->delivery;
    const struct job *const job = crew_oldest(e->crew);

    if (job == NULL)
        return true;
    if (d->job == NULL) {
        if (!ledger_agrees(&d->ledger, &job->work))
            crew_redo(e->crew, d->ledger.versions);
        delivery_begin(d, job);
    }

    const size_t most = delivery_has_more(d) ? allowance(e) : SIZE_MAX;
    e->worked = most > 0;
    if (!delivery_write(d, most, err))
        return false;
    if (job->ok && !job->work.is_cut && !delivery_has_more(d)) {
        e->next_block = job->lease->number + 1;
        delivery_end(d);
        release_oldest(e);
    }
    return true;
}

/* The job at hand stopped at a change, and all before that is written. */
static bool is_at_fault(const struct engine *e)
{
    return e->delivery.job != NULL && !e->delivery.job->ok && !delivery_has_more(&e->delivery);
}

/* The rest of the block at hand is for the next edition, and all before that is written. */
static bool is_at_boundary(const struct engine *e)
{
    const struct job *const job = e->delivery.job;

    return job != NULL && job->ok && job->work.is_cut && !delivery_has_more(&e->delivery);
}

static bool is_due_for_a_target(struct engine *e)
{
    const int64_t due = delivery_checkpoint_by_micros(&e->delivery);

    if (due == NO_DEADLINE)
        return false;
    wake_by(e, due);
    return (e->feed_ended && e->caught_up && e->delivery.has_unsaved_output) ||
           clock_steady_micros() >= due;
}

static bool checkpoint_is_due(struct engine *e)
{
    const struct delivery *const d = &e->delivery;

    if (delivery_wants_checkpoint(d) || is_due_for_a_target(e))
        return true;
    if (e->setup.state_folder == NULL || !(d->has_unsaved_output || d->has_unsaved_progress))
        return false;

    const bool prompt = d->has_unsaved_output && !delivery_is_inside_unit(d);
    if (!e->attending || e->feed_ended || (prompt && e->caught_up) ||
        stream_needs_release(e->feed.reader, e->next_block))
        return true;

    const int64_t now = clock_steady_micros();
    if (e->unsaved_since_micros == 0)
        e->unsaved_since_micros = now;

    const int64_t due =
        e->unsaved_since_micros + (prompt ? BUSY_CHECKPOINT_MICROS : LAZY_CHECKPOINT_MICROS);
    wake_by(e, due);
    return now >= due;
}

static void release_blocks(struct engine *e)
{
    const struct delivery *const d = &e->delivery;

    if (e->feed.reader != NULL && (e->setup.state_folder == NULL || !d->has_unsaved_progress))
        stream_keep_from(e->feed.reader, e->next_block);
}

static bool checkpoint_if_due(struct engine *e, struct error *err)
{
    struct delivery *const d = &e->delivery;

    if (!delivery_between_units(d, e->orders.change, err))
        return false;

    const struct chain_wishes wishes = delivery_take_wishes(d);
    wake_by(e, wishes.review_micros);
    if (e->orders.change != REASON_NONE)
        e->change_missed = wishes.vetoed || delivery_is_inside_unit(d);
    /* A paused engine may stay inside its unit for good, and the order must not hang on that. */
    if (!delivery_is_inside_unit(d) || !e->attending)
        e->orders.change = REASON_NONE;
    if (checkpoint_is_due(e)) {
        turn_to(e, e->caught_up ? ACTIVITY_SYNC : ACTIVITY_TARGET);
        if (!delivery_checkpoint(d, err))
            return false;
        turn_to(e, ACTIVITY_TARGET);
        e->unsaved_since_micros = 0;
        e->worked = true;
    }
    release_blocks(e);
    return true;
}

static void abandon_jobs(struct engine *e)
{
    while (e->crew != NULL && !crew_is_idle(e->crew)) {
        const uint32_t seen = bell_listen(&e->bell);

        if (crew_oldest(e->crew) != NULL)
            release_oldest(e);
        else
            bell_wait(&e->bell, seen, NO_DEADLINE);
    }
}

static void drop_feed(struct engine *e)
{
    abandon_jobs(e);
    release_blocks(e);
    attend(e, false);
    e->feed.reader = NULL;
}

static bool take_turn(struct engine *e, struct error *err)
{
    const bool running = e->feed.reader != NULL && !e->orders.paused;

    e->worked = false;
    e->wake_micros = NO_DEADLINE;
    attend(e, running);
    if (running && (!deliver_oldest(e, err) || !submit_blocks(e, err)))
        return false;
    e->caught_up = crew_is_idle(e->crew);
    if (!checkpoint_if_due(e, err))
        return false;

    const bool reloads = delivery_can_reload(&e->delivery);
    if (reloads && !delivery_begin_reload(&e->delivery, err))
        return false;
    if (reloads || (e->feed_ended && e->caught_up))
        drop_feed(e);
    if (e->feed.reader == NULL)
        publish(e, ENGINE_UNFED);
    else
        publish(e, running ? ENGINE_RUNNING : ENGINE_PAUSED);
    return true;
}

static bool change_and_save(struct engine *e, enum change_reason reason, struct error *err)
{
    struct delivery *const d = &e->delivery;

    if (!delivery_between_units(d, reason, err))
        return false;
    do {
        if (!delivery_checkpoint(d, err) || !delivery_between_units(d, REASON_NONE, err))
            return false;
    } while (delivery_wants_checkpoint(d));
    release_blocks(e);
    return true;
}

static bool wind_down(struct engine *e, struct error *err)
{
    struct delivery *const d = &e->delivery;
    const enum change_reason reason = e->orders.stop != REASON_NONE ? e->orders.stop : REASON_STOP;

    if ((d->job != NULL && !delivery_finish_units(d, err)) || !change_and_save(e, reason, err))
        return false;
    if (!is_at_fault(e))
        return true;
    /* A target that is waiting to note that it has fallen quiet must do so now. */
    e->stopping = true;
    if (delivery_checkpoint_by_micros(d) != NO_DEADLINE && !delivery_checkpoint(d, err))
        return false;
    /* Not before the checkpoint: the block will be run, and counted, again. */
    ledger_add(&d->ledger, &d->job->work);
    *err = d->job->error;
    edition_advise(&e->setup, &d->progress, &d->job->work, err);
    return false;
}

static bool hire_crew(struct engine *e, struct error *err)
{
    crew_destroy(e->crew);
    script_free(e->script);
    e->script = script_compile(e->setup.conf, err);
    e->crew = e->script != NULL ? crew_create(e->setup.conf, e->script, e->setup.totals,
                                              e->setup.thread_count, &e->bell, err)
                                : NULL;
    return e->crew != NULL;
}

/* A stop and a start in place, so that targets meet a new layout as they would after a restart. */
static bool take_next_edition(struct engine *e, struct error *err)
{
    struct delivery *const d = &e->delivery;

    delivery_end_edition(d);
    abandon_jobs(e);
    if (!change_and_save(e, REASON_SWITCH, err) ||
        !delivery_reopen(d, &e->setup, &e->stopping, err) || !hire_crew(e, err))
        return false;
    report_info("engine %s now runs the descriptions effective after %s", e->setup.name,
                edition_moment_text(&d->progress.done, e->setup.conf).text);
    e->next_block = stream_rewind(e->feed.reader);
    e->feed_ended = false;
    e->worked = true;
    return true;
}

/* Why a turn found nothing to do. */
static enum activity awaited(const struct engine *e)
{
    if (e->orders.paused)
        return ACTIVITY_PAUSE;
    if (crew_is_idle(e->crew))
        return ACTIVITY_INPUT;
    return e->delivery.job != NULL ? ACTIVITY_MAX_RATE : ACTIVITY_FORMAT;
}

static bool serve(struct engine *e, struct error *err)
{
    for (;;) {
        const uint32_t seen = bell_listen(&e->bell);

        take_orders(e);
        if (e->orders.stop != REASON_NONE || is_at_fault(e))
            return wind_down(e, err);
        if (!take_turn(e, err) || (is_at_boundary(e) && !take_next_edition(e, err)))
            return false;
        if (!e->worked) {
            turn_to(e, awaited(e));
            bell_wait(&e->bell, seen, e->wake_micros);
            turn_to(e, ACTIVITY_TARGET);
        }
    }
}

static void run_engine(void *context)
{
    struct engine *const e = context;
    const struct engine_conf *const first = e->setup.conf;
    struct error err = {0};

    turn_to(e, ACTIVITY_TARGET);

    const bool ok = delivery_open(&e->delivery, &e->setup, &e->stopping, &err) &&
                    (e->setup.conf == first || hire_crew(e, &err)) && serve(e, &err);

    abandon_jobs(e);
    attend(e, false);
    turn_to(e, ACTIVITY_COUNT);
    pthread_mutex_lock(&e->lock);
    if (!ok)
        e->status.error = err;
    pthread_mutex_unlock(&e->lock);
    publish(e, ok ? ENGINE_STOPPED : ENGINE_FAILED);
    delivery_close(&e->delivery);
}

struct engine *engine_create(const struct engine_setup *setup, struct error *err)
{
    struct engine *const e = NEW(struct engine);

    e->setup = *setup;
    pthread_mutex_init(&e->lock, NULL);
    if (hire_crew(e, err) && thread_start(&e->thread, "engine", run_engine, e, err))
        return e;
    engine_destroy(e);
    return NULL;
}

void engine_destroy(struct engine *e)
{
    if (e == NULL)
        return;
    engine_stop(e, REASON_STOP);
    thread_join(&e->thread);
    crew_destroy(e->crew);
    script_free(e->script);
    pthread_mutex_destroy(&e->lock);
    free(e);
}

void engine_status(struct engine *e, struct engine_status *status)
{
    pthread_mutex_lock(&e->lock);
    *status = e->status;
    for (size_t i = 0; i < ACTIVITY_COUNT; i++)
        status->spent_micros[i] = stopwatch_micros(&e->spent[i]);
    pthread_mutex_unlock(&e->lock);
}

static struct orders *begin_order(struct engine *e)
{
    pthread_mutex_lock(&e->lock);
    return &e->given;
}

static void end_order(struct engine *e)
{
    e->given.number++;
    e->status.obeyed = e->status.state >= ENGINE_STOPPED;
    pthread_mutex_unlock(&e->lock);
    bell_ring(&e->bell);
}

void engine_feed(struct engine *e, const struct feed *feed)
{
    begin_order(e)->feed = *feed;
    e->status.next_block = 0;
    end_order(e);
}

void engine_pause(struct engine *e, bool paused)
{
    begin_order(e)->paused = paused;
    end_order(e);
}

void engine_change_receivers(struct engine *e, enum change_reason reason)
{
    begin_order(e)->change = reason;
    end_order(e);
}

void engine_stop(struct engine *e, enum change_reason reason)
{
    e->stopping = true;
    begin_order(e)->stop = reason;
    end_order(e);
}

void engine_note_loaded(struct engine *e)
{
    begin_order(e)->loaded = true;
    end_order(e);
}
