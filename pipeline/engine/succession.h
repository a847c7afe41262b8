/* succession.h - which section of a checkpoint is a target's, also once targets have been changed.
 *
 * A section is named by its target's format and location. Targets that have none take over from
 * those that are gone: by their Kafka topics, or else in order, if there are as many of each. A
 * successor goes on after the last message of the former. A folder that follows one of its own
 * format is the same chain, moved. While Kafka may be ahead of the checkpoint, the same topics on
 * other brokers are the same target, and keep the name from which their sender is made.
 */
#pragma once

#include "pipeline/engine/checkpoint.h"
#include "pipeline/target/target.h"

/* A target that is new goes on after the engine's last change. */
struct inheritance {
    char *name; /* Of its section from now on. The caller frees it. */
    struct position last;
    uint16_t last_number;
    bool inside_unit;
    struct span state; /* Empty unless it is the same target, or has the same topics. */
    bool is_handed_on; /* These two are as in struct target_conf. */
    bool is_reformatted;
};

struct inheritance succession_of(const struct engine_conf *engine, const struct datastore *target,
                                 const struct checkpoint *c);
/* Messages of two forms must not share a file. */
uint8_t succession_form(const struct datastore *target);
void succession_save_form(const struct datastore *target, const char *name, struct checkpoint *c);
/* Refuses to leave a target with an attached receiver, or with an end that is unconfirmed. */
MUST_USE bool succession_check(const struct engine_conf *engine, const char *engine_name,
                               const char *folder, const struct checkpoint *c, struct error *err);

/* False if targets stand at different places inside a block. A script that shared its changes out
 * in another way would then lose or repeat some. */
bool succession_is_level(const struct checkpoint *c);
/* Whether two locations are Kafka URLs that differ in their brokers at most. */
bool succession_keeps_topics(const char *before, const char *after);
/* Forgets what the engine's former Kafka targets held, so that their successors start anew. */
void succession_disown_topics(const struct engine_conf *engine, struct checkpoint *c);
