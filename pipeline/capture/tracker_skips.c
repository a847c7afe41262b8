/* What the skips that an operator has accepted do to a member's units.
 *
 * A unit that is open at a gap may have made calls in it, or have ended there either way, so it is
 * given up. What is then left of it, or of one that began in the gap, lacks a first call: that is
 * how it is known, also after a restart.
 */
#include "pipeline/capture/tracker_parts.h"

void tracker_watch_skips(struct tracker *t)
{
    t->watched_clock = t->ending_clock;
    for (size_t i = 0; i < t->source->skip_count; i++) {
        const struct skip *const s = &t->source->skips[i];

        if (s->at.clock >= t->trail->mark.clock)
            t->watched_clock = MIN(t->watched_clock, s->from_clock);
    }
}

static void give_up(struct tracker *t, struct open_unit *u, bool is_news)
{
    if (u->has_calls && is_news)
        counter_add_unit(t->counter, u, ENDING_SKIPPED);
    close_unit(t, u, OUTCOME_NONE);
}

static void cross_gap(struct tracker *t)
{
    for (struct open_unit *u; (u = open_units_oldest(&t->open)) != NULL;)
        give_up(t, u, counter_is_due(t->counter));
    /* Their tokens may have been used again in the gap. */
    memset(t->closed, 0, sizeof t->closed);
    t->undone_count = 0;
}

/* The record may be the very call that could not be read. */
static bool skip_unit(struct tracker *t, const struct skip *s, struct span record)
{
    struct open_unit *const u = unit_of(t, s->token);

    if (u != NULL)
        give_up(t, u, counter_admit_skip(t->counter, (size_t)(s - t->source->skips)));
    return record.data[LOG_CODE_AT] != LOG_CAPTURE ||
           record.data[LOG_SUBCODE_AT] == CAPTURE_JOB_END || record.size < CAPTURE_PREFIX_BYTES ||
           memcmp(record.data + CAPTURE_TOKEN_AT, s->token, TOKEN_BYTES) != 0;
}

bool tracker_honour_skips(struct tracker *t, struct span record)
{
    const struct log_mark mark = t->trail->mark;
    bool is_wanted = true;

    for (size_t i = 0; i < t->source->skip_count; i++) {
        const struct skip *const s = &t->source->skips[i];
        const bool is_at = skip_is_at(s, mark.lsn, mark.stck);
        const bool is_inside = skip_covers(s, mark.lsn, mark.clock);

        if (s->kind == SKIP_UNIT && is_at)
            is_wanted &= skip_unit(t, s, record);
        else if (is_at || is_inside)
            cross_gap(t);
        is_wanted &= !is_inside;
    }
    tracker_watch_skips(t);
    return is_wanted;
}

bool tracker_is_skipped_rest(const struct tracker *t, const struct open_unit *u)
{
    for (size_t i = 0; u->is_partial && i < t->source->skip_count; i++) {
        const struct skip *const s = &t->source->skips[i];

        if (t->run_clock <= s->at.clock && s->from_clock <= t->trail->mark.clock &&
            s->at.lsn <= t->trail->mark.lsn &&
            (s->kind == SKIP_GAP || memcmp(s->token, u->token, TOKEN_BYTES) == 0))
            return true;
    }
    return false;
}

struct skip tracker_skip_here(const struct tracker *t, const uint8_t *token)
{
    const struct log_mark mark = t->trail->mark;
    struct skip s = {.kind = SKIP_UNIT, .from_clock = stck_to_ordered(mark.stck), .at = mark};

    memcpy(s.token, token, TOKEN_BYTES);
    return s;
}
