/* The exchange between an engine's owner and its thread: orders one way, and status the other. */
#include "pipeline/engine/engine_parts.h"

void engine_take_orders(struct engine *e)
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

void engine_publish(struct engine *e, enum engine_state state)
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

void engine_note_error(struct engine *e, const struct error *err)
{
    pthread_mutex_lock(&e->lock);
    e->status.error = *err;
    pthread_mutex_unlock(&e->lock);
}

void engine_turn_to(struct engine *e, enum activity activity)
{
    pthread_mutex_lock(&e->lock);
    for (size_t i = 0; i < ACTIVITY_COUNT; i++)
        stopwatch_run(&e->spent[i], i == activity);
    pthread_mutex_unlock(&e->lock);
}

struct engine *engine_create(const struct engine_setup *setup, struct error *err)
{
    struct engine *const e = NEW(struct engine);

    e->setup = *setup;
    pthread_mutex_init(&e->lock, NULL);
    if (engine_hire_crew(e, err) && thread_start(&e->thread, "engine", engine_run, e, err))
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
