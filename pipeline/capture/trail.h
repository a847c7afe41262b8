/* trail.h - one member's files as a single run of log records, each once and in order.
 *
 * Which file comes next is a guess from the records that the files start with. Safety does not
 * rest on it: every record must follow the one before, have been seen already, or start a new run.
 *
 * Ownership: a record is valid until the next trail_advance().
 */
#pragma once

#include "pipeline/capture/history.h"
#include "pipeline/capture/leaps.h"
#include "pipeline/capture/survey.h"

#define PREFETCH_AHEAD_BYTES 1536
#define PREFETCH_LINES 6

enum trail_step {
    TRAIL_RECORD,
    TRAIL_COLD_START, /* The same, and it is the first of a new run. */
    TRAIL_BREATH,     /* The next call reads. Now is the time for chores. */
    TRAIL_DRY,        /* Followed: nothing more can be read for now. */
    TRAIL_END,
    TRAIL_FAILED,
};

/* A record, and where to look for it. */
struct log_point {
    struct log_mark mark;
    uint64_t offset;
};

/* Why the head of a file that was just opened is new. */
enum admission { ADMIT_NOT, ADMIT_NEXT, ADMIT_COLD_START };

struct trail {
    struct records records;
    struct log_mark mark; /* Of the last record given. */
    /* A record is next if its LSN is higher by no more than this. It is 0 unless the record before
     * it in its file is the last one given. */
    uint64_t lsn_reach;
    const uint8_t *fresh; /* The last record given, until `mark_offset` is worked out from it. */
    uint64_t mark_offset;
    uint64_t record_count;
    uint64_t read_bytes;

    const struct capture_conf *conf;
    const struct source_conf *source;
    struct catalog catalog;
    struct history history;
    struct roll leaps;     /* Closed unless trail_recall() was called. */
    uint64_t vetted_count; /* The catalog's changes, when its files were last held against them. */
    bool stores_leaps;
    struct log_file *file; /* The open one. */
    enum admission admission;
    bool breathed;
    bool started;
    struct file_identity latest_file; /* Of the last record given. */
    struct run run;
    struct log_mark origin; /* The first record ever read. */

    struct log_point closing; /* The X'06' that may have ended the run. */
    uint64_t closing_lsn;     /* Of that record, or of the padding after it. */
    uint64_t padding_lsn;     /* Of the last padding, which ends a block. */
    bool vouched;             /* The operator says that no more of this run is to come. */
    uint64_t trusted_clock;   /* An earlier capture was let past any cold start up to here. */
    struct error cut;         /* If the file with the last record ends inside the next. */

    struct error obstacle; /* Why it is dry, unless that is just for want of more. */
    bool awaits_gap;
    struct skip gap; /* What would get it past the records that it lacks; or zero. */
};

void trail_init(struct trail *t, const struct capture_conf *conf, const struct source_conf *source);
void trail_destroy(struct trail *t);
/* For a followed source: recalls its leaps, and from now on stores them if asked. */
MUST_USE bool trail_recall(struct trail *t, bool stores, struct error *err);
/* Refuses a file with a record that was leapt over. */
MUST_USE bool trail_vet_files(struct trail *t, struct error *err);
/* Makes `needed->begin` the first record, or backs up to a log from before `needed->origin`. Call
 * it once the catalog has the files. */
MUST_USE bool trail_resume(struct trail *t, const struct member_restart *needed, struct error *err);

/* Whether no engine wants a unit that committed before the origin. A log from before it is then
 * not late, and may have the beginning of a unit that is wanted. */
static inline bool trail_began_by_from(const struct trail *t, struct log_mark origin)
{
    return t->conf->follow && origin.clock <= t->conf->from.clock;
}

/* The next record, if it plainly is the next. If false, call trail_advance(). */
ALWAYS_INLINE bool trail_take(struct trail *t, struct span *record)
{
    if (!records_peek_quickly(&t->records, record))
        return false;

    /* Each record's place depends on the one before, so without this the loads would queue. */
    for (size_t line = 0; line < PREFETCH_LINES; line++)
        __builtin_prefetch(record->data + PREFETCH_AHEAD_BYTES + 64 * line);

    const struct log_id id = log_record_id(*record);
    if (UNLIKELY(id.lsn - t->mark.lsn - 1 >= t->lsn_reach))
        return false;
    if (LIKELY(log_id_clock(id) >= t->mark.clock))
        t->mark.clock = log_id_clock(id);
    else if (id.lsn != t->mark.lsn + 1) /* It may be left from an earlier use of an OLDS. */
        return false;
    records_pass(&t->records, *record);
    t->mark.lsn = id.lsn;
    t->mark.stck = id.stck;
    t->fresh = record->data;
    t->record_count++;
    return true;
}

enum trail_step trail_advance(struct trail *t, struct span *record, struct error *err);

/* Of the last record given. Reading can start only at a block, where there are blocks. */
static inline uint64_t trail_offset(const struct trail *t)
{
    if (t->fresh == NULL)
        return t->mark_offset;
    return t->records.framing == FRAMING_BDW ? t->records.block_offset
                                             : records_offset(&t->records, t->fresh);
}

/* Field by field, as the mark was written a moment ago. */
static inline void trail_point(const struct trail *t, struct log_point *point)
{
    point->mark.clock = t->mark.clock;
    point->mark.lsn = t->mark.lsn;
    point->mark.stck = t->mark.stck;
    point->offset = trail_offset(t);
}

/* Say so when the last record given is one that ends a run, or is padding. */
void trail_note_closing(struct trail *t);
void trail_note_padding(struct trail *t);

static inline bool trail_is_closed(const struct trail *t)
{
    return t->closing_lsn != 0 && t->closing_lsn == t->mark.lsn;
}

/* Chooses the next file. NULL, with the obstacle set if there is one, when none can be read. */
MUST_USE bool trail_choose(struct trail *t, struct log_file **next, struct error *err);

/* For a record that lies behind the read point. Gives false. */
COLD bool trail_refuse_unseen(const struct trail *t, struct where at, struct log_id id,
                              struct log_mark behind, struct error *err);

/* The accepted gap that a record lies in, or NULL. */
const struct skip *trail_skip_covering(const struct trail *t, uint64_t lsn, uint64_t clock);
/* Whether an accepted gap has all that lies between the last record given and this one. */
bool trail_may_skip_to(const struct trail *t, struct log_id head);
/* `known` is the record before the first that is lost, or that one itself. */
void trail_note_gap(struct trail *t, uint64_t first_lsn, struct log_mark known,
                    struct log_id after);
/* Adds the `weir skip` command, unless the skip is zero or there is no cab. */
void trail_hint_skip(const struct trail *t, const struct skip *s, struct error *err);
/* For a hint: a flag of convert, or the command that gives it to a server. Free it. */
char *trail_flag_text(const struct trail *t, const char *flag, const char *value);

/* A store clock as a time, for messages. */
static inline struct phrase capture_time_text(const struct capture_conf *conf, uint64_t stck)
{
    return clock_to_iso8601(stck_to_unix_micros(stck, conf->clock_ahead_micros));
}
