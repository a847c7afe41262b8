/* C11's threads as calls of POSIX's, for the ThreadSanitizer build alone.
 *
 * librdkafka uses the former. glibc implements them with inner names that the sanitizer does not
 * intercept, so it would know neither those threads nor their locks. The types are the same in
 * glibc, which is why a cast will do.
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <threads.h>

struct start {
    thrd_start_t run;
    void *context;
    int result;
};

const char *default_suppressions(void) __asm__("__tsan_default_suppressions");

/* The library is not instrumented, so its atomics are invisible, and its own use of memory and of
 * its locks would seem to race. What Weir does in a callback is still checked. */
const char *default_suppressions(void)
{
    return "called_from_lib:librdkafka.so\nrace:^mtx_\nrace:^cnd_\ndeadlock:^mtx_\n";
}

static int outcome(int code)
{
    if (code == ETIMEDOUT)
        return thrd_timedout;
    return code == 0 ? thrd_success : thrd_error;
}

static void *thread_main(void *argument)
{
    struct start *const start = argument;

    start->result = start->run(start->context);
    return start;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
int thrd_create(thrd_t *thread, thrd_start_t run, void *context)
{
    struct start *const start = malloc(sizeof *start);

    if (start == NULL)
        return thrd_nomem;
    *start = (struct start){run, context};
    return outcome(pthread_create(thread, NULL, thread_main, start));
}

int thrd_join(thrd_t thread, int *result)
{
    void *returned;

    if (pthread_join(thread, &returned) != 0)
        return thrd_error;
    if (result != NULL)
        *result = ((struct start *)returned)->result;
    free(returned);
    return thrd_success;
}

void call_once(once_flag *flag, void (*run)(void))
{
    pthread_once((pthread_once_t *)flag, run);
}

int mtx_init(mtx_t *mutex, int type)
{
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    if (type & mtx_recursive)
        pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    return outcome(pthread_mutex_init((pthread_mutex_t *)mutex, &attributes));
}

void mtx_destroy(mtx_t *mutex)
{
    pthread_mutex_destroy((pthread_mutex_t *)mutex);
}

int mtx_lock(mtx_t *mutex)
{
    return outcome(pthread_mutex_lock((pthread_mutex_t *)mutex));
}

int mtx_unlock(mtx_t *mutex)
{
    return outcome(pthread_mutex_unlock((pthread_mutex_t *)mutex));
}

/* A condition orders nothing but through its mutex, so only the waits need to be seen. */
int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
    return outcome(pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex));
}

int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *deadline)
{
    return outcome(
        pthread_cond_timedwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, deadline));
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
