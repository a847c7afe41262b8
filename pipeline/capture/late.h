/* late.h - gives positions to the units of a source that came after the merge had passed them.
 *
 * An admission says: from this unit on, the source's units that committed up to this clock come
 * at that clock, after every unit that is on time. Their position is
 *
 *     the admission's clock, "~" and its number, a count that rises with the commit, the index
 *
 * so it is a pure function of the unit and the roll, like any other.
 *
 * Threads:   the merge's.
 * Invariant: an admission is stored before any unit that it covers reaches the logstream.
 */
#pragma once

#include "pipeline/capture/roll.h"

/* By source. Zero is closed. */
struct admissions {
    struct roll rolls[MEMBERS_MAX];
};

MUST_USE bool admissions_open(struct admissions *a, const struct capture_conf *conf,
                              struct error *err);
void admissions_close(struct admissions *a);

/* The latest clock at which a unit of the source may have committed and be covered; 0 for none. */
uint64_t admissions_reach(const struct admissions *a, size_t source);
/* If the unit, which commits at that mark, is covered, marks it and changes its position. */
void admissions_place(const struct admissions *a, size_t source, struct log_mark commit,
                      struct unit *u);
/* For a block that ends with a unit which was placed, and has room: says where that committed. */
void late_add_origin(struct block *b, const struct unit *u, struct member_name member,
                     struct log_mark commit);
/* Covers the unit that commits at the mark, so that it comes after `released`. */
MUST_USE bool admissions_add(struct admissions *a, size_t source, struct log_mark commit,
                             const struct position *released, struct error *err);

/* Explains the stop for a unit in that log which is not accepted, and gives false. */
COLD bool late_refuse(const struct capture_conf *conf, const struct source_conf *source,
                      const char *log_path, uint64_t commit_clock, uint64_t passed_clock,
                      struct error *err);
