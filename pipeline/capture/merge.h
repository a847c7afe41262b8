/* merge.h - puts the units of all members in commit order, and gives each block its restart point.
 *
 * Threads:   a reader sends its inlet's parcels. With several inlets the merge has a thread of its
 *            own. With one it runs on the reader's, whose blocks pass through untouched.
 * Ownership: sending a parcel gives it away.
 * Invariant: a unit is released only when every other member is strictly past it, has ended or is
 *            stopped. A member that failed is past nothing later than its failure. A unit that
 *            turns up behind what was released stops the merge, or is admitted (late.h).
 */
#pragma once

#include "pipeline/capture/board.h"

struct merge;

/* What a reader has to show for a stretch of its log. A unit that is split between blocks
 * has its parcels to itself. */
struct parcel {
    struct block *block; /* NULL if no unit committed. */
    const struct unit *last_unit;
    uint64_t unit_count; /* Of those that end in it. */
    bool is_indivisible;
    /* The store clock of each unit's commit record; only if merge_needs_stcks(). */
    LIST(uint64_t) stcks;
    char *log_path;              /* Where its first unit commits, for messages; or NULL. */
    struct member_restart after; /* For whoever has all of it. */
};

struct merge *merge_create(const struct capture_conf *conf, struct board *board,
                           struct stream *stream, struct error *err);
/* Close the board and the stream, and join the readers, first. Accepts NULL. */
void merge_destroy(struct merge *m);

/* Whether it may have to take parcels apart. */
bool merge_needs_stcks(const struct merge *m);
/* Waits while the inlet is full. False once the capture is over. */
MUST_USE bool merge_send(struct merge *m, size_t inlet, struct parcel *parcel);
/* A reader calls it after each report to the board. */
void merge_notice(struct merge *m);

void parcel_free(struct stream *stream, struct parcel *parcel); /* Accepts NULL. */
