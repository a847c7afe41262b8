/* crew.h - an engine's formatter threads: blocks go in, and come out formatted in the same order.
 *
 * Threads: these functions belong to the engine's thread.
 */
#pragma once

#include "pipeline/script/script.h"
#include "pipeline/stream/stream.h"

struct crew;

struct job {
    struct lease *lease;
    struct script_job work;
    struct buffer notes;
    bool ok;
    struct error error;
};

/* `done` is rung for each job that ends; `totals` may be NULL. NULL on error. */
struct crew *crew_create(const struct engine_conf *conf, const struct script *script,
                         struct totals *totals, unsigned thread_count, struct bell *done,
                         struct error *err);
void crew_destroy(struct crew *c); /* Accepts NULL. Every job must have been released. */

bool crew_is_full(const struct crew *c);
bool crew_is_idle(const struct crew *c);
/* `versions`, by DBD, is copied. */
void crew_submit(struct crew *c, struct lease *lease, const struct position *after,
                 const struct position *until, struct late_bounds late, const uint64_t *versions);
/* For the jobs from now on; or NULL. It must not change while one of them is out. */
void crew_use_sieve(struct crew *c, const struct sieve *sieve);
/* The oldest job if it has ended, else NULL. It stays the oldest until it is released. */
struct job *crew_oldest(struct crew *c);
/* Runs the oldest job again, on the calling thread. */
void crew_redo(struct crew *c, const uint64_t *versions);
void crew_release(struct crew *c);
