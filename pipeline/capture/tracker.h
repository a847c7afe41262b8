/* tracker.h - follows the units of recovery through one member's log, and packs those that commit.
 *
 * Invariant: every unit that ended by the settled record has been packed or dropped, and none that
 *            ends after it has. So a restart point can be drawn at any moment.
 */
#pragma once

#include "pipeline/capture/open_units.h"
#include "pipeline/capture/packer.h"
#include "pipeline/ims/call_shapes.h"
#include "pipeline/ims/sync.h"

#define CLOSED_UNIT_BITS 8

enum outcome { OUTCOME_NONE, OUTCOME_COMMITTED, OUTCOME_UNDONE };

struct closed_unit {
    uint8_t token[TOKEN_BYTES];
    enum outcome outcome;
    struct log_point begin;
};

/* How a tracker reads one batch job among several. */
struct turn {
    uint64_t floor_clock;  /* No record counts as earlier. */
    struct log_id after;   /* Until it is met: units up to this record were dealt with before. */
    struct log_id end;     /* The last record to be read; or zero. */
    struct log_mark until; /* The turn is over at the first record that is not before this. */
    struct span record;    /* That one, which the next turn starts with. */
    struct log_mark replay_end; /* These two as the tracker began with them. */
    uint64_t ending_clock;
    bool is_past_floor; /* By its own clocks: the running one also rises at a cold start. */
};

struct tracker {
    const struct capture_conf *conf;
    const struct source_conf *source;
    struct trail *trail;
    struct packer *packer;
    struct counter *counter;
    struct source_status *status;
    struct open_units open;
    struct turn *turn;   /* NULL unless it reads a batch job. */
    uint64_t unit_flags; /* For a unit that commits now. */

    struct log_point settled;
    struct log_mark replay_end; /* Units that end by this were dealt with before the restart. */
    struct position last;       /* No unit after this one's is wanted. */
    uint64_t early_clock; /* Every unit that commits after it is past the replay and --from. */
    bool finished;        /* It has met a record that is past what is wanted. */
    /* A record with this clock or later, or with this LSN, may be that one or a skip's. */
    uint64_t watched_clock;
    uint64_t ending_clock; /* The same, were there no skips. */
    uint64_t watched_lsn;
    const struct member_restart *end;

    /* After a unit that commits without its beginning, the rest of the log is read only to find
     * the last such unit, which tells the user where a clean start is. */
    struct error partial_hole;
    uint64_t hole_clock;
    uint64_t clean_clock;

    /* A closed unit that a later record contradicts. A restart must meet both again. */
    const struct closed_unit *contradicted;

    uint64_t run_clock;  /* As in a restart point. */
    struct skip stopper; /* What would get it past the unit that it stopped at; or zero. */
    /* Or NULL. Is shown the X'9904' records that are not decoded, as their unit is not whole. */
    void (*witness)(void *context, const struct open_unit *u, struct span record);
    void *witness_context;

    uint64_t outliving_count;
    uint64_t undone_count; /* In `closed`. */
    bool saw_capture;
    bool saw_sync_commit;
    bool saw_checkpoint;
    bool seems_online; /* A commit record has ended a unit. */
    bool warned_of_guess;
    int64_t warned_micros;
    unsigned warning_count;

    struct token_finder finder;
    struct call_reader calls;
    struct call_shapes shapes;
    struct closed_unit closed[1 << CLOSED_UNIT_BITS]; /* The most recent, by hash. */
};

void tracker_init(struct tracker *t, struct trail *trail, struct packer *packer,
                  struct store *store, struct source_status *status);
void tracker_destroy(struct tracker *t);

/* Reads until the trail has no record at hand, and gives the step that said so. TRAIL_END also
 * when all that is wanted is read; TRAIL_FAILED with no error when the capture is over. */
enum trail_step tracker_read(struct tracker *t, struct error *err);
/* Sends what has been packed, with the restart point for it. */
MUST_USE bool tracker_flush(struct tracker *t);

void tracker_begin_turns(struct tracker *t, struct turn *turn);
/* As tracker_read(), with TRAIL_RECORD when the turn is over. Draws the restart point. */
enum trail_step tracker_take_turn(struct tracker *t, struct error *err);
/* The job's log has ended, so its open unit never commits. */
void tracker_end_job(struct tracker *t, const char *path);

/* What would give up a unit at the last record read. */
struct skip tracker_skip_here(const struct tracker *t, const uint8_t *token);

static inline bool tracker_has_hole(const struct tracker *t)
{
    return t->partial_hole.kind != ERROR_NONE;
}
