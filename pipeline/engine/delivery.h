/* delivery.h - takes formatted blocks to an engine's targets, and checkpoints them.
 *
 * Threads:   it belongs to the engine's thread.
 * Invariant: a checkpoint may be made between any two calls, also in the middle of a block.
 */
#pragma once

#include "pipeline/engine/bookmark.h"
#include "pipeline/engine/crew.h"
#include "pipeline/engine/engine.h"
#include "pipeline/engine/ledger.h"
#include "pipeline/engine/outlet.h"

/* Zero is closed. */
struct delivery {
    const struct engine_setup *setup; /* Of the edition in force. */
    struct checkpoint_store store;
    struct checkpoint progress; /* What the next checkpoint will say. */
    struct ledger ledger;
    struct bookmark bookmark;
    struct outlet *outlets;
    struct arena arena;
    const char *const *schemas; /* By description, if any target takes Avro. */
    const struct job *job;      /* The one at hand, or NULL. */
    bool loading;               /* Blocks of an initial load say nothing of the logs. */
    bool has_unsaved_output;
    bool has_unsaved_progress;
    bool has_unsaved_seen; /* And the block at hand is overtaking. */
};

/* Recovers the targets to the last checkpoint, and advances the setup to its edition. */
MUST_USE bool delivery_open(struct delivery *d, struct engine_setup *setup,
                            const atomic_bool *stopping, struct error *err);
void delivery_close(struct delivery *d);
/* Lists one target's files, and refuses what opening it would, but for their contents. Changes
 * nothing. The setup must be of the checkpoint's edition. Not for Kafka. */
MUST_USE bool delivery_survey(const struct engine_setup *setup, const struct checkpoint *c,
                              size_t target, stored_files *files, struct error *err);

MUST_USE bool delivery_begin(struct delivery *d, const struct job *job, struct error *err);
bool delivery_has_more(const struct delivery *d);
/* The most messages that any target takes when it is allowed `most`. */
size_t delivery_step(const struct delivery *d, size_t most);
/* Writes up to `most` messages of the job to each target. */
MUST_USE bool delivery_write(struct delivery *d, size_t most, struct error *err);
/* Writes what the job holds of the units that targets are inside. */
MUST_USE bool delivery_finish_units(struct delivery *d, struct error *err);
/* For a job that stopped at a fault, and is written: no target lacks anything before that. */
void delivery_level(struct delivery *d);
/* The whole job is written: its block need never be read again. */
void delivery_end(struct delivery *d);

/* In place of that, for a job that was cut: all up to its `until` is written. */
void delivery_end_edition(struct delivery *d);
/* Advances the setup to the next edition, and opens the targets for it. All must be saved. */
MUST_USE bool delivery_reopen(struct delivery *d, struct engine_setup *setup,
                              const atomic_bool *stopping, struct error *err);

static inline bool delivery_is_reloading(const struct delivery *d)
{
    return d->progress.reload.phase != RELOAD_OVER;
}

/* Whether a reload waits, and can be put in here. If not, more of the logs must be delivered. */
bool delivery_can_reload(const struct delivery *d);
/* Fixes its positions, and checkpoints them. */
MUST_USE bool delivery_begin_reload(struct delivery *d, struct error *err);
/* The initial one, or the phase of a reload. */
MUST_USE bool delivery_end_load(struct delivery *d, struct error *err);

bool delivery_is_inside_unit(const struct delivery *d);
/* Lets targets change their receivers, if that is due or asked for. */
MUST_USE bool delivery_between_units(struct delivery *d, enum change_reason asked,
                                     struct error *err);
/* The targets' wishes for their next review and their vetoes, since this was last called. */
struct chain_wishes delivery_take_wishes(struct delivery *d);
bool delivery_wants_checkpoint(const struct delivery *d);
int64_t delivery_checkpoint_by_micros(const struct delivery *d); /* Or NO_DEADLINE. */
MUST_USE bool delivery_checkpoint(struct delivery *d, struct error *err);
