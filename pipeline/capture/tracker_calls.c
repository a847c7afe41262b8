/* The X'99' records that build a unit up: its calls and savepoints. */
#include "pipeline/capture/tracker_parts.h"

#define PIECES_KEPT_BYTES (64 * KIB) /* A larger buffer is not kept for the next call. */

ALWAYS_INLINE struct open_unit *open_unit(struct tracker *t, struct span record, struct error *err)
{
    const uint8_t *const token = record.data + CAPTURE_TOKEN_AT;

    if (UNLIKELY(t->open.count == OPEN_UNITS_MAX)) {
        (void)tracker_refuse(t, record,
                             "If the log is filtered, it must keep X'37', X'38' and X'59' records.",
                             token, "is over the limit of 1,000,000 open units", err);
        return NULL;
    }
    token_finder_expect(&t->finder, token);

    struct open_unit *const u = open_units_add(&t->open, token);
    trail_point(t->trail, &u->begin);
    return u;
}

/* ---- X'9904' ---- */

struct open_unit *tracker_begin_calls(struct tracker *t, struct span record, struct open_unit *u,
                                      struct error *err)
{
    const uint8_t *const token = record.data + CAPTURE_TOKEN_AT;
    const bool is_first = call_starts_unit(record.data[CALL_FLAGS_AT]);

    if (UNLIKELY(u != NULL && u->has_calls)) {
        if (u->state.change_count > 0 && memcmp(u->token, token, TOKEN_BYTES) != 0 && counts(t)) {
            tracker_refuse_online(t, record, u,
                                  "is still open when another begins, unlike in a batch job", err);
            return NULL;
        }
        if (!open_unit_is_displaced(u, token))
            return u;
        if (!tracker_check_not_batch(t, record, u, err))
            return NULL;
        tracker_abandon(t, record, u, "another unit starts with its token");
        u = NULL;
    }
    if (UNLIKELY(!is_first) && counts(t) && recent_outcome(t, token) != OUTCOME_NONE) {
        t->contradicted = closed_slot(t, token);
        (void)tracker_refuse(t, record, tracker_misfit_hint, token,
                             "has another call, just after it was committed or aborted", err);
        return NULL;
    }
    if (u == NULL && (u = open_unit(t, record, err)) == NULL)
        return NULL;
    u->has_calls = true;
    u->is_partial = !is_first;
    t->saw_capture = true;
    t->status->open_units++;
    return u;
}

/* A unit that commits by --from is not wanted, so its fault is none yet. */
COLD static bool meet_fault(struct tracker *t, struct span record, struct open_unit *u,
                            const char *fault, struct error *err)
{
    set_flaw(t, u, FLAW_UNREADABLE);
    if (tracker_is_replaying(t) || t->trail->mark.clock <= t->conf->from.clock)
        return true;
    (void)tracker_refuse_call(t, record, fault, err);
    tracker_offer_skip(t, u, err);
    return false;
}

ALWAYS_INLINE bool keep_changes(struct tracker *t, struct span record, struct open_unit *u,
                                uint64_t stck, struct error *err)
{
    for (size_t i = 0; i < t->calls.changes.count; i++) {
        const char *const fault =
            call_store_change(&t->calls, &t->calls.changes.items[i], stck, &u->changes.tail);

        if (UNLIKELY(fault != NULL))
            return meet_fault(t, record, u, fault, err);
        u->state.change_count++;
        if (!holding_grew(t->open.store, &u->changes, err))
            return false;
    }
    return true;
}

/* A call that spans records, or one of a unit that is not whole. */
static bool read_piece(struct tracker *t, struct span record, struct open_unit *u,
                       struct error *err)
{
    const uint8_t flags = record.data[CALL_FLAGS_AT];
    struct span elements;

    open_unit_note_piece(u, flags, t->trail->mark.lsn);
    if (u->state.flaw != FLAW_NONE || u->is_partial || tracker_has_hole(t)) {
        if (t->witness != NULL)
            t->witness(t->witness_context, u, record);
        return true;
    }

    if (flags & CALL_FIRST_RECORD) {
        u->pieces.elements.size = u->pieces.whole_bytes = 0;
        u->call_stck = load_be64(record.data + CAPTURE_STCK_AT);
    }

    const char *fault = call_find_elements(&t->calls, record, &elements);
    if (fault == NULL)
        fault = call_join(&u->pieces, elements);
    if (fault == NULL && !u->inside_call)
        fault = call_decode(&t->calls, buffer_span(&u->pieces.elements));

    const bool ok = fault != NULL ? meet_fault(t, record, u, fault, err)
                                  : u->inside_call || keep_changes(t, record, u, u->call_stck, err);
    if (!u->inside_call && u->pieces.elements.capacity > PIECES_KEPT_BYTES)
        buffer_free(&u->pieces.elements);
    return ok;
}

bool tracker_decode_call(struct tracker *t, struct span record, struct open_unit *u,
                         struct error *err)
{
    if (!is_whole_call(record, u))
        return read_piece(t, record, u, err);

    const char *const fault = call_decode_record(&t->calls, record);
    if (UNLIKELY(fault != NULL))
        return meet_fault(t, record, u, fault, err);
    call_shapes_learn(&t->shapes, &t->calls, record);
    return keep_changes(t, record, u, load_be64(record.data + CAPTURE_STCK_AT), err);
}

/* ---- Savepoints ---- */

static void roll_back(struct tracker *t, struct open_unit *u, size_t at)
{
    const struct savepoint *const point = &u->savepoints.items[at];

    if (counts(t)) {
        t->status->aborted_changes += u->state.change_count - point->state.change_count;
        if (counter_is_due(t->counter))
            counter_add_rollback(t->counter, u, point);
    }
    holding_cut(t->open.store, &u->changes, point->bytes);
    open_unit_roll_back(u, at);
}

bool tracker_read_savepoint(struct tracker *t, struct span record, struct error *err)
{
    if (record.size < CAPTURE_SAVEPOINT_AT + sizeof(uint32_t) + LOG_SUFFIX_BYTES)
        return tracker_refuse_call(t, record, "it is too short for a savepoint", err);

    struct open_unit *u = unit_of(t, record.data + CAPTURE_TOKEN_AT);
    size_t at;

    if (u != NULL && u->outlived_run) {
        tracker_abandon(t, record, u, "another unit starts with its token");
        u = NULL;
    }
    if (u == NULL && (u = open_unit(t, record, err)) == NULL)
        return false;

    const enum savepoint_effect effect = savepoint_effect_on(u, record, &at);
    if (effect == SAVEPOINT_ROLL_BACK)
        roll_back(t, u, at);
    else if (effect == SAVEPOINT_SET)
        open_unit_set_savepoint(u, record, at);
    else if (t->source->skip_partial && at == 0) /* Its SETS came before the first log. */
        u->is_partial = true;
    else
        set_flaw(t, u, FLAW_UNKNOWN_SAVEPOINT);
    return true;
}
