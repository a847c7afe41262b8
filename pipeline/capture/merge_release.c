/* Moves units from the inlets' parcels to the logstream, and keeps the restart point in step. */
#include "pipeline/capture/bypass.h"
#include "pipeline/capture/merge_parts.h"

#include <stdlib.h>

void parcel_free(struct stream *stream, struct parcel *parcel)
{
    if (parcel == NULL)
        return;
    stream_free_block(stream, parcel->block);
    free(parcel->stcks.items);
    free(parcel->log_path);
    free(parcel);
}

bool merge_end(struct merge *m, const struct inlet *failed, const struct error *err)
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
    return stream_append(m->stream, block) || merge_end(m, NULL, NULL);
}

static bool send_units(struct merge *m)
{
    struct block *const block = m->block;

    m->block = NULL;
    bypass_finish();
    return block == NULL || append(m, block);
}

bool merge_flush(struct merge *m)
{
    return send_units(m) && (!m->restart_moved || append(m, stream_new_block(m->stream, 0)));
}

static void finish_parcel(struct merge *m, size_t inlet)
{
    struct queue *const q = &m->queues[inlet];
    struct member_restart *const member = &m->restart.members[inlet];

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
COLD static void place_head(struct merge *m, size_t inlet)
{
    const struct queue *const q = &m->queues[inlet];
    struct block *const b = q->parcel->block;
    const struct unit *const end = q->parcel->is_indivisible ? block_end(b) : unit_next(q->head);

    for (const struct unit *u = q->head; u != end; u = unit_next(u))
        admissions_place(&m->admissions, inlet, q->head_mark,
                         (void *)(b->entries + ((const uint8_t *)u - b->entries)));
}

static void set_head(struct merge *m, size_t inlet, const struct unit *u)
{
    struct queue *const q = &m->queues[inlet];

    q->head = u;
    if (UNLIKELY(q->may_be_late)) {
        q->head_mark = mark_of_head(q);
        place_head(m, inlet);
    }
}

void merge_find_head(struct merge *m, size_t inlet)
{
    struct queue *const q = &m->queues[inlet];

    while (q->parcel == NULL && (q->parcel = ring_pop(q->parcels)) != NULL) {
        board_parcel_taken(m->board, inlet);
        q->head_number = 0;
        if (q->parcel->block == NULL) {
            finish_parcel(m, inlet);
            continue;
        }

        const struct unit *const first = block_first_unit(q->parcel->block);
        const uint64_t reach = admissions_reach(&m->admissions, inlet);
        q->may_be_late = reach != 0 && first->first.clock <= reach;
        set_head(m, inlet, first);
    }
}

static struct position last_position(const struct unit *u)
{
    return unit_position(u, u->first.index + u->change_count - 1);
}

/* For a block of a single late unit, or part of one. */
COLD static struct block *copy_with_origin(struct merge *m, size_t inlet)
{
    const struct queue *const q = &m->queues[inlet];
    const struct block *const b = q->parcel->block;
    struct block *const copy = stream_new_block(m->stream, b->size_bytes + sizeof(struct origin));

    memcpy(copy->entries, b->entries, b->size_bytes);
    copy->size_bytes = b->size_bytes;
    copy->change_count = b->change_count;
    copy->ends_inside_unit = b->ends_inside_unit;
    late_add_origin(copy, q->parcel->last_unit, q->parcel->after.name, q->head_mark);
    return copy;
}

bool merge_pass_parcel(struct merge *m, size_t inlet)
{
    struct parcel *const parcel = m->queues[inlet].parcel;
    struct block *block = parcel->block;

    if (!send_units(m))
        return false;
    m->restart.released = last_position(parcel->last_unit);
    m->released_units += parcel->unit_count;
    m->split_inlet = block->ends_inside_unit ? inlet : NO_INLET;
    if (position_is_late(&parcel->last_unit->first))
        block = copy_with_origin(m, inlet);
    else
        parcel->block = NULL;
    finish_parcel(m, inlet);
    return append(m, block);
}

bool merge_copy_head(struct merge *m, size_t inlet)
{
    struct queue *const q = &m->queues[inlet];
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

    /* The inlet's `begin` stays as it was before this parcel, which is early enough. */
    m->restart.released = last_position(u);
    if (!(u->flags & UNIT_ROWS))
        m->restart.members[inlet].settled = q->may_be_late ? q->head_mark : mark_of_head(q);
    q->head_number++;
    if (u == q->parcel->last_unit)
        finish_parcel(m, inlet);
    else
        set_head(m, inlet, unit_next(u));
    return true;
}

COLD bool merge_meet_late_unit(struct merge *m, size_t inlet)
{
    const struct source_conf *const source = &m->conf->sources[inlet];
    struct queue *const q = &m->queues[inlet];
    struct error err;

    if (!source->accept_late || !capture_leads(m->conf)) {
        (void)late_refuse(m->conf, source, q->parcel->log_path, unit_commit_clock(q->head),
                          m->restart.released.clock, &err);
        return merge_flush(m) && merge_end(m, NULL, &err);
    }
    if (!q->may_be_late)
        q->head_mark = mark_of_head(q);
    q->may_be_late = true;
    if (!admissions_add(&m->admissions, inlet, q->head_mark, &m->restart.released, &err))
        return merge_flush(m) && merge_end(m, NULL, &err);
    place_head(m, inlet);
    return true;
}
