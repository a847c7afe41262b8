/* outlet.h - a target, and how far it has come: each message reaches it once, however often its
 * block is read again. */
#pragma once

#include "pipeline/engine/witness.h"
#include "pipeline/target/target.h"

/* Zero is closed. */
struct outlet {
    struct target *target;
    char *section_name;
    struct witness witness;
    struct position last; /* Of the last message written, */
    uint16_t last_number; /* and its number within that change. */
    bool inside_unit;     /* More of that unit is to come. */
    size_t next;          /* In the output at hand. */
};

/* Takes the target's state from the checkpoint. One that is open already stays as it is. */
MUST_USE bool outlet_open(struct outlet *o, const struct engine_setup *setup,
                          struct target_conf conf, const struct checkpoint *c, struct error *err);
void outlet_close(struct outlet *o);

/* Starts on a block's output, after the messages that the target already has. */
void outlet_begin(struct outlet *o, const struct output *output);
/* Writes up to `most` messages, and adds the changes that they begin to `*changes`. */
MUST_USE bool outlet_write(struct outlet *o, const struct output *output, size_t most,
                           uint64_t *changes, struct error *err);
/* How many messages of the output would finish the unit that it is inside. */
size_t outlet_rest_of_unit(const struct outlet *o, const struct output *output);
/* How many messages to write when a rate limit allows `most`. */
size_t outlet_step(const struct outlet *o, const struct output *output, size_t most);
/* Does nothing inside a unit. */
MUST_USE bool outlet_between_units(struct outlet *o, enum change_reason asked, struct error *err);

MUST_USE bool outlet_save(struct outlet *o, struct checkpoint *c, struct error *err);
/* `c` is now durable. */
MUST_USE bool outlet_confirm(struct outlet *o, const struct checkpoint *c, struct error *err);
