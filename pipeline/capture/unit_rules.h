/* unit_rules.h - what each record of a log means for an open unit.
 *
 * Capture and `weir inspect` both decide by these, so that they agree on every outcome. They differ
 * in what they do about it: capture keeps the changes and stops at a hole, and inspect counts both.
 */
#pragma once

#include "pipeline/capture/open_units.h"
#include "pipeline/ims/sync.h"

#define SAVEPOINTS_MAX 64 /* IMS allows nine. */

/* ---- Calls ---- */

static inline bool call_starts_unit(uint8_t flags)
{
    return (flags & CALL_FIRST_IN_UNIT) && (flags & CALL_FIRST_RECORD);
}

/* Whether nothing would be missing if it committed now. */
static inline bool open_unit_is_whole(const struct open_unit *u)
{
    return !u->is_partial && !u->inside_call && u->state.flaw == FLAW_NONE;
}

/* The first flaw is the one that is told of. */
static inline void open_unit_set_flaw(struct open_unit *u, enum flaw flaw, uint64_t lsn)
{
    if (u->state.flaw == FLAW_NONE) {
        u->state.flaw = flaw;
        u->state.flaw_lsn = lsn;
    }
}

/* For a unit that has calls, and a call that says it is a unit's first: whether that is another
 * unit's. It is not if a ROLS has undone all the calls before it. */
static inline bool open_unit_is_displaced(const struct open_unit *u, const uint8_t *token)
{
    const bool is_empty = u->state.change_count == 0 && open_unit_is_whole(u) && !u->outlived_run;

    return !is_empty && memcmp(u->token, token, TOKEN_BYTES) == 0;
}

/* By the flags of an X'9904' record. */
static inline void open_unit_note_piece(struct open_unit *u, uint8_t flags, uint64_t lsn)
{
    if (flags & CALL_ERROR_LOG)
        open_unit_set_flaw(u, FLAW_ERROR_LOG, lsn);
    if (u->inside_call == ((flags & CALL_FIRST_RECORD) != 0))
        open_unit_set_flaw(u, FLAW_LOST_PIECE, lsn);
    u->inside_call = !(flags & CALL_LAST_RECORD);
}

/* ---- Savepoints ---- */

enum savepoint_effect { SAVEPOINT_SET, SAVEPOINT_ROLL_BACK, SAVEPOINT_UNKNOWN };

/* Of a SETS or ROLS record. `*at` is the savepoint's place among the unit's, or their count. */
static inline enum savepoint_effect savepoint_effect_on(const struct open_unit *u,
                                                        struct span record, size_t *at)
{
    const uint32_t token = load_be32(record.data + CAPTURE_SAVEPOINT_AT);

    for (*at = 0; *at < u->savepoints.count && u->savepoints.items[*at].token != token;)
        ++*at;
    /* With no call yet, a ROLS has nothing to undo. */
    if (record.data[LOG_SUBCODE_AT] != CAPTURE_ROLS ||
        (*at == u->savepoints.count && !u->has_calls))
        return SAVEPOINT_SET;
    return *at < u->savepoints.count ? SAVEPOINT_ROLL_BACK : SAVEPOINT_UNKNOWN;
}

/* Cancels those from `at` on. Past the limit, the oldest is forgotten. */
static inline void open_unit_set_savepoint(struct open_unit *u, struct span record, size_t at)
{
    struct savepoint *const all = u->savepoints.items;

    u->savepoints.count = at;
    if (at == SAVEPOINTS_MAX)
        memmove(all, all + 1, --u->savepoints.count * sizeof *all);
    *LIST_ADD(&u->savepoints) = (struct savepoint){load_be32(record.data + CAPTURE_SAVEPOINT_AT),
                                                   holding_bytes(&u->changes), u->state};
}

/* Keeps that savepoint, and cancels later ones. The caller cuts the changes that it holds. */
static inline void open_unit_roll_back(struct open_unit *u, size_t at)
{
    u->state = u->savepoints.items[at].state;
    u->inside_call = false;
    u->savepoints.count = at + 1;
}

/* ---- Outcomes ---- */

enum sync_effect {
    IS_COMMITTED,
    IS_ABORTED,
    IS_PREPARED,
    IS_DISPLACED, /* Another unit starts with its token. */
    IS_ORPHANED,  /* Its program has ended with no commit or abort. */
    IS_UNTOUCHED,
};

/* Of a sync point that names the unit. */
static inline enum sync_effect sync_effect_on(const struct open_unit *u, enum sync_kind kind,
                                              bool is_batch)
{
    if (kind <= SYNC_FAST_PATH_COMMIT)
        return IS_COMMITTED;
    if (kind <= SYNC_BACKED_OUT)
        return IS_ABORTED;
    if (kind == SYNC_PREPARED)
        return IS_PREPARED;
    if (kind == SYNC_STARTED)
        return u->outlived_run ? IS_DISPLACED : IS_UNTOUCHED;
    return !u->is_prepared && !is_batch ? IS_ORPHANED : IS_UNTOUCHED;
}

/* A prepared unit is in doubt, and may still be resolved. But tokens start again, so the caller
 * marks it with `outlived_run`: any sign of a new unit with its token then displaces it. */
static inline bool open_unit_outlives_cold_start(const struct open_unit *u, bool is_batch)
{
    return u->is_prepared && !is_batch;
}
