#include "pipeline/script/sieve.h"

static bool is_shown(const struct position *after, const struct unit *u, uint32_t index)
{
    const struct position position = unit_position(u, index);

    /* A late unit's position says when its log came, not whether the unload has it. */
    if ((u->flags & UNIT_LATE) && position_is_time(after))
        return unit_commit_clock(u) <= after->clock;
    return position_compare(&position, after) <= 0;
}

enum sifting sieve_sift(const struct sieve *s, const struct unit *u, const struct change *c,
                        uint32_t index)
{
    for (const struct cutoff *cutoff = s->cutoffs; cutoff < s->cutoffs + s->count; cutoff++)
        if (ims_name_equal(cutoff->database, c->database))
            return !s->is_of_reload && is_shown(&cutoff->after, u, index) ? SIFT_SUPERSEDED
                                                                          : SIFT_KEPT;
    return s->is_of_reload ? SIFT_SEEN : SIFT_KEPT;
}
