/* Decides which unit is next, and tells the board what the merge waits for. */
#include "base/clock.h"
#include "pipeline/capture/merge_parts.h"

#include <stdlib.h>

static bool is_same_commit(const struct unit *a, const struct unit *b)
{
    return b != NULL && a->first.clock == b->first.clock && a->first.lsn == b->first.lsn &&
           !(a->flags & UNIT_ROWS) && memcmp(a->token, b->token, sizeof a->token) == 0;
}

COLD static bool refuse_same_log(struct merge *m, const struct unit *a, const struct unit *b)
{
    struct error err;

    error_fill(&err, ERROR_INPUT, NOWHERE,
               "Give all the logs of one IMS system, dual copies too, under one source name.",
               "sources %s and %s hold the same log: both have the unit at %s",
               member_name_text(&a->first.member).text, member_name_text(&b->first.member).text,
               position_text(&a->first).text);
    return merge_flush(m) && merge_end(m, NULL, &err);
}

/* The next thing that may happen, and what limits it. */
struct outlook {
    size_t inlet;              /* Of the earliest head, or NO_INLET. */
    const struct unit *second; /* The earliest of the other heads, or NULL. */
    uint64_t horizon;          /* No inlet without a head has a unit to come before this clock. */
    bool bounded;              /* There is such an inlet. */
    uint64_t late_horizon; /* The same, but an inlet whose log has just ended is past its end. */
};

/* The unit that a restart point lies inside comes again, and is not late. */
static bool is_late(const struct merge *m, const struct unit *u)
{
    const int order = position_compare_units(&u->first, &m->restart.released);

    return order < 0 || (order == 0 && m->split_inlet == NO_INLET &&
                         position_compare(&m->restart.released, &m->resumed) != 0);
}

/* A stopped source's late unit or failure waits until the source is put back. */
static bool is_set_aside(const struct merge *m, size_t inlet)
{
    const struct unit *const head = m->queues[inlet].head;

    return m->views[inlet].stopped &&
           (head != NULL ? is_late(m, head) : m->views[inlet].state == INLET_FAILED);
}

static bool may_send_more(const struct merge *m, size_t inlet)
{
    return m->views[inlet].state != INLET_OUT && m->views[inlet].state != INLET_ENDED &&
           !is_set_aside(m, inlet);
}

static const struct unit *head_of(const struct merge *m, size_t inlet)
{
    return is_set_aside(m, inlet) ? NULL : m->queues[inlet].head;
}

static uint64_t inlet_horizon(const struct merge *m, size_t inlet)
{
    const struct inlet_view *const view = &m->views[inlet];
    const uint64_t settled_clock = m->restart.members[inlet].settled.clock;

    if (view->state == INLET_FAILED)
        return view->horizon;
    return view->state == INLET_DRY ? MAX(view->horizon, settled_clock) : settled_clock;
}

/* Admitted units have the clock of the last one released, which may be the last record of its
 * log. They need not wait for the next, unless that member's clock has been set back. */
static uint64_t inlet_late_horizon(const struct merge *m, size_t inlet)
{
    const struct log_mark settled = m->restart.members[inlet].settled;
    const bool moves_on =
        m->views[inlet].state == INLET_DRY && stck_to_ordered(settled.stck) == settled.clock;

    return MAX(inlet_horizon(m, inlet), settled.clock + moves_on);
}

static bool is_before(const struct unit *a, const struct unit *b)
{
    return b == NULL || position_compare_units(&a->first, &b->first) < 0;
}

static struct outlook look_ahead(struct merge *m)
{
    struct outlook o = {.inlet = NO_INLET, .horizon = UINT64_MAX, .late_horizon = UINT64_MAX};
    const struct unit *first = NULL;

    for (size_t inlet = 0; inlet < m->inlet_count; inlet++) {
        if (m->queues[inlet].head == NULL)
            merge_find_head(m, inlet);

        const struct unit *const head = head_of(m, inlet);
        if (head == NULL) {
            if (!may_send_more(m, inlet))
                continue;
            o.bounded = true;
            o.horizon = MIN(o.horizon, inlet_horizon(m, inlet));
            o.late_horizon = MIN(o.late_horizon, inlet_late_horizon(m, inlet));
        } else if (is_before(head, first)) {
            o.second = first;
            o.inlet = inlet;
            first = head;
        } else if (is_before(head, o.second)) {
            o.second = head;
        }
    }
    return o;
}

/* Rows come before every member's units, whatever those turn out to be. */
static bool is_clear(const struct outlook *o, const struct unit *u)
{
    return is_before(u, o->second) && !is_same_commit(u, o->second) &&
           (!o->bounded || u->first.clock < o->horizon || (u->flags & UNIT_ROWS) ||
            (position_is_late(&u->first) && u->first.clock < o->late_horizon));
}

/* Releases what one inlet can before another must be looked at. False if that is nothing. */
static bool release_some(struct merge *m)
{
    if (m->split_inlet != NO_INLET) {
        merge_find_head(m, m->split_inlet);
        return m->queues[m->split_inlet].head != NULL && merge_pass_parcel(m, m->split_inlet);
    }

    const struct outlook o = look_ahead(m);
    if (o.inlet == NO_INLET)
        return false;

    const struct queue *const q = &m->queues[o.inlet];
    if (is_late(m, q->head))
        return merge_meet_late_unit(m, o.inlet);
    if (is_same_commit(q->head, o.second))
        return refuse_same_log(m, q->head, o.second);
    if (!is_clear(&o, q->head))
        return false;
    if (q->head_number == 0 &&
        (q->parcel->is_indivisible || (!q->may_be_late && is_clear(&o, q->parcel->last_unit))))
        return merge_pass_parcel(m, o.inlet);
    while (merge_copy_head(m, o.inlet))
        if (q->head == NULL || q->may_be_late || !is_clear(&o, q->head))
            return true;
    return false;
}

/* The failed inlet whose failure is next in order, once no reader can add to what comes before. */
static size_t due_failure(const struct merge *m)
{
    size_t failed = NO_INLET;

    if (m->split_inlet != NO_INLET)
        return m->views[m->split_inlet].state == INLET_FAILED ? m->split_inlet : NO_INLET;
    for (size_t inlet = 0; inlet < m->inlet_count; inlet++)
        if (m->views[inlet].state == INLET_FAILED && !is_set_aside(m, inlet) &&
            (failed == NO_INLET || inlet_horizon(m, inlet) < inlet_horizon(m, failed)))
            failed = inlet;
    for (size_t inlet = 0; failed != NO_INLET && inlet < m->inlet_count; inlet++)
        if (m->views[inlet].state == INLET_BUSY && m->queues[inlet].head == NULL &&
            inlet_horizon(m, inlet) < inlet_horizon(m, failed))
            return NO_INLET;
    return failed;
}

static bool all_ended(const struct merge *m)
{
    for (size_t inlet = 0; inlet < m->inlet_count; inlet++)
        if (m->queues[inlet].head != NULL ||
            (m->conf->follow ? m->views[inlet].state != INLET_ENDED : may_send_more(m, inlet)))
            return false;
    return true;
}

/* The inlets that the earliest head, or a batch source's next record, waits for. */
static uint32_t holders(const struct merge *m)
{
    uint64_t clock = UINT64_MAX;
    uint32_t bits = 0;

    for (size_t inlet = 0; inlet < m->inlet_count; inlet++) {
        if (head_of(m, inlet) != NULL)
            clock = MIN(clock, head_of(m, inlet)->first.clock);
        else if (m->views[inlet].state == INLET_DRY && m->views[inlet].unread_clock != 0)
            clock = MIN(clock, m->views[inlet].horizon - 1);
    }
    for (size_t inlet = 0; clock != UINT64_MAX && inlet < m->inlet_count; inlet++)
        if (m->queues[inlet].head == NULL && may_send_more(m, inlet) &&
            inlet_horizon(m, inlet) <= clock)
            bits |= UINT32_C(1) << inlet;
    return bits;
}

static uint64_t latest_held_clock(const struct merge *m)
{
    uint64_t clock = 0;

    for (size_t inlet = 0; inlet < m->inlet_count; inlet++) {
        clock = MAX(clock, m->views[inlet].unread_clock);
        if (m->queues[inlet].head != NULL)
            clock = MAX(clock, m->queues[inlet].parcel->last_unit->first.clock);
    }
    return clock;
}

static struct pace pace_of(const struct merge *m)
{
    struct pace pace = {UINT64_MAX, m->restart.released.clock};

    for (size_t inlet = 0; inlet < m->inlet_count; inlet++) {
        const struct unit *const head = head_of(m, inlet);

        if (m->conf->sources[inlet].batch)
            continue;
        if (head != NULL)
            pace.clock = MIN(pace.clock, MAX(head->first.clock,
                                             m->queues[inlet].parcel->last_unit->first.clock));
        else if (may_send_more(m, inlet))
            pace.clock = MIN(pace.clock, inlet_horizon(m, inlet));
    }
    pace.clock = MAX(pace.clock, pace.released_clock);
    return pace;
}

/* The inlets are looked at before their rings, so one that is seen to have ended has no parcel
 * still on its way. A long run of releases looks again, for inlets that were put back. */
static void advance(struct merge *m)
{
    uint64_t version;
    bool more = true;

    do {
        const uint64_t enough = m->released_units + 4096;

        if (m->ended || (version = board_look(m->board, m->views)) == 0) {
            m->ended = true;
            return;
        }
        for (size_t inlet = 0; inlet < m->inlet_count; inlet++)
            m->overtakes |= m->conf->sources[inlet].batch || m->views[inlet].stopped;
        while (more && m->released_units < enough)
            more = release_some(m);
    } while (more);
    if (m->ended || !merge_flush(m))
        return;

    const bool more_to_come = board_set_pace(m->board, pace_of(m));
    const size_t failed = more_to_come ? NO_INLET : due_failure(m);
    const bool ends = failed != NO_INLET || all_ended(m);

    /* A capture that is about to end must never look idle: more may follow it, or an error. */
    board_merged(m->board, ends ? 0 : version, m->released_units, holders(m), latest_held_clock(m));
    m->released_units = 0;
    if (ends)
        merge_end(m, failed != NO_INLET ? &m->board->inlets[failed] : NULL, NULL);
}

static void merge_until_ended(void *context)
{
    struct merge *const m = context;

    for (;;) {
        const uint32_t seen = bell_listen(&m->board->merge_bell);

        advance(m);
        if (m->ended)
            return;
        bell_wait(&m->board->merge_bell, seen, NO_DEADLINE);
    }
}

bool merge_needs_stcks(const struct merge *m)
{
    return m->inlet_count > 1 || m->conf->sources[0].accept_late ||
           admissions_reach(&m->admissions, 0) != 0;
}

void merge_notice(struct merge *m)
{
    if (m->inlet_count == 1)
        advance(m);
}

bool merge_send(struct merge *m, size_t inlet, struct parcel *parcel)
{
    if (!board_admit_parcel(m->board, inlet, parcel->unit_count)) {
        parcel_free(m->stream, parcel);
        return false;
    }

    const bool pushed = ring_push(m->queues[inlet].parcels, parcel);
    ASSERT(pushed);
    board_parcel_sent(m->board);
    merge_notice(m);
    return true;
}

/* Members that are no longer sources keep their restart points, after those of the inlets. */
static bool adopt_start(struct merge *m, const struct restart *start, struct error *err)
{
    struct restart *const r = &m->restart;

    r->released = m->resumed = start->released;
    for (size_t i = 0; i < start->member_count; i++) {
        const struct member_restart *const known = restart_member(r, &start->members[i].name);
        const size_t at = known != NULL ? (size_t)(known - r->members) : r->member_count++;

        if (at == MEMBERS_MAX)
            return error_set(err, ERROR_INPUT, NOWHERE, "Give a source its former name.",
                             "there are over %d sources, counting former ones", MEMBERS_MAX);
        r->members[at] = start->members[i];
    }
    return true;
}

struct merge *merge_create(const struct capture_conf *conf, struct board *board,
                           struct stream *stream, struct error *err)
{
    struct merge *const m = NEW(struct merge);

    m->conf = conf;
    m->board = board;
    m->stream = stream;
    m->split_inlet = NO_INLET;
    m->restart.member_count = m->inlet_count = conf->source_count;
    for (size_t inlet = 0; inlet < m->inlet_count; inlet++) {
        m->restart.members[inlet].name = conf->sources[inlet].name;
        m->queues[inlet].parcels = ring_create(INLET_PARCELS_MAX, &board->merge_bell);
    }
    if (!admissions_open(&m->admissions, conf, err) ||
        (conf->start != NULL && !adopt_start(m, conf->start, err)) ||
        (m->inlet_count != 1 && !thread_start(&m->thread, "merge", merge_until_ended, m, err))) {
        merge_destroy(m);
        return NULL;
    }
    return m;
}

void merge_destroy(struct merge *m)
{
    if (m == NULL)
        return;
    thread_join(&m->thread);
    for (size_t inlet = 0; inlet < m->inlet_count; inlet++) {
        struct queue *const q = &m->queues[inlet];

        do
            parcel_free(m->stream, q->parcel);
        while ((q->parcel = ring_pop(q->parcels)) != NULL);
        ring_destroy(q->parcels);
    }
    stream_free_block(m->stream, m->block);
    admissions_close(&m->admissions);
    free(m);
}
