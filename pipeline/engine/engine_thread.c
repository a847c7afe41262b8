/* An engine's thread: each turn delivers a block, submits more, and checkpoints if that is due. */
#include "pipeline/engine/edition.h"
#include "pipeline/engine/engine_parts.h"

/* The longest that delivered changes wait for a checkpoint while more keep coming. An engine that
 * has caught up checkpoints at once. */
#define BUSY_CHECKPOINT_MICROS (100 * MICROS_PER_MS)
/* The same when only the restart point has moved, or inside a unit, which Kafka would rather have
 * in one transaction. */
#define LAZY_CHECKPOINT_MICROS MICROS_PER_SECOND
#define RATE_STEPS_PER_SECOND 50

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

        engine_turn_to(e, ACTIVITY_LOGSTREAM);
        const enum stream_result result = stream_read(e->feed.reader, &lease, err);
        engine_turn_to(e, ACTIVITY_TARGET);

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
    const uint64_t step = delivery_step(&e->delivery, most);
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
        if (!delivery_begin(d, job, err))
            return false;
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
        engine_turn_to(e, e->caught_up ? ACTIVITY_SYNC : ACTIVITY_TARGET);
        if (!delivery_checkpoint(d, err))
            return false;
        engine_turn_to(e, ACTIVITY_TARGET);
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
        engine_publish(e, ENGINE_UNFED);
    else
        engine_publish(e, running ? ENGINE_RUNNING : ENGINE_PAUSED);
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

    if (d->job != NULL && !delivery_finish_units(d, err))
        return false;
    if (is_at_fault(e))
        delivery_level(d);
    if (!change_and_save(e, reason, err))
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

bool engine_hire_crew(struct engine *e, struct error *err)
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
        !delivery_reopen(d, &e->setup, &e->stopping, err) || !engine_hire_crew(e, err))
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

        engine_take_orders(e);
        if (e->orders.loaded && !delivery_end_load(&e->delivery, err))
            return false;
        if (e->orders.stop != REASON_NONE || is_at_fault(e))
            return wind_down(e, err);
        if (!take_turn(e, err) || (is_at_boundary(e) && !take_next_edition(e, err)))
            return false;
        if (!e->worked) {
            engine_turn_to(e, awaited(e));
            bell_wait(&e->bell, seen, e->wake_micros);
            engine_turn_to(e, ACTIVITY_TARGET);
        }
    }
}

void engine_run(void *context)
{
    struct engine *const e = context;
    const struct engine_conf *const first = e->setup.conf;
    struct error err = {0};

    engine_turn_to(e, ACTIVITY_TARGET);

    const bool ok = delivery_open(&e->delivery, &e->setup, &e->stopping, &err) &&
                    (e->setup.conf == first || engine_hire_crew(e, &err)) && serve(e, &err);

    abandon_jobs(e);
    attend(e, false);
    engine_turn_to(e, ACTIVITY_COUNT);
    if (!ok)
        engine_note_error(e, &err);
    engine_publish(e, ok ? ENGINE_STOPPED : ENGINE_FAILED);
    delivery_close(&e->delivery);
}
