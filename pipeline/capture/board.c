#include "pipeline/capture/board.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

bool board_init(struct board *b, const struct capture_conf *conf, struct error *err)
{
    *b = (struct board){.events = conf->events, .version = 1};
    pthread_mutex_init(&b->lock, NULL);
    for (; b->lane_count < conf->source_count; b->lane_count++) {
        struct lane *const lane = &b->lanes[b->lane_count];

        /* A capture that catches up must read all that the other did. */
        lane->orders.stopped = conf->sources[b->lane_count].stopped && conf->end == NULL;
        lane->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (lane->wake_fd < 0)
            return error_errno(err, errno, NULL, "create an event descriptor");
    }
    return true;
}

void board_destroy(struct board *b)
{
    for (size_t i = 0; i < b->lane_count; i++)
        close(b->lanes[i].wake_fd);
    pthread_mutex_destroy(&b->lock);
}

static bool lane_is_idle(const struct lane *lane)
{
    return lane->view.state != LANE_BUSY &&
           (lane->view.state >= LANE_ENDED || lane->obeyed_serial == lane->orders.serial);
}

/* A reader whose parcels wait for an idle member cannot go on either. */
static bool is_idle(const struct board *b)
{
    if (b->ended)
        return b->error.kind == ERROR_NONE;
    for (size_t i = 0; i < b->lane_count; i++)
        if (!lane_is_idle(&b->lanes[i]) && b->lanes[i].queued_parcels <= LANE_PARCELS_MAX)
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
    for (size_t i = 0; i < b->lane_count; i++) {
        const struct lane *const lane = &b->lanes[i];

        status->sources[i] = lane->status;
        status->sources[i].stopped = lane->orders.stopped;
        status->sources[i].idle = lane_is_idle(lane);
        status->sources[i].holds_merge = lane->holds_merge && !b->ended;
    }
    pthread_mutex_unlock(&b->lock);
}

static void post_orders(struct lane *lane)
{
    lane->orders.serial++;
    (void)eventfd_write(lane->wake_fd, 1);
    bell_ring(&lane->bell);
}

void board_pause(struct board *b, bool paused)
{
    pthread_mutex_lock(&b->lock);
    b->paused = paused;
    for (size_t i = 0; i < b->lane_count; i++)
        post_orders(&b->lanes[i]);
    unlock(b);
}

void board_stop_lane(struct board *b, size_t lane, bool stopped)
{
    struct lane *const l = &b->lanes[lane];

    pthread_mutex_lock(&b->lock);
    l->orders.vouched |= stopped && !l->orders.stopped;
    l->orders.stopped = stopped;
    post_orders(l);
    unlock_with_news(b);
}

static void close_locked(struct board *b)
{
    b->closing = true;
    for (size_t i = 0; i < b->lane_count; i++)
        post_orders(&b->lanes[i]);
}

void board_close(struct board *b)
{
    pthread_mutex_lock(&b->lock);
    close_locked(b);
    unlock_with_news(b);
}

static void sleep_locked(struct board *b, struct lane *lane)
{
    const uint32_t seen = bell_listen(&lane->bell);

    unlock(b);
    bell_wait(&lane->bell, seen, NO_DEADLINE);
    pthread_mutex_lock(&b->lock);
}

struct orders board_orders(struct board *b, size_t lane)
{
    struct lane *const l = &b->lanes[lane];

    pthread_mutex_lock(&b->lock);
    while (b->paused && !b->closing)
        sleep_locked(b, l);

    struct orders orders = l->orders;
    orders.closing = b->closing;
    l->orders.vouched = false;
    pthread_mutex_unlock(&b->lock);
    return orders;
}

bool board_admit_parcel(struct board *b, size_t lane, uint64_t unit_count)
{
    struct lane *const l = &b->lanes[lane];

    pthread_mutex_lock(&b->lock);
    l->view.state = LANE_BUSY;
    l->queued_parcels++;
    b->held_units += unit_count;
    while ((b->paused || l->queued_parcels > LANE_PARCELS_MAX) && !b->closing)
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

void board_report(struct board *b, size_t lane, enum lane_state state, uint64_t obeyed_serial,
                  const struct source_status *status)
{
    struct lane *const l = &b->lanes[lane];

    pthread_mutex_lock(&b->lock);
    const bool is_news = state != LANE_BUSY && state != l->view.state;
    l->view.state = state;
    l->obeyed_serial = obeyed_serial;
    l->status = *status;
    if (is_news)
        unlock_with_news(b);
    else
        unlock(b);
}

void board_fail(struct board *b, size_t lane, uint64_t clock, const struct error *err)
{
    pthread_mutex_lock(&b->lock);
    b->lanes[lane].view = (struct lane_view){LANE_FAILED, clock};
    b->lanes[lane].error = *err;
    unlock_with_news(b);
}

uint64_t board_look(struct board *b, struct lane_view *views)
{
    pthread_mutex_lock(&b->lock);
    for (size_t i = 0; i < b->lane_count; i++) {
        views[i] = b->lanes[i].view;
        if (views[i].state == LANE_OUT && !b->lanes[i].orders.stopped)
            views[i].state = LANE_BUSY;
    }

    const uint64_t version = b->closing ? 0 : b->version;
    pthread_mutex_unlock(&b->lock);
    return version;
}

void board_parcel_taken(struct board *b, size_t lane)
{
    pthread_mutex_lock(&b->lock);
    b->lanes[lane].queued_parcels--;
    unlock(b);
    bell_ring(&b->lanes[lane].bell);
}

void board_merged(struct board *b, uint64_t version, uint64_t released_units, uint32_t holder_bits)
{
    pthread_mutex_lock(&b->lock);
    b->merged_version = version;
    b->held_units -= released_units;
    for (size_t i = 0; i < b->lane_count; i++)
        b->lanes[i].holds_merge = holder_bits >> i & 1;
    unlock(b);
}

void board_end(struct board *b, const struct lane *failed, const struct error *err)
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
