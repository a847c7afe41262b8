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

void trail_init(struct trail *c, const struct capture_conf *conf, const struct source_conf *source)
{
    const struct restart *const earlier[] = {conf->start, conf->end};

    *c = (struct trail){.conf = conf, .source = source};
    catalog_init(&c->catalog, c->source, conf->framing, conf->follow);
    for (size_t i = 0; i < COUNT_OF(earlier); i++) {
        const struct member_restart *const member =
            earlier[i] != NULL ? restart_member(earlier[i], &c->source->name) : NULL;

        if (member != NULL)
            c->trusted_clock = MAX(c->trusted_clock, member->settled.clock);
    }
}

void trail_destroy(struct trail *c)
{
    records_close(&c->records);
    history_destroy(&c->history);
    roll_close(&c->leaps);
    catalog_destroy(&c->catalog);
}

void trail_note_closing(struct trail *c)
{
    /* The same code marks the start of a run. */
    if (!log_id_starts_run(log_mark_id(c->mark))) {
        trail_point(c, &c->closing);
        c->closing_lsn = c->mark.lsn;
    }
}

void trail_note_padding(struct trail *c)
{
    c->padding_lsn = c->mark.lsn;
    if (c->closing_lsn != 0 && c->closing_lsn + 1 == c->mark.lsn)
        c->closing_lsn++;
}

/* Brings up to date what trail_take() leaves alone. */
static void catch_up(struct trail *c)
{
    if (c->fresh == NULL)
        return;
    c->mark_offset = trail_offset(c);
    c->fresh = NULL;
    c->file->last = log_mark_id(c->mark);
    c->file->place = records_place(&c->records);
    history_extend(&c->history, c->file->last, c->mark.clock);
}

static void leave_file(struct trail *c, enum log_state state)
{
    if (c->file->pipe != NULL && state == LOG_PENDING) {
        *c->file->pipe = c->records;
        c->records = (struct records){0};
    }
    records_close(&c->records);
    catalog_set_state(&c->catalog, c->file, state);
    c->file = NULL;
    c->lsn_reach = 0;
    c->admission = ADMIT_NOT;
}

static bool is_anchored(const struct trail *c)
{
    return log_id_equal(c->file->last, log_mark_id(c->mark));
}

static uint64_t full_reach(const struct trail *c)
{
    return c->source->filtered ? INT64_MAX : 1;
}

static void accept(struct trail *c, struct span record, bool cold_start)
{
    const struct log_id id = log_record_id(record);
    const uint64_t least_clock = c->mark.clock + cold_start;

    if (cold_start || !c->started) {
        c->run = (struct run){log_id_clock(id), log_id_clock(id)};
        c->closing_lsn = 0;
    }
    c->mark = (struct log_mark){MAX(least_clock, log_id_clock(id)), id.lsn, id.stck};
    if (cold_start || c->history.stretches.count == 0 ||
        memcmp(&c->latest_file, &c->file->identity, sizeof c->latest_file) != 0 ||
        !log_id_equal(c->file->last,
                      c->history.stretches.items[c->history.stretches.count - 1].last))
        history_start_stretch(&c->history,
                              &(struct stretch){c->file->identity, records_place(&c->records), id,
                                                id, c->mark.clock});
    records_pass(&c->records, record);
    c->fresh = record.data;
    c->record_count++;
    c->lsn_reach = full_reach(c);
    c->latest_file = c->file->identity;
    c->started = true;
    c->cut.kind = ERROR_NONE;
}

/* An OLDS is written over from its start, in whole blocks. */
static bool is_stale(const struct trail *c, struct log_id id)
{
    const struct log_file *const f = c->file;
    const bool starts_block =
        c->records.framing == FRAMING_BDW
            ? records_place(&c->records).offset == c->records.block_offset + RDW_BYTES
            : c->padding_lsn == f->last.lsn || f->has_stale_tail;

    return starts_block && c->records.file.seekable && !log_id_is_zero(f->last) &&
           id.lsn < f->first.lsn && log_id_clock(id) < log_id_clock(f->first);
}

/* For a record that does not follow the last one given, and that no witness has. */
static enum verdict judge_stranger(struct trail *c, struct span record, struct error *err)
{
    const struct log_id id = log_record_id(record);
    const uint64_t clock = log_id_clock(id);

    if (is_stale(c, id))
        return VERDICT_STALE;
    if (is_anchored(c) && id.lsn <= c->mark.lsn &&
        (log_id_starts_run(id) ? clock >= c->run.known_clock || trail_is_closed(c)
                               : c->source->filtered && clock > c->mark.clock))
        return VERDICT_COLD_START;
    if (is_anchored(c) && (id.lsn > c->mark.lsn || clock > c->mark.clock))
        return VERDICT_AHEAD;
    if (clock <= c->mark.clock && trail_skip_covering(c, id.lsn, clock) != NULL)
        return VERDICT_SEEN;
    if (clock <= c->history.forgotten_clock && !log_id_precedes(id, c->origin))
        return VERDICT_SEEN;
    if (id.lsn > c->mark.lsn && !log_id_is_zero(c->file->last))
        return VERDICT_AHEAD;
    (void)trail_refuse_unseen(c, records_where(&c->records, record), id, c->mark, err);
    return VERDICT_FAILED;
}

static enum verdict judge(struct trail *c, struct span record, struct error *err)
{
    const struct log_id id = log_record_id(record);
    const enum admission admission = c->admission;
    bool seen;

    c->admission = ADMIT_NOT;
    if (admission != ADMIT_NOT && log_id_equal(id, c->file->head))
        return admission == ADMIT_COLD_START ? VERDICT_COLD_START : VERDICT_NEXT;
    if (admission != ADMIT_NOT) /* The file changed after it was chosen. */
        return VERDICT_AHEAD;
    if (is_anchored(c) && id.lsn - c->mark.lsn - 1 < full_reach(c))
        return VERDICT_NEXT;
    if (!history_has(&c->history, &c->catalog, id, &seen, err))
        return VERDICT_FAILED;
    return seen ? VERDICT_SEEN : judge_stranger(c, record, err);
}

/* Some copying programs make a file its full size first, so zeros are what has yet to come. */
static bool is_unwritten(const struct trail *c, enum record_result result, struct span record)
{
    if (!c->conf->follow)
        return false;
    return result == RECORD_BAD ? load_be32(c->records.at) == 0
                                : log_id_is_zero(log_record_id(record));
}

static void stop_at_end(struct trail *c)
{
    struct error cut;

    if (records_end(&c->records, &cut) == RECORD_CUT) {
        if (is_anchored(c) && (c->conf->follow || c->cut.kind == ERROR_NONE))
            c->cut = cut;
        else if (!c->conf->follow)
            report_warning(where_file(c->file->path), "%s; another file has the rest", cut.cause);
    }
    leave_file(c, LOG_READ);
}

/* A followed file that was overwritten while it was read is a new file, not a damaged one. */
static bool was_overwritten(struct trail *c)
{
    struct log_file *const f = c->file;
    struct error ignored;
    bool intact = true;

    if (!c->conf->follow || log_id_is_zero(f->last) ||
        !log_file_is_intact(f, &c->records, &intact, &ignored) || intact)
        return false;
    leave_file(c, LOG_READ);
    f->changed = (struct timespec){0};
    c->catalog.scan_due_micros = 0;
    return true;
}

/* For a record that is about to be accepted. What an operator has skipped is no leap: it is left
 * out even if it turns up. */
static bool note_leap(struct trail *c, struct log_id id, bool cold_start, struct error *err)
{
    if (c->leaps.path == NULL || !capture_leads(c->conf) || c->record_count == 0 ||
        is_anchored(c) || (!cold_start && id.lsn == c->mark.lsn + 1) || trail_may_skip_to(c, id))
        return true;
    return leaps_add(&c->leaps, &c->catalog, c->mark, id, cold_start, err);
}

/* Gives TRAIL_END to mean that there is nothing to tell. */
static enum trail_step act_on(struct trail *c, struct span record, struct error *err)
{
    const enum verdict verdict = judge(c, record, err);

    c->lsn_reach = 0;
    switch (verdict) {
    case VERDICT_NEXT:
    case VERDICT_COLD_START:
        if (!note_leap(c, log_record_id(record), verdict == VERDICT_COLD_START, err))
            return TRAIL_FAILED;
        accept(c, record, verdict == VERDICT_COLD_START);
        return verdict == VERDICT_NEXT ? TRAIL_RECORD : TRAIL_COLD_START;
    case VERDICT_SEEN:
        records_pass(&c->records, record);
        c->file->last = log_record_id(record);
        c->file->place = records_place(&c->records);
        if (record.data[LOG_CODE_AT] == LOG_PADDING)
            c->padding_lsn = c->file->last.lsn;
        return TRAIL_END;
    case VERDICT_AHEAD:
        c->file->head = log_record_id(record);
        c->file->stalled = true;
        leave_file(c, LOG_PENDING);
        return TRAIL_END;
    case VERDICT_STALE:
        if (!c->file->has_stale_tail)
            report_warning(records_where(&c->records, record),
                           "older blocks follow, as in an OLDS that was used before: the log is "
                           "taken to end here");
        c->file->has_stale_tail = true;
        leave_file(c, LOG_READ);
        return TRAIL_END;
    default:
        return was_overwritten(c) ? TRAIL_END : TRAIL_FAILED;
    }
}

static enum trail_step read_on(struct trail *c, struct span *record, struct error *err)
{
    const enum record_result result = records_peek(&c->records, record, err);
    size_t got;

    if (result != RECORD_NONE && is_unwritten(c, result, *record)) {
        stop_at_end(c);
        return TRAIL_END;
    }
    if (result == RECORD_READY)
        return act_on(c, *record, err);
    if (result == RECORD_BAD)
        return was_overwritten(c) ? TRAIL_END : TRAIL_FAILED;

    c->breathed = !c->breathed;
    if (c->breathed)
        return TRAIL_BREATH;
    if (!records_fill(&c->records, &got, err))
        return TRAIL_FAILED;
    c->read_bytes += got;
    if (got == 0)
        stop_at_end(c);
    return TRAIL_END;
}

static enum trail_step run_dry(struct trail *c, struct error *err)
{
    history_rest(&c->history);
    if (c->conf->follow)
        return TRAIL_DRY;
    if (c->obstacle.kind == ERROR_NONE)
        return TRAIL_END;
    *err = c->obstacle;
    return TRAIL_FAILED;
}

enum trail_step trail_advance(struct trail *c, struct span *record, struct error *err)
{
    catch_up(c);
    for (;;) {
        if (c->file != NULL) {
            const enum trail_step step = read_on(c, record, err);

            if (step != TRAIL_END)
                return step;
            err->kind = ERROR_NONE;
            continue;
        }
        if (!trail_choose(c, &c->file, err))
            return TRAIL_FAILED;
        if (c->file == NULL)
            return run_dry(c, err);
        catalog_set_state(&c->catalog, c->file, LOG_READ);
        if (!catalog_open(&c->catalog, c->file, c->file->place, &c->records, err))
            return TRAIL_FAILED;
        if (!file_is_open(&c->records.file))
            leave_file(c, LOG_PENDING); /* A rescan will find it under another name, or not. */
    }
}
