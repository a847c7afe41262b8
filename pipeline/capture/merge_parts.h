/* merge_parts.h - what the merge's own files share.
 *
 * A function that gives false has ended the merge.
 */
#pragma once

#include "pipeline/capture/late.h"
#include "pipeline/capture/merge.h"
#include "ring/ring.h"
#include "ring/thread.h"

#define NO_INLET SIZE_MAX

struct queue {
    struct ring *parcels;
    struct parcel *parcel;   /* Being released, or NULL. */
    const struct unit *head; /* Its next unit. */
    size_t head_number;
    bool may_be_late;          /* An admission may cover units of the parcel. */
    struct log_mark head_mark; /* If so: where the head committed. */
};

struct merge {
    const struct capture_conf *conf;
    struct board *board;
    struct stream *stream;
    struct thread thread;
    bool ended;
    bool overtakes; /* At some time, it has not had to wait for every source. */

    size_t inlet_count;
    struct inlet_view views[MEMBERS_MAX];
    struct queue queues[MEMBERS_MAX];
    size_t split_inlet; /* Whose unit is partly released. */

    struct block *block;
    struct restart restart; /* Its first members are the inlets. */
    bool restart_moved;     /* Since the last block. */
    uint64_t released_units;
    struct position resumed; /* What had been released when it began. */
    struct admissions admissions;
};

/* Gives the inlet a head, if it has a unit waiting. */
void merge_find_head(struct merge *m, size_t inlet);
/* Releases the inlet's head, or the whole parcel that it starts. */
MUST_USE bool merge_copy_head(struct merge *m, size_t inlet);
MUST_USE bool merge_pass_parcel(struct merge *m, size_t inlet);
/* Gives the inlet's head a position after what has been released, or stops. */
COLD bool merge_meet_late_unit(struct merge *m, size_t inlet);

/* Appends what has been released. A source with nothing to deliver still moves the restart point,
 * by an empty block. */
MUST_USE bool merge_flush(struct merge *m);
/* With the inlet's own error if it has one, else with `err`, which may be NULL. */
bool merge_end(struct merge *m, const struct inlet *failed, const struct error *err);
