/* tracker_parts.h - what the tracker's own files share. */
#pragma once

#include "pipeline/capture/tracker.h"
#include "pipeline/capture/unit_rules.h"

static inline bool tracker_is_replaying(const struct tracker *t)
{
    return log_mark_compare(t->trail->mark, t->replay_end) <= 0;
}

static inline struct closed_unit *closed_slot_by_hash(struct tracker *t, uint64_t hash)
{
    return &t->closed[hash >> (64 - CLOSED_UNIT_BITS)];
}

static inline struct closed_unit *closed_slot(struct tracker *t, const uint8_t *token)
{
    return closed_slot_by_hash(t, token_hash(token));
}

static inline enum outcome recent_outcome(struct tracker *t, const uint8_t *token)
{
    const struct closed_unit *const closed = closed_slot(t, token);

    return memcmp(closed->token, token, TOKEN_BYTES) == 0 ? closed->outcome : OUTCOME_NONE;
}

/* Whether what happens now is news, for the totals and for warnings. */
static inline bool counts(const struct tracker *t)
{
    return !tracker_is_replaying(t) && !tracker_has_hole(t);
}

ALWAYS_INLINE void count_unit(struct tracker *t, const struct open_unit *u, enum ending ending)
{
    if (counter_is_due(t->counter))
        counter_add_unit(t->counter, u, ending);
}

static inline void set_flaw(const struct tracker *t, struct open_unit *u, enum flaw flaw)
{
    open_unit_set_flaw(u, flaw, t->trail->mark.lsn);
}

/* A batch log holds one job, whose tokens need not match. */
ALWAYS_INLINE struct open_unit *unit_of(const struct tracker *t, const uint8_t *token)
{
    return UNLIKELY(t->source->batch) ? open_units_oldest(&t->open)
                                      : *open_units_link(&t->open, token);
}

ALWAYS_INLINE void remember(struct tracker *t, const struct open_unit *u, enum outcome outcome)
{
    struct closed_unit *const closed = closed_slot_by_hash(t, u->hash);

    t->undone_count += (uint64_t)(outcome == OUTCOME_UNDONE) - (closed->outcome == OUTCOME_UNDONE);
    memcpy(closed->token, u->token, TOKEN_BYTES);
    closed->begin = u->begin;
    closed->outcome = outcome;
}

ALWAYS_INLINE void close_unit(struct tracker *t, struct open_unit *u, enum outcome outcome)
{
    if (u->has_calls && !t->source->batch)
        remember(t, u, outcome);
    t->status->open_units -= u->has_calls;
    t->outliving_count -= u->outlived_run;
    open_units_remove(&t->open, u);
}

/* Sets `watched_clock`, for the skips that lie ahead. */
void tracker_watch_skips(struct tracker *t);
/* Gives up the units that a skip ends at this record. False if the record is not to be read. */
bool tracker_honour_skips(struct tracker *t, struct span record);
/* Whether it is what is left of a unit that a skip has cut. */
bool tracker_is_skipped_rest(const struct tracker *t, const struct open_unit *u);

void tracker_draw_restart(struct tracker *t);
/* For a record that is watched for. False with no error set when reading is to stop there. */
MUST_USE bool tracker_read_watched(struct tracker *t, struct span record, struct error *err);
MUST_USE bool tracker_offer_turn(struct tracker *t, struct span record, struct error *err);

/* Whether the record holds all of a call, in a unit that has lost nothing. */
static inline bool is_whole_call(struct span record, const struct open_unit *u)
{
    const uint8_t whole = CALL_FIRST_RECORD | CALL_LAST_RECORD;

    return (record.data[CALL_FLAGS_AT] & (whole | CALL_ERROR_LOG)) == whole &&
           open_unit_is_whole(u);
}

/* For a unit's first call, or one that says it is. Gives the unit, or NULL on error. */
struct open_unit *tracker_begin_calls(struct tracker *t, struct span record, struct open_unit *u,
                                      struct error *err);
/* For a call of no known shape, or a piece of one. */
MUST_USE bool tracker_decode_call(struct tracker *t, struct span record, struct open_unit *u,
                                  struct error *err);
MUST_USE bool tracker_read_savepoint(struct tracker *t, struct span record, struct error *err);
/* Closes a unit whose outcome will never be known. */
COLD void tracker_abandon(struct tracker *t, struct span record, struct open_unit *u,
                          const char *why);
/* In a batch log that is not declared as one, every checkpoint would go unheeded. */
MUST_USE bool tracker_check_not_batch(const struct tracker *t, struct span record,
                                      const struct open_unit *u, struct error *err);

extern const char tracker_misfit_hint[];

/* These explain a stop, at the last record read, and give false. */
COLD bool tracker_refuse(const struct tracker *t, struct span record, const char *hint,
                         const uint8_t *token, const char *fact, struct error *err);
COLD bool tracker_refuse_flaw(struct tracker *t, struct span record, const struct open_unit *u,
                              struct error *err);
COLD bool tracker_refuse_call(const struct tracker *t, struct span record, const char *fault,
                              struct error *err);
/* In a batch source, the unit would share another's outcome. */
COLD void tracker_refuse_online(struct tracker *t, struct span record, const struct open_unit *u,
                                const char *fact, struct error *err);
/* Makes the unit the stopper, and adds the way past it to the error's hint. */
COLD void tracker_offer_skip(struct tracker *t, const struct open_unit *u, struct error *err);
COLD void tracker_note_partial(struct tracker *t, struct span record, const struct open_unit *u);
COLD void tracker_explain_partial(const struct tracker *t, struct error *err);
COLD bool tracker_check_reach(const struct tracker *t, struct span record, struct error *err);
COLD void tracker_warn_unresolved(struct tracker *t, struct where at, const struct open_unit *u,
                                  const char *why);
COLD void tracker_warn_skipped(const struct tracker *t, struct span record,
                               const struct open_unit *u);
/* Of what was learned, or could not be, since the last call. */
void tracker_warn_of_layout(struct tracker *t);
