/* file_tally.h - what one engine did with the changes of each source file.
 *
 * A unit belongs to the file that has its commit record, which the totals know from its position.
 */
#pragma once

#include "pipeline/change/totals.h"

enum handling {
    HANDLED_DELIVERED,
    HANDLED_FILTERED,
    HANDLED_REJECTED,
    HANDLED_UNDESCRIBED,
    HANDLING_COUNT,
};

struct file_tally {
    struct member_name member;
    struct file_range range; /* Its end holds only for the block at hand, and is not stored. */
    uint64_t changes[HANDLING_COUNT];
};

/* Zero is empty, and stays so unless it is given totals. */
struct file_tallies {
    struct totals *totals;
    LIST(struct file_tally) files;
    uint64_t unfiled[HANDLING_COUNT]; /* Never read. */
};

COLD struct file_tally *file_tallies_open(struct file_tallies *all, const struct unit *u);

/* Where to count a unit's changes, for tallies that were emptied after its block was sent. */
static inline uint64_t *file_tallies_for(struct file_tallies *all, const struct unit *u)
{
    if (all->totals == NULL || (u->flags & (UNIT_ROWS | UNIT_PREVIEW | UNIT_RELOADED)))
        return all->unfiled;

    const struct origin origin = unit_origin(u);
    const struct log_mark commit = {origin.clock, origin.lsn};
    for (size_t i = all->files.count; i-- > 0;) {
        struct file_tally *const f = &all->files.items[i];

        if (memcmp(&f->member, &origin.member, sizeof f->member) == 0 &&
            log_mark_compare(commit, f->range.end) < 0)
            return f->changes;
    }
    return file_tallies_open(all, u)->changes;
}

/* Also folds the files that the totals have folded, so that the sum stays as small as they. */
void file_tallies_add(struct file_tallies *sum, const struct file_tallies *more);
void file_tallies_save(const struct file_tallies *all, struct buffer *to);
void file_tallies_load(struct file_tallies *all, struct span saved);
