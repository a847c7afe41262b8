/* script.h - runs an engine's script over a block: checks that each change fits its description,
 * then filters, routes and formats it.
 *
 * Threads:   a script is compiled once and shared; a runner belongs to one thread.
 * Invariant: the result depends on the job alone, so blocks can run in parallel, and again.
 */
#pragma once

#include "conf/engine.h"
#include "pipeline/change/file_tally.h"
#include "pipeline/change/output.h"
#include "pipeline/script/sieve.h"

struct script;
struct runner;

/* Of the changes of one description. */
struct tally {
    uint64_t delivered[3]; /* By enum operation: sent to at least one target. */
    uint64_t filtered;
    uint64_t rejected;
    uint64_t skipped; /* Not delivered by this engine at all. */
    uint64_t invalid_fields;
    uint64_t loaded; /* Of all those changes, the rows of an unload or extract, and a reload's. */
};

/* A late unit's position does not say when it committed, so it is also held against these. */
struct late_bounds {
    uint64_t from_clock;    /* One that committed by this is passed over. */
    uint64_t edition_clock; /* Or by this: the descriptions are not those of its time. */
};

struct script_job {
    const struct block *block;
    struct position after; /* Changes up to here are passed over, unchecked and uncounted. */
    struct late_bounds late;
    const struct sieve *sieve; /* Or NULL. */
    /* By DBD: a hash of the version that its changes are logged with, or 0 while none has been
     * seen. A run fills in those that it sees first, and stops at a change with another. */
    uint64_t *versions;
    struct output *outputs; /* By target. A run empties them first. */
    /* By description, and one more for databases that are not described. A run zeroes them. */
    struct tally *tallies;
    struct file_tallies by_file; /* A run empties it. */
    /* Or NULL. A run empties it, and adds the text of each OUTMSG with a NUL after it, for the
     * caller to report in the order of the blocks. */
    struct buffer *notes;
    /* Or NULL. Units past it are left for other descriptions: a run says if it met one. */
    const struct position *until;
    bool is_cut;
    const struct unit *misfit; /* Set by a run: the unit at fault, if it is for not fitting. */
};

struct script *script_compile(const struct engine_conf *conf, struct error *err);
void script_free(struct script *s); /* Accepts NULL. */

struct runner *runner_create(const struct script *s);
void runner_free(struct runner *r); /* Accepts NULL. */
/* On failure the outputs and tallies hold the units before the one at fault, and none of it. */
MUST_USE bool runner_run(struct runner *r, struct script_job *job, struct error *err);
