#include "pipeline/capture/jobs.h"

#include "pipeline/capture/kinship.h"
#include "pipeline/capture/roster.h"

#include <stdlib.h>

#define NO_MARK ((struct log_mark){UINT64_MAX, UINT64_MAX, 0})

/* One that is under way. */
struct job {
    struct stint stint;
    path_list paths;
    struct skip *skips;        /* The source's, with zeros for those of other jobs. */
    struct source_conf source; /* With only those. */
    struct trail trail;
    struct tracker tracker;
    struct turn turn;
    bool has_first_file;
    bool is_dry; /* In this round. */
};

struct jobs {
    const struct capture_conf *conf;
    struct tracker *source;
    struct catalog *catalog;
    struct roster roster;
    bool is_open;
    bool was_cut_short;     /* A job went on past what is wanted. */
    bool is_new;            /* The reading had no restart point. */
    uint64_t sorted_count;  /* The catalog's changes, when its files were last sorted. */
    bool is_unsure;         /* A file was not where this round took it to be. */
    bool was_unsure;        /* The same, of the round before. */
    stint_list waiting;     /* The earliest last. */
    struct map first_files; /* Of each job, when the files were last sorted. */
    LIST(struct job *) running;
    struct job *latest;    /* That took a turn; or NULL. */
    struct log_mark limit; /* Of this round: the first record that is not to be read. */
    uint64_t horizon;
    uint64_t newest_clock; /* Of any file's last record. */
};

struct jobs *jobs_create(struct tracker *source)
{
    struct jobs *const j = NEW(struct jobs);

    j->conf = source->conf;
    j->source = source;
    j->catalog = &source->trail->catalog;
    j->is_new = source->packer->restart.settled.clock == 0;
    return j;
}

static void remove_job(struct jobs *j, struct job *job)
{
    size_t n = 0;

    while (j->running.items[n] != job)
        n++;
    j->running.items[n] = j->running.items[--j->running.count];
    j->latest = NULL;
    tracker_destroy(&job->tracker);
    trail_destroy(&job->trail);
    path_list_free(&job->paths);
    free(job->skips);
    free(job);
}

void jobs_destroy(struct jobs *j)
{
    if (j == NULL)
        return;
    while (j->running.count > 0)
        remove_job(j, j->running.items[0]);
    roster_close(&j->roster);
    map_free(&j->first_files);
    free(j->running.items);
    free(j->waiting.items);
    free(j);
}

uint64_t jobs_horizon(const struct jobs *j)
{
    return j->horizon;
}

uint64_t jobs_unread_clock(const struct jobs *j)
{
    if (j->running.count + j->waiting.count == 0 || j->source->trail->obstacle.kind != ERROR_NONE)
        return 0;
    return MAX(j->newest_clock, j->limit.clock);
}

bool jobs_are_unsure(const struct jobs *j)
{
    return j->is_unsure;
}

static struct log_mark settled(const struct jobs *j)
{
    return j->source->packer->restart.settled;
}

static struct log_mark earlier_mark(struct log_mark a, struct log_mark b)
{
    return log_mark_compare(a, b) <= 0 ? a : b;
}

/* Nothing from this mark on is read until the folder has been looked at again. */
static void look_again(struct jobs *j, struct log_mark from)
{
    j->limit = earlier_mark(j->limit, from);
    j->sorted_count = UINT64_MAX;
    j->catalog->scan_due_micros = 0;
}

/* ---- Starting and ending jobs ---- */

static void put_back(struct jobs *j, struct job *job)
{
    look_again(j, (struct log_mark){.clock = stint_start_clock(&job->stint)});
    *LIST_ADD(&j->waiting) = job->stint;
    remove_job(j, job);
}

/* Another job may have the same LSNs at the same time, so a skip is only for the one that has its
 * record. */
static bool give_skips(struct jobs *j, struct job *job, struct log_file *f, struct error *err)
{
    const struct source_conf *const source = j->source->source;

    for (size_t i = 0; i < source->skip_count; i++) {
        bool has;

        if (!kinship_has(j->catalog, f, log_mark_id(source->skips[i].at), &has, err))
            return false;
        if (has)
            job->skips[i] = source->skips[i];
    }
    return true;
}

static bool give_files(struct jobs *j, struct job *job, struct error *err)
{
    path_list_free(&job->paths);
    job->has_first_file = false;
    for (struct log_file *f = map_get(&j->first_files, span_of(&job->stint.job, sizeof f->job));
         f != NULL; f = f->next_of_job) {
        job->has_first_file |= log_id_equal(f->first, f->job);
        *LIST_ADD(&job->paths) = memory_text(f->path);
        if (!give_skips(j, job, f, err))
            return false;
        if (!j->conf->follow)
            catalog_share(&job->trail.catalog, f);
    }
    job->source.paths = (const char *const *)job->paths.items;
    job->source.path_count = job->paths.count;
    job->trail.catalog.scan_due_micros = 0;
    return true;
}

/* The log of a job that has not been begun may be taken away. An engine that is added later does
 * without those that have been released, unless they reach past its --from. */
static bool do_without(struct jobs *j, const struct stint *s, struct error *err)
{
    const struct source_conf *const source = j->source->source;
    const uint64_t from_clock = j->conf->from.clock;
    const bool is_unwanted =
        from_clock == 0 ? j->is_new : s->end.clock != 0 && s->end.clock <= from_clock;

    if (capture_leads(j->conf) && stint_start_clock(s) > settled(j).clock)
        return roster_strike(&j->roster, s, err);
    return (is_unwanted && !capture_leads(j->conf)) ||
           error_set(err, ERROR_INPUT, where_file(source->paths[0]),
                     "Put that log back, then start again. Delete only the logs that `weir "
                     "display` lists as safe to delete.",
                     "a log that source %s still needs is gone: that of the job that began at %s",
                     member_name_text(&source->name).text,
                     capture_time_text(j->conf, s->job.stck).text);
}

static bool start_job(struct jobs *j, struct error *err)
{
    struct job *const job = NEW(struct job);
    const struct stint s = j->waiting.items[--j->waiting.count];

    *LIST_ADD(&j->running) = job;
    job->stint = s;
    job->source = *j->source->source;
    job->source.skips = job->skips = NEW_ARRAY(struct skip, job->source.skip_count);
    job->turn = (struct turn){.floor_clock = s.floor_clock, s.after, log_mark_id(s.end)};
    trail_init(&job->trail, j->conf, &job->source);
    tracker_init(&job->tracker, &job->trail, j->source->packer, j->source->open.store,
                 j->source->status);
    tracker_begin_turns(&job->tracker, &job->turn);
    job->tracker.witness = j->source->witness;
    job->tracker.witness_context = j->source->witness_context;
    if (!give_files(j, job, err))
        return false;
    if (job->has_first_file)
        return true;
    if (j->conf->follow && !j->was_unsure) { /* One scan can miss a file that is being renamed. */
        j->is_unsure = true;
        put_back(j, job);
        return true;
    }
    remove_job(j, job);
    return do_without(j, &s, err);
}

/* Were counts stored that reach past an end which was not, what the job's log gains before a
 * restart would be taken as counted. */
static void hold_totals(const struct jobs *j, bool hold)
{
    if (j->conf->totals != NULL)
        totals_hold(j->conf->totals, &j->source->source->name, hold);
}

static void end_job(struct jobs *j, struct job *job)
{
    if (!job->tracker.finished || log_id_equal(log_mark_id(job->trail.mark), job->turn.end))
        tracker_end_job(&job->tracker, job->paths.count > 0 ? job->paths.items[0] : NULL);
    else
        j->was_cut_short = true;
    if (capture_leads(j->conf) && job->stint.end.clock == 0) {
        job->stint.end = job->trail.mark;
        roster_end(&j->roster, &job->stint);
        hold_totals(j, true);
        j->sorted_count = UINT64_MAX; /* A file may have waited for that, or grown since. */
    }
    remove_job(j, job);
}

bool jobs_store_ends(struct jobs *j, struct error *err)
{
    if (!roster_store_ends(&j->roster, err))
        return false;
    hold_totals(j, false);
    return true;
}

/* ---- Rounds ---- */

static int compare_later_first(const void *a, const void *b)
{
    return compare_numbers(stint_start_clock(b), stint_start_clock(a));
}

static void link_files(struct jobs *j)
{
    map_free(&j->first_files);
    for (size_t n = j->catalog->pending.count; n-- > 0;) {
        struct log_file *const f = catalog_pending(j->catalog, n);
        void **const first = map_slot(&j->first_files, span_of(&f->job, sizeof f->job));

        f->next_of_job = *first;
        *first = f;
    }
}

static bool sort_files(struct jobs *j, uint64_t released_clock, struct error *err)
{
    /* What an earlier capture counted may reach past the restart point. */
    const struct roster_news news = {j->conf,
                                     MAX(settled(j).clock, j->source->counter->resumed.clock),
                                     released_clock, j->source->trail->vouched};
    const bool follows_roll = j->conf->end != NULL && j->roster.roll.path != NULL;

    j->sorted_count = j->catalog->change_count;
    roster_recognize(&j->roster);
    if (!follows_roll && !roster_take_up(&j->roster, &news, &j->waiting, err))
        return false;
    link_files(j);
    j->newest_clock = 0;
    for (size_t n = 0; !follows_roll && n < j->catalog->pending.count; n++)
        j->newest_clock = MAX(j->newest_clock, log_id_clock(j->catalog->pending.items[n]->tail));
    if (j->waiting.count > 0)
        qsort(j->waiting.items, j->waiting.count, sizeof *j->waiting.items, compare_later_first);
    for (size_t n = 0; j->conf->follow && n < j->running.count; n++)
        if (!give_files(j, j->running.items[n], err))
            return false;
    return true;
}

/* What is not understood may be a job's log, so nothing after its time can be read. */
static void meet_obstacles(struct jobs *j)
{
    struct trail *const source = j->source->trail;
    const struct log_file *const refused = catalog_refused(j->catalog);

    source->obstacle = refused != NULL ? *refused->refusal : j->roster.obstacle;
    source->awaits_gap = source->obstacle.kind != ERROR_NONE;
    source->gap = (struct skip){0};
    if (source->awaits_gap)
        j->limit = earlier_mark(
            j->limit, (struct log_mark){.clock = refused != NULL ? 0 : j->roster.obstacle_clock});
}

bool jobs_begin_round(struct jobs *j, struct pace pace, struct error *err)
{
    const bool is_first = !j->is_open;

    j->is_open = true;
    j->was_unsure = j->is_unsure;
    if (is_first && !roster_open(&j->roster, j->catalog,
                                 j->source->packer->merge != NULL && capture_leads(j->conf), err))
        return false;
    if (is_first)
        roster_list(&j->roster, settled(j), &j->waiting);
    if (j->conf->follow && !catalog_refresh(j->catalog, err))
        return false;
    j->catalog->is_stale = false; /* From here on, it tells of what the sorting meets. */
    if ((is_first || j->sorted_count != j->catalog->change_count || j->source->trail->vouched) &&
        !sort_files(j, pace.released_clock, err))
        return false;
    for (size_t n = 0; n < j->running.count; n++)
        j->running.items[n]->is_dry = false;
    j->limit = pace.clock < UINT64_MAX ? (struct log_mark){.clock = pace.clock + 1} : NO_MARK;
    if (j->conf->end == NULL)
        meet_obstacles(j);
    j->is_unsure = j->catalog->is_stale;
    if (j->is_unsure)
        look_again(j, (struct log_mark){0});
    return true;
}

/* ---- Turns ---- */

/* No record that it has yet to deal with is before this. */
static struct log_mark next_mark(const struct job *job)
{
    if (job->trail.record_count == 0 || !log_id_is_zero(job->turn.after))
        return (struct log_mark){.clock = stint_start_clock(&job->stint)};
    return job->trail.mark;
}

static bool is_at_commit(const struct job *job)
{
    return job->turn.record.data != NULL && job_record_commits(job->turn.record);
}

/* Of two with the same mark, the one that commits is first, so that a restart point that has
 * settled the mark has the unit. One that is dry is last: it has dealt with its own. */
static bool goes_before(const struct job *a, const struct job *b)
{
    const int order = log_mark_compare(next_mark(a), next_mark(b));

    if (order != 0 || a->is_dry || b->is_dry)
        return order != 0 ? order < 0 : b->is_dry;
    return a->turn.record.data == NULL || (is_at_commit(a) && b->turn.record.data != NULL);
}

static struct log_mark next_start(const struct jobs *j)
{
    if (j->waiting.count == 0)
        return NO_MARK;

    const uint64_t clock = stint_start_clock(&j->waiting.items[j->waiting.count - 1]);
    const struct member_restart *const end = j->source->end;
    return end != NULL && clock > end->settled.clock ? NO_MARK : (struct log_mark){.clock = clock};
}

static struct job *earliest_job(const struct jobs *j, const struct job *but)
{
    struct job *earliest = NULL;

    for (size_t n = 0; n < j->running.count; n++)
        if (j->running.items[n] != but &&
            (earliest == NULL || goes_before(j->running.items[n], earliest)))
            earliest = j->running.items[n];
    return earliest;
}

struct tracker *jobs_foremost(struct jobs *j)
{
    return j->latest != NULL ? &j->latest->tracker : j->source;
}

/* Their units would have one position. */
static bool check_distinct(const struct job *a, const struct job *b, struct error *err)
{
    return b == NULL || !is_at_commit(a) || !is_at_commit(b) ||
           log_mark_compare(a->trail.mark, b->trail.mark) != 0 ||
           error_set(err, ERROR_INPUT, records_where(&a->trail.records, a->turn.record),
                     "Give one of the two jobs a --source of its own.",
                     "the job commits with the same clock and LSN as that in %s",
                     b->trail.records.file.path);
}

static enum trail_step take_turn(struct jobs *j, struct job *job, struct error *err)
{
    struct trail *const sum = j->source->trail;
    struct counter *const counter = j->source->counter;
    const struct job *const second = earliest_job(j, job);
    const uint64_t read_bytes = job->trail.read_bytes;
    const uint64_t record_count = job->trail.record_count;

    if (!check_distinct(job, second, err))
        return TRAIL_FAILED;
    job->turn.until = earlier_mark(earlier_mark(j->limit, next_start(j)),
                                   second != NULL ? next_mark(second) : NO_MARK);
    job->trail.vouched = sum->vouched;
    j->latest = job;
    counter->trail = &job->trail;

    const enum trail_step step = tracker_take_turn(&job->tracker, err);
    if (step != TRAIL_RECORD && step != TRAIL_FAILED)
        counter_post(counter);
    counter->trail = sum;
    sum->read_bytes += job->trail.read_bytes - read_bytes;
    sum->record_count += job->trail.record_count - record_count;
    sum->mark = settled(j);
    j->source->saw_capture |= job->tracker.saw_capture;
    j->source->saw_sync_commit |= job->tracker.saw_sync_commit;
    return step;
}

static bool has_ended(const struct jobs *j, const struct job *job)
{
    const struct trail *const c = &job->trail;

    if (job->stint.end.clock != 0 || !capture_leads(j->conf) || c->record_count == 0 ||
        !log_id_is_zero(job->turn.after))
        return false;
    return j->source->trail->vouched ||
           (c->obstacle.kind == ERROR_NONE &&
            (trail_is_closed(c) || (c->closing_lsn != 0 && job->tracker.open.count == 0)));
}

/* Says why a job that is dry holds the others, and the merge. */
static void await_job(struct jobs *j, const struct job *job)
{
    struct trail *const source = j->source->trail;

    if (source->obstacle.kind != ERROR_NONE)
        return;
    source->obstacle = job->trail.obstacle;
    source->gap = job->trail.gap;
    source->awaits_gap = job->trail.awaits_gap || j->running.count + j->waiting.count > 1;
    if (source->obstacle.kind == ERROR_NONE)
        kinship_await_end(job->paths.count > 0 ? job->paths.items[0] : NULL, &source->obstacle);
}

static enum trail_step end_round(struct jobs *j, struct job *job)
{
    const bool is_held = job != NULL && job->is_dry;

    if (is_held) {
        j->latest = job;
        await_job(j, job);
    }
    j->horizon = is_held ? MIN(next_mark(job).clock, j->limit.clock) : j->limit.clock;
    if (job != NULL || capture_leads(j->conf) || j->is_unsure)
        return TRAIL_DRY;
    j->source->finished = j->was_cut_short;
    return TRAIL_END;
}

enum trail_step jobs_read(struct jobs *j, const struct records **records, struct error *err)
{
    for (;;) {
        struct job *const job = earliest_job(j, NULL);
        const struct log_mark mark = job != NULL ? next_mark(job) : NO_MARK;

        if (log_mark_compare(earlier_mark(mark, next_start(j)), j->limit) >= 0)
            return end_round(j, job);
        if (log_mark_compare(next_start(j), mark) <= 0) {
            if (!start_job(j, err))
                return TRAIL_FAILED;
            continue;
        }
        if (job->is_dry)
            return end_round(j, job);

        const enum trail_step step = take_turn(j, job, err);
        *records = &job->trail.records;
        if (step == TRAIL_BREATH || step == TRAIL_FAILED)
            return step;
        job->is_dry = step == TRAIL_DRY;
        j->is_unsure |= job->is_dry && job->trail.catalog.is_stale;
        if (job->is_dry && job->trail.record_count == 0)
            put_back(j, job);
        else if (job->is_dry && job->trail.catalog.is_stale)
            look_again(j, next_mark(job));
        else if (step == TRAIL_END || (job->is_dry && has_ended(j, job)))
            end_job(j, job);
    }
}
