#include "pipeline/capture/roster.h"

#include "pipeline/capture/kinship.h"
#include "pipeline/capture/late.h"

#include <stdlib.h>

/* A log may hold several jobs, and each raises the clock a tick. They must not reach the next
 * log's floor, where they could meet its LSNs. This is a sixteenth of a microsecond. */
#define FLOOR_GAP_TICKS 256

static bool is_stint(const struct stint *row)
{
    return log_id_equal(row->file, row->job);
}

static struct stint *find_row(const struct roster *r, struct log_id file)
{
    const uintptr_t number = (uintptr_t)map_get(&r->by_file, span_of(&file, sizeof file));

    return number > 0 ? roll_row(&r->roll, number - 1) : NULL;
}

static void index_row(struct roster *r, uintptr_t n)
{
    const struct stint *const row = roll_row(&r->roll, n);

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): rows move, so the map holds their numbers. */
    *map_slot(&r->by_file, span_of(&row->file, sizeof row->file)) = (void *)(n + 1);
    r->highest_floor = MAX(r->highest_floor, row->floor_clock);
}

static void index_rows(struct roster *r)
{
    map_free(&r->by_file);
    for (size_t n = 0; n < roll_count(&r->roll); n++)
        index_row(r, n);
}

static void add_row(struct roster *r, const struct stint *row)
{
    roll_add(&r->roll, row);
    index_row(r, roll_count(&r->roll) - 1);
}

static bool store(struct roster *r, struct error *err)
{
    r->has_unstored_ends = false;
    return !r->stores || roll_store(&r->roll, err);
}

bool roster_open(struct roster *r, struct catalog *catalog, bool stores, struct error *err)
{
    *r = (struct roster){.catalog = catalog, .stores = stores};
    if (!roll_open(&r->roll, catalog->source, "jobs", sizeof(struct stint), err))
        return false;
    index_rows(r);
    return true;
}

void roster_close(struct roster *r)
{
    roll_close(&r->roll);
    map_free(&r->by_file);
}

void roster_list(const struct roster *r, struct log_mark settled, stint_list *stints)
{
    for (size_t n = 0; n < roll_count(&r->roll); n++)
        if (is_stint(roll_row(&r->roll, n)) && !stint_is_done(roll_row(&r->roll, n), settled))
            *LIST_ADD(stints) = *(const struct stint *)roll_row(&r->roll, n);
}

void roster_recognize(struct roster *r)
{
    for (size_t n = 0; n < r->catalog->pending.count; n++) {
        struct log_file *const f = r->catalog->pending.items[n];
        const struct stint *const row = find_row(r, f->first);

        f->job = row != NULL ? row->job : (struct log_id){0};
    }
}

void roster_end(struct roster *r, const struct stint *s)
{
    struct stint *const row = find_row(r, s->job);

    if (row != NULL)
        row->end = s->end;
    r->has_unstored_ends = true;
}

bool roster_store_ends(struct roster *r, struct error *err)
{
    return !r->has_unstored_ends || store(r, err);
}

bool roster_strike(struct roster *r, const struct stint *s, struct error *err)
{
    size_t kept = 0;

    for (size_t n = 0; n < roll_count(&r->roll); n++) {
        const struct stint row = *(const struct stint *)roll_row(&r->roll, n);

        if (!log_id_equal(row.job, s->job) || !log_id_equal(row.after, s->after))
            *(struct stint *)roll_row(&r->roll, kept++) = row;
    }
    roll_cut(&r->roll, kept);
    index_rows(r);
    return store(r, err);
}

/* ---- Whether a stint is late ---- */

/* A reading of a stint's records, as far as those that capture has passed. */
struct trial {
    struct log_id after;
    uint64_t passed_clock;
    bool has_calls;
    bool has_ended;
    bool is_past;
    uint64_t late_clock; /* Of the first late commit, or 0. */
};

static bool try_record(void *context, struct span record)
{
    struct trial *const t = context;
    const struct log_id id = log_record_id(record);
    const bool is_new = log_id_is_zero(t->after);

    t->is_past = is_new && log_id_clock(id) > t->passed_clock;
    if (t->is_past)
        return false;
    if (job_record_commits(record)) {
        if (is_new && t->has_calls)
            t->late_clock = log_id_clock(id);
        t->has_calls = false;
    }
    t->has_calls |= job_record_is_call(record);
    t->has_ended = job_has_ended(t->has_ended, record);
    if (log_id_equal(id, t->after))
        t->after = (struct log_id){0};
    return t->late_clock == 0;
}

static void note_obstacle(struct roster *r, const struct log_file *f, const struct error *why)
{
    if (r->obstacle.kind == ERROR_NONE) {
        r->obstacle = *why;
        r->obstacle_clock = log_id_clock(f->first);
    }
}

/* `*in_time` stays false while too little of the log is there to tell. */
static bool try_stint(struct roster *r, const struct roster_news *news, const struct stint *s,
                      bool *in_time, struct error *err)
{
    struct trial t = {s->after, MAX(news->settled_clock, news->released_clock)};
    struct log_file *f;

    *in_time =
        r->catalog->source->accept_late || r->roll.path == NULL || s->file_clock > t.passed_clock;
    for (size_t n = 0; !*in_time && (f = catalog_pending(r->catalog, n)) != NULL; n++) {
        if (!log_id_equal(f->job, s->job))
            continue;
        if (!survey_each(r->catalog, f, try_record, &t, err))
            return false;
        if (t.late_clock != 0)
            return late_refuse(news->conf, r->catalog->source, f->path, t.late_clock,
                               t.passed_clock, err);
        *in_time = t.is_past;
    }
    *in_time |= t.has_ended || news->vouched;
    return true;
}

/* ---- New files ---- */

static bool add_stint(struct roster *r, const struct roster_news *news, const struct log_file *f,
                      struct log_mark after, stint_list *stints, struct error *err)
{
    struct stint s = {log_id_clock(f->job), f->job, f->job, log_mark_id(after)};
    const uint64_t behind_clock = MAX(news->settled_clock, after.clock);
    struct error why;
    bool in_time;

    if (!try_stint(r, news, &s, &in_time, err))
        return false;
    if (!in_time) {
        kinship_await_end(f->path, &why);
        note_obstacle(r, f, &why);
        return true;
    }
    if (s.file_clock <= behind_clock && r->roll.path != NULL)
        s.floor_clock = MAX(behind_clock, r->highest_floor + FLOOR_GAP_TICKS) + 1;
    add_row(r, &s);
    *LIST_ADD(stints) = s;
    return true;
}

static bool enter_file(struct roster *r, const struct roster_news *news, struct log_file *f,
                       stint_list *stints, struct error *err)
{
    const struct stint *const latest = find_row(r, f->job);
    bool grew;

    if (latest == NULL)
        return !log_id_equal(f->first, f->job) ||
               add_stint(r, news, f, (struct log_mark){0}, stints, err);
    if (!kinship_goes_past(r->catalog, f, latest->end, &grew, err) ||
        (grew && !add_stint(r, news, f, latest->end, stints, err)))
        return false;
    if (find_row(r, f->first) == NULL)
        add_row(r, &(struct stint){log_id_clock(f->first), f->first, f->job});
    return true;
}

static bool is_over(void *context, struct log_id job)
{
    const struct stint *const latest = find_row(context, job);

    return latest != NULL && latest->end.clock != 0;
}

static bool sort_files(struct roster *r, const struct roster_news *news, struct error *err)
{
    struct kinship kin = {r->catalog, news->conf, news->vouched, is_over, r};
    struct log_file *f;
    bool ok = true;

    for (size_t n = 0; ok && (f = catalog_pending(r->catalog, n)) != NULL; n++) {
        struct error why = {.kind = ERROR_NONE};

        if (log_id_is_zero(f->job) && log_id_clock(f->first) <= r->roll.forgotten_clock)
            ok = catalog_refuse_forgotten(f, err);
        else
            ok = kinship_sort(&kin, f, &why, err);
        if (why.kind != ERROR_NONE)
            note_obstacle(r, f, &why);
    }
    kinship_free(&kin);
    return ok;
}

bool roster_take_up(struct roster *r, const struct roster_news *news, stint_list *stints,
                    struct error *err)
{
    const size_t known_count = roll_count(&r->roll);
    struct log_file *f;

    r->obstacle.kind = ERROR_NONE;
    if (!sort_files(r, news, err))
        return false;
    if (r->catalog->is_stale) /* A file that has moved seemed empty, so its kin are misjudged. */
        return true;
    for (size_t n = 0; (f = catalog_pending(r->catalog, n)) != NULL; n++)
        if (!log_id_is_zero(f->job) && !enter_file(r, news, f, stints, err))
            return false;
    if (roll_count(&r->roll) == known_count)
        return true;
    roll_forget(&r->roll, catalog_oldest_clock(r->catalog));
    index_rows(r);
    return store(r, err);
}

bool roster_lost_clock(struct catalog *catalog, uint64_t *clock, struct error *err)
{
    struct roster r;
    struct map present = {0};
    const bool ok = roster_open(&r, catalog, false, err);

    for (size_t n = 0; n < catalog->pending.count; n++) {
        struct log_file *const f = catalog->pending.items[n];

        *map_slot(&present, span_of(&f->first, sizeof f->first)) = f;
    }
    *clock = r.roll.forgotten_clock;
    for (size_t n = 0; n < roll_count(&r.roll); n++) {
        const struct stint *const row = roll_row(&r.roll, n);

        if (map_get(&present, span_of(&row->job, sizeof row->job)) == NULL)
            *clock = MAX(*clock, row->end.clock);
    }
    map_free(&present);
    roster_close(&r);
    return ok;
}

bool roster_releasable(struct catalog *catalog, struct log_mark settled, path_list *paths,
                       struct error *err)
{
    struct roster r;
    struct log_file *f;
    bool ok = roster_open(&r, catalog, false, err);

    roster_recognize(&r);
    /* A job that has grown is read again from its start, so it needs all its files. */
    for (size_t n = 0; ok && (f = catalog_pending(catalog, n)) != NULL; n++) {
        struct stint *const latest = find_row(&r, f->job);
        bool grew = false;

        ok = latest == NULL || kinship_goes_past(catalog, f, latest->end, &grew, err);
        if (grew)
            latest->end = (struct log_mark){0};
    }
    for (size_t n = 0; ok && (f = catalog_pending(catalog, n)) != NULL; n++)
        if (find_row(&r, f->job) != NULL && stint_is_done(find_row(&r, f->job), settled))
            *LIST_ADD(paths) = memory_text(f->path);
    roster_close(&r);
    return ok;
}
