#include "pipeline/capture/reader.h"

#include "base/place.h"
#include "pipeline/ims/spool_rules.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

/* A log with few changes in it must still move the merge and the restart point on. */
#define PROGRESS_BYTES (8 * MIB)

struct reader *reader_create(const struct capture_conf *conf, size_t inlet, struct board *board,
                             struct merge *merge, struct stream *stream, struct budget *budget)
{
    struct reader *const r = NEW(struct reader);

    r->conf = conf;
    r->board = board;
    r->inlet = inlet;
    r->keeper.source = &conf->sources[inlet];
    store_init(&r->store, budget, conf->spill_folder, conf->pool);
    packer_init(&r->packer, conf, inlet, stream, merge, &r->counter);
    trail_init(&r->trail, conf, &conf->sources[inlet]);
    counter_init(&r->counter, &r->trail, &r->store);
    tracker_init(&r->tracker, &r->trail, &r->packer, &r->store, &r->status);
    r->jobs = conf->sources[inlet].batch ? jobs_create(&r->tracker) : NULL;
    return r;
}

void reader_destroy(struct reader *r)
{
    if (r == NULL)
        return;
    thread_join(&r->thread);
    for (size_t i = 0; i < r->row_files.count; i++) {
        records_close(&r->row_files.items[i].pipe);
        free(r->row_files.items[i].path);
    }
    free(r->row_files.items);
    jobs_destroy(r->jobs);
    tracker_destroy(&r->tracker);
    counter_destroy(&r->counter);
    trail_destroy(&r->trail);
    packer_destroy(&r->packer);
    store_destroy(&r->store);
    free(r);
}

/* The hint may end with a command to paste, so it is the cause that gives way. */
static void describe_awaited(const struct error *told, struct source_status *status)
{
    const struct shown_place shown = place_shown(told->place);
    char *const lead = memory_printf("%.*s%s: %s", SHOWN_ARGS(shown), told->cause);
    const int room = (int)(sizeof status->awaited - sizeof ". " - strlen(told->hint));

    snprintf(status->awaited, sizeof status->awaited, "%.*s%s%s", room, lead,
             told->hint[0] != '\0' ? ". " : "", told->hint);
    free(lead);
}

static void report(struct reader *r, enum inlet_state state)
{
    const struct error *const obstacle =
        r->trail.obstacle.kind != ERROR_NONE ? &r->trail.obstacle : &r->keeper.error;
    struct source_status status = r->status;

    status.newest_stck = r->trail.mark.stck;
    status.read_bytes += r->trail.read_bytes;
    status.records += r->trail.record_count;
    status.can_tick = keeper_can_tick(&r->keeper) && obstacle->kind == ERROR_NONE;
    status.spilled_bytes = r->store.spilled_bytes;
    if (state == INLET_DRY && obstacle->kind != ERROR_NONE) {
        struct error told = *obstacle;

        trail_hint_skip(&r->trail, &r->trail.gap, &told);
        describe_awaited(&told, &status);
        status.awaits_gap = r->trail.awaits_gap;
    }
    board_report(r->board, r->inlet, state, r->orders.serial, &status);
    if (state != INLET_BUSY)
        merge_notice(r->packer.merge);
}

/* False when the capture is over. */
static bool take_orders(struct reader *r)
{
    r->orders = board_orders(r->board, r->inlet);
    r->trail.vouched |= r->orders.vouched;
    return !r->orders.closing;
}

static int wake_fd(const struct reader *r)
{
    return r->board->inlets[r->inlet].wake_fd;
}

static bool wake_up(struct reader *r)
{
    eventfd_t count;

    (void)eventfd_read(wake_fd(r), &count);
    return take_orders(r);
}

/* A read from a pipe could wait for ever, deaf to orders and with units unsent. */
static bool await_pipe(struct reader *r, int fd)
{
    struct pollfd watched[] = {{fd, POLLIN, 0}, {wake_fd(r), POLLIN, 0}};
    const int patience_ms =
        10; /* A writer that is only a little behind should not shrink blocks. */

    if (poll(watched, 1, patience_ms) > 0)
        return true;
    if (!tracker_flush(&r->tracker))
        return false;
    while (poll(watched, COUNT_OF(watched), -1) <= 0 || watched[0].revents == 0)
        if (!wake_up(r))
            return false;
    return true;
}

static bool breathe(void *context, const struct records *records)
{
    struct reader *const r = context;

    report(r, INLET_BUSY);
    if (r->trail.read_bytes - r->flushed_bytes >= PROGRESS_BYTES) {
        r->flushed_bytes = r->trail.read_bytes;
        if (r->packer.sent_count == r->flushed_count && !tracker_flush(&r->tracker))
            return false;
        r->flushed_count = r->packer.sent_count;
    }
    return take_orders(r) && (records->file.seekable || await_pipe(r, records->file.fd));
}

static bool await_settled_spool(struct reader *r)
{
    const int patience_ms = 10;

    while (!keeper_has_settled(&r->keeper))
        if (poll(&(struct pollfd){wake_fd(r), POLLIN, 0}, 1, patience_ms) > 0 && !wake_up(r))
            return false;
    return true;
}

/* Sleeps until there may be more to read. */
static bool rest(struct reader *r)
{
    const bool could_tick = keeper_can_tick(&r->keeper);

    report(r, INLET_DRY);

    const uint64_t awaited = board_awaited_clock(r->board, r->inlet);
    const bool is_behind = awaited >= r->trail.mark.clock && r->trail.obstacle.kind == ERROR_NONE;
    keeper_make_round(&r->keeper, is_behind ? awaited : 0);
    if (could_tick != keeper_can_tick(&r->keeper))
        report(r, INLET_DRY);
    catalog_wait(&r->trail.catalog, wake_fd(r), r->keeper.due_micros);
    return wake_up(r);
}

static bool begin_logs(struct reader *r, struct error *err)
{
    const struct member_restart *const start = &r->packer.restart;

    r->has_begun = true;
    if (r->conf->follow && !(await_settled_spool(r) && catalog_watch(&r->trail.catalog, err) &&
                             catalog_refresh(&r->trail.catalog, err)))
        return false;
    if (r->jobs != NULL)
        return true;
    return (!r->conf->follow || (trail_recall(&r->trail, capture_leads(r->conf), err) &&
                                 trail_vet_files(&r->trail, err))) &&
           (start->begin.clock == 0 || trail_resume(&r->trail, start, err));
}

static enum trail_step read_jobs(struct reader *r, struct error *err)
{
    const struct records *records;
    enum trail_step step;

    report(r, INLET_BUSY);

    struct pace pace = board_pace(r->board);
    if (!capture_leads(r->conf) || r->orders.stopped)
        pace.clock = UINT64_MAX;
    if (!jobs_begin_round(r->jobs, pace, err))
        return TRAIL_FAILED;
    while ((step = jobs_read(r->jobs, &records, err)) == TRAIL_BREATH)
        if (!breathe(r, records))
            return TRAIL_FAILED;
    if (step == TRAIL_DRY)
        board_keep_pace(r->board, r->inlet, pace.clock, jobs_horizon(r->jobs),
                        jobs_unread_clock(r->jobs));
    return step;
}

/* Reads all that is there. */
static enum trail_step read_logs(struct reader *r, struct error *err)
{
    enum trail_step step;

    if (!r->has_begun && !r->tracker.finished && !begin_logs(r, err))
        return TRAIL_FAILED;
    if (r->jobs != NULL && !r->tracker.finished)
        return read_jobs(r, err);
    while ((step = tracker_read(&r->tracker, err)) == TRAIL_BREATH)
        if (!breathe(r, &r->trail.records))
            return TRAIL_FAILED;
    return step;
}

static bool sleep_while_stopped(struct reader *r)
{
    while (r->orders.stopped) {
        report(r, INLET_OUT);
        (void)poll(&(struct pollfd){wake_fd(r), POLLIN, 0}, 1, -1);
        if (!wake_up(r))
            return false;
    }
    return true;
}

/* A source that starts out stopped is read once too: a crash may have come between the stop and
 * the delivery of what it then held. */
static bool follow_logs(struct reader *r, struct error *err)
{
    for (;;) {
        /* Orders taken while reading may have come after the last look at the folder. */
        const uint64_t serial = r->orders.serial;
        const enum trail_step step = read_logs(r, err);

        if (step != TRAIL_DRY)
            return step == TRAIL_END;
        if (!tracker_flush(&r->tracker))
            return false;
        if (r->jobs != NULL && jobs_are_unsure(r->jobs)) {
            if (!take_orders(r))
                return false;
        } else if (serial == r->orders.serial) {
            r->trail.vouched = false;
            if (r->orders.stopped) {
                if (!sleep_while_stopped(r))
                    return false;
            } else if (!rest(r)) {
                return false;
            }
        }
        if (serial != r->orders.serial)
            r->trail.catalog.scan_due_micros = 0;
    }
}

/* A log with no X'99' records at all is more often a mistake than a quiet day. */
static bool check_for_capture(const struct reader *r, struct error *err)
{
    const log_file_list *const files = &r->trail.catalog.files;
    size_t rlds_count = 0;

    if (r->tracker.saw_capture || r->tracker.finished || files->count == 0 ||
        r->conf->start != NULL || spool_exists(r->keeper.source->paths[0]))
        return true;
    for (size_t i = 0; i < files->count; i++)
        rlds_count += files->items[i]->like_rlds;
    if (rlds_count == files->count && r->tracker.saw_sync_commit) {
        recognize_refuse_rlds(files->items[0]->path, err);
        return false;
    }
    report_warning(where_file(files->items[0]->path),
                   "the source has no X'9904' records. IMS writes them only for segments whose DBD "
                   "has EXIT= with LOG");
    return true;
}

static void fail(struct reader *r, uint64_t clock, const struct error *err)
{
    r->has_failed = true;
    board_fail(r->board, r->inlet, clock, err);
    merge_notice(r->packer.merge);
}

/* If that fails, what is packed is never sent. */
static bool store_job_ends(void *context)
{
    struct reader *const r = context;
    struct error err;

    if (r->jobs != NULL && !r->has_failed && !jobs_store_ends(r->jobs, &err))
        fail(r, r->packer.sent_restart.settled.clock, &err);
    return !r->has_failed;
}

/* The other members may be delivered up to there. A source whose first record was refused may yet
 * be given any earlier log. */
static uint64_t failure_clock(const struct reader *r)
{
    if (r->packer.restart.begin.clock == 0)
        return 0;
    return tracker_has_hole(&r->tracker) ? r->tracker.hole_clock : r->trail.mark.clock;
}

static void read_source(void *context)
{
    struct reader *const r = context;
    const struct rows rows = {r->conf, &r->packer, &r->store, &r->status, breathe, r};
    struct error err = {.kind = ERROR_NONE};
    const bool ok = take_orders(r) && rows_read(&rows, &r->row_files, &err) &&
                    follow_logs(r, &err) && check_for_capture(r, &err);

    if (!store_job_ends(r) || (!ok && err.kind == ERROR_NONE) || !tracker_flush(&r->tracker))
        return;
    report(r, ok ? INLET_ENDED : INLET_BUSY);
    if (!ok)
        fail(r, failure_clock(r), &err);
}

bool reader_start(struct reader *r, struct error *err)
{
    r->packer.before_sending = store_job_ends;
    r->packer.context = r;
    return thread_start(&r->thread, "reader", read_source, r, err);
}
