/* restart.h - where capture must read again from, to produce everything after a position.
 *
 * Stored in blocks and checkpoints as it is.
 */
#pragma once

#include "pipeline/change/position.h"

#define MEMBERS_MAX 32 /* The most that an IMS data-sharing group can have. */

/* One log record of a member. Zero is "none". Marks rise by (clock, lsn), across cold starts. */
struct log_mark {
    uint64_t clock; /* Ordered: the member's running maximum, this record included. */
    uint64_t lsn;
    uint64_t stck; /* The record's own, which with the LSN identifies it in any copy of the log. */
};

static inline int log_mark_compare(struct log_mark a, struct log_mark b)
{
    return a.clock != b.clock ? compare_numbers(a.clock, b.clock) : compare_numbers(a.lsn, b.lsn);
}

/* The form that checkpoints store. */
void log_mark_save(const struct log_mark *m, struct buffer *to);
void log_mark_load(struct cursor *from, struct log_mark *m);

struct member_restart {
    struct member_name name;
    /* No later than the first record, a SETS too, of any unit that ends after `settled`. */
    struct log_mark begin;
    /* Where `begin` lay in its file. Only a hint, to be checked against what is there. */
    uint64_t begin_offset;
    /* Every unit that ended by this record is wholly at or before `released`, or was aborted. On
     * reading again such a unit is dropped, and is no hole even if its beginning is missing. */
    struct log_mark settled;
    /* The first record ever read. A log from before it has never been seen. */
    struct log_mark origin;
    /* Of that record, or of the last cold start since. No skip from before it reaches further. */
    uint64_t run_clock;
    /* Where commit and abort records were found to keep their token; 0 if not yet known. */
    uint16_t token_offsets[4];
};

/* Zero is the beginning of the oldest log. Two with the same `released` are interchangeable. */
struct restart {
    struct position released; /* The last change that the merge let through; may be mid-unit. */
    uint64_t member_count;
    struct member_restart members[MEMBERS_MAX];
};

static_assert(sizeof(struct restart) == 48 + MEMBERS_MAX * 112, "a stored layout");

static inline const struct member_restart *restart_member(const struct restart *r,
                                                          const struct member_name *name)
{
    for (size_t i = 0; i < r->member_count; i++)
        if (memcmp(&r->members[i].name, name, sizeof *name) == 0)
            return &r->members[i];
    return NULL;
}

/* Whether `a` has released more than `b`, or as much and has read further in some member. */
bool restart_is_later(const struct restart *a, const struct restart *b);
