/* pool.h - dedicated workers that other threads hand work to, and whose CPU time is kept apart.
 *
 * Threads: any number may call pool_run() at once.
 */
#pragma once

#include "base/error.h"

#include <sched.h>

struct pool;

/* `cpus` may be NULL, for any. NULL on error. */
struct pool *pool_create(const char *name, unsigned worker_count, const cpu_set_t *cpus,
                         struct error *err);
void pool_destroy(struct pool *p); /* Accepts NULL. */

/* Calls `work(context, i)` for each i below `count`, in parallel, and returns when all have
 * ended. Without a pool, the caller's own thread makes the calls. */
void pool_run(struct pool *p, void (*work)(void *context, size_t i), void *context, size_t count);
int64_t pool_cpu_micros(const struct pool *p); /* From the workers' own clocks; 0 for NULL. */
