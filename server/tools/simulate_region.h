/* simulate_region.h - a dependent region: a program that runs one unit of recovery after another.
 *
 * It logs a record or a few at each turn, so that the units of many regions interleave.
 *
 * Invariant: a unit's fate is drawn when it starts. So the changes that will commit are known in
 *            advance, and only units that will undo something keep copies of their families.
 */
#pragma once

#include "server/tools/simulate_call.h"
#include "server/tools/simulate_member.h"

/* What all regions share. */
struct workload {
    struct caller caller;
    struct simulate_counts *counts;
    struct record_writer *extract; /* Or NULL. */
    uint64_t unclaimed_changes;    /* Yet to be committed, and in no open unit's plan. */
    uint64_t kept_changes;         /* Made so far, and not to be undone. */
    uint64_t open_units;
    uint32_t schedules;
    bool winds_down; /* Open units end as soon as they can, and no other starts. */
};

struct region;

struct region *region_create(struct workload *w, struct member *member, size_t member_index,
                             uint16_t number);
void region_destroy(struct region *r); /* Accepts NULL. */
void region_take_turn(struct region *r);
const struct log_origin *region_origin(const struct region *r);
