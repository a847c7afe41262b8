#include "server/tools/inspect_units.h"

#include <stdlib.h>

#define FOLLOWED_UNITS_MAX 100000
#define SEGMENT_TYPES_MAX 65536
#define SAVEPOINTS_KEPT 16 /* IMS allows nine. */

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

COLD static void note_holes(struct census *c, const struct open_unit *u)
{
    c->partial_units += u->is_partial;
    if (u->is_partial)
        inspect_problem(c->in, PROBLEM_HOLE, "a unit commits whose beginning is not in these logs");
    else if (u->inside_call || u->state.flaw == FLAW_LOST_PIECE)
        inspect_problem(c->in, PROBLEM_HOLE, "a unit commits with a piece of a call missing");
    else if (u->state.flaw == FLAW_ERROR_LOG)
        inspect_problem(c->in, PROBLEM_HOLE,
                        "a unit commits with a call whose data IMS could not log (ERROR_LOG)");
    else if (u->state.flaw == FLAW_UNKNOWN_SAVEPOINT)
        inspect_problem(c->in, PROBLEM_HOLE, "a unit commits after a ROLS with no SETS");
}

static void end_unit(struct census *c, struct open_unit *u, enum fate fate)
{
    if (fate == FATE_COMMITTED && (u->is_partial || u->inside_call || u->state.flaw != FLAW_NONE))
        note_holes(c, u);
    if (u->has_calls && !c->in->is_batch) {
        struct ended_unit *const e = ended_slot(c, u->token);

        memcpy(e->token, u->token, LOG_TOKEN_BYTES);
        e->is_undone = fate != FATE_COMMITTED;
    }
    c->unit_counts[fate] += u->has_calls;
    c->change_counts[fate] += u->state.change_count;
    drop_pieces(c, u);
    open_units_remove(&c->open, u);
}

COLD static void abandon(struct census *c, struct open_unit *u, const char *why)
{
    if (u->has_calls)
        inspect_problem(c->in, PROBLEM_NOTE, why);
    end_unit(c, u, FATE_UNRESOLVED);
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
        if (!u->is_prepared)
            abandon(c, u, "a unit has no outcome before the log starts again");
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
    const uint8_t starts = CALL_FIRST_IN_UNIT | CALL_FIRST_RECORD;
    const uint8_t *const token = record.data + CAPTURE_TOKEN_AT;
    const bool is_first = (record.data[CALL_FLAGS_AT] & starts) == starts;
    struct open_unit *u = unit_of(c, record);

    if (u != NULL && u->has_calls) {
        if (!is_first || u->state.change_count == 0 ||
            memcmp(u->token, token, sizeof u->token) != 0)
            return u;
        abandon(c, u, "a unit has no outcome before another starts with its token");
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
    if (u->inside_call == is_first)
        u->state.flaw = FLAW_LOST_PIECE;
    u->inside_call = !(flags & CALL_LAST_RECORD);

    if (flags & CALL_ERROR_LOG)
        u->state.flaw = FLAW_ERROR_LOG;
    else if (is_first && !u->inside_call)
        fault = read_whole_call(c, record, u);
    else if (is_first || u->pieces.elements.data != NULL)
        fault = read_piece(c, record, u);
    if (UNLIKELY(fault != NULL))
        meet_fault(c, fault);
}

static void read_savepoint(struct census *c, struct span record)
{
    const uint32_t token = load_be32(record.data + CAPTURE_SAVEPOINT_AT);
    const bool is_rols = record.data[LOG_SUBCODE_AT] == CAPTURE_ROLS;
    struct open_unit *const u = unit_of(c, record) ?: start_unit(c, record);
    struct savepoint *const all = u->savepoints.items;
    size_t at = 0;

    while (at < u->savepoints.count && all[at].token != token)
        at++;
    if (is_rols && at < u->savepoints.count) {
        c->rolled_back_changes += u->state.change_count - all[at].state.change_count;
        u->state = all[at].state;
        u->inside_call = false;
        u->savepoints.count = at + 1;
    } else if (is_rols && u->has_calls) {
        u->state.flaw = FLAW_UNKNOWN_SAVEPOINT;
    } else {
        u->savepoints.count = at;
        if (at == SAVEPOINTS_KEPT)
            memmove(all, all + 1, --u->savepoints.count * sizeof *all);
        *LIST_ADD(&u->savepoints) = (struct savepoint){.token = token, .state = u->state};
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
    if (c->open.count > 0 && kind != SYNC_STARTED &&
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
    if (kind <= SYNC_BACKED_OUT)
        end_unit(c, u, commits ? FATE_COMMITTED : FATE_ABORTED);
    else if (kind == SYNC_PREPARED)
        u->is_prepared = true;
    else if (kind == SYNC_PROGRAM_ENDED && !u->is_prepared && !c->in->is_batch)
        abandon(c, u, "a unit's program ends with no commit or abort");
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

/* ---- The summary ---- */

static json_t *list_open_units(struct census *c)
{
    json_t *const list = json_array();
    const struct open_unit *u;

    TAILQ_FOREACH (u, &c->open.by_age, by_age) {
        c->unit_counts[FATE_OPEN] += u->has_calls;
        c->change_counts[FATE_OPEN] += u->state.change_count;
        if (!u->has_calls || json_array_size(list) == LISTED_MAX)
            continue;
        json_array_append_new(list, json_pack("{ss so* so* so sb}", "token",
                                              text_hex(span_of(u->token, sizeof u->token)).text,
                                              "first_lsn", inspect_lsn(c->in, u->begin.mark.lsn),
                                              "first_time", inspect_time(c->in, u->begin.mark.stck),
                                              "changes", json_count(u->state.change_count),
                                              "prepared", u->is_prepared));
    }
    return inspect_private(c->in, list);
}

static json_t *count_fates(const uint64_t *counts, const char *other, uint64_t other_count)
{
    return json_pack("{so so so so so}", "committed", json_count(counts[FATE_COMMITTED]), "aborted",
                     json_count(counts[FATE_ABORTED]), "unresolved",
                     json_count(counts[FATE_UNRESOLVED]), "open", json_count(counts[FATE_OPEN]),
                     other, json_count(other_count));
}

static int compare_segments(const void *left, const void *right)
{
    const struct segment_count *const *const a = left;
    const struct segment_count *const *const b = right;

    return memcmp((*a)->names, (*b)->names, sizeof(*a)->names);
}

static json_t *list_segments(struct census *c)
{
    json_t *const list = json_array();

    if (c->segments.count > 1 && !c->in->is_report) /* Even their order tells of the names. */
        qsort(c->segments.items, c->segments.count, sizeof *c->segments.items, compare_segments);
    for (size_t i = 0; i < c->segments.count; i++) {
        const struct segment_count *const s = c->segments.items[i];

        json_array_append_new(
            list, json_pack("{so so so so so}", "database",
                            inspect_name(c->in, "database", s->names[0].bytes), "segment",
                            inspect_name(c->in, "segment", s->names[1].bytes), "inserts",
                            json_count(s->inserts), "updates", json_count(s->updates), "deletes",
                            json_count(s->deletes)));
    }
    return list;
}

static json_t *list_learned(const struct census *c)
{
    static const char *const tokens[SYNC_NONE] = {
        "commit_token_at",          "fast_path_commit_token_at", "abort_token_at",
        "fast_path_abort_token_at", "other_abort_token_at",      "backout_token_at",
        "prepared_token_at",        "started_token_at",          "program_end_token_at",
    };
    json_t *const learned = json_object();

    if (c->calls.field_count > 0) {
        json_set(learned, "data_offset_at", json_count(c->calls.fields[0].at));
        json_set(learned, "data_offset_base", json_count(c->calls.fields[0].base));
    }
    json_set(learned, "data_offset_candidates", json_count(c->calls.field_count));
    if (c->calls.physical_function_at != 0)
        json_set(learned, "physical_function_at", json_count(c->calls.physical_function_at));
    for (size_t kind = 0; kind < SYNC_NONE; kind++)
        if (c->finder.offsets[kind] != 0)
            json_set(learned, tokens[kind], json_count(c->finder.offsets[kind]));
    json_set(learned, "token_moves", json_count(c->finder.moves));
    json_set(learned, "guessed_functions", json_count(c->calls.guessed_functions));
    json_set(learned, "unknown_elements", json_count(c->calls.unknown_elements));
    return learned;
}

void census_summarise(struct census *c, json_t *log)
{
    json_t *const open = list_open_units(c);

    if (c->saw_checkpoint && !c->saw_sync_commit && !c->in->is_batch && c->segments.count > 0)
        inspect_problem(c->in, PROBLEM_NOTE,
                        "the log has checkpoints and no commit records: for a DL/I batch job, say "
                        "--batch");
    json_set(log, "segments", list_segments(c));
    json_set(log, "changes", count_fates(c->change_counts, "rolled_back", c->rolled_back_changes));
    json_set(log, "units", count_fates(c->unit_counts, "committed_partial", c->partial_units));
    json_set(log, "open_units", open);
    json_set(log, "learned", list_learned(c));
}
