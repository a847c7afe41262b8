/* witness.h - a target's folder remembers the last checkpoint that detached a receiver in it.
 *
 * Once consumers have taken the receivers, nothing else can show that a checkpoint is stale.
 *
 * Invariant: it names only a checkpoint that is durable.
 */
#pragma once

#include "pipeline/engine/checkpoint.h"

/* `identity` and `engine_name` are as in a target_conf. */
void witness_record(const char *folder, const char *engine_name, const char *identity,
                    const struct checkpoint *c);
/* Refuses a checkpoint that is older than the one recorded. */
MUST_USE bool witness_check(const char *folder, const char *engine_name, const char *identity,
                            const struct checkpoint *c, struct error *err);
