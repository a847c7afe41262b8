/* holdings.h - what a chain of logstream receivers durably holds, and whom that can serve. */
#pragma once

#include "pipeline/change/restart.h"
#include "pipeline/receiver/rules.h"

/* The owner of retention's checkpoint, in which `loaded` says that retention is in force, `newest`
 * is where the chain last started, and `done` is where it ends. */
#define RETENTION_IDENTITY "retention"

struct retention_conf {
    const char *receiver_folder;
    const char *state_folder; /* Of its checkpoint. */
    struct chain_rules rules;
};

struct holdings {
    bool in_force;
    struct position after;  /* The receivers hold every change after this, */
    struct position last;   /* up to this. */
    struct restart restart; /* Reading the logs from here gives the rest. */
};

/* Changes nothing on disk, so it is safe beside a running server. */
MUST_USE bool holdings_load(const struct retention_conf *conf, struct holdings *h,
                            struct error *err);
/* For a run without retention: a later one with it starts the chain again from where it is. */
MUST_USE bool holdings_lapse(const struct retention_conf *conf, struct error *err);

/* What an engine with this --from and restart point still needs follows the result. */
struct position holdings_need(const struct position *from, const struct restart *restart);
/* Whether an engine can go on from the receivers. `newest` is the last change that it delivered. A
 * new one with no --from starts at the oldest, if any holds something from before `limit`. */
bool holdings_serve(const struct holdings *h, const struct position *need,
                    const struct position *newest, const struct position *limit);
