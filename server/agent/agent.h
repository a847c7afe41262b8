/* agent.h - a mounted cab: starts and stops its pipeline, and carries out verbs.
 *
 * Threads: the main one. Nothing here waits for an engine, so the server always answers.
 */
#pragma once

#include "server/agent/control.h"

/* What a run adds to the cab's settings. */
struct run_settings {
    bool ziip;
    uint64_t ziip_workers;
    const char *ziip_cpus;
    uint64_t ptk;
    uint64_t memory_bytes;
    bool until_idle;
    bool stays_mounted; /* Even when capture fails. */
};

/* A gap is logged once it has lasted, since files that come out of order make brief ones. */
struct gap_notice {
    uint64_t after_stck; /* The source's newest record. */
    int64_t due_micros;  /* 0 before the first gap, and NO_DEADLINE once it is logged. */
};

/* It must stay where it is while it is open. */
struct agent {
    struct site *site;
    const struct run_settings *run;
    struct bell events;
    struct pool *pool;
    struct subscriber_conf *engines;
    struct pipeline_conf conf;
    struct totals *totals;
    int64_t mounted_micros;     /* Since 1970. */
    int64_t general_cpu_micros; /* The most that has been reported. */

    struct pipeline *pipeline; /* NULL while it is stopped. */
    bool was_started;
    bool paused;
    bool stopping;
    bool unmounting;
    bool switching;          /* It is unmounting for a standby's sake. */
    bool dismisses_standbys; /* It is unmounting because it was told to. */
    size_t standby_count;    /* Kept by the daemon. */

    /* As of the last agent_advance(); those of the last pipeline while it is stopped. */
    struct pipeline_status status;
    struct subscriber_status *engine_status;
    bool *failure_reported; /* By engine. */
    bool retention_failure_reported;
    struct gap_notice gaps[MEMBERS_MAX];
    struct error fault; /* What makes the exit status 1. */
};

enum effect { EFFECT_PENDING, EFFECT_DONE, EFFECT_FAILED };

/* Compiles every engine. The site must be locked. */
MUST_USE bool agent_open(struct agent *a, struct site *site, const struct run_settings *run,
                         struct error *err);
void agent_close(struct agent *a);

/* Call when `events` has rung, after a request, and by the time that it returns. */
int64_t agent_advance(struct agent *a);
bool agent_has_ended(const struct agent *a);

/* Sets a request going, or refuses it. */
MUST_USE bool agent_begin(struct agent *a, const struct request *r, struct error *err);
/* Whether it has taken effect, as of the last agent_advance(). */
enum effect agent_effect(const struct agent *a, const struct request *r, struct error *err);

/* For agent_requests.c. */
MUST_USE bool agent_start_pipeline(struct agent *a, struct error *err);
void agent_stop_pipeline(struct agent *a);
void agent_stop(struct agent *a); /* The same, and calls off a switch. */
void agent_unmount(struct agent *a);

static inline const char *agent_engine_name(const struct agent *a, size_t engine)
{
    return a->engines[engine].engine.name;
}
