#include "pipeline/stream/throttle.h"

#include "base/clock.h"

struct survey {
    bool any_hungry;  /* A running reader has read everything. */
    bool any_starved; /* A running reader has checkpointed everything too. */
    uint64_t slowest_next;
    uint64_t fastest_next; /* Of the running readers. */
    /* The first block that a running reader with no offloaded backlog keeps; 0 if there is none. */
    uint64_t pace_kept;
};

static struct survey survey_readers(const struct stream *s)
{
    struct survey found = {.slowest_next = s->end, .pace_kept = UINT64_MAX};

    for (size_t i = 0; i < s->readers.count; i++) {
        const struct stream_reader *const r = s->readers.items[i];

        found.slowest_next = MIN(found.slowest_next, r->next);
        if (r->bell == NULL || r->accompanies)
            continue;
        found.fastest_next = MAX(found.fastest_next, r->next);
        found.any_hungry |= r->next == s->end;
        found.any_starved |= r->kept == s->end;
        if (r->kept >= s->first)
            found.pace_kept = MIN(found.pace_kept, r->kept);
    }
    if (found.pace_kept == UINT64_MAX)
        found.pace_kept = 0;
    return found;
}

uint64_t throttle_relief_bytes(const struct stream *s)
{
    return MIN(s->low_bytes, s->high_bytes - MIN(s->waiting_bytes, s->high_bytes));
}

bool throttle_admits(const struct stream *s, uint64_t bytes)
{
    const uint64_t used = stream_bytes_from(s, s->first);

    if (used == 0) /* One huge record may be larger than the whole stream. */
        return true;
    if (s->conf.unthrottled)
        return used + bytes <= s->conf.size_bytes;
    return used + bytes <= s->high_bytes && (!s->pressed || survey_readers(s).any_hungry);
}

/* The first block that must stay in memory. */
static uint64_t offload_limit(const struct stream *s)
{
    const struct survey readers = survey_readers(s);
    /* A reader that has merely not checkpointed yet is about to, and is not behind. */
    const bool one_is_behind = stream_bytes_from(s, readers.slowest_next) > s->low_bytes;

    if (s->conf.unthrottled || readers.any_starved || (readers.any_hungry && one_is_behind))
        return s->end;
    /* What only stopped or offloaded readers keep can go before anyone runs dry. */
    return readers.pace_kept;
}

size_t throttle_offload_count(const struct stream *s, size_t most)
{
    if (!s->pressed || s->backlog == NULL)
        return 0;

    const uint64_t limit = offload_limit(s);
    size_t count = 0;
    while (count < most && s->first + count < limit &&
           stream_bytes_from(s, s->first + count) > throttle_relief_bytes(s))
        count++;
    return count;
}

bool throttle_waits_for_offload(const struct stream *s)
{
    return s->waiting_bytes > 0 &&
           stream_bytes_from(s, survey_readers(s).fastest_next) < s->low_bytes;
}

void throttle_note_append(struct stream *s, uint64_t bytes)
{
    struct stream_status *const status = &s->status;
    const uint64_t used = stream_bytes_from(s, s->first);
    const int64_t now = clock_steady_micros();

    if (used == bytes)
        s->spell = (struct busy_spell){now, status->throttled_micros, s->appended_bytes - bytes};

    /* Unheld, capture would have appended this spell's bytes sooner by the time it was held, and
     * what the readers took in that time would still have been here. */
    const double held_share =
        (double)(status->throttled_micros - s->spell.throttled_micros_before) /
        (double)(now - s->spell.start_micros + 1);
    const uint64_t held_back =
        (uint64_t)(held_share * (double)(s->appended_bytes - s->spell.bytes_before));
    const uint64_t demand = used + status->backlog_bytes + held_back;

    status->peak_bytes = MAX(status->peak_bytes, used);
    status->recommended_bytes = MAX(status->recommended_bytes, demand * 100 / s->conf.high_percent);
}
