/* target.h - where an engine's messages go.
 *
 * A target keeps no file of its own state. The engine's checkpoint stores it, in three steps:
 * save() makes everything written so far durable and describes it; the engine makes that
 * description durable; confirm() does what had to wait for that. Opening a target with a stored
 * description undoes, or prepares to skip, whatever came after it. The engine then offers exactly
 * the messages that follow the ones written before that save().
 *
 * Threads: a target belongs to its engine's thread. After any failure it is good only for closing.
 */
#pragma once

#include "conf/engine.h"
#include "pipeline/change/output.h"
#include "pipeline/receiver/chain.h"

#include <stdatomic.h>

enum avro_codec { AVRO_CODEC_DEFAULT, AVRO_CODEC_NULL, AVRO_CODEC_DEFLATE, AVRO_CODEC_ZSTANDARD };

/* What the command line or the cab says of an engine's targets. */
struct target_settings {
    struct chain_rules chain;
    bool compress;             /* Text receivers. */
    unsigned compressor_count; /* Threads for that, of each target. */
    enum avro_codec avro_codec;
    const char *kafka_config; /* The path of the Kafka client's settings, or NULL. */
};

/* Ownership: all that it points to outlives the target, but for `state`. */
struct target_conf {
    const struct engine_conf *engine;
    const struct datastore *store;
    const struct target_settings *settings;
    /* By description, for Avro: each schema's JSON. */
    const char *const *schemas;
    const char *engine_name;
    const char *name; /* Tells it from the engine's other targets, and is the same in every run. */
    const char *folder; /* That relative paths start from. */
    /* Tells this engine from any other, and is the same in every run. NULL for a run that stores
     * no state, such as convert. */
    const char *identity;
    struct span state;   /* From the last checkpoint; empty if there is none. */
    bool is_handed_on;   /* The state is a former target's, with the same Kafka topics. */
    bool is_reformatted; /* The state was saved under another form of JSON. */
    bool is_first_run;   /* The engine stores its state, and has no checkpoint at all. */
    /* Set by another thread when the engine is to stop: a wait with no end in sight, such as for
     * a broker that is down, should then give up and fail. */
    const atomic_bool *stopping;
    /* If set, opening a target of files refuses what it always does, but changes nothing, and adds
     * the files to this instead of reading them. The target is then good only for closing. */
    stored_files *survey;
};

/* Consecutive messages. Never empty. */
struct slice {
    const struct output *output;
    size_t first;
    size_t count;
    bool continues_unit; /* Its first message is of the same unit as the one written before. */
};

static inline const struct message *slice_message(const struct slice *s, size_t i)
{
    return &s->output->messages.items[s->first + i];
}

static inline bool slice_starts_unit(const struct slice *s, size_t i)
{
    return i == 0 ? !s->continues_unit : slice_message(s, i)->unit != slice_message(s, i - 1)->unit;
}

struct target {
    const struct target_operations *operations;
    /* `checkpoint` is set by any target to be saved and confirmed before it is written to again.
     * The rest concerns between_units(). */
    struct chain_wishes wishes;
    /* Set by the target to be saved by this steady time, or at the end of the input, even if
     * nothing is new or no state is stored. 0 for no such wish. */
    int64_t checkpoint_by_micros;
    /* Set by a save: the latest message that it was found to have from an earlier run, which may be
     * past the checkpoint. It will take nothing before that. */
    struct position found;
    bool may_run_ahead;     /* Set by a save: what it takes from now on stays, checkpoint or not. */
    bool detaches;          /* Set by a save: the confirm that follows detaches a receiver. */
    bool keeps_units_whole; /* A rate limit must not leave it inside a unit. */
};

struct target_operations {
    /* Takes fewer than it is offered, perhaps none, only when it wants a checkpoint first. */
    bool (*write)(struct target *t, const struct slice *slice, size_t *taken, struct error *err);
    /* The last unit written is complete. `asked` is a change of receiver to make. May be NULL. */
    bool (*between_units)(struct target *t, enum change_reason asked, struct error *err);
    bool (*save)(struct target *t, struct buffer *state, struct error *err);
    bool (*confirm)(struct target *t, struct error *err); /* May be NULL. */
    void (*close)(struct target *t);
};
