/* thread.h - named threads that leave signals to the main one. */
#pragma once

#include "base/error.h"

#include <pthread.h>

/* Zero is a thread that has not started. */
struct thread {
    pthread_t id;
    bool started;
    void (*run)(void *context);
    void *context;
};

/* `t` must stay where it is until it is joined. The name shows in top and perf. */
MUST_USE bool thread_start(struct thread *t, const char *name, void (*run)(void *context),
                           void *context, struct error *err);
void thread_join(struct thread *t); /* Accepts one that never started. */
unsigned thread_cpu_count(void);    /* The CPUs that this process may use. */
