#include "server/tools/simulate_run.h"

#include "base/clock.h"
#include "pipeline/ims/unload_write.h"
#include "server/tools/simulate_region.h"
#include "server/tools/simulate_snapshot.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>

#define UNLOADED_DEPENDENTS_MAX 12
#define NAP_MICROS 500     /* Flushing more often than this would only cost system calls. */
#define QUIET_MICROS 20000 /* On each side of a snapshot: more than a clock steps back. */
#define PROGRESS_CHANGES (UINT64_C(1) << 20)

struct simulation {
    const struct simulate_conf *conf;
    struct simulate_counts *counts;
    struct random random;
    struct log_dialect dialect;
    struct image_maker *images;
    struct workload workload;
    struct record_writer extract;
    struct member *members;
    struct region **regions; /* Those of a member lie together. */
    size_t region_count;
    uint64_t now;           /* A store clock. */
    uint64_t turn_stck_max; /* The most that a change adds to it. */
    int64_t began_micros;   /* On the steady clock. */
    int64_t flushed_micros;
};

static volatile sig_atomic_t is_interrupted;

static void note_interrupt(int number)
{
    (void)number;
    is_interrupted = 1;
}

/* ---- The starting rows ---- */

/* Fails when the keys have run out. */
static bool unload_family(struct simulation *s, struct unload_writer *w, size_t member,
                          uint8_t *scratch)
{
    struct database *const db = s->workload.caller.database;
    struct family *const f = database_lock(db, &s->random, member, true);

    if (f == NULL)
        return false;
    f->is_locked = false;
    if (f->count > 0 && !database_retire(db, f))
        return false;
    for (uint32_t n = random_between(&s->random, 1, 1 + UNLOADED_DEPENDENTS_MAX); n > 0; n--)
        (void)database_insert(db, &s->random, f, database_pick_type(db, &s->random, f));
    for (const struct row *row = f->rows; row < f->rows + f->count; row++)
        unload_write_segment(w, row->type->segment,
                             image_make(s->images, row->type, row->serial, 0, scratch));
    s->counts->unloaded_rows += (uint64_t)f->count;
    return true;
}

static bool write_unload(struct simulation *s, struct error *err)
{
    const struct simulate_conf *const conf = s->conf;
    struct unload_writer w = {.dbd = conf->only != NULL ? conf->only->dbd : conf->engine->dbds[0]};
    bool ok = record_writer_open(&w.out, conf->unload, FILE_OVERWRITE, conf->framing, err);

    if (ok)
        unload_write_header(&w);
    for (uint64_t i = 0; ok && i < conf->unload_roots; i++) {
        if (!unload_family(s, &w, i % conf->members, s->workload.caller.scratch))
            break;
        ok = record_writer_drain(&w.out, err);
    }
    if (ok)
        unload_write_trailer(&w);
    ok = ok && record_writer_flush(&w.out, err);
    record_writer_close(&w.out);
    return ok;
}

/* ---- The logs ---- */

static bool open_logs(struct simulation *s, struct error *err)
{
    const struct simulate_conf *const conf = s->conf;

    for (size_t i = 0; i < conf->members; i++) {
        struct member *const m = &s->members[i];

        *m = (struct member){conf, s->counts, &s->random, .log.dialect = s->dialect};
        if (!member_open(m, i + 1, err))
            return false;
        for (uint16_t n = 1; n <= conf->regions; n++)
            s->regions[s->region_count++] = region_create(&s->workload, m, i, n);
    }
    if (conf->extract == NULL)
        return true;
    s->workload.extract = &s->extract;
    return record_writer_open(&s->extract, conf->extract, FILE_OVERWRITE, FRAMING_FIXED, err);
}

static bool flush_logs(struct simulation *s, struct error *err)
{
    for (size_t i = 0; i < s->conf->members; i++)
        if (!record_writer_flush(&s->members[i].log.out, err))
            return false;
    return true;
}

/* Sleeps until the next change is due, with all that is logged written out first. The log's clock
 * follows the real one. */
static bool keep_pace(struct simulation *s, struct error *err)
{
    const uint64_t made = s->workload.kept_changes;
    const uint64_t rate = s->conf->rate;
    const int64_t due = (int64_t)(made / rate) * MICROS_PER_SECOND +
                        (int64_t)(made % rate * MICROS_PER_SECOND / rate);
    int64_t elapsed = clock_steady_micros() - s->began_micros;
    const bool is_early = due > elapsed && !is_interrupted;

    if (is_early || elapsed - s->flushed_micros > NAP_MICROS) {
        if (!flush_logs(s, err))
            return false;
        s->flushed_micros = elapsed;
    }
    if (is_early) {
        const int64_t nap = MAX(due - elapsed, NAP_MICROS);

        nanosleep(&(struct timespec){nap / MICROS_PER_SECOND, nap % MICROS_PER_SECOND * 1000},
                  NULL);
        elapsed = clock_steady_micros() - s->began_micros;
    }
    const uint64_t real = stck_from_unix_micros(s->conf->start_micros + elapsed, 0);
    s->now = stck_to_ordered(real) > stck_to_ordered(s->now) ? real : s->now;
    s->workload.winds_down = is_interrupted;
    return true;
}

static bool take_turn(struct simulation *s, struct error *err)
{
    const size_t which = random_below(&s->random, (uint32_t)s->region_count);
    struct member *const member = &s->members[which / s->conf->regions];
    const uint64_t before = s->workload.kept_changes;

    member_begin_turn(member, s->now);
    region_take_turn(s->regions[which]);
    if (!member_end_turn(member, region_origin(s->regions[which]), &s->now, err))
        return false;

    const uint64_t after = s->workload.kept_changes;
    if (after / PROGRESS_CHANGES != before / PROGRESS_CHANGES)
        report_progress(text_count(after, "change").text);
    if (after != before && s->conf->rate == 0)
        s->now += (after - before) * (random_next(&s->random) % s->turn_stck_max);
    return (s->conf->rate == 0 || keep_pace(s, err)) && record_writer_drain(&s->extract, err);
}

/* Leaves no unit open. */
static bool work_until(struct simulation *s, uint64_t changes, struct error *err)
{
    struct workload *const w = &s->workload;

    w->unclaimed_changes = changes - s->counts->committed_changes;
    while (w->open_units > 0 || (w->unclaimed_changes > 0 && !w->winds_down))
        if (!take_turn(s, err))
            return false;
    return true;
}

static bool take_snapshot(struct simulation *s, const struct snapshot *snapshot, struct error *err)
{
    const int64_t micros = stck_to_unix_micros(s->now, 0) + QUIET_MICROS;

    s->now = stck_from_unix_micros(micros + QUIET_MICROS, 0);
    if (!snapshot_write(&s->workload.caller, snapshot->folder, err))
        return false;
    report_info("took the snapshot in %s at %s", snapshot->folder, clock_to_iso8601(micros).text);
    return true;
}

static bool write_logs(struct simulation *s, struct error *err)
{
    const struct simulate_conf *const conf = s->conf;

    s->began_micros = clock_steady_micros();
    for (size_t i = 0; i < conf->snapshots.count; i++)
        if (!work_until(s, conf->snapshots.items[i].changes, err) ||
            !take_snapshot(s, &conf->snapshots.items[i], err))
            return false;
    if (!work_until(s, conf->changes, err))
        return false;
    for (size_t i = 0; i < s->conf->members; i++)
        if (!member_finish(&s->members[i], s->now, err))
            return false;
    return record_writer_flush(&s->extract, err);
}

/* ---- The whole ---- */

static void set_up(struct simulation *s)
{
    const struct simulate_conf *const conf = s->conf;
    const uint64_t duration_stck = conf->duration_micros << STCK_MICRO_SHIFT;

    s->random.state = conf->values.seed;
    s->dialect = log_dialect(conf->values.seed == 0 ? 0 : random_next(&s->random));
    s->images = image_maker_create(conf->engine, &conf->values);
    s->workload = (struct workload){
        .caller = {conf, s->images, &s->dialect, database_create(conf, s->images), &s->random},
        .counts = s->counts,
    };
    caller_prepare(&s->workload.caller);
    s->members = NEW_ARRAY(struct member, conf->members);
    s->regions = NEW_ARRAY(struct region *, conf->members * conf->regions);
    s->now = stck_from_unix_micros(conf->start_micros + SIMULATE_LEAD_MICROS, 0);
    s->turn_stck_max = duration_stck / MAX(conf->changes, UINT64_C(1)) * 2 + 1;
}

static void tear_down(struct simulation *s)
{
    for (size_t i = 0; i < s->region_count; i++)
        region_destroy(s->regions[i]);
    for (size_t i = 0; i < s->conf->members; i++)
        member_close(&s->members[i]);
    free(s->regions);
    free(s->members);
    record_writer_close(&s->extract);
    database_destroy(s->workload.caller.database);
    caller_free(&s->workload.caller);
    image_maker_destroy(s->images);
}

bool simulate_run(const struct simulate_conf *conf, struct simulate_counts *counts,
                  struct error *err)
{
    /* A second signal has its usual effect. */
    const struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = (int)SA_RESETHAND};
    struct simulation s = {.conf = conf, .counts = counts};

    if (conf->rate > 0) {
        sigaction(SIGINT, &action, NULL);
        sigaction(SIGTERM, &action, NULL);
    }
    set_up(&s);

    const bool ok = open_logs(&s, err) && (conf->unload == NULL || write_unload(&s, err)) &&
                    write_logs(&s, err);
    tear_down(&s);
    return ok;
}
