/* engine.h - one subscriber: a thread that takes blocks from a feed, has them formatted, and
 * delivers them to its targets.
 *
 * An engine runs once. To start it again, create another: that recovers from the checkpoint by
 * the same path as a restart after a crash.
 *
 * Threads:   these functions belong to the thread that created the engine, and none of them
 *            waits but engine_destroy().
 * Ownership: the setup, and all that it points to, must outlive the engine.
 */
#pragma once

#include "pipeline/engine/reload.h"
#include "pipeline/script/script.h"
#include "pipeline/stream/stream.h"
#include "pipeline/target/target.h"

struct edition;
struct engine;

struct engine_setup {
    const char *name;
    const struct engine_conf *conf;
    struct target_settings targets;
    const char *folder;          /* That relative targets start from. */
    const char *state_folder;    /* NULL to store nothing. */
    const char *identity;        /* NULL likewise. */
    uint64_t edition;            /* Names that of `conf`: 0 for the first. */
    uint64_t edition_clock;      /* After which it is in force. */
    const struct edition *later; /* Those that follow it, or NULL. */
    const char *modify_command;  /* For hints: "weir modify CAB --engine=NAME", or NULL. */
    struct totals *totals;       /* Capture's, which go into its checkpoints; or NULL. */
    struct reloads reloads;
    unsigned thread_count;
    uint64_t max_rate;   /* Changes a second; 0 for no limit. */
    struct bell *events; /* Rung when the state changes, an order is met, or it becomes idle. */
    /* With a state folder: whether the changes from a restart point up to a position can surely be
     * read again. The engine's thread asks, and only if its checkpoint is stale. */
    bool (*can_read_again)(const void *context, const struct restart *from,
                           const struct position *to);
    const void *context;
};

struct feed {
    struct stream_reader *reader;
    struct position after; /* Changes up to here are not for this engine. */
    bool is_load; /* Or a reload's: its blocks say nothing of the engine's place in the logs. */
};

enum engine_state {
    ENGINE_STARTING,
    ENGINE_UNFED, /* It waits for a feed: its first, or the next after one that has ended. */
    ENGINE_RUNNING,
    ENGINE_PAUSED,
    ENGINE_STOPPED,
    ENGINE_FAILED,
};

/* What an engine's thread is doing, or waiting for. */
enum activity {
    ACTIVITY_INPUT,     /* It has delivered all that it was given. */
    ACTIVITY_LOGSTREAM, /* Fetching blocks, which takes time if they were offloaded. */
    ACTIVITY_FORMAT,
    ACTIVITY_TARGET, /* Opening, writing, checkpoints and exits. */
    ACTIVITY_SYNC,   /* A checkpoint that is made because there is nothing else to do. */
    ACTIVITY_MAX_RATE,
    ACTIVITY_PAUSE,
    ACTIVITY_COUNT,
};

struct engine_status {
    enum engine_state state;
    bool obeyed;            /* Every order so far has taken effect. */
    bool change_missed;     /* The last one ordered was vetoed, or found it paused inside a unit. */
    struct error error;     /* If it failed. */
    uint64_t next_block;    /* Of its feed: all before this one is delivered. */
    uint64_t changes;       /* Durable, over all runs. */
    struct position newest; /* The last durable change. */
    struct position done;   /* Nothing up to here is left to deliver. */
    struct tally total;     /* Of all descriptions. */
    bool loaded;
    struct restart restart; /* Durable. */
    /* Durable. An engine drops its feed to begin a reload, and then wants that of each phase. */
    struct reload_progress reload;
    int64_t spent_micros[ACTIVITY_COUNT];
};

/* NULL on error. Faults of the targets and the checkpoint show later, in the status. */
struct engine *engine_create(const struct engine_setup *setup, struct error *err);
void engine_destroy(struct engine *e); /* Stops it if need be, and waits. Accepts NULL. */
void engine_status(struct engine *e, struct engine_status *status);

void engine_feed(struct engine *e, const struct feed *feed); /* Only when it is unfed. */
void engine_pause(struct engine *e, bool paused);
/* Changes its receivers at the next end of a unit. */
void engine_change_receivers(struct engine *e, enum change_reason reason);
/* Finishes the unit that it is in if the block at hand holds the rest, checkpoints, changes its
 * receivers for this reason, and ends. */
void engine_stop(struct engine *e, enum change_reason reason);
/* A load, or a phase of a reload, is over only on the word of the feed's owner that it ended well.
 */
void engine_note_loaded(struct engine *e);
