/* The entry points, and all that comes of running inside someone else's program: its threads, its
 * forks, and never ending it. */
#include "base/clock.h"
#include "pipeline/capture-exit/call.h"
#include "pipeline/capture-exit/unit.h"
#include "pipeline/ims/spool_write.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/random.h>

#define QUOTE(name) #name
#define TEXT_OF(name) QUOTE(name)
#define EXIT_NAME TEXT_OF(WEIR_EXIT)
#define RECORDED 0 /* As a reason code. */

static_assert(sizeof EXIT_NAME <= IMS_NAME_BYTES + 1, "an exit's name has at most 8 characters");

static struct {
    /* Held whenever a descriptor is open, and across a fork, so that no child gets the spool's
     * lock and keeps it after its parent has died. */
    pthread_mutex_t lock;
    atomic_bool is_ready;
    struct spool_rules rules;
    struct spool_writer spool;
    pthread_key_t unit_key; /* To free the unit of a thread that ends. */
    bool has_hooks;
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local struct caller {
    struct private_unit *unit;
    bool has_failed;
    bool has_lock;
    int cancel_state;
    jmp_buf escape;
    struct error error;
} this_thread;

/* An entry point's own work. It gives a reason code, and sets the error with any but RECORDED. */
typedef enum xpcb_reason_code action(struct caller *c, const struct xpcb *xpcb);

/* ---- In place of the ways in which base/ ends a process ---- */

void memory_exhausted(void)
{
    error_fill(&this_thread.error, ERROR_SYSTEM, NOWHERE,
               "Have the program commit more often, or give it more memory.", "out of memory");
    longjmp(this_thread.escape, XPCB_NO_MEMORY);
}

void assertion_failed(const char *condition, const char *file, int line)
{
    error_fill(&this_thread.error, ERROR_SYSTEM, where_line(file, (uint32_t)line, 0),
               "This is a fault in Weir. Please report it with this message.",
               "assertion failed: %s", condition);
    longjmp(this_thread.escape, XPCB_INTERNAL_FAULT);
}

/* The exit queues no writes, and so needs no liburing. */
struct io_queue *io_uring_queue_create(UNUSED unsigned depth)
{
    return NULL;
}

/* ---- Threads and forks ---- */

static void lock(struct caller *c)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &c->cancel_state);
    pthread_mutex_lock(&process.lock);
    c->has_lock = true;
}

static void unlock(struct caller *c)
{
    c->has_lock = false;
    pthread_mutex_unlock(&process.lock);
    pthread_setcancelstate(c->cancel_state, NULL);
}

static void drop_unit(UNUSED void *unit)
{
    unit_destroy(this_thread.unit);
    this_thread.unit = NULL;
}

static void before_fork(void)
{
    lock(&this_thread);
}

static void after_fork_in_parent(void)
{
    unlock(&this_thread);
}

/* The open unit is the parent's to commit. */
static void after_fork_in_child(void)
{
    drop_unit(NULL);
    this_thread.has_failed = false;
    unlock(&this_thread);
}

__attribute__((constructor)) static void add_hooks(void)
{
    process.has_hooks = pthread_key_create(&process.unit_key, drop_unit) == 0 &&
                        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0;
}

/* ---- The first call ---- */

static bool load_rules(const char *folder, struct error *err)
{
    spool_rules_free(&process.rules);
    if (!spool_rules_load(folder, &process.rules, err))
        return false;
    return strcmp(process.rules.exit_name, EXIT_NAME) == 0 ||
           error_set(err, ERROR_INPUT, where_file(folder),
                     "Give this exit a spool of its own, made with --exit=" EXIT_NAME ".",
                     "the spool is for the exit %s", process.rules.exit_name);
}

static bool find_spool(struct error *err)
{
    const char *given = secure_getenv("WEIR_SPOOL_" EXIT_NAME);

    given = given != NULL ? given : secure_getenv("WEIR_SPOOL");
    if (given == NULL)
        return error_set(err, ERROR_USAGE, NOWHERE, "Set it to a folder that `weir spool` made.",
                         "WEIR_SPOOL is not set");
    if (!load_rules(given, err))
        return false;
    process.spool.folder = realpath(given, NULL); /* The program may change its directory. */
    return process.spool.folder != NULL || error_errno(err, errno, given, "find the spool");
}

COLD static bool start_thread(struct caller *c)
{
    uint64_t first_number;

    if (!process.has_hooks)
        memory_exhausted();
    /* Pairs with the store below. A thread need not wait for another's commit to learn this. */
    if (!atomic_load_explicit(&process.is_ready, memory_order_acquire)) {
        lock(c);
        const bool is_ready = process.spool.folder != NULL || find_spool(&c->error);
        atomic_store_explicit(&process.is_ready, is_ready, memory_order_release);
        unlock(c);
        if (!is_ready)
            return false;
    }
    if (getentropy(&first_number, sizeof first_number) != 0)
        return error_errno(&c->error, errno, NULL, "make a recovery token");
    c->unit = unit_create(process.rules.exit_ims_name, first_number);
    (void)pthread_setspecific(process.unit_key, c->unit);
    return true;
}

/* ---- The actions ---- */

static enum xpcb_reason_code add_change(struct caller *c, const struct xpcb *xpcb)
{
    const struct capture_exit *exit;
    struct change_to_log change;

    if (!call_read(xpcb, &process.rules, &change, &exit, &c->error))
        return XPCB_BAD_CALL;
    if (exit != NULL)
        unit_add(c->unit, &change, exit,
                 xpcb->timestamp != 0 ? xpcb->timestamp
                                      : stck_from_unix_micros(clock_unix_micros(), 0));
    return RECORDED;
}

static enum xpcb_reason_code commit(struct caller *c, UNUSED const struct xpcb *xpcb)
{
    const struct buffer *const records = unit_finish(c->unit);

    if (records == NULL)
        return RECORDED;
    lock(c);
    const bool ok = spool_append(&process.spool, records, &c->error);
    unlock(c);
    return ok ? RECORDED : XPCB_NOT_WRITTEN;
}

static enum xpcb_reason_code set_savepoint(struct caller *c, const struct xpcb *xpcb)
{
    return unit_set_savepoint(c->unit, xpcb->sets_rols_token, &c->error) ? RECORDED : XPCB_BAD_CALL;
}

static enum xpcb_reason_code roll_back(struct caller *c, const struct xpcb *xpcb)
{
    return unit_roll_back(c->unit, xpcb->sets_rols_token, &c->error) ? RECORDED : XPCB_BAD_CALL;
}

/* ---- What every entry point does ---- */

static bool is_xpcb(const struct xpcb *xpcb)
{
    return xpcb != NULL && memcmp(xpcb->eyecatcher, "XPCB", sizeof xpcb->eyecatcher) == 0 &&
           memcmp(xpcb->version, "01", sizeof xpcb->version) == 0;
}

static enum xpcb_reason_code attempt(struct caller *c, action *act, const struct xpcb *xpcb)
{
    if (UNLIKELY(!is_xpcb(xpcb))) {
        error_fill(&c->error, ERROR_USAGE, NOWHERE, "Declare it as weir_exit.h or xpcb.cpy does.",
                   "the parameter does not start with XPCB01 in ASCII");
        return XPCB_BAD_CALL;
    }
    switch (setjmp(c->escape)) {
    case RECORDED:
        return c->unit != NULL || start_thread(c) ? act(c, xpcb) : XPCB_NO_SPOOL;
    case XPCB_NO_MEMORY:
        return XPCB_NO_MEMORY;
    default:
        return XPCB_INTERNAL_FAULT;
    }
}

/* Standard error may be a pipe that nobody reads, or a file at its limit. The signal for that must
 * not end the program. */
static void report_quietly(const struct error *err)
{
    sigset_t fatal;
    sigset_t before;

    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    errno = 0;
    report_error(err);
    if (errno == EPIPE || errno == EFBIG)
        (void)sigtimedwait(&fatal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

COLD static void fail(struct caller *c)
{
    if (!c->has_lock)
        lock(c);
    spool_release(&process.spool);
    report_quietly(&c->error);
    unlock(c);
    drop_unit(NULL); /* A buffer that could not grow is no longer sound. */
    c->has_failed = true;
}

static int answer(struct xpcb *xpcb, enum xpcb_reason_code reason)
{
    const enum xpcb_return_code code = reason == RECORDED ? XPCB_DONE : XPCB_BACK_OUT;

    if (is_xpcb(xpcb)) {
        xpcb->exit_return_code = (uint16_t)code;
        xpcb->exit_reason_code = (uint16_t)reason;
    }
    return (int)code;
}

static int enter(action *act, struct xpcb *xpcb)
{
    struct caller *const c = &this_thread;

    if (UNLIKELY(c->has_failed))
        return answer(xpcb, XPCB_UNIT_FAILED);

    const enum xpcb_reason_code reason = attempt(c, act, xpcb);
    if (UNLIKELY(reason != RECORDED))
        fail(c);
    return answer(xpcb, reason);
}

static int end_unit(int code)
{
    if (this_thread.unit != NULL)
        unit_start_next(this_thread.unit);
    this_thread.has_failed = false;
    return code;
}

int WEIR_EXIT(struct xpcb *xpcb)
{
    return enter(add_change, xpcb);
}

int WEIR_EXIT_COMMIT(struct xpcb *xpcb)
{
    return end_unit(enter(commit, xpcb));
}

int WEIR_EXIT_ABORT(struct xpcb *xpcb)
{
    return end_unit(answer(xpcb, RECORDED));
}

int WEIR_EXIT_SETS(struct xpcb *xpcb)
{
    return enter(set_savepoint, xpcb);
}

int WEIR_EXIT_ROLS(struct xpcb *xpcb)
{
    return enter(roll_back, xpcb);
}
