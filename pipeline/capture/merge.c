#include "pipeline/capture/merge.h"

#include "base/clock.h"
#include "pipeline/capture/bypass.h"
#include "pipeline/capture/late.h"
#include "ring/ring.h"
#include "ring/thread.h"

#include <stdlib.h>

#define NO_FEED SIZE_MAX

struct queue {
    struct ring *parcels;
    struct parcel *parcel;   /* Being released, or NULL. */
    const struct unit *head; /* Its next unit. */
    size_t head_number;
    bool may_be_late;          /* An admission may cover units of the parcel. */
    struct log_mark head_mark; /* If so: where the head committed. */
};

struct merge {
    const struct capture_conf *conf;
    struct board *board;
    struct stream *stream;
    struct thread thread;
    bool ended;
    bool overtakes; /* At some time, it has not had to wait for every source. */

    size_t feed_count;
    struct feed_view views[MEMBERS_MAX];
    struct queue queues[MEMBERS_MAX];
    size_t split_feed; /* Whose unit is partly released. */

    struct block *block;
    struct restart restart; /* Its first members are the feeds. */
    bool restart_moved;     /* Since the last block. */
    uint64_t released_units;
    struct position resumed; /* What had been released when it began. */
    struct admissions admissions;
};

void parcel_free(struct stream *stream, struct parcel *parcel)
{
    if (parcel == NULL)
        return;
    stream_free_block(stream, parcel->block);
    free(parcel->stcks.items);
    free(parcel->log_path);
    free(parcel);
}

static bool end(struct merge *m, const struct feed *failed, const struct error *err)
{
    m->ended = true;
    /* In this order, so that whoever sees the stream end finds the reason on the board. */
    board_end(m->board, failed, err);
    stream_end(m->stream);
    return false;
}

static bool append(struct merge *m, struct block *block)
{
    block->restart = m->restart;
    block->is_overtaking = m->overtakes;
    m->restart_moved = false;
    return stream_append(m->stream, block) || end(m, NULL, NULL);
}

static bool send_units(struct merge *m)
{
    struct block *const block = m->block;

    m->block = NULL;
    bypass_finish();
    return block == NULL || append(m, block);
}

/* A source with nothing to deliver still moves the restart point, by an empty block. */
static bool flush(struct merge *m)
{
    return send_units(m) && (!m->restart_moved || append(m, stream_new_block(m->stream, 0)));
}

static void finish_parcel(struct merge *m, size_t feed)
{
    struct queue *const q = &m->queues[feed];
    struct member_restart *const member = &m->restart.members[feed];

    m->restart_moved |= memcmp(member, &q->parcel->after, sizeof *member) != 0;
    *member = q->parcel->after;
    parcel_free(m->stream, q->parcel);
    q->parcel = NULL;
    q->head = NULL;
}

static struct log_mark mark_of_head(const struct queue *q)
{
    return (struct log_mark){q->head->first.clock, q->head->first.lsn,
                             q->parcel->stcks.items[q->head_number]};
}

/* The parcel is the merge's own. One that is indivisible holds a single unit, and its preview. */
COLD static void place_head(struct merge *m, size_t feed)
{
    const struct queue *const q = &m->queues[feed];
    struct block *const b = q->parcel->block;
    const struct unit *const end = q->parcel->is_indivisible ? block_end(b) : unit_next(q->head);

    for (const struct unit *u = q->head; u != end; u = unit_next(u))
        admissions_place(&m->admissions, feed, q->head_mark,
                         (void *)(b->entries + ((const uint8_t *)u - b->entries)));
}

static void set_head(struct merge *m, size_t feed, const struct unit *u)
{
    struct queue *const q = &m->queues[feed];

    q->head = u;
    if (UNLIKELY(q->may_be_late)) {
        q->head_mark = mark_of_head(q);
        place_head(m, feed);
    }
}

/* Gives the feed a head, if it has a unit waiting. */
static void find_head(struct merge *m, size_t feed)
{
    struct queue *const q = &m->queues[feed];

    while (q->parcel == NULL && (q->parcel = ring_pop(q->parcels)) != NULL) {
        board_parcel_taken(m->board, feed);
        q->head_number = 0;
        if (q->parcel->block == NULL) {
            finish_parcel(m, feed);
            continue;
        }

        const struct unit *const first = block_first_unit(q->parcel->block);
        const uint64_t reach = admissions_reach(&m->admissions, feed);
        q->may_be_late = reach != 0 && first->first.clock <= reach;
        set_head(m, feed, first);
    }
}

static struct position last_position(const struct unit *u)
{
    return unit_position(u, u->first.index + u->change_count - 1);
}

/* For a block of a single late unit, or part of one. */
COLD static struct block *copy_with_origin(struct merge *m, size_t feed)
{
    const struct queue *const q = &m->queues[feed];
    const struct block *const b = q->parcel->block;
    struct block *const copy = stream_new_block(m->stream, b->size_bytes + sizeof(struct origin));

    memcpy(copy->entries, b->entries, b->size_bytes);
    copy->size_bytes = b->size_bytes;
    copy->change_count = b->change_count;
    copy->ends_inside_unit = b->ends_inside_unit;
    late_add_origin(copy, q->parcel->last_unit, q->parcel->after.name, q->head_mark);
    return copy;
}

static bool pass_parcel(struct merge *m, size_t feed)
{
    struct parcel *const parcel = m->queues[feed].parcel;
    struct block *block = parcel->block;

    if (!send_units(m))
        return false;
    m->restart.released = last_position(parcel->last_unit);
    m->released_units += parcel->unit_count;
    m->split_feed = block->ends_inside_unit ? feed : NO_FEED;
    if (position_is_late(&parcel->last_unit->first))
        block = copy_with_origin(m, feed);
    else
        parcel->block = NULL;
    finish_parcel(m, feed);
    return append(m, block);
}

static bool copy_head(struct merge *m, size_t feed)
{
    struct queue *const q = &m->queues[feed];
    const struct unit *const u = q->head;
    const bool is_placed = q->may_be_late && position_is_late(&u->first);
    const size_t bytes = u->size_bytes + (is_placed ? sizeof(struct origin) : 0);

    if (m->block != NULL && bytes > m->block->capacity_bytes - m->block->size_bytes &&
        !send_units(m))
        return false;
    if (m->block == NULL)
        m->block = stream_new_block(m->stream, bytes);
    bypass_entries(m->block->entries + m->block->size_bytes, span_of(u, u->size_bytes));
    m->block->size_bytes += u->size_bytes;
    m->block->change_count += u->change_count;
    m->released_units++;
    if (UNLIKELY(is_placed))
        late_add_origin(m->block, u, q->parcel->after.name, q->head_mark);

    /* The feed's `begin` stays as it was before this parcel, which is early enough. */
    m->restart.released = last_position(u);
    if (!(u->flags & UNIT_ROWS))
        m->restart.members[feed].settled = q->may_be_late ? q->head_mark : mark_of_head(q);
    q->head_number++;
    if (u == q->parcel->last_unit)
        finish_parcel(m, feed);
    else
        set_head(m, feed, unit_next(u));
    return true;
}

/* Gives the feed's head a position after what has been released, or stops. */
COLD static bool meet_late_unit(struct merge *m, size_t feed)
{
    const struct source_conf *const source = &m->conf->sources[feed];
    struct queue *const q = &m->queues[feed];
    struct error err;

    if (!source->accept_late || !capture_leads(m->conf)) {
        (void)late_refuse(m->conf, source, q->parcel->log_path, unit_commit_clock(q->head),
                          m->restart.released.clock, &err);
        return flush(m) && end(m, NULL, &err);
    }
    if (!q->may_be_late)
        q->head_mark = mark_of_head(q);
    q->may_be_late = true;
    if (!admissions_add(&m->admissions, feed, q->head_mark, &m->restart.released, &err))
        return flush(m) && end(m, NULL, &err);
    place_head(m, feed);
    return true;
}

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
    return flush(m) && end(m, NULL, &err);
}

/* The next thing that may happen, and what limits it. */
struct outlook {
    size_t feed;               /* Of the earliest head, or NO_FEED. */
    const struct unit *second; /* The earliest of the other heads, or NULL. */
    uint64_t horizon;          /* No feed without a head has a unit to come before this clock. */
    bool bounded;              /* There is such a feed. */
    uint64_t late_horizon; /* The same, but that a feed whose log has just ended is past its end. */
};

/* The unit that a restart point lies inside comes again, and is not late. */
static bool is_late(const struct merge *m, const struct unit *u)
{
    const int order = position_compare_units(&u->first, &m->restart.released);

    return order < 0 || (order == 0 && m->split_feed == NO_FEED &&
                         position_compare(&m->restart.released, &m->resumed) != 0);
}

/* A stopped source's late unit or failure waits until the source is put back. */
static bool is_set_aside(const struct merge *m, size_t feed)
{
    const struct unit *const head = m->queues[feed].head;

    return m->views[feed].stopped &&
           (head != NULL ? is_late(m, head) : m->views[feed].state == FEED_FAILED);
}

static bool may_send_more(const struct merge *m, size_t feed)
{
    return m->views[feed].state != FEED_OUT && m->views[feed].state != FEED_ENDED &&
           !is_set_aside(m, feed);
}

static const struct unit *head_of(const struct merge *m, size_t feed)
{
    return is_set_aside(m, feed) ? NULL : m->queues[feed].head;
}

static uint64_t feed_horizon(const struct merge *m, size_t feed)
{
    const struct feed_view *const view = &m->views[feed];
    const uint64_t settled_clock = m->restart.members[feed].settled.clock;

    if (view->state == FEED_FAILED)
        return view->horizon;
    return view->state == FEED_DRY ? MAX(view->horizon, settled_clock) : settled_clock;
}

/* Admitted units have the clock of the last one released, which may be the last record of its
 * log. They need not wait for the next, unless that member's clock has been set back. */
static uint64_t feed_late_horizon(const struct merge *m, size_t feed)
{
    const struct log_mark settled = m->restart.members[feed].settled;
    const bool moves_on =
        m->views[feed].state == FEED_DRY && stck_to_ordered(settled.stck) == settled.clock;

    return MAX(feed_horizon(m, feed), settled.clock + moves_on);
}

static bool is_before(const struct unit *a, const struct unit *b)
{
    return b == NULL || position_compare_units(&a->first, &b->first) < 0;
}

static struct outlook look_ahead(struct merge *m)
{
    struct outlook o = {.feed = NO_FEED, .horizon = UINT64_MAX, .late_horizon = UINT64_MAX};
    const struct unit *first = NULL;

    for (size_t feed = 0; feed < m->feed_count; feed++) {
        if (m->queues[feed].head == NULL)
            find_head(m, feed);

        const struct unit *const head = head_of(m, feed);
        if (head == NULL) {
            if (!may_send_more(m, feed))
                continue;
            o.bounded = true;
            o.horizon = MIN(o.horizon, feed_horizon(m, feed));
            o.late_horizon = MIN(o.late_horizon, feed_late_horizon(m, feed));
        } else if (is_before(head, first)) {
            o.second = first;
            o.feed = feed;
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

/* Releases what one feed can before another must be looked at. False if that is nothing. */
static bool release_some(struct merge *m)
{
    if (m->split_feed != NO_FEED) {
        find_head(m, m->split_feed);
        return m->queues[m->split_feed].head != NULL && pass_parcel(m, m->split_feed);
    }

    const struct outlook o = look_ahead(m);
    if (o.feed == NO_FEED)
        return false;

    const struct queue *const q = &m->queues[o.feed];
    if (is_late(m, q->head))
        return meet_late_unit(m, o.feed);
    if (is_same_commit(q->head, o.second))
        return refuse_same_log(m, q->head, o.second);
    if (!is_clear(&o, q->head))
        return false;
    if (q->head_number == 0 &&
        (q->parcel->is_indivisible || (!q->may_be_late && is_clear(&o, q->parcel->last_unit))))
        return pass_parcel(m, o.feed);
    while (copy_head(m, o.feed))
        if (q->head == NULL || q->may_be_late || !is_clear(&o, q->head))
            return true;
    return false;
}

/* The failed feed whose failure is next in order, once no reader can add to what comes before. */
static size_t due_failure(const struct merge *m)
{
    size_t failed = NO_FEED;

    if (m->split_feed != NO_FEED)
        return m->views[m->split_feed].state == FEED_FAILED ? m->split_feed : NO_FEED;
    for (size_t feed = 0; feed < m->feed_count; feed++)
        if (m->views[feed].state == FEED_FAILED && !is_set_aside(m, feed) &&
            (failed == NO_FEED || feed_horizon(m, feed) < feed_horizon(m, failed)))
            failed = feed;
    for (size_t feed = 0; failed != NO_FEED && feed < m->feed_count; feed++)
        if (m->views[feed].state == FEED_BUSY && m->queues[feed].head == NULL &&
            feed_horizon(m, feed) < feed_horizon(m, failed))
            return NO_FEED;
    return failed;
}

static bool all_ended(const struct merge *m)
{
    for (size_t feed = 0; feed < m->feed_count; feed++)
        if (m->queues[feed].head != NULL ||
            (m->conf->follow ? m->views[feed].state != FEED_ENDED : may_send_more(m, feed)))
            return false;
    return true;
}

/* The feeds that the earliest head, or a batch source's next record, waits for. */
static uint32_t holders(const struct merge *m)
{
    uint64_t clock = UINT64_MAX;
    uint32_t bits = 0;

    for (size_t feed = 0; feed < m->feed_count; feed++) {
        if (head_of(m, feed) != NULL)
            clock = MIN(clock, head_of(m, feed)->first.clock);
        else if (m->views[feed].state == FEED_DRY && m->views[feed].unread_clock != 0)
            clock = MIN(clock, m->views[feed].horizon - 1);
    }
    for (size_t feed = 0; clock != UINT64_MAX && feed < m->feed_count; feed++)
        if (m->queues[feed].head == NULL && may_send_more(m, feed) &&
            feed_horizon(m, feed) <= clock)
            bits |= UINT32_C(1) << feed;
    return bits;
}

static uint64_t latest_held_clock(const struct merge *m)
{
    uint64_t clock = 0;

    for (size_t feed = 0; feed < m->feed_count; feed++) {
        clock = MAX(clock, m->views[feed].unread_clock);
        if (m->queues[feed].head != NULL)
            clock = MAX(clock, m->queues[feed].parcel->last_unit->first.clock);
    }
    return clock;
}

static struct pace pace_of(const struct merge *m)
{
    struct pace pace = {UINT64_MAX, m->restart.released.clock};

    for (size_t feed = 0; feed < m->feed_count; feed++) {
        const struct unit *const head = head_of(m, feed);

        if (m->conf->sources[feed].batch)
            continue;
        if (head != NULL)
            pace.clock = MIN(
                pace.clock, MAX(head->first.clock, m->queues[feed].parcel->last_unit->first.clock));
        else if (may_send_more(m, feed))
            pace.clock = MIN(pace.clock, feed_horizon(m, feed));
    }
    pace.clock = MAX(pace.clock, pace.released_clock);
    return pace;
}

/* The feeds are looked at before their rings, so one that is seen to have ended has no parcel
 * still on its way. A long run of releases looks again, for feeds that were put back. */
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
        for (size_t feed = 0; feed < m->feed_count; feed++)
            m->overtakes |= m->conf->sources[feed].batch || m->views[feed].stopped;
        while (more && m->released_units < enough)
            more = release_some(m);
    } while (more);
    if (m->ended || !flush(m))
        return;

    const bool more_to_come = board_set_pace(m->board, pace_of(m));
    const size_t failed = more_to_come ? NO_FEED : due_failure(m);
    const bool ends = failed != NO_FEED || all_ended(m);

    /* A capture that is about to end must never look idle: more may follow it, or an error. */
    board_merged(m->board, ends ? 0 : version, m->released_units, holders(m), latest_held_clock(m));
    m->released_units = 0;
    if (ends)
        end(m, failed != NO_FEED ? &m->board->feeds[failed] : NULL, NULL);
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
    return m->feed_count > 1 || m->conf->sources[0].accept_late ||
           admissions_reach(&m->admissions, 0) != 0;
}

void merge_notice(struct merge *m)
{
    if (m->feed_count == 1)
        advance(m);
}

bool merge_send(struct merge *m, size_t feed, struct parcel *parcel)
{
    if (!board_admit_parcel(m->board, feed, parcel->unit_count)) {
        parcel_free(m->stream, parcel);
        return false;
    }

    const bool pushed = ring_push(m->queues[feed].parcels, parcel);
    ASSERT(pushed);
    board_parcel_sent(m->board);
    merge_notice(m);
    return true;
}

/* Members that are no longer sources keep their restart points, after those of the feeds. */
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
    m->split_feed = NO_FEED;
    m->restart.member_count = m->feed_count = conf->source_count;
    for (size_t feed = 0; feed < m->feed_count; feed++) {
        m->restart.members[feed].name = conf->sources[feed].name;
        m->queues[feed].parcels = ring_create(FEED_PARCELS_MAX, NULL, &board->merge_bell);
    }
    if (!admissions_open(&m->admissions, conf, err) ||
        (conf->start != NULL && !adopt_start(m, conf->start, err)) ||
        (m->feed_count != 1 && !thread_start(&m->thread, "merge", merge_until_ended, m, err))) {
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
    for (size_t feed = 0; feed < m->feed_count; feed++) {
        struct queue *const q = &m->queues[feed];

        do
            parcel_free(m->stream, q->parcel);
        while ((q->parcel = ring_pop(q->parcels)) != NULL);
        ring_destroy(q->parcels);
    }
    stream_free_block(m->stream, m->block);
    admissions_close(&m->admissions);
    free(m);
}
