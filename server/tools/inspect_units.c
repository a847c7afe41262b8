#include "server/tools/inspect_units.h"

#include <stdlib.h>

#define FOLLOWED_UNITS_MAX 100000
#define SEGMENT_TYPES_MAX 65536

void census_init(struct census *c, struct inspection *in)
{
    c->in = in;
    open_units_init(&c->open, &c->store);
}

void census_destroy(struct census *c)
{
    open_units_destroy(&c->open);
    call_reader_free(&c->calls);
    buffer_free(&c->scratch);
    map_free(&c->segments_by_name);
    free(c->segments.items);
}

COLD static void meet_fault(struct census *c, const char *fault)
{
    c->last.fault = fault;
    inspect_problem(c->in, PROBLEM_DAMAGE, fault);
}

/* ---- Units ---- */

static struct ended_unit *ended_slot(struct census *c, const uint8_t *token)
{
    return &c->ended[token_hash(token) >> (64 - CENSUS_RECENT_BITS)];
}

static void *find_open(void *context, const uint8_t *token)
{
    return *open_units_link(&((struct census *)context)->open, token);
}

static void *find_ended(void *context, const uint8_t *token)
{
    struct ended_unit *const e = ended_slot(context, token);

    return memcmp(e->token, token, LOG_TOKEN_BYTES) == 0 && load_be64(token) != 0 ? e : NULL;
}

static struct open_unit *unit_of(struct census *c, struct span record)
{
    return c->in->is_batch ? open_units_oldest(&c->open)
                           : find_open(c, record.data + CAPTURE_TOKEN_AT);
}

static void drop_pieces(struct census *c, struct open_unit *u)
{
    if (UNLIKELY(u->pieces.elements.data != NULL)) {
        c->piece_bytes -= u->pieces.elements.size;
        buffer_free(&u->pieces.elements);
        u->pieces = (struct call_pieces){0};
    }
}

/* With no flaw, it is inside a call. */
COLD static void note_holes(struct census *c, const struct open_unit *u)
{
    c->partial_units += u->is_partial;
    if (u->is_partial)
        inspect_problem(c->in, PROBLEM_HOLE, "a unit commits whose beginning is not in these logs");
    else if (u->state.flaw == FLAW_LOST_PIECE || u->state.flaw == FLAW_NONE)
        inspect_problem(c->in, PROBLEM_HOLE, "a unit commits with a piece of a call missing");
    else if (u->state.flaw == FLAW_ERROR_LOG)
        inspect_problem(c->in, PROBLEM_HOLE,
                        "a unit commits with a call whose data IMS could not log (ERROR_LOG)");
    else if (u->state.flaw == FLAW_UNKNOWN_SAVEPOINT)
        inspect_problem(c->in, PROBLEM_HOLE, "a unit commits after a ROLS with no SETS");
}

static void end_unit(struct census *c, struct open_unit *u, enum fate fate)
{
    if (fate == FATE_COMMITTED && !open_unit_is_whole(u))
        note_holes(c, u);
    if (u->has_calls && !c->in->is_batch) {
        struct ended_unit *const e = ended_slot(c, u->token);

        memcpy(e->token, u->token, LOG_TOKEN_BYTES);
        e->is_undone = fate != FATE_COMMITTED;
    }
    c->unit_counts[fate] += u->has_calls;
    c->change_counts[fate] += u->state.change_count;
    c->outliving_count -= u->outlived_run;
    drop_pieces(c, u);
    open_units_remove(&c->open, u);
}

COLD static void abandon(struct census *c, struct open_unit *u, const char *why)
{
    if (u->has_calls)
        inspect_problem(c->in, PROBLEM_NOTE, why);
    end_unit(c, u, FATE_UNRESOLVED);
}

COLD static void displace(struct census *c, struct open_unit *u)
{
    abandon(c, u, "a unit has no outcome before another starts with its token");
}

static struct open_unit *start_unit(struct census *c, struct span record)
{
    const uint8_t *const token = record.data + CAPTURE_TOKEN_AT;
    const struct log_id id = log_record_id(record);

    if (UNLIKELY(c->open.count == FOLLOWED_UNITS_MAX))
        abandon(c, open_units_oldest(&c->open),
                "100,000 units are open, so the oldest is no longer followed");
    token_finder_expect(&c->finder, token);

    struct open_unit *const u = open_units_add(&c->open, token);
    u->begin = (struct log_point){.mark = {.lsn = id.lsn, .stck = id.stck}};
    return u;
}

void census_cold_start(struct census *c)
{
    struct open_unit *next;

    for (struct open_unit *u = open_units_oldest(&c->open); u != NULL; u = next) {
        next = TAILQ_NEXT(u, by_age);
        if (!open_unit_outlives_cold_start(u, c->in->is_batch)) {
            abandon(c, u, "a unit has no outcome before the log starts again");
        } else if (!u->outlived_run) {
            u->outlived_run = true;
            c->outliving_count++;
        }
    }
    memset(c->ended, 0, sizeof c->ended);
}

/* ---- Changes ---- */

/* Types past the limit share the last row, which has no names. */
COLD static struct segment_count *find_segment(struct census *c, const struct ims_name *names)
{
    static const struct ims_name no_names[2];
    const struct span key = span_of(names, sizeof no_names);
    struct segment_count *s = map_get(&c->segments_by_name, key);

    if (s != NULL)
        return s;
    if (c->segments.count > SEGMENT_TYPES_MAX)
        return c->segments.items[SEGMENT_TYPES_MAX];
    s = ARENA_NEW(&c->in->arena, struct segment_count);
    memcpy(s->names, c->segments.count < SEGMENT_TYPES_MAX ? names : no_names, sizeof s->names);
    *map_slot(&c->segments_by_name, key) = s;
    *LIST_ADD(&c->segments) = s;
    return s;
}

/* Takes it from the scratch buffer. */
static void count_change(struct census *c, struct open_unit *u)
{
    const struct change *const change = (const void *)c->scratch.data;
    const struct ims_name names[2] = {change->database, change->segment};
    struct segment_count **const s =
        &c->recent_segments[token_hash((const uint8_t *)names) >> (64 - CENSUS_RECENT_BITS)];

    if (UNLIKELY(*s == NULL || memcmp((*s)->names, names, sizeof names) != 0))
        *s = find_segment(c, names);
    (*s)->inserts += change->operation == OPERATION_INSERT;
    (*s)->updates += change->operation == OPERATION_UPDATE;
    (*s)->deletes += change->operation == OPERATION_DELETE;
    u->state.change_count++;
    c->scratch.size = 0;
}

/* Each change is also laid out, since that is what checks its images. */
static const char *count_changes(struct census *c, struct open_unit *u)
{
    for (size_t i = 0; i < c->calls.changes.count; i++) {
        const struct logged_change *const change = &c->calls.changes.items[i];
        const char *const fault = call_store_change(&c->calls, change, 0, &c->scratch);

        if (UNLIKELY(fault != NULL)) {
            c->scratch.size = 0;
            return fault;
        }
        count_change(c, u);
    }
    return NULL;
}

static const char *read_whole_call(struct census *c, struct span record, struct open_unit *u)
{
    if (LIKELY(call_shapes_store(&c->shapes, &c->calls, record, &c->scratch))) {
        count_change(c, u);
        return NULL;
    }

    const char *const fault = call_decode_record(&c->calls, record);
    if (fault == NULL && !inspect_shows_records(c->in)) /* That needs each one decoded. */
        call_shapes_learn(&c->shapes, &c->calls, record);
    return fault ?: count_changes(c, u);
}

static const char *read_piece(struct census *c, struct span record, struct open_unit *u)
{
    struct span elements;
    const char *fault = call_find_elements(&c->calls, record, &elements);

    if (fault == NULL && c->piece_bytes > CALL_BYTES_MAX)
        fault = "the calls that are not yet whole are over the limit of 256 MiB";
    if (fault == NULL) {
        c->piece_bytes -= u->pieces.elements.size;
        fault = call_join(&u->pieces, elements);
        c->piece_bytes += u->pieces.elements.size;
    }
    if (fault != NULL) {
        drop_pieces(c, u);
        return fault;
    }
    buffer_reserve(&u->pieces.elements, 1); /* Having a buffer marks the call as being joined. */
    if (u->inside_call)
        return NULL;
    c->last.joined = buffer_span(&u->pieces.elements);
    fault = call_decode(&c->calls, c->last.joined);
    return fault != NULL ? fault : count_changes(c, u);
}

static struct open_unit *unit_for_call(struct census *c, struct span record)
{
    const uint8_t *const token = record.data + CAPTURE_TOKEN_AT;
    const bool is_first = call_starts_unit(record.data[CALL_FLAGS_AT]);
    struct open_unit *u = unit_of(c, record);

    if (u != NULL && u->has_calls) {
        if (!is_first || !open_unit_is_displaced(u, token))
            return u;
        displace(c, u);
        u = NULL;
    }
    if (!is_first && find_ended(c, token) != NULL)
        inspect_problem(c->in, PROBLEM_HOLE, "a unit has another call, just after its outcome");
    if (u == NULL)
        u = start_unit(c, record);
    u->has_calls = true;
    u->is_partial = !is_first;
    return u;
}

static void read_call(struct census *c, struct span record)
{
    const uint8_t flags = record.data[CALL_FLAGS_AT];
    const bool is_first = flags & CALL_FIRST_RECORD;
    struct open_unit *const u = unit_for_call(c, record);
    const char *fault = NULL;

    if (is_first || !u->inside_call || (flags & CALL_ERROR_LOG))
        drop_pieces(c, u);
    open_unit_note_piece(u, flags, 0);
    if (flags & CALL_ERROR_LOG)
        return;
    if (is_first && !u->inside_call)
        fault = read_whole_call(c, record, u);
    else if (is_first || u->pieces.elements.data != NULL)
        fault = read_piece(c, record, u);
    if (UNLIKELY(fault != NULL))
        meet_fault(c, fault);
}

static void read_savepoint(struct census *c, struct span record)
{
    struct open_unit *u = unit_of(c, record);
    size_t at;

    if (u != NULL && u->outlived_run) {
        displace(c, u);
        u = NULL;
    }
    if (u == NULL)
        u = start_unit(c, record);

    const enum savepoint_effect effect = savepoint_effect_on(u, record, &at);
    if (effect == SAVEPOINT_ROLL_BACK) {
        c->rolled_back_changes +=
            u->state.change_count - u->savepoints.items[at].state.change_count;
        open_unit_roll_back(u, at);
    } else if (effect == SAVEPOINT_SET) {
        open_unit_set_savepoint(u, record, at);
    } else {
        open_unit_set_flaw(u, FLAW_UNKNOWN_SAVEPOINT, 0);
    }
}

static void read_capture(struct census *c, struct span record)
{
    const uint8_t subcode = record.data[LOG_SUBCODE_AT];
    const size_t size = record.size - LOG_SUFFIX_BYTES;
    const bool is_savepoint = subcode == CAPTURE_SETS || subcode == CAPTURE_ROLS;

    if (subcode == CAPTURE_CHANGE && size >= CALL_KNOWN_BYTES) {
        read_call(c, record);
    } else if (is_savepoint && size >= CAPTURE_SAVEPOINT_AT + sizeof(uint32_t)) {
        read_savepoint(c, record);
    } else if (subcode == CAPTURE_JOB_END && size >= CAPTURE_PREFIX_BYTES) {
        struct open_unit *const u = unit_of(c, record);

        if (u != NULL)
            end_unit(c, u, FATE_COMMITTED);
    } else if (subcode == CAPTURE_CHANGE || is_savepoint || subcode == CAPTURE_JOB_END) {
        meet_fault(c, "an X'99' record is too short for its header");
    }
}

/* ---- Sync points ---- */

static void check_ended(struct census *c, struct span record, enum sync_kind kind)
{
    const uint8_t *const token = token_as_learned(&c->finder, kind, record);
    void *found = token != NULL ? find_ended(c, token) : NULL;

    if (token == NULL && !token_search(&c->finder, kind, record, find_ended, c, &found))
        return;

    struct ended_unit *const e = found;
    if (e == NULL || !e->is_undone)
        return;
    if (kind != SYNC_STARTED)
        inspect_problem(c->in, PROBLEM_HOLE,
                        "a unit commits, just after it was aborted or its program ended");
    *e = (struct ended_unit){0};
}

static void read_sync_point(struct census *c, struct span record, enum sync_kind kind)
{
    const bool commits = kind <= SYNC_FAST_PATH_COMMIT;
    void *found = NULL;

    c->saw_sync_commit |= commits;
    if (c->open.count > 0 && (kind != SYNC_STARTED || c->outliving_count > 0) &&
        !token_find(&c->finder, kind, record, find_open, c, &found)) {
        if (kind <= SYNC_BACKED_OUT)
            meet_fault(c, "a sync point names two open units");
        return;
    }

    struct open_unit *const u = found;
    if (u == NULL) {
        if ((commits || kind == SYNC_STARTED) &&
            c->unit_counts[FATE_ABORTED] + c->unit_counts[FATE_UNRESOLVED] > 0)
            check_ended(c, record, kind);
        return;
    }
    c->last.has_unit = true;
    memcpy(c->last.token, u->token, LOG_TOKEN_BYTES);

    const enum sync_effect effect = sync_effect_on(u, kind, c->in->is_batch);
    if (effect == IS_COMMITTED || effect == IS_ABORTED) {
        end_unit(c, u, commits ? FATE_COMMITTED : FATE_ABORTED);
    } else if (effect == IS_PREPARED) {
        u->is_prepared = true;
    } else if (effect == IS_DISPLACED) {
        displace(c, u);
        *ended_slot(c, c->last.token) =
            (struct ended_unit){0}; /* The next commit is the new one's. */
    } else if (effect == IS_ORPHANED) {
        abandon(c, u, "a unit's program ends with no commit or abort");
    }
}

void census_read(struct census *c, struct span record)
{
    const uint8_t code = record.data[LOG_CODE_AT];
    const enum sync_kind kind = sync_kind_of(record);

    c->last = (struct reading){0};
    if (code == LOG_CAPTURE) {
        read_capture(c, record);
    } else if (kind != SYNC_NONE) {
        read_sync_point(c, record, kind);
    } else if (code == LOG_CHECKPOINT) {
        c->saw_checkpoint = true;
        if (c->in->is_batch && c->open.count > 0)
            end_unit(c, open_units_oldest(&c->open), FATE_COMMITTED);
    }
}
