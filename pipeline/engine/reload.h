/* reload.h - puts one database's unload, and its changes since, into an engine's output.
 *
 *     ... last delivered | truncations, rows | its changes from the unload to here | next unit ...
 *
 * The units of a reload take the position of the last change delivered, the anchor, with a rising
 * fraction. That counts the units of the feed, which are the same at every reading, so a restart
 * needs only the anchor and the count at the checkpoint.
 *
 * Threads: these functions belong to whoever holds the checkpoint.
 */
#pragma once

#include "pipeline/script/sieve.h"

/* One that an operator has asked for. Those of an engine are in the order of their numbers. */
struct reload {
    uint32_t number; /* From 1, and never used again. */
    struct cutoff cutoff;
    const char *from; /* Its moment, as the operator gave it. */
    const char *const *paths;
    size_t path_count;
};

struct reloads {
    struct reload *items;
    const struct cutoff *cutoffs; /* Of the same, as a sieve wants them. */
    size_t count;
};

enum reload_phase { RELOAD_OVER, RELOAD_ROWS, RELOAD_CHANGES };

/* Of the last one begun. Zero if none ever was. */
struct reload_progress {
    uint32_t number;
    enum reload_phase phase;
    struct position done;   /* In its feed, up to which all is delivered. */
    struct position placed; /* The anchor, with the fraction that `done` was given. */
    struct restart restart; /* In the logs, for the changes after `done`. */
};

/* How far a feed has been given positions, which runs ahead of the progress. */
struct reload_placer {
    struct position unit;
    struct position placed;
};

/* The one under way or, if there is none, the next to begin; else NULL. */
const struct reload *reload_next(const struct reloads *all, const struct reload_progress *p);
/* Ends one that was begun, if a later one has since taken its place. True if it did. */
bool reload_end_if_replaced(const struct reloads *all, struct reload_progress *p);

void reload_begin(struct reload_progress *p, const struct reload *r, struct position anchor);
/* The feed of its phase is delivered whole. `logs` is the engine's own restart point. */
void reload_end_phase(struct reload_progress *p, const struct reload *r,
                      const struct restart *logs);

/* For the feed that is due; NULL if there is nothing to keep back. It lives in `room`. */
const struct sieve *reload_sieve(const struct reloads *all, const struct reload_progress *p,
                                 struct sieve *room);

/* Rewrites the positions of the block's units. Those from before the placer's become zero. */
MUST_USE bool reload_place(struct reload_placer *placer, struct block *b, struct error *err);
/* The progress as a position among the rewritten ones. */
struct position reload_done(const struct reload_progress *p);
/* A rewritten block is delivered whole. False if it had nothing new. */
bool reload_end_block(struct reload_progress *p, const struct block *b);
