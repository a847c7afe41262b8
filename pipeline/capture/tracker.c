#include "pipeline/capture/tracker_parts.h"

#define WANTED 0x100

/* Nearly all of a real log is records of other types, in an order that no processor can predict.
 * So one test passes them by. With WANTED go the bits that every subcode of interest has. */
static const uint16_t interests[UINT8_MAX + 1] = {
    [LOG_CAPTURE] = WANTED,
    [LOG_COMMIT] = WANTED | COMMIT_FLAGS,
    [LOG_ABORT] = WANTED,
    [LOG_FAST_PATH] = WANTED | (FAST_PATH_COMMIT & FAST_PATH_ABORT),
    [LOG_BACKOUT] = WANTED | BACKOUT_ENDS,
    [LOG_SYNC_PHASE] = WANTED | (SYNC_UNIT_STARTS & SYNC_PHASE_1_ENDS & SYNC_IN_DOUBT),
    [LOG_PROGRAM_END] = WANTED,
    [LOG_CPIC_PROGRAM] = WANTED | LOG_PROGRAM_END,
    [LOG_CHECKPOINT] = WANTED,
    [LOG_ACCOUNTING] = WANTED,
    [LOG_PADDING] = WANTED,
};

static inline bool is_of_interest(struct span record)
{
    return (interests[record.data[LOG_CODE_AT]] & ~record.data[LOG_SUBCODE_AT]) == WANTED;
}

static_assert(COUNT_OF(((struct member_restart *)0)->token_offsets) == SYNC_FAST_PATH_ABORT + 1,
              "a restart point keeps what was learned of each outcome");

void tracker_init(struct tracker *t, struct trail *trail, struct packer *packer,
                  struct store *store, struct source_status *status)
{
    const struct capture_conf *const conf = trail->conf;

    *t = (struct tracker){
        .conf = conf,
        .source = trail->source,
        .trail = trail,
        .packer = packer,
        .counter = packer->counter,
        .status = status,
        .replay_end = packer->restart.settled,
        .last = position_is_zero(&conf->until) ? position_after_clock(UINT64_MAX) : conf->until,
        .early_clock = MAX(packer->restart.settled.clock, conf->from.clock),
        .watched_lsn = UINT64_MAX,
        .run_clock = packer->restart.run_clock,
    };
    open_units_init(&t->open, store);
    memcpy(t->finder.offsets, packer->restart.token_offsets, sizeof packer->restart.token_offsets);

    t->ending_clock = t->last.clock;
    if (conf->end != NULL) {
        t->end = restart_member(conf->end, &t->source->name);
        t->finished = t->end == NULL || log_mark_compare(t->end->settled, t->replay_end) <= 0;
        if (position_compare_units(&conf->end->released, &t->last) < 0)
            t->last = conf->end->released;
    }
    if (t->end != NULL) {
        t->ending_clock = MIN(t->ending_clock, t->end->settled.clock);
        t->watched_lsn = t->end->settled.lsn;
    }
    tracker_watch_skips(t);
}

void tracker_destroy(struct tracker *t)
{
    open_units_destroy(&t->open);
    call_reader_free(&t->calls);
}

/* ---- Restart points ---- */

void tracker_draw_restart(struct tracker *t)
{
    const struct open_unit *const oldest = open_units_oldest(&t->open);
    struct member_restart *const restart = &t->packer->restart;
    struct log_point begin = oldest != NULL ? oldest->begin : t->settled;

    if (tracker_has_hole(t) || begin.mark.clock == 0)
        return;
    /* Whoever starts here must see for itself that the run was closed. */
    if (trail_is_closed(t->trail) && log_mark_compare(t->trail->closing.mark, begin.mark) < 0)
        begin = t->trail->closing;
    if (t->contradicted != NULL && log_mark_compare(t->contradicted->begin.mark, begin.mark) < 0)
        begin = t->contradicted->begin;
    /* The capture that it catches up with may still name an earlier record, in a log that must not
     * have been released meanwhile. */
    if (t->end != NULL && log_mark_compare(t->end->begin, begin.mark) < 0 &&
        log_mark_compare(t->end->begin, restart->begin) >= 0)
        begin = (struct log_point){t->end->begin, t->end->begin_offset};
    /* Having backed up to an earlier log, it can do without that until it is level again. */
    if (t->turn == NULL && log_mark_compare(t->trail->origin, restart->origin) < 0) {
        if (log_mark_compare(begin.mark, restart->begin) < 0)
            begin = (struct log_point){restart->begin, restart->begin_offset};
        else
            restart->origin = t->trail->origin;
    }
    restart->begin = begin.mark;
    restart->begin_offset = begin.offset;
    restart->run_clock = MAX(restart->run_clock, t->run_clock);
    if (log_mark_compare(t->settled.mark, restart->settled) > 0)
        restart->settled = t->settled.mark;
    if (t->turn != NULL && restart->settled.clock != 0) /* A job is read again from its start. */
        restart->begin = restart->settled;
    memcpy(restart->token_offsets, t->finder.offsets, sizeof restart->token_offsets);
}

bool tracker_flush(struct tracker *t)
{
    tracker_draw_restart(t);
    return packer_flush(t->packer);
}

/* ---- Opening and closing units ---- */

static void undo(struct tracker *t, struct open_unit *u)
{
    if (u->has_calls && counts(t)) {
        t->status->aborted_units++;
        t->status->aborted_changes += u->state.change_count;
        count_unit(t, u, ENDING_ABORTED);
    }
    close_unit(t, u, OUTCOME_UNDONE);
}

void tracker_abandon(struct tracker *t, struct span record, struct open_unit *u, const char *why)
{
    if (u->has_calls && counts(t))
        tracker_warn_unresolved(t, records_where(&t->trail->records, record), u, why);
    undo(t, u);
}

void tracker_end_job(struct tracker *t, const char *path)
{
    struct open_unit *const u = open_units_oldest(&t->open);

    if (u == NULL)
        return;
    if (u->has_calls && counts(t))
        tracker_warn_unresolved(t, where_file(path), u, "its job ended abnormally");
    undo(t, u);
}

/* All of a header but its size. */
ALWAYS_INLINE void describe(const struct tracker *t, const struct open_unit *u, struct unit *header)
{
    header->first.clock = t->trail->mark.clock;
    header->first.member = t->source->name;
    header->first.lsn = t->trail->mark.lsn;
    header->first.index = 1;
    header->first.fraction = 0;
    memcpy(header->token, u->token, TOKEN_BYTES);
    header->change_count = (uint32_t)u->state.change_count;
    header->flags = t->unit_flags;
}

COLD static bool pack_slowly(struct tracker *t, const struct open_unit *u, struct error *err)
{
    struct unit header = {0};

    describe(t, u, &header);
    tracker_draw_restart(t);
    t->packer->log_path = t->trail->records.file.path;
    return packer_add(t->packer, &header, t->trail->mark.stck, t->open.store, &u->changes, err);
}

ALWAYS_INLINE bool pack(struct tracker *t, const struct open_unit *u, struct error *err)
{
    const struct buffer *const tail = &u->changes.tail;

    t->status->committed_units++;
    t->status->committed_changes += u->state.change_count;
    count_unit(t, u, ENDING_COMMITTED);
    if (UNLIKELY(u->changes.chunks.count > 0 || !packer_has_room(t->packer, tail->size)))
        return pack_slowly(t, u, err);

    struct unit header;
    describe(t, u, &header);
    bypass_entries(packer_place(t->packer, &header, tail->size, t->trail->mark.stck),
                   buffer_span(tail));
    return true;
}

enum timing { TIMING_EARLY, TIMING_WANTED, TIMING_LATE };

/* Of a unit that commits at the last record read. */
ALWAYS_INLINE enum timing timing_of(const struct tracker *t, bool is_whole)
{
    const uint64_t clock = t->trail->mark.clock;

    if (LIKELY(clock > t->early_clock && clock < t->last.clock))
        return TIMING_WANTED;

    const struct position position = {clock, t->source->name, t->trail->mark.lsn};
    const bool from_drops_it = !(t->conf->follow && is_whole); /* See capture_conf.from. */
    if (tracker_is_replaying(t) ||
        (from_drops_it && position_compare_units(&position, &t->conf->from) <= 0))
        return TIMING_EARLY;
    return position_compare_units(&position, &t->last) > 0 ? TIMING_LATE : TIMING_WANTED;
}

/* For a unit that is wanted, but is not known in full. */
COLD static bool meet_hole(struct tracker *t, struct span record, struct open_unit *u,
                           struct error *err)
{
    if (u->inside_call)
        set_flaw(t, u, FLAW_LOST_PIECE);
    if (tracker_is_skipped_rest(t, u)) {
        tracker_warn_skipped(t, record, u);
        count_unit(t, u, ENDING_SKIPPED);
    } else if (u->is_partial && t->source->skip_partial) {
        t->status->partial_units++;
        count_unit(t, u, ENDING_SKIPPED);
    } else if (u->is_partial) {
        tracker_draw_restart(t);
        counter_close(t->counter);
        tracker_note_partial(t, record, u);
    } else if (u->state.change_count > UINT32_MAX) {
        return tracker_refuse(t, record, "Have the program take checkpoints.", u->token,
                              "is over the limit of 4,294,967,295 changes", err);
    } else if (!tracker_has_hole(t)) {
        return tracker_refuse_flaw(t, record, u, err);
    }
    return true;
}

ALWAYS_INLINE bool commit(struct tracker *t, struct span record, struct open_unit *u,
                          struct error *err)
{
    const bool is_whole = open_unit_is_whole(u) && u->state.change_count <= UINT32_MAX;
    const enum timing timing = timing_of(t, is_whole);

    if (UNLIKELY(timing == TIMING_LATE)) {
        /* One that would give nothing need not keep a capture from reaching its end. */
        t->finished = is_whole ? u->state.change_count > 0
                               : !(u->is_partial && t->source->skip_partial) &&
                                     !tracker_is_skipped_rest(t, u);
        if (t->finished)
            return false;
    } else if (LIKELY(timing == TIMING_WANTED)) {
        if (UNLIKELY(!is_whole)
                ? !meet_hole(t, record, u, err)
                : u->state.change_count > 0 && !tracker_has_hole(t) && !pack(t, u, err))
            return false;
    }
    close_unit(t, u, OUTCOME_COMMITTED);
    trail_point(t->trail, &t->settled);
    return true;
}

/* ---- Sync points ---- */

static bool read_job_end(struct tracker *t, struct span record, struct error *err)
{
    if (record.size < CAPTURE_PREFIX_BYTES + LOG_SUFFIX_BYTES)
        return tracker_refuse_call(t, record, "it is too short for its prefix", err);

    struct open_unit *const u = unit_of(t, record.data + CAPTURE_TOKEN_AT);
    const struct open_unit *const oldest = open_units_oldest(&t->open);
    if (oldest != u && !tracker_check_not_batch(t, record, oldest, err))
        return false;
    if (u != NULL && !commit(t, record, u, err))
        return false;
    if (t->source->batch)
        trail_note_closing(t->trail);
    return true;
}

/* In an online log it is a BMP's, and names no unit. */
static bool read_job_checkpoint(struct tracker *t, struct span record, struct error *err)
{
    struct open_unit *const u = open_units_oldest(&t->open);

    if (!t->seems_online || !u->has_calls || !counts(t))
        return commit(t, record, u, err);
    tracker_refuse_online(
        t, record, u,
        "is open at a checkpoint, though the log has commit records, unlike a batch job's", err);
    return false;
}

static inline void *find_open(void *context, const uint8_t *token)
{
    return *open_units_link(&((struct tracker *)context)->open, token);
}

static void *find_undone(void *context, const uint8_t *token)
{
    return recent_outcome(context, token) == OUTCOME_UNDONE ? closed_slot(context, token) : NULL;
}

/* If a partial backout also wrote an abort record, the unit's earlier changes would be lost. */
static bool check_undone(struct tracker *t, struct span record, enum sync_kind kind,
                         struct error *err)
{
    void *found;

    if (!token_find(&t->finder, kind, record, find_undone, t, &found) || found == NULL)
        return true;

    struct closed_unit *const closed = found;
    if (kind != SYNC_STARTED && counts(t)) {
        t->contradicted = closed;
        return tracker_refuse(t, record, tracker_misfit_hint, closed->token,
                              "commits, just after it was aborted or its program ended", err);
    }
    closed->outcome = OUTCOME_NONE;
    t->undone_count--;
    return true;
}

static bool read_sync_point(struct tracker *t, struct span record, enum sync_kind kind,
                            struct error *err)
{
    const bool commits = kind <= SYNC_FAST_PATH_COMMIT;
    void *found = NULL;

    t->saw_sync_commit |= commits;
    if (t->open.count > 0 && (kind != SYNC_STARTED || t->outliving_count > 0) &&
        !token_find(&t->finder, kind, record, find_open, t, &found))
        return kind > SYNC_BACKED_OUT || tracker_is_replaying(t) ||
               tracker_refuse(t, record, tracker_misfit_hint, ((struct open_unit *)found)->token,
                              "and another open unit are both named by one sync point", err);

    struct open_unit *const u = found;
    if (u == NULL)
        return t->undone_count == 0 || (!commits && kind != SYNC_STARTED) ||
               check_undone(t, record, kind, err);

    const enum sync_effect effect = sync_effect_on(u, kind, t->source->batch);
    if (effect == IS_COMMITTED) {
        t->seems_online = true;
        return commit(t, record, u, err);
    }
    if (effect == IS_PREPARED) {
        u->is_prepared = true;
    } else if (effect == IS_DISPLACED) {
        tracker_abandon(t, record, u, "another unit starts with its token");
        remember(t, u, OUTCOME_NONE);
    } else if (effect == IS_ORPHANED) {
        tracker_abandon(t, record, u, "its program ended with no commit or abort");
    } else if (effect == IS_ABORTED) {
        undo(t, u);
    }
    return true;
}

/* Tokens and LSNs start again, and so may a new release of IMS. */
COLD static void meet_cold_start(struct tracker *t, struct span record)
{
    struct open_unit *next;

    (void)tracker_honour_skips(t, record); /* It may have been lost in a gap. */
    t->run_clock = t->trail->mark.clock;
    for (struct open_unit *u = open_units_oldest(&t->open); u != NULL; u = next) {
        next = TAILQ_NEXT(u, by_age);
        if (!open_unit_outlives_cold_start(u, t->source->batch)) {
            tracker_abandon(t, record, u,
                            t->source->batch ? "its job ended abnormally" : "IMS was cold started");
        } else if (!u->outlived_run) {
            u->outlived_run = true;
            t->outliving_count++;
        }
    }
    memset(t->closed, 0, sizeof t->closed);
    memset(t->finder.offsets, 0, sizeof t->finder.offsets);
    call_reader_free(&t->calls);
    t->undone_count = 0;
}

static bool read_rare_record(struct tracker *t, struct span record, struct error *err)
{
    const uint8_t code = record.data[LOG_CODE_AT];
    const uint8_t subcode = record.data[LOG_SUBCODE_AT];

    if (t->turn != NULL) /* Another job may have had the last turn. */
        counter_note_file(t->counter, t->settled.mark);
    if (code == LOG_CAPTURE && (subcode == CAPTURE_SETS || subcode == CAPTURE_ROLS))
        return tracker_read_savepoint(t, record, err);
    if (code == LOG_CAPTURE && subcode == CAPTURE_JOB_END)
        return read_job_end(t, record, err);
    if (code == LOG_CHECKPOINT) {
        t->saw_checkpoint = true;
        if (t->source->batch && t->open.count > 0)
            return read_job_checkpoint(t, record, err);
    } else if (code == LOG_ACCOUNTING) {
        trail_note_closing(t->trail);
    } else if (code == LOG_PADDING) {
        trail_note_padding(t->trail);
    }
    return true;
}

static inline bool is_call(struct span record)
{
    return load_be16(record.data + LOG_CODE_AT) == (LOG_CAPTURE << 8 | CAPTURE_CHANGE);
}

ALWAYS_INLINE bool read_call(struct tracker *t, struct span record, struct error *err)
{
    if (UNLIKELY(record.size < CALL_RECORD_BYTES_MIN))
        return tracker_refuse_call(t, record, "it is too short for its header", err);

    struct open_unit *u = unit_of(t, record.data + CAPTURE_TOKEN_AT);
    if (UNLIKELY(call_starts_unit(record.data[CALL_FLAGS_AT]) || u == NULL || !u->has_calls) &&
        (u = tracker_begin_calls(t, record, u, err)) == NULL)
        return false;
    if (UNLIKELY(!is_whole_call(record, u) ||
                 !call_shapes_store(&t->shapes, &t->calls, record, &u->changes.tail)))
        return tracker_decode_call(t, record, u, err);
    u->state.change_count++;
    return holding_grew(t->open.store, &u->changes, err);
}

ALWAYS_INLINE bool read_record(struct tracker *t, struct span record, struct error *err)
{
    if (is_call(record))
        return read_call(t, record, err);

    const enum sync_kind kind = sync_kind_of(record);
    return kind != SYNC_NONE ? read_sync_point(t, record, kind, err)
                             : read_rare_record(t, record, err);
}

/* ---- The loop ---- */

/* For a record near a skip, or the end of what is wanted. */
bool tracker_read_watched(struct tracker *t, struct span record, struct error *err)
{
    const struct log_mark mark = t->trail->mark;
    const bool is_end =
        t->end != NULL && log_id_equal(log_mark_id(mark), log_mark_id(t->end->settled));

    t->finished = (!position_is_zero(&t->conf->until) && mark.clock > t->conf->until.clock) ||
                  (t->end != NULL && !is_end && log_mark_compare(mark, t->end->settled) > 0);
    if (t->finished || (tracker_honour_skips(t, record) && !read_record(t, record, err)))
        return false;
    trail_point(t->trail, &t->settled);
    t->finished = is_end;
    return !is_end;
}

COLD static bool meet_watched(struct tracker *t, struct span record, struct error *err)
{
    return t->turn != NULL ? tracker_offer_turn(t, record, err)
                           : tracker_read_watched(t, record, err);
}

/* The restart point names the first record at once, so that it is known where reading began. */
COLD static bool meet_first_record(struct tracker *t, struct span record, struct error *err)
{
    if (t->packer->restart.begin.clock != 0)
        return true;
    if (!tracker_check_reach(t, record, err))
        return false;
    t->packer->restart.origin = t->packer->restart.begin = t->trail->mark;
    t->packer->restart.begin_offset = trail_offset(t->trail);
    t->packer->restart.run_clock = t->run_clock = t->trail->mark.clock;
    return packer_flush(t->packer);
}

static enum trail_step read_records(struct tracker *t, struct error *err)
{
    struct trail *const c = t->trail;

    for (;;) {
        struct span record;

        if (UNLIKELY(!trail_take(c, &record))) {
            if (c->record_count > 0)
                trail_point(c, &t->settled);

            struct span found; /* So that `record` can stay in registers. */
            const enum trail_step step = trail_advance(c, &found, err);
            if (step > TRAIL_COLD_START)
                return step;
            record = found;
            if (t->turn == NULL || log_mark_compare(c->mark, t->turn->until) < 0)
                counter_note_file(t->counter, t->settled.mark);
            if (step == TRAIL_COLD_START)
                meet_cold_start(t, record);
            if (c->record_count == 1 && !meet_first_record(t, record, err))
                return TRAIL_FAILED;
        }
        if (UNLIKELY(c->mark.clock >= t->watched_clock || c->mark.lsn == t->watched_lsn)
                ? !meet_watched(t, record, err)
                : (is_call(record) || is_of_interest(record)) && !read_record(t, record, err))
            return t->finished ? TRAIL_END : TRAIL_FAILED;
    }
}

enum trail_step tracker_read(struct tracker *t, struct error *err)
{
    const enum trail_step step = t->finished ? TRAIL_END : read_records(t, err);
    const struct open_unit *const oldest = open_units_oldest(&t->open);

    tracker_warn_of_layout(t);
    t->status->oldest_open_stck = oldest != NULL ? oldest->begin.mark.stck : 0;
    if (oldest != NULL)
        memcpy(t->status->oldest_open_token, oldest->token, TOKEN_BYTES);
    if (step == TRAIL_BREATH || !tracker_has_hole(t))
        return step;
    tracker_explain_partial(t, err);
    return TRAIL_FAILED;
}
