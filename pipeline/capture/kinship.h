/* kinship.h - which batch job a file is of, going by the files that start before it.
 *
 * It is of another file's job if that has its first record, or stops just short of it. Otherwise
 * it starts a job, unless something says that an earlier part is missing.
 */
#pragma once

#include "pipeline/capture/survey.h"

/* Zero but for the first five. */
struct kinship {
    struct catalog *catalog;
    const struct capture_conf *conf;
    bool vouched;
    bool (*is_over)(void *context, struct log_id job); /* It was taken to have ended. */
    void *context;

    /* The earlier files, kept so that none is looked at again for each later one. */
    log_file_list overlapping; /* Those that reach the time of the file being sorted. */
    struct map by_last_lsn;    /* Of those that end by then, the one that ends last. */
    struct map shared_lsns;    /* Those of its keys at which several jobs' files end. */
    struct map last_of_job;
    log_file_list unfinished; /* Those at which a job may have stopped short of its end. */
};

static inline bool job_record_is_call(struct span record)
{
    return record.data[LOG_CODE_AT] == LOG_CAPTURE && record.data[LOG_SUBCODE_AT] == CAPTURE_CHANGE;
}

static inline bool job_record_commits(struct span record)
{
    return record.data[LOG_CODE_AT] == LOG_CHECKPOINT ||
           (record.data[LOG_CODE_AT] == LOG_CAPTURE &&
            record.data[LOG_SUBCODE_AT] == CAPTURE_JOB_END);
}

/* Whether a job has ended by this record, given whether it had by the one before. */
bool job_has_ended(bool had_ended, struct span record);

/* Call it for each file, in the order of their clocks. Sets a `job` that is zero, or else `why`. */
MUST_USE bool kinship_sort(struct kinship *k, struct log_file *f, struct error *why,
                           struct error *err);
void kinship_free(struct kinship *k);

/* Whether the file goes on past where its job was taken to end, if it was. */
MUST_USE bool kinship_goes_past(struct catalog *c, struct log_file *f, struct log_mark end,
                                bool *past, struct error *err);
/* Whether the file has the record. */
MUST_USE bool kinship_has(struct catalog *c, struct log_file *f, struct log_id id, bool *has,
                          struct error *err);
/* Says that the rest of the job with this log is awaited. */
void kinship_await_end(const char *path, struct error *why);
