#include "pipeline/capture/board.h"

#include "pipeline/capture/roll.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

bool board_init(struct board *b, const struct capture_conf *conf, struct error *err)
{
    *b = (struct board){.events = conf->events, .version = 1};
    b->pace.released_clock = conf->start != NULL ? conf->start->released.clock : 0;
    pthread_mutex_init(&b->lock, NULL);
    for (; b->inlet_count < conf->source_count; b->inlet_count++) {
        struct inlet *const inlet = &b->inlets[b->inlet_count];

        /* A capture that catches up must read all that the other did. */
        inlet->orders.stopped = conf->sources[b->inlet_count].stopped && conf->end == NULL;
        inlet->orders.vouched = inlet->orders.stopped;
        inlet->is_paced = conf->sources[b->inlet_count].batch && capture_leads(conf);
        inlet->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (inlet->wake_fd < 0)
            return error_errno(err, errno, NULL, "create an event descriptor");
    }
    return true;
}

void board_destroy(struct board *b)
{
    for (size_t i = 0; i < b->inlet_count; i++)
        close(b->inlets[i].wake_fd);
    pthread_mutex_destroy(&b->lock);
}

static bool inlet_is_idle(const struct inlet *inlet)
{
    return inlet->view.state != INLET_BUSY &&
           (inlet->view.state >= INLET_ENDED || inlet->obeyed_serial == inlet->orders.serial);
}

static bool owes_tick(const struct inlet *inlet)
{
    return inlet->holds_merge && inlet->status.can_tick && inlet->view.state == INLET_DRY;
}

static bool lags(const struct board *b, const struct inlet *inlet)
{
    return inlet->is_paced && inlet->view.state == INLET_DRY && inlet->paced_clock != b->pace.clock;
}

/* A reader whose parcels wait for an idle member cannot go on either. */
static bool is_idle(const struct board *b)
{
    if (b->ended)
        return b->error.kind == ERROR_NONE;
    for (size_t i = 0; i < b->inlet_count; i++)
        if (owes_tick(&b->inlets[i]) || lags(b, &b->inlets[i]) ||
            (!inlet_is_idle(&b->inlets[i]) && b->inlets[i].queued_parcels <= INLET_PARCELS_MAX))
            return false;
    return !b->paused && b->merged_version == b->version;
}

static void unlock(struct board *b)
{
    const bool idle = is_idle(b);
    const bool became_idle = idle && !b->was_idle;

    b->was_idle = idle;
    pthread_mutex_unlock(&b->lock);
    if (became_idle && b->events != NULL)
        bell_ring(b->events);
}

static void unlock_with_news(struct board *b)
{
    b->version++;
    unlock(b);
    bell_ring(&b->merge_bell);
}

void board_status(struct board *b, struct capture_status *status)
{
    pthread_mutex_lock(&b->lock);
    *status = (struct capture_status){
        .ended = b->ended, .idle = is_idle(b), .error = b->error, .held_units = b->held_units};
    for (size_t i = 0; i < b->inlet_count; i++) {
        const struct inlet *const inlet = &b->inlets[i];

        status->sources[i] = inlet->status;
        status->sources[i].stopped = inlet->orders.stopped;
        status->sources[i].idle = inlet_is_idle(inlet);
        status->sources[i].idle_micros = stopwatch_micros(&inlet->idle);
        status->sources[i].holds_merge = inlet->holds_merge && !b->ended;
    }
    pthread_mutex_unlock(&b->lock);
}

static void post_orders(struct inlet *inlet)
{
    inlet->orders.serial++;
    (void)eventfd_write(inlet->wake_fd, 1);
    bell_ring(&inlet->bell);
}

void board_pause(struct board *b, bool paused)
{
    pthread_mutex_lock(&b->lock);
    b->paused = paused;
    for (size_t i = 0; i < b->inlet_count; i++)
        post_orders(&b->inlets[i]);
    unlock(b);
}

void board_stop_inlet(struct board *b, size_t inlet, bool stopped)
{
    struct inlet *const l = &b->inlets[inlet];

    pthread_mutex_lock(&b->lock);
    l->orders.vouched |= stopped && !l->orders.stopped;
    l->orders.stopped = stopped;
    post_orders(l);
    unlock_with_news(b);
}

static void close_locked(struct board *b)
{
    b->closing = true;
    for (size_t i = 0; i < b->inlet_count; i++)
        post_orders(&b->inlets[i]);
}

void board_close(struct board *b)
{
    pthread_mutex_lock(&b->lock);
    close_locked(b);
    unlock_with_news(b);
}

static void sleep_locked(struct board *b, struct inlet *inlet)
{
    const uint32_t seen = bell_listen(&inlet->bell);

    unlock(b);
    bell_wait(&inlet->bell, seen, NO_DEADLINE);
    pthread_mutex_lock(&b->lock);
}

struct orders board_orders(struct board *b, size_t inlet)
{
    struct inlet *const l = &b->inlets[inlet];

    pthread_mutex_lock(&b->lock);
    while (b->paused && !b->closing)
        sleep_locked(b, l);

    struct orders orders = l->orders;
    orders.closing = b->closing;
    l->orders.vouched = false;
    pthread_mutex_unlock(&b->lock);
    return orders;
}

bool board_admit_parcel(struct board *b, size_t inlet, uint64_t unit_count)
{
    struct inlet *const l = &b->inlets[inlet];

    pthread_mutex_lock(&b->lock);
    l->view.state = INLET_BUSY;
    stopwatch_run(&l->idle, false);
    l->queued_parcels++;
    b->held_units += unit_count;
    while ((b->paused || l->queued_parcels > INLET_PARCELS_MAX) && !b->closing)
        sleep_locked(b, l);

    const bool open = !b->closing;
    unlock(b);
    return open;
}

void board_parcel_sent(struct board *b)
{
    pthread_mutex_lock(&b->lock);
    unlock_with_news(b);
}

void board_report(struct board *b, size_t inlet, enum inlet_state state, uint64_t obeyed_serial,
                  const struct source_status *status)
{
    struct inlet *const l = &b->inlets[inlet];

    pthread_mutex_lock(&b->lock);
    const bool is_news = state != INLET_BUSY && state != l->view.state;
    l->view.state = state;
    stopwatch_run(&l->idle, state != INLET_BUSY);
    l->obeyed_serial = obeyed_serial;
    l->status = *status;
    if (is_news)
        unlock_with_news(b);
    else
        unlock(b);
}

uint64_t board_awaited_clock(struct board *b, size_t inlet)
{
    pthread_mutex_lock(&b->lock);
    const uint64_t clock = b->inlets[inlet].holds_merge ? b->awaited_clock : 0;
    pthread_mutex_unlock(&b->lock);
    return clock;
}

struct pace board_pace(struct board *b)
{
    pthread_mutex_lock(&b->lock);
    const struct pace pace = b->pace;
    pthread_mutex_unlock(&b->lock);
    return pace;
}

void board_keep_pace(struct board *b, size_t inlet, uint64_t pace_clock, uint64_t horizon,
                     uint64_t unread_clock)
{
    pthread_mutex_lock(&b->lock);
    b->inlets[inlet].paced_clock = pace_clock;
    b->inlets[inlet].view.horizon = horizon;
    b->inlets[inlet].view.unread_clock = unread_clock;
    unlock(b);
}

void board_fail(struct board *b, size_t inlet, uint64_t clock, const struct error *err)
{
    pthread_mutex_lock(&b->lock);
    b->inlets[inlet].view = (struct inlet_view){.state = INLET_FAILED, .horizon = clock};
    b->inlets[inlet].error = *err;
    unlock_with_news(b);
}

uint64_t board_look(struct board *b, struct inlet_view *views)
{
    pthread_mutex_lock(&b->lock);
    for (size_t i = 0; i < b->inlet_count; i++) {
        views[i] = b->inlets[i].view;
        views[i].stopped = b->inlets[i].orders.stopped;
        if (views[i].state == INLET_OUT && !views[i].stopped)
            views[i].state = INLET_BUSY;
    }

    const uint64_t version = b->closing ? 0 : b->version;
    pthread_mutex_unlock(&b->lock);
    return version;
}

void board_parcel_taken(struct board *b, size_t inlet)
{
    pthread_mutex_lock(&b->lock);
    b->inlets[inlet].queued_parcels--;
    unlock(b);
    bell_ring(&b->inlets[inlet].bell);
}

bool board_set_pace(struct board *b, struct pace pace)
{
    bool wakes = false;

    pthread_mutex_lock(&b->lock);
    b->pace = pace;
    for (size_t i = 0; i < b->inlet_count; i++) {
        if (lags(b, &b->inlets[i])) {
            (void)eventfd_write(b->inlets[i].wake_fd, 1);
            wakes = true;
        }
    }
    unlock(b);
    return wakes;
}

void board_merged(struct board *b, uint64_t version, uint64_t released_units, uint32_t holder_bits,
                  uint64_t awaited_clock)
{
    pthread_mutex_lock(&b->lock);
    b->merged_version = version;
    b->held_units -= released_units;
    for (size_t i = 0; i < b->inlet_count; i++) {
        struct inlet *const inlet = &b->inlets[i];
        const bool is_news = !inlet->holds_merge || awaited_clock != b->awaited_clock;

        inlet->holds_merge = holder_bits >> i & 1;
        if (is_news && inlet->holds_merge && inlet->status.can_tick)
            (void)eventfd_write(inlet->wake_fd, 1);
    }
    b->awaited_clock = awaited_clock;
    unlock(b);
}

void board_end(struct board *b, const struct inlet *failed, const struct error *err)
{
    pthread_mutex_lock(&b->lock);
    if (failed != NULL)
        b->error = failed->error;
    else if (err != NULL)
        b->error = *err;
    b->ended = true;
    close_locked(b);
    pthread_mutex_unlock(&b->lock);
    if (b->events != NULL)
        bell_ring(b->events);
}
