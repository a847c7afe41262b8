/* jobs.h - reads a batch source: any number of jobs, each with LSNs of its own, as one run of
 * units in commit order.
 *
 * Each job that is under way has a trail and a tracker. They take turns by the clocks of their
 * next records, and share the source's packer. A restart reads those jobs again from their start.
 *
 * In the server a batch source keeps pace with the other members: it reads no further than they
 * have, and looks at its folder each time that they move. So a log is late only if it comes after
 * theirs for the same time, and the merge need not wait for a job that may never run.
 *
 * Threads:   the source's reader.
 * Ownership: the source's own trail and tracker read nothing. They hold the catalog of all the
 *            files, and the sums of the jobs' figures.
 */
#pragma once

#include "pipeline/capture/tracker.h"

struct jobs;

struct jobs *jobs_create(struct tracker *source);
void jobs_destroy(struct jobs *j); /* Accepts NULL. */

/* Looks for new logs, and sets how far to read. `pace` must have been taken before the call. */
MUST_USE bool jobs_begin_round(struct jobs *j, struct pace pace, struct error *err);
/* As tracker_read(). After TRAIL_BREATH, `*records` is what is about to be read. */
enum trail_step jobs_read(struct jobs *j, const struct records **records, struct error *err);
/* Stores where jobs have ended. Call it before anything is sent, and when reading is over. */
MUST_USE bool jobs_store_ends(struct jobs *j, struct error *err);
/* After TRAIL_DRY: no log that is there has a unit to come before this clock. */
uint64_t jobs_horizon(const struct jobs *j);
/* And how far its logs reach, if it is only the pace that keeps them from being read; else 0. */
uint64_t jobs_unread_clock(const struct jobs *j);
/* Or whether it is only that a file has moved, so that the next round should begin at once. */
bool jobs_are_unsure(const struct jobs *j);
/* The tracker of the job that reading stopped in, or else the source's own. */
struct tracker *jobs_foremost(struct jobs *j);
