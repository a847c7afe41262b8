/* survey.h - where in a source's files reading starts, and which files lie before that point.
 *
 * A run is what one IMS writes between cold starts, or one batch job: LSNs rise through it, and
 * start again in the next. Clocks order the runs, but may step back within one.
 */
#pragma once

#include "base/clock.h"
#include "pipeline/capture/catalog.h"

#define FIRST_LSN_MAX 1
/* More than a site's clock is ever set back. */
#define STEP_BACK_MAX ((uint64_t)(25 * 3600 * MICROS_PER_SECOND) << STCK_MICRO_SHIFT)

static inline bool log_id_starts_run(struct log_id id)
{
    return id.lsn <= FIRST_LSN_MAX;
}

static inline struct log_id log_mark_id(struct log_mark mark)
{
    return (struct log_id){mark.lsn, mark.stck};
}

static inline bool log_id_precedes(struct log_id id, struct log_mark origin)
{
    return id.lsn != origin.lsn ? id.lsn < origin.lsn && log_id_clock(id) <= origin.clock
                                : log_id_clock(id) < origin.clock;
}

/* Without blocks in its framing, a log shows their ends by padding. */
static inline bool records_start_block(const struct records *r, struct span record,
                                       bool is_after_padding)
{
    return r->framing == FRAMING_BDW ? records_offset(r, record.data) == r->block_offset + RDW_BYTES
                                     : is_after_padding;
}

/* Shows the file's records in turn, until `visit` gives false or there is damage. A pipe, and a
 * file that has gone, have none. */
MUST_USE bool survey_each(struct catalog *c, struct log_file *f,
                          bool (*visit)(void *context, struct span record), void *context,
                          struct error *err);
/* The file's last whole record, or zero. */
MUST_USE bool survey_last(struct catalog *c, struct log_file *f, struct log_id *last,
                          struct error *err);

/* For a file whose next record, `head`, seems to be left over: sets its `is_joined`. */
MUST_USE bool survey_tail(struct catalog *c, struct log_file *f, struct log_id head,
                          struct error *err);

/* The earliest of the pending files, of which there is at least one. NULL on error. */
struct log_file *survey_first(struct catalog *c, struct error *err);

/* For a file that starts before the run's floor by the clock: whether its own clocks reach up to
 * that, as an earlier run's cannot. With a floor of 0, only whether it leaves its run open. */
MUST_USE bool survey_may_be_of_run(struct catalog *c, struct log_file *f, uint64_t floor_clock,
                                   bool *may, struct error *err);

/* Whether pending files follow this one, each with the next LSN, and end just before `lsn`, at a
 * clock that an earlier run's cannot reach. */
MUST_USE bool survey_leads_to(struct catalog *c, struct log_file *f, uint64_t lsn,
                              uint64_t floor_clock, bool *leads, struct error *err);

/* What is known of the run that is being read. */
struct run {
    uint64_t known_clock; /* Of a record surely of it. A run that starts later is another. */
    uint64_t floor_clock; /* Of the earliest record that seems to be of it. */
};

/* Where a file has the record that is sought. */
struct copy {
    struct log_file *file;
    struct record_place place;
    struct log_id before; /* The record before it, if that was met. */
};

struct resumption {
    struct log_file *file;    /* NULL if none has the record. */
    LIST(struct copy) copies; /* That file's first. */
    struct run run;
    const struct log_file *stranger;   /* One that starts before it, with a record never seen. */
    const struct log_file *forerunner; /* One that starts before the first record ever read. */
    log_file_list passed;              /* The files that lie wholly before it. */
};

/* Finds `needed->begin` among files of which none has been read. `run_clock` is that of
 * leaps_run_clock(). Free the result either way. */
MUST_USE bool survey_resumption(struct catalog *c, const struct member_restart *needed,
                                uint64_t run_clock, struct resumption *found, struct error *err);
void resumption_free(struct resumption *r);
