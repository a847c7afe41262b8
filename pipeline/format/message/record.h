/* record.h - what a format is given, and what can come of it. */
#pragma once

#include "conf/engine.h"
#include "pipeline/change/output.h"
#include "pipeline/format/message/unit_text.h"

#define FOLLOWER_PREFETCH_BYTES 8192
#define CACHE_LINE_BYTES 64

/* One change, known to fit its description. */
struct record {
    const struct description *description;
    const struct unit *unit;
    const struct change *change;
    uint32_t index; /* In the unit. */
    /* So many changes come next that are to be written too. They are alike: they have no path, and
     * their headers differ from this one's only in the clock. They are in the same unit unless that
     * has no other change; then each is alone in a unit of the same size and flags. */
    uint32_t followers;
    struct span before;    /* Cut to its true size. */
    struct span user_data; /* UTF-8, for TAG_USER_DATA. */
    struct unit_text unit_text;
    bool has_given_key; /* Only for a target that is keyed: SETURLKEY gave no null. */
};

ALWAYS_INLINE void record_enter_unit(struct record *r, const struct unit *u)
{
    r->unit = u;
    r->change = unit_first_change(u);
    r->index = u->first.index;
    unit_text_spell(&r->unit_text, u);
}

/* From its change to its first follower, and so on. */
static inline size_t record_stride_bytes(const struct record *r)
{
    return r->unit->change_count == 1 ? r->unit->size_bytes : r->change->size_bytes;
}

/* Makes it its first follower. Followers are found, and may be spelt, by reading across many at
 * once, which the processor does not foresee: so this fetches those that come later. */
ALWAYS_INLINE void record_advance(struct record *r)
{
    const size_t stride_bytes = record_stride_bytes(r);

    for (size_t at = 0; at < stride_bytes; at += CACHE_LINE_BYTES)
        __builtin_prefetch((const uint8_t *)r->change + FOLLOWER_PREFETCH_BYTES + at);
    r->before.data += stride_bytes;
    r->followers--;
    if (r->unit->change_count == 1) {
        record_enter_unit(r, unit_next(r->unit));
    } else {
        r->change = change_next(r->change);
        r->index++;
    }
}

enum format_result {
    FORMAT_WRITTEN,
    FORMAT_REJECTED, /* By INVALID_EXCEPTION; nothing was added. */
    FORMAT_STOPPED,  /* By INVALID_STOP; nothing was added, and the error is set. */
};
