/* skip.h - a hole in a source that an operator has accepted.
 *
 * A skip is tied to one record, by LSN and store clock. So it means the same to every capture,
 * wherever that starts, and never applies to a token or an LSN that comes again.
 */
#pragma once

#include "pipeline/change/block.h"

enum skip_kind {
    SKIP_UNIT, /* Just before `at`, the open unit with the token is given up. */
    SKIP_GAP,  /* The records from `first_lsn` up to `at` are never read, even if they turn up. */
};

struct skip {
    enum skip_kind kind;
    uint8_t token[TOKEN_BYTES];
    uint64_t first_lsn;  /* Not below `at.lsn` if a cold start was lost with the gap. */
    uint64_t from_clock; /* Ordered: no record that it concerns is earlier. */
    struct log_mark at;
};

static inline bool skip_is_at(const struct skip *s, uint64_t lsn, uint64_t stck)
{
    return s->at.lsn == lsn && s->at.stck == stck;
}

/* Whether a record lies inside an accepted gap. */
static inline bool skip_covers(const struct skip *s, uint64_t lsn, uint64_t clock)
{
    const bool is_past_first = lsn >= s->first_lsn;
    const bool is_before_end = lsn < s->at.lsn;

    return s->kind == SKIP_GAP && clock >= s->from_clock && clock <= s->at.clock &&
           (s->first_lsn < s->at.lsn ? is_past_first && is_before_end
                                     : is_past_first || is_before_end);
}
