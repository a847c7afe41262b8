#include "ring/thread.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>

static void *thread_main(void *argument)
{
    const struct thread *const t = argument;

    t->run(t->context);
    return NULL;
}

bool thread_start(struct thread *t, const char *name, void (*run)(void *context), void *context,
                  struct error *err)
{
    char short_name[16]; /* All that Linux keeps. */
    sigset_t all;
    sigset_t before;

    *t = (struct thread){.run = run, .context = context};
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int code = pthread_create(&t->id, NULL, thread_main, t);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code != 0)
        return error_errno(err, code, NULL, "start a thread");

    snprintf(short_name, sizeof short_name, "%s", name);
    pthread_setname_np(t->id, short_name);
    t->started = true;
    return true;
}

void thread_join(struct thread *t)
{
    if (t->started)
        pthread_join(t->id, NULL);
    t->started = false;
}

unsigned thread_cpu_count(void)
{
    cpu_set_t cpus;

    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus) : 1;
}
