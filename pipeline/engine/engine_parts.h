/* engine_parts.h - what an engine's thread and its owner share.
 *
 * Threads: only engine.c takes the lock. The functions here are for the engine's thread.
 */
#pragma once

#include "base/stopwatch.h"
#include "pipeline/engine/delivery.h"
#include "ring/thread.h"

/* What the owner has asked for. */
struct orders {
    uint64_t number;
    struct feed feed; /* No reader once it has been taken. */
    bool paused;
    bool loaded; /* Given once. */
    enum change_reason change;
    enum change_reason stop;
};

struct engine {
    struct thread thread;
    struct bell bell;
    atomic_bool stopping;

    pthread_mutex_t lock; /* Guards these three. */
    struct orders given;
    struct engine_status status;
    struct stopwatch spent[ACTIVITY_COUNT];

    /* The rest is the engine thread's. */
    struct engine_setup setup; /* With the edition in force. */
    struct script *script;
    struct crew *crew;
    struct delivery delivery;
    struct orders orders;
    struct feed feed;
    struct reload_placer placer;
    struct sieve sieve;
    bool feed_ended;
    bool attending;
    bool caught_up;
    bool change_missed;
    uint64_t next_block;
    int64_t unsaved_since_micros; /* 0 if everything is saved. */
    int64_t next_write_micros;    /* Under a rate limit. */
    int64_t wake_micros;
    bool worked; /* In this turn, so there may be more to do at once. */
};

/* engine.c */
void engine_take_orders(struct engine *e);
void engine_publish(struct engine *e, enum engine_state state);
void engine_note_error(struct engine *e, const struct error *err);
/* ACTIVITY_COUNT for none. It is called a few times a block, never for a change. */
void engine_turn_to(struct engine *e, enum activity activity);

/* engine_thread.c */
/* For the edition in force. The owner may call it before the thread starts. */
MUST_USE bool engine_hire_crew(struct engine *e, struct error *err);
void engine_run(void *context);
