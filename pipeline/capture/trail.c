#include "pipeline/capture/trail.h"

#include <inttypes.h>
#include <stdlib.h>

enum verdict {
    VERDICT_NEXT,
    VERDICT_COLD_START,
    VERDICT_SEEN,
    VERDICT_AHEAD, /* Something must come between, from another file. */
    VERDICT_STALE, /* Left from an earlier use of an OLDS, as is the rest of the file. */
    VERDICT_FAILED,
};

void trail_init(struct trail *t, const struct capture_conf *conf, const struct source_conf *source)
{
    const struct restart *const earlier[] = {conf->start, conf->end};

    *t = (struct trail){.conf = conf, .source = source};
    catalog_init(&t->catalog, t->source, conf->framing, conf->follow);
    for (size_t i = 0; i < COUNT_OF(earlier); i++) {
        const struct member_restart *const member =
            earlier[i] != NULL ? restart_member(earlier[i], &t->source->name) : NULL;

        if (member != NULL)
            t->trusted_clock = MAX(t->trusted_clock, member->settled.clock);
    }
}

void trail_destroy(struct trail *t)
{
    records_close(&t->records);
    history_destroy(&t->history);
    roll_close(&t->leaps);
    catalog_destroy(&t->catalog);
}

void trail_note_closing(struct trail *t)
{
    /* The same code marks the start of a run. */
    if (!log_id_starts_run(log_mark_id(t->mark))) {
        trail_point(t, &t->closing);
        t->closing_lsn = t->mark.lsn;
    }
}

void trail_note_padding(struct trail *t)
{
    t->padding_lsn = t->mark.lsn;
    if (t->closing_lsn != 0 && t->closing_lsn + 1 == t->mark.lsn)
        t->closing_lsn++;
}

/* Brings up to date what trail_take() leaves alone. */
static void catch_up(struct trail *t)
{
    if (t->fresh == NULL)
        return;
    t->mark_offset = trail_offset(t);
    t->fresh = NULL;
    t->file->last = log_mark_id(t->mark);
    t->file->place = records_place(&t->records);
    history_extend(&t->history, t->file->last, t->mark.clock);
}

static void leave_file(struct trail *t, enum log_state state)
{
    if (t->file->pipe != NULL && state == LOG_PENDING) {
        *t->file->pipe = t->records;
        t->records = (struct records){0};
    }
    records_close(&t->records);
    catalog_set_state(&t->catalog, t->file, state);
    t->file = NULL;
    t->lsn_reach = 0;
    t->admission = ADMIT_NOT;
}

static bool is_anchored(const struct trail *t)
{
    return log_id_equal(t->file->last, log_mark_id(t->mark));
}

static uint64_t full_reach(const struct trail *t)
{
    return t->source->filtered ? INT64_MAX : 1;
}

static void accept(struct trail *t, struct span record, bool cold_start)
{
    const struct log_id id = log_record_id(record);
    const uint64_t least_clock = t->mark.clock + cold_start;

    if (!t->started)
        t->origin = (struct log_mark){log_id_clock(id), id.lsn, id.stck};
    if (cold_start || !t->started) {
        t->run = (struct run){log_id_clock(id), log_id_clock(id)};
        t->closing_lsn = 0;
    }
    t->mark = (struct log_mark){MAX(least_clock, log_id_clock(id)), id.lsn, id.stck};
    if (cold_start || t->history.stretches.count == 0 ||
        memcmp(&t->latest_file, &t->file->identity, sizeof t->latest_file) != 0 ||
        !log_id_equal(t->file->last,
                      t->history.stretches.items[t->history.stretches.count - 1].last))
        history_start_stretch(&t->history,
                              &(struct stretch){t->file->identity, records_place(&t->records), id,
                                                id, t->mark.clock});
    records_pass(&t->records, record);
    t->fresh = record.data;
    t->record_count++;
    t->lsn_reach = full_reach(t);
    /* Where any higher LSN will do, trail_take() would believe one that is not all written. */
    while (t->source->filtered && t->records.limit > t->records.at && t->records.limit[-1] == 0)
        t->records.limit--;
    t->latest_file = t->file->identity;
    t->started = true;
    t->cut.kind = ERROR_NONE;
}

/* An OLDS is written over from its start, in whole blocks. */
static bool is_stale(const struct trail *t, struct span record)
{
    const struct log_file *const f = t->file;
    const bool is_after_padding = t->padding_lsn == f->last.lsn || f->has_stale_tail;

    return records_start_block(&t->records, record, is_after_padding) && t->records.file.seekable &&
           log_file_is_left_over(f, &t->records, f->last, record);
}

/* For a record that does not follow the last one given, and that no witness has. */
static enum verdict judge_stranger(struct trail *t, struct span record, struct error *err)
{
    const struct log_id id = log_record_id(record);
    const uint64_t clock = log_id_clock(id);

    if (is_anchored(t) && id.lsn <= t->mark.lsn &&
        (log_id_starts_run(id) ? clock >= t->run.known_clock || trail_is_closed(t)
                               : t->source->filtered && clock > t->mark.clock))
        return VERDICT_COLD_START;
    if (is_anchored(t) && (id.lsn > t->mark.lsn || clock > t->mark.clock))
        return VERDICT_AHEAD;
    if (clock <= t->mark.clock && trail_skip_covering(t, id.lsn, clock) != NULL)
        return VERDICT_SEEN;
    if (clock <= t->history.forgotten_clock && !log_id_precedes(id, t->origin))
        return VERDICT_SEEN;
    if (id.lsn > t->mark.lsn && !log_id_is_zero(t->file->last))
        return VERDICT_AHEAD;
    (void)trail_refuse_unseen(t, records_where(&t->records, record), id, t->mark, err);
    return VERDICT_FAILED;
}

static enum verdict judge(struct trail *t, struct span record, struct error *err)
{
    const struct log_id id = log_record_id(record);
    const enum admission admission = t->admission;
    bool seen;

    t->admission = ADMIT_NOT;
    if (admission != ADMIT_NOT && log_id_equal(id, t->file->head))
        return admission == ADMIT_COLD_START ? VERDICT_COLD_START : VERDICT_NEXT;
    if (admission != ADMIT_NOT) /* The file changed after it was chosen. */
        return VERDICT_AHEAD;
    if (!t->file->has_stale_tail && is_stale(t, record) &&
        !survey_tail(&t->catalog, t->file, id, err))
        return VERDICT_FAILED;
    /* Even if it has been seen: the file may yet be written on from here. */
    if (is_stale(t, record))
        return VERDICT_STALE;
    if (is_anchored(t) && id.lsn - t->mark.lsn - 1 < full_reach(t))
        return VERDICT_NEXT;
    if (!history_has(&t->history, &t->catalog, id, &seen, err))
        return VERDICT_FAILED;
    return seen ? VERDICT_SEEN : judge_stranger(t, record, err);
}

static void stop_at_end(struct trail *t)
{
    struct error cut;

    if (records_end(&t->records, &cut) == RECORD_CUT) {
        if (is_anchored(t) && (t->conf->follow || t->cut.kind == ERROR_NONE))
            t->cut = cut;
        else if (!t->conf->follow)
            report_warning(where_file(t->file->path), "%s; another file has the rest", cut.cause);
    }
    leave_file(t, LOG_READ);
}

/* A followed file that was overwritten while it was read is a new file, not a damaged one. */
static bool was_overwritten(struct trail *t)
{
    struct log_file *const f = t->file;
    struct error ignored;
    bool intact = true;

    if (!t->conf->follow || log_id_is_zero(f->last) ||
        !log_file_is_intact(f, &t->records, &intact, &ignored) || intact)
        return false;
    leave_file(t, LOG_READ);
    f->changed = (struct timespec){0};
    t->catalog.scan_due_micros = 0;
    return true;
}

/* For a record that is about to be accepted. What an operator has skipped is no leap: it is left
 * out even if it turns up. */
static bool note_leap(struct trail *t, struct log_id id, bool cold_start, struct error *err)
{
    if (t->leaps.path == NULL || !t->stores_leaps || t->record_count == 0 || is_anchored(t) ||
        (!cold_start && id.lsn == t->mark.lsn + 1) || trail_may_skip_to(t, id))
        return true;
    return leaps_add(&t->leaps, &t->catalog, t->mark, id, cold_start, err);
}

/* Gives TRAIL_END to mean that there is nothing to tell. */
static enum trail_step act_on(struct trail *t, struct span record, struct error *err)
{
    const enum verdict verdict = judge(t, record, err);

    t->lsn_reach = 0;
    switch (verdict) {
    case VERDICT_NEXT:
    case VERDICT_COLD_START:
        if (!note_leap(t, log_record_id(record), verdict == VERDICT_COLD_START, err))
            return TRAIL_FAILED;
        accept(t, record, verdict == VERDICT_COLD_START);
        return verdict == VERDICT_NEXT ? TRAIL_RECORD : TRAIL_COLD_START;
    case VERDICT_SEEN:
        records_pass(&t->records, record);
        t->file->last = log_record_id(record);
        t->file->place = records_place(&t->records);
        if (record.data[LOG_CODE_AT] == LOG_PADDING)
            t->padding_lsn = t->file->last.lsn;
        return TRAIL_END;
    case VERDICT_AHEAD:
        t->file->head = log_record_id(record);
        t->file->stalled = true;
        leave_file(t, LOG_PENDING);
        return TRAIL_END;
    case VERDICT_STALE:
        if (!t->file->has_stale_tail)
            report_warning(records_where(&t->records, record),
                           "older blocks follow, as in an OLDS that was used before: the log is "
                           "taken to end here. If logs were joined, give them as separate files");
        t->file->has_stale_tail = true;
        leave_file(t, LOG_READ);
        return TRAIL_END;
    default:
        return was_overwritten(t) ? TRAIL_END : TRAIL_FAILED;
    }
}

static enum trail_step read_on(struct trail *t, struct span *record, struct error *err)
{
    const enum record_result result = records_peek(&t->records, record, err);
    bool unwritten = result == RECORD_BAD && t->conf->follow && load_be32(t->records.at) == 0;
    size_t got;

    if (result == RECORD_READY &&
        !catalog_is_unwritten(&t->catalog, &t->records, t->file->last, *record, &unwritten, err))
        return TRAIL_FAILED;
    if (unwritten) {
        stop_at_end(t);
        return TRAIL_END;
    }
    if (result == RECORD_READY)
        return act_on(t, *record, err);
    if (result == RECORD_BAD)
        return was_overwritten(t) ? TRAIL_END : TRAIL_FAILED;

    t->breathed = !t->breathed;
    if (t->breathed)
        return TRAIL_BREATH;
    if (!records_fill(&t->records, &got, err))
        return TRAIL_FAILED;
    t->read_bytes += got;
    if (got == 0)
        stop_at_end(t);
    return TRAIL_END;
}

static enum trail_step run_dry(struct trail *t, struct error *err)
{
    history_rest(&t->history);
    if (t->conf->follow)
        return TRAIL_DRY;
    if (t->obstacle.kind == ERROR_NONE)
        return TRAIL_END;
    *err = t->obstacle;
    return TRAIL_FAILED;
}

enum trail_step trail_advance(struct trail *t, struct span *record, struct error *err)
{
    catch_up(t);
    for (;;) {
        if (t->file != NULL) {
            const enum trail_step step = read_on(t, record, err);

            if (step != TRAIL_END)
                return step;
            err->kind = ERROR_NONE;
            continue;
        }
        if (!trail_choose(t, &t->file, err))
            return TRAIL_FAILED;
        if (t->file == NULL)
            return run_dry(t, err);
        catalog_set_state(&t->catalog, t->file, LOG_READ);
        if (!catalog_open(&t->catalog, t->file, t->file->place, &t->records, err))
            return TRAIL_FAILED;
        if (!file_is_open(&t->records.file))
            leave_file(t, LOG_PENDING); /* A rescan will find it under another name, or not. */
    }
}
