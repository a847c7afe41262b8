/* witness.h - a target on disk remembers how far its engine had come, to show up a stale
 * checkpoint.
 *
 * Going by one would deliver again the receivers that consumers have taken, and would cut off
 * confirmed changes whose logs may be gone. The record is an extended attribute or, where that
 * cannot be set, a hidden file.
 *
 * Invariant: it names only a checkpoint that is durable.
 */
#pragma once

#include "pipeline/engine/checkpoint.h"
#include "pipeline/engine/engine.h"

/* Zero records and checks nothing. */
struct witness {
    const struct engine_setup *setup;
    char *target; /* A chain's folder, or a single file. */
    bool is_chain;
    struct position written; /* As last recorded. */
};

/* It stays zero for Kafka, and for an engine that stores nothing. */
void witness_init(struct witness *w, const struct engine_setup *setup,
                  const struct datastore *store);
void witness_free(struct witness *w);

/* Call it before the receiver is renamed, if the checkpoint `detaches` one. */
MUST_USE bool witness_record(struct witness *w, const struct checkpoint *c, bool detaches,
                             struct error *err);
/* Refuses a checkpoint that is older than the target, if going by it would do harm. */
MUST_USE bool witness_check(const struct witness *w, const struct checkpoint *c, struct error *err);
/* Whether a file bears any engine's record, as an attribute. */
bool witness_is_on(const char *path);
