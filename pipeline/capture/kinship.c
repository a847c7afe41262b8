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
    free(k->overlapping.items);
    free(k->unfinished.items);
    map_free(&k->by_last_lsn);
    map_free(&k->shared_lsns);
    map_free(&k->last_of_job);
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

/* No job pauses for longer than a clock is ever set back. */
static bool is_recent(const struct log_file *earlier, const struct log_file *f)
{
    return log_id_clock(earlier->tail) + STEP_BACK_MAX >= log_id_clock(f->first);
}

static void note_last_lsn(struct kinship *k, struct log_file *f)
{
    void **const slot = map_slot(&k->by_last_lsn, span_of(&f->tail.lsn, sizeof f->tail.lsn));
    const struct log_file *const rival = *slot;

    if (rival != NULL && !log_id_equal(rival->job, f->job))
        *map_slot(&k->shared_lsns, span_of(&f->tail.lsn, sizeof f->tail.lsn)) = f;
    if (rival == NULL || log_id_clock(rival->tail) <= log_id_clock(f->tail))
        *slot = f;
}

static void advance_to(struct kinship *k, uint64_t clock)
{
    size_t kept = 0;

    for (size_t n = 0; n < k->overlapping.count; n++) {
        struct log_file *const f = k->overlapping.items[n];

        if (log_id_clock(f->tail) <= clock)
            note_last_lsn(k, f);
        if (MAX(log_id_clock(f->first), log_id_clock(f->tail)) >= clock)
            k->overlapping.items[kept++] = f;
    }
    k->overlapping.count = kept;
}

static bool is_unfinished(struct kinship *k, struct log_file *f, bool *unfinished,
                          struct error *err)
{
    bool has_ended = map_get(&k->last_of_job, span_of(&f->job, sizeof f->job)) != f ||
                     k->is_over(k->context, f->job);
    const bool ok = has_ended || survey_each(k->catalog, f, note_end, &has_ended, err);

    *unfinished = !has_ended;
    return ok;
}

/* A job that has ended may stop at the same LSN as one that goes on in `f`, and nearer in time. */
static bool prefer_unfinished(struct kinship *k, const struct log_file *f, struct log_file **kin,
                              struct error *err)
{
    bool has_ended = false;
    bool ok = survey_each(k->catalog, *kin, note_end, &has_ended, err);

    for (size_t n = k->unfinished.count; ok && has_ended && n-- > 0;) {
        struct log_file *const other = k->unfinished.items[n];
        bool unfinished = false;

        if (other->tail.lsn == (*kin)->tail.lsn && is_recent(other, f) &&
            log_id_clock(other->tail) <= log_id_clock(f->first))
            ok = is_unfinished(k, other, &unfinished, err);
        if (unfinished) {
            *kin = other;
            break;
        }
    }
    return ok;
}

/* The earlier file that has this one's first record, or else the latest with the LSN before it. */
static bool find_kin(struct kinship *k, const struct log_file *f, struct log_file **kin,
                     struct error *err)
{
    const uint64_t lsn_before = f->first.lsn - 1;
    bool has = false;

    advance_to(k, log_id_clock(f->first));
    for (size_t n = k->overlapping.count; !has && n-- > 0;) {
        *kin = k->overlapping.items[n];
        if (!kinship_has(k->catalog, k->overlapping.items[n], f->first, &has, err))
            return false;
    }
    if (has)
        return true;
    *kin = map_get(&k->by_last_lsn, span_of(&lsn_before, sizeof lsn_before));
    if (*kin != NULL && (log_id_starts_run(f->first) || !is_recent(*kin, f)))
        *kin = NULL;
    return *kin == NULL ||
           map_get(&k->shared_lsns, span_of(&lsn_before, sizeof lsn_before)) == NULL ||
           prefer_unfinished(k, f, kin, err);
}

/* The last file of the latest job that stops, unfinished, somewhere short of this file. Those that
 * prove finished are struck out, so that each is read once. */
static bool find_unfinished(struct kinship *k, const struct log_file *f,
                            const struct log_file **found, struct error *err)
{
    log_file_list *const files = &k->unfinished;

    *found = NULL;
    for (size_t n = files->count; *found == NULL && n-- > 0;) {
        struct log_file *const other = files->items[n];
        bool unfinished = false;

        if (is_recent(other, f) &&
            (other->tail.lsn >= f->first.lsn || log_id_clock(other->tail) > log_id_clock(f->first)))
            continue;
        if (is_recent(other, f) && !is_unfinished(k, other, &unfinished, err))
            return false;
        if (unfinished)
            *found = other;
        else
            memmove(&files->items[n], &files->items[n + 1],
                    (--files->count - n) * sizeof *files->items);
    }
    return true;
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

bool kinship_sort(struct kinship *k, struct log_file *f, struct error *why, struct error *err)
{
    struct log_file *kin = NULL;

    if (log_id_is_zero(f->job)) {
        if (!find_kin(k, f, &kin, err))
            return false;
        if (kin != NULL || log_id_starts_run(f->first))
            f->job = kin != NULL ? kin->job : f->first;
        else if (!sort_stray(k, f, why, err))
            return false;
    }
    if (!log_id_is_zero(f->job)) {
        *LIST_ADD(&k->overlapping) = f;
        *LIST_ADD(&k->unfinished) = f;
        *map_slot(&k->last_of_job, span_of(&f->job, sizeof f->job)) = f;
    }
    return measure(k->catalog, f, err);
}
