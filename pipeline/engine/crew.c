#include "pipeline/engine/crew.h"

#include "base/depth.h"
#include "ring/ring.h"
#include "ring/thread.h"

/* One to work on and one waiting, so that a formatter need not sleep while the engine writes. */
#define JOBS_PER_FORMATTER DEPTH(2, 1)

struct formatter_thread {
    struct thread thread;
    struct bell bell;
    struct ring *inbox;
    struct ring *outbox;
    struct runner *runner;
    atomic_uint backlog;   /* Its jobs that are not done. Only a hint, which orders nothing. */
    atomic_bool dismissed; /* The bell orders it. */
};

/* Job n is in place n % job_count. It goes to the least busy thread, so one that shares its core
 * gets fewer. Each returns its own in order, so knowing who has which restores the order of all. */
struct crew {
    const struct engine_conf *conf;
    const struct script *script;
    const struct sieve *sieve;
    struct formatter_thread *threads;
    size_t thread_count;
    struct job *jobs;
    struct formatter_thread **holders; /* By place. */
    size_t job_count;
    uint64_t submitted;
    uint64_t released;
    struct job *oldest; /* Once it is back. */
};

static void run_job(struct runner *runner, struct job *job)
{
    job->ok = runner_run(runner, &job->work, &job->error);
}

static void format_until_dismissed(void *context)
{
    struct formatter_thread *const f = context;

    for (;;) {
        const uint32_t seen = bell_listen(&f->bell);
        struct job *const job = ring_pop(f->inbox);

        if (job != NULL) {
            run_job(f->runner, job);
            f->backlog--;
            ASSERT(ring_push(f->outbox, job));
        } else if (f->dismissed) {
            return;
        } else {
            bell_wait(&f->bell, seen, NO_DEADLINE);
        }
    }
}

struct crew *crew_create(const struct engine_conf *conf, const struct script *script,
                         struct totals *totals, unsigned thread_count, struct bell *done,
                         struct error *err)
{
    struct crew *const c = NEW(struct crew);

    *c = (struct crew){.conf = conf, .script = script, .thread_count = thread_count};
    c->job_count = c->thread_count * JOBS_PER_FORMATTER;
    c->jobs = NEW_ARRAY(struct job, c->job_count);
    c->holders = NEW_ARRAY(struct formatter_thread *, c->job_count);
    for (struct job *job = c->jobs; job < c->jobs + c->job_count; job++) {
        job->work.notes = &job->notes;
        job->work.by_file.totals = totals;
        job->work.versions = NEW_ARRAY(uint64_t, conf->dbd_count);
        job->work.outputs = NEW_ARRAY(struct output, conf->target_count);
        job->work.tallies = NEW_ARRAY(struct tally, conf->description_count + 1);
    }
    c->threads = NEW_ARRAY(struct formatter_thread, thread_count);
    for (struct formatter_thread *f = c->threads; f < c->threads + thread_count; f++) {
        f->inbox = ring_create(c->job_count, &f->bell);
        f->outbox = ring_create(c->job_count, done);
        f->runner = runner_create(script);
        if (!thread_start(&f->thread, "format", format_until_dismissed, f, err)) {
            crew_destroy(c);
            return NULL;
        }
    }
    return c;
}

void crew_destroy(struct crew *c)
{
    if (c == NULL)
        return;
    ASSERT(crew_is_idle(c));
    for (struct formatter_thread *f = c->threads; f < c->threads + c->thread_count; f++) {
        f->dismissed = true;
        bell_ring(&f->bell);
        thread_join(&f->thread);
        runner_free(f->runner);
        ring_destroy(f->outbox);
        ring_destroy(f->inbox);
    }
    for (struct job *job = c->jobs; job < c->jobs + c->job_count; job++) {
        for (size_t i = 0; i < c->conf->target_count; i++)
            output_free(&job->work.outputs[i]);
        buffer_free(&job->notes);
        free(job->work.by_file.files.items);
        free(job->work.tallies);
        free(job->work.outputs);
        free(job->work.versions);
    }
    free(c->holders);
    free(c->jobs);
    free(c->threads);
    free(c);
}

bool crew_is_full(const struct crew *c)
{
    return c->submitted - c->released == c->job_count;
}

bool crew_is_idle(const struct crew *c)
{
    return c->submitted == c->released;
}

static void set_versions(const struct crew *c, struct job *job, const uint64_t *versions)
{
    memcpy(job->work.versions, versions, c->conf->dbd_count * sizeof *versions);
}

static struct formatter_thread *least_busy(const struct crew *c)
{
    struct formatter_thread *best = c->threads;

    for (struct formatter_thread *f = best + 1; f < c->threads + c->thread_count; f++)
        if (f->backlog < best->backlog)
            best = f;
    return best;
}

void crew_submit(struct crew *c, struct lease *lease, const struct position *after,
                 const struct position *until, struct late_bounds late, const uint64_t *versions)
{
    const size_t place = c->submitted % c->job_count;
    struct job *const job = &c->jobs[place];
    struct formatter_thread *const f = c->holders[place] = least_busy(c);

    ASSERT(!crew_is_full(c));
    job->lease = lease;
    job->work.block = lease->block;
    job->work.after = *after;
    job->work.sieve = c->sieve;
    job->work.until = until;
    job->work.late = late;
    set_versions(c, job, versions);
    c->submitted++;
    f->backlog++;
    ASSERT(ring_push(f->inbox, job));
}

void crew_use_sieve(struct crew *c, const struct sieve *sieve)
{
    c->sieve = sieve;
}

struct job *crew_oldest(struct crew *c)
{
    if (c->oldest == NULL && !crew_is_idle(c))
        c->oldest = ring_pop(c->holders[c->released % c->job_count]->outbox);
    return c->oldest;
}

void crew_redo(struct crew *c, const uint64_t *versions)
{
    struct runner *const runner = runner_create(c->script);

    set_versions(c, c->oldest, versions);
    run_job(runner, c->oldest);
    runner_free(runner);
}

void crew_release(struct crew *c)
{
    ASSERT(c->oldest != NULL);
    c->oldest = NULL;
    c->released++;
}
