/* A tracker that reads one of a source's batch jobs, by turns with the others. */
#include "pipeline/capture/tracker_parts.h"

void tracker_begin_turns(struct tracker *t, struct turn *turn)
{
    t->turn = turn;
    turn->replay_end = t->replay_end;
    turn->ending_clock = t->ending_clock;
    t->run_clock = 0; /* It is given only its own job's skips. */
    if (log_id_is_zero(turn->after)) {
        t->trail->mark.clock = turn->floor_clock;
    } else {
        t->replay_end.clock = UINT64_MAX;
        t->early_clock = UINT64_MAX;
    }
}

/* What came before was read only for the unit that may be open here. */
static void pass_earlier_stint(struct tracker *t)
{
    t->turn->after = (struct log_id){0};
    t->replay_end = t->turn->replay_end;
    t->early_clock = MAX(t->replay_end.clock, t->conf->from.clock);
    t->trail->mark.clock = MAX(t->trail->mark.clock, t->turn->floor_clock);
}

static bool read_in_turn(struct tracker *t, struct span record, struct error *err)
{
    struct turn *const turn = t->turn;
    const struct log_mark mark = t->trail->mark;
    const uint64_t own_clock = stck_to_ordered(mark.stck);
    const bool is_late = !turn->is_past_floor && own_clock < turn->floor_clock;

    turn->is_past_floor |= own_clock > turn->floor_clock;
    t->unit_flags = is_late ? unit_late_flags(own_clock) : 0;
    if (!tracker_read_watched(t, record, err))
        return false;
    if (log_id_equal(log_mark_id(mark), turn->after))
        pass_earlier_stint(t);
    t->finished = log_id_equal(log_mark_id(mark), turn->end);
    return !t->finished;
}

bool tracker_offer_turn(struct tracker *t, struct span record, struct error *err)
{
    /* After a hole nothing is packed, and no other job may go on. */
    if (tracker_has_hole(t) || !log_id_is_zero(t->turn->after) ||
        log_mark_compare(t->trail->mark, t->turn->until) < 0)
        return read_in_turn(t, record, err);
    t->turn->record = record;
    return false;
}

enum trail_step tracker_take_turn(struct tracker *t, struct error *err)
{
    struct turn *const turn = t->turn;
    const struct span first = turn->record;
    const bool watches_all = !log_id_is_zero(turn->after) || !log_id_is_zero(turn->end) ||
                             (turn->floor_clock != 0 && !turn->is_past_floor);
    enum trail_step step;

    t->ending_clock = watches_all ? 0 : MIN(turn->ending_clock, turn->until.clock);
    tracker_watch_skips(t);
    turn->record = (struct span){0};
    if (first.data != NULL && !read_in_turn(t, first, err) && !t->finished)
        step = TRAIL_FAILED;
    else
        do
            step = tracker_read(t, err);
        while (step == TRAIL_BREATH && tracker_has_hole(t));
    tracker_draw_restart(t);
    return turn->record.data != NULL ? TRAIL_RECORD : step;
}
