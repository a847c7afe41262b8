/* patience.h - how long a target waits for a service that does not answer, and what it says of it.
 *
 * Threads: the engine's.
 */
#pragma once

#include "base/error.h"

#include <stdatomic.h>

/* Set the first three; the rest start as zero. */
struct patience {
    const char *service; /* As messages name it. */
    const atomic_bool *stopping;
    int64_t limit_micros; /* Of one wait; 0 for none. */

    int64_t since_micros; /* 0 unless it is waiting. */
    int64_t stop_seen_micros;
    int64_t warned_micros;
    int64_t rest_micros;
};

/* For a run that somebody waits for, until the service first answers: its address may be wrong. */
#define PATIENCE_ONE_SHOT_MICROS INT64_C(30000000)
#define PATIENCE_STOP_HINT "Nothing is lost: the next start takes up from the last checkpoint."

/* Call it throughout a wait, which it reports now and then. False when it is time to give up. */
MUST_USE bool patience_lasts(struct patience *p, const char *reason, struct error *err);
/* Sleeps between two attempts, longer each time. */
void patience_rest(struct patience *p);
/* The wait is over. */
void patience_renew(struct patience *p);
