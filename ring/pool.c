#include "ring/pool.h"

#include "base/clock.h"
#include "base/memory.h"
#include "ring/thread.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

/* Lives on the stack of the pool_run() that waits for it. */
struct request {
    void (*work)(void *context, size_t i);
    void *context;
    size_t count;
    size_t started;
    size_t ended;
    STAILQ_ENTRY(request) link;
};

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t work_came;
    pthread_cond_t work_ended;
    STAILQ_HEAD(, request) requests; /* Those with calls not yet started. */
    bool closing;
    _Atomic int64_t cpu_micros; /* A statistic: orders nothing. */
    unsigned worker_count;
    struct thread workers[];
};

static void work_until_closed(void *context)
{
    struct pool *const p = context;
    int64_t counted_micros = 0;

    pthread_mutex_lock(&p->lock);
    while (!p->closing) {
        struct request *const r = STAILQ_FIRST(&p->requests);

        if (r == NULL) {
            pthread_cond_wait(&p->work_came, &p->lock);
            continue;
        }

        const size_t i = r->started++;
        if (r->started == r->count)
            STAILQ_REMOVE_HEAD(&p->requests, link);
        pthread_mutex_unlock(&p->lock);

        r->work(r->context, i);
        const int64_t used_micros = clock_thread_cpu_micros();
        p->cpu_micros += used_micros - counted_micros;
        counted_micros = used_micros;

        pthread_mutex_lock(&p->lock);
        if (++r->ended == r->count)
            pthread_cond_broadcast(&p->work_ended);
    }
    pthread_mutex_unlock(&p->lock);
}

static bool start_worker(struct pool *p, struct thread *worker, const char *name,
                         const cpu_set_t *cpus, struct error *err)
{
    if (!thread_start(worker, name, work_until_closed, p, err))
        return false;
    return cpus == NULL || pthread_setaffinity_np(worker->id, sizeof *cpus, cpus) == 0 ||
           error_set(err, ERROR_SYSTEM, NOWHERE, "Name CPUs that this process may use.",
                     "the %s pool cannot run on any of the CPUs given", name);
}

struct pool *pool_create(const char *name, unsigned worker_count, const cpu_set_t *cpus,
                         struct error *err)
{
    struct pool *const p = memory_zeroed(1, sizeof *p + worker_count * sizeof p->workers[0]);

    pthread_mutex_init(&p->lock, NULL);
    pthread_cond_init(&p->work_came, NULL);
    pthread_cond_init(&p->work_ended, NULL);
    STAILQ_INIT(&p->requests);
    p->worker_count = worker_count;
    for (unsigned i = 0; i < worker_count; i++) {
        if (!start_worker(p, &p->workers[i], name, cpus, err)) {
            pool_destroy(p);
            return NULL;
        }
    }
    return p;
}

void pool_destroy(struct pool *p)
{
    if (p == NULL)
        return;
    pthread_mutex_lock(&p->lock);
    p->closing = true;
    pthread_cond_broadcast(&p->work_came);
    pthread_mutex_unlock(&p->lock);
    for (unsigned i = 0; i < p->worker_count; i++)
        thread_join(&p->workers[i]);
    pthread_cond_destroy(&p->work_ended);
    pthread_cond_destroy(&p->work_came);
    pthread_mutex_destroy(&p->lock);
    free(p);
}

void pool_run(struct pool *p, void (*work)(void *context, size_t i), void *context, size_t count)
{
    struct request r = {.work = work, .context = context, .count = count};

    if (p == NULL || count == 0) {
        for (size_t i = 0; i < count; i++)
            work(context, i);
        return;
    }
    pthread_mutex_lock(&p->lock);
    STAILQ_INSERT_TAIL(&p->requests, &r, link);
    pthread_cond_broadcast(&p->work_came);
    while (r.ended < r.count)
        pthread_cond_wait(&p->work_ended, &p->lock);
    pthread_mutex_unlock(&p->lock);
}

int64_t pool_cpu_micros(const struct pool *p)
{
    return p != NULL ? p->cpu_micros : 0;
}
