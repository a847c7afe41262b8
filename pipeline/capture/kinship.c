#include "pipeline/capture/kinship.h"

#include <inttypes.h>
#include <stdlib.h>

#define WAY_OUT "if none is to come, stop and start the source"

bool job_has_ended(bool had_ended, struct span record)
{
    const uint8_t code = record.data[LOG_CODE_AT];

    if (log_id_starts_run(log_record_id(record)))
        return false;
    if (code == LOG_CAPTURE)
        return record.data[LOG_SUBCODE_AT] == CAPTURE_JOB_END;
    return had_ended || code == LOG_ACCOUNTING;
}

void kinship_await_end(const char *path, struct error *why)
{
    error_fill(why, ERROR_INPUT, where_file(path), "",
               "the job's log has no end (X'9928' or X'06'), so more is awaited; " WAY_OUT);
}

static bool measure(struct catalog *c, struct log_file *f, struct error *err)
{
    if (!f->is_vetted && !survey_last(c, f, &f->tail, err))
        return false;
    f->is_vetted = true;
    return true;
}

void kinship_free(struct kinship *k)
{
    free(k->earlier.items);
}

struct search {
    struct log_id sought;
    bool found;
};

static bool is_before_sought(void *context, struct span record)
{
    struct search *const s = context;
    const struct log_id id = log_record_id(record);

    s->found = log_id_equal(id, s->sought);
    return !s->found && log_id_clock(id) <= log_id_clock(s->sought);
}

bool kinship_has(struct catalog *c, struct log_file *f, struct log_id id, bool *has,
                 struct error *err)
{
    struct search search = {id, log_id_equal(f->first, id)};
    const bool ok =
        measure(c, f, err) && (search.found || log_id_clock(f->tail) < log_id_clock(id) ||
                               survey_each(c, f, is_before_sought, &search, err));

    *has = search.found;
    return ok;
}

static bool is_of_same_run(void *context, struct span record)
{
    struct search *const s = context;
    const struct log_id id = log_record_id(record);

    s->found = log_id_starts_run(id) && log_id_clock(id) > log_id_clock(s->sought);
    return !s->found;
}

bool kinship_goes_past(struct catalog *c, struct log_file *f, struct log_mark end, bool *past,
                       struct error *err)
{
    struct search search = {log_mark_id(end)};

    *past = false;
    if (end.clock == 0)
        return true;
    if (!measure(c, f, err))
        return false;
    if (log_id_clock(f->tail) < stck_to_ordered(end.stck) || log_id_equal(f->tail, search.sought))
        return true;

    /* With a lower LSN, either another job was appended or the clock had been set back. */
    const bool ok = f->tail.lsn > end.lsn || survey_each(c, f, is_of_same_run, &search, err);
    *past = f->tail.lsn > end.lsn || search.found;
    return ok;
}

static bool note_end(void *context, struct span record)
{
    bool *const has_ended = context;

    *has_ended = job_has_ended(*has_ended, record);
    return true;
}

static bool find_first_call(void *context, struct span record)
{
    if (job_record_is_call(record) && record.size > CALL_FLAGS_AT)
        *(bool *)context = !(record.data[CALL_FLAGS_AT] & CALL_FIRST_IN_UNIT);
    return !job_record_is_call(record);
}

/* The earlier file that has this one's first record, or else the latest with the LSN before it. */
static bool find_kin(struct kinship *k, const struct log_file *f, const struct log_file **kin,
                     struct error *err)
{
    *kin = NULL;
    for (size_t n = k->earlier.count; n-- > 0;) {
        struct log_file *const other = k->earlier.items[n];
        bool has;

        if (!kinship_has(k->catalog, other, f->first, &has, err))
            return false;
        if (has) {
            *kin = other;
            return true;
        }
        if (!log_id_starts_run(f->first) && other->tail.lsn + 1 == f->first.lsn &&
            log_id_clock(other->tail) <= log_id_clock(f->first) &&
            (*kin == NULL || log_id_clock(other->tail) > log_id_clock((*kin)->tail)))
            *kin = other;
    }
    return true;
}

/* The last file of the latest job that stops, unfinished, somewhere short of this file. */
static bool find_unfinished(struct kinship *k, const struct log_file *f,
                            const struct log_file **found, struct error *err)
{
    struct map tried = {0};
    bool ok = true;

    *found = NULL;
    for (size_t n = k->earlier.count; ok && *found == NULL && n-- > 0;) {
        struct log_file *const other = k->earlier.items[n];
        void **const job = map_slot(&tried, span_of(&other->job, sizeof other->job));
        bool has_ended = false;

        if (*job == NULL && other->tail.lsn < f->first.lsn &&
            log_id_clock(other->tail) <= log_id_clock(f->first) &&
            !k->is_over(k->context, other->job)) {
            ok = survey_each(k->catalog, other, note_end, &has_ended, err);
            *found = has_ended ? NULL : other;
        }
        *job = other;
    }
    map_free(&tried);
    return ok;
}

/* For a file that does not start with a job's first LSN, and that follows no other. */
static bool sort_stray(struct kinship *k, struct log_file *f, struct error *why, struct error *err)
{
    const struct source_conf *const source = k->catalog->source;
    const struct log_file *unfinished;
    bool starts_inside_unit = false;

    if (!find_unfinished(k, f, &unfinished, err) ||
        (k->conf->follow && !source->skip_partial &&
         !survey_each(k->catalog, f, find_first_call, &starts_inside_unit, err)))
        return false;
    /* When it is read once, the job's trail reports the gap. */
    if (unfinished != NULL && (source->filtered || !k->conf->follow))
        f->job = unfinished->job;
    else if (k->vouched || (unfinished == NULL && !starts_inside_unit))
        f->job = f->first;
    else
        error_fill(why, ERROR_INPUT, where_file(f->path), "",
                   "there is a gap in the log: the part of its job before LSN %" PRIu64
                   " is awaited; " WAY_OUT,
                   f->first.lsn);
    return true;
}

/* No job pauses for longer than a clock is ever set back. */
static void drop_old(struct kinship *k, uint64_t clock)
{
    size_t kept = 0;

    for (size_t n = 0; n < k->earlier.count; n++)
        if (log_id_clock(k->earlier.items[n]->tail) + STEP_BACK_MAX >= clock)
            k->earlier.items[kept++] = k->earlier.items[n];
    k->earlier.count = kept;
}

bool kinship_sort(struct kinship *k, struct log_file *f, struct error *why, struct error *err)
{
    const struct log_file *kin;

    if (log_id_is_zero(f->job)) {
        drop_old(k, log_id_clock(f->first));
        if (!find_kin(k, f, &kin, err))
            return false;
        if (kin != NULL || log_id_starts_run(f->first))
            f->job = kin != NULL ? kin->job : f->first;
        else if (!sort_stray(k, f, why, err))
            return false;
    }
    if (!log_id_is_zero(f->job))
        *LIST_ADD(&k->earlier) = f;
    return measure(k->catalog, f, err);
}
