/* succession.h - which section of a checkpoint is a target's, also once targets have been changed.
 *
 * A section is named by its target's format and location. Targets that have none take over from
 * those that are gone, in order, if there are as many of each. A successor goes on after the last
 * message of the former. A folder that follows one of its own format is the same chain, moved.
 */
#pragma once

#include "pipeline/engine/checkpoint.h"
#include "pipeline/target/target.h"

struct inheritance {
    struct span section; /* Empty for a target that is new. */
    bool is_same_target; /* So its own state is there too, and not only how far it came. */
};

char *succession_name(const struct engine_conf *engine, const struct datastore *target);
struct inheritance succession_of(const struct engine_conf *engine, const struct datastore *target,
                                 const struct checkpoint *c);
/* Refuses to forget a folder with an attached receiver, which no consumer would ever take. */
MUST_USE bool succession_check(const struct engine_conf *engine, const char *engine_name,
                               const char *folder, const struct checkpoint *c, struct error *err);
