/* leaps.h - where a source was read on though LSNs could not show that nothing was missing: from
 * one file of a filtered source to the next, and from one run to the next.
 *
 * A record that lies inside a leap was never seen. That holds after a restart too, and when the
 * logs on either side have been deleted.
 *
 * Invariant: a leap is stored before the record that it lands on is given out.
 */
#pragma once

#include "pipeline/capture/catalog.h"
#include "pipeline/capture/roll.h"

/* Keeps those that land by `settled`. The rest of the log is yet to be read, whatever is there. */
MUST_USE bool leaps_open(struct roll *leaps, const struct source_conf *source,
                         struct log_mark settled, bool stores, struct error *err);
MUST_USE bool leaps_add(struct roll *leaps, const struct catalog *c, struct log_mark from,
                        struct log_id to, bool cold_start, struct error *err);

/* The clock by which the newest run had begun: no file that starts a run later can be part of it.
 * `origin` is the first record ever read. UINT64_MAX if the leaps are not stored. */
uint64_t leaps_run_clock(const struct roll *leaps, struct log_mark origin);

/* Whether an earlier reading met records between these two, which this one would leap over. */
bool leaps_show_loss(const struct roll *leaps, struct log_mark from, struct log_id to);

/* Gives a record of the file that was never seen, or zero. A file from before the leaps that are
 * remembered is refused. */
MUST_USE bool leaps_find_unseen(const struct roll *leaps, struct catalog *c, struct log_file *f,
                                struct log_id *unseen, struct error *err);
