#include "server/agent/daemon.h"

#include "base/clock.h"
#include "ring/thread.h"
#include "server/agent/figures.h"

#include <errno.h>
#include <malloc.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-event.h>
#include <unistd.h>

#define CLIENTS_MAX 64
#define ALLOCATOR_THRESHOLD_BYTES ((int)MIB) /* Above a block of the logstream. */
#define ACCEPT_REST_MICROS (10 * MICROS_PER_MS)
#define ATTACH_POLL_MICROS (5 * MICROS_PER_MS)
/* How often figures are stored while changes flow, for a display after a crash. */
#define STORE_FIGURES_MICROS (10 * MICROS_PER_SECOND)

static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct client {
    struct daemon *daemon; /* NULL marks a free place. */
    int fd;
    sd_event_source *readable; /* NULL once its request is in. */
    sd_event_source *hangup;   /* Only of a standby. */
    struct request request;
    uint64_t number;
};

struct daemon {
    struct agent *agent;
    sd_event *loop;
    struct client clients[CLIENTS_MAX];
    uint64_t client_count;
    sd_event_source *connections;
    int64_t accept_micros; /* While that source is off: when to turn it on. Else 0. */
    bool accept_failed;    /* The last time. */

    /* The loop sleeps on descriptors and the pipeline rings a bell, so a thread joins the two. */
    struct thread relay;
    int event_fd;
    atomic_bool closing; /* The bell orders it. */

    int64_t store_micros;
    uint64_t stored_block_count;
    size_t stored_failure_count;
};

static void relay_events(void *context)
{
    struct daemon *const d = context;

    for (;;) {
        const uint32_t seen = bell_listen(&d->agent->events);

        if (d->closing)
            return;
        (void)eventfd_write(d->event_fd, 1);
        bell_wait(&d->agent->events, seen, NO_DEADLINE);
    }
}

static int on_events(sd_event_source *source UNUSED, int fd, uint32_t events UNUSED,
                     void *context UNUSED)
{
    eventfd_t count;

    (void)eventfd_read(fd, &count);
    return 0;
}

static int on_signal(sd_event_source *source UNUSED, const struct signalfd_siginfo *info UNUSED,
                     void *context)
{
    const struct daemon *const d = context;
    struct error err;

    sd_notify(0, "STOPPING=1");
    ASSERT(agent_begin(d->agent, &(struct request){VERB_UNMOUNT, -1, -1}, &err));
    return 0;
}

static void hang_up(struct client *c)
{
    if (c->hangup != NULL)
        c->daemon->agent->standby_count--;
    sd_event_source_disable_unref(c->hangup);
    sd_event_source_disable_unref(c->readable);
    close(c->fd);
    *c = (struct client){0};
}

static void answer(struct client *c, json_t *result, const struct error *failure)
{
    control_reply(c->fd, result, failure);
    hang_up(c);
}

static int on_standby_gone(sd_event_source *source UNUSED, int fd UNUSED, uint32_t events UNUSED,
                           void *context)
{
    hang_up(context);
    return 0;
}

static void enlist_standby(struct client *c)
{
    if (sd_event_add_io(c->daemon->loop, &c->hangup, c->fd, EPOLLIN, on_standby_gone, c) < 0)
        memory_exhausted();
    c->daemon->agent->standby_count++;
    c->number = UINT64_MAX; /* The last to make way. */
}

static int on_request(sd_event_source *source UNUSED, int fd, uint32_t events UNUSED, void *context)
{
    struct client *const c = context;
    struct agent *const agent = c->daemon->agent;
    struct error err;

    c->readable = sd_event_source_disable_unref(c->readable);
    if (!control_receive(fd, agent->site, &c->request, &err) ||
        !agent_begin(agent, &c->request, &err))
        answer(c, NULL, &err);
    else if (c->request.verb == VERB_STAND_BY)
        enlist_standby(c);
    return 0;
}

/* With no place free, the oldest client makes way: those that hang must not lock others out. */
static struct client *find_place(struct daemon *d)
{
    struct client *oldest = d->clients;
    struct error err;

    for (struct client *c = d->clients; c < d->clients + CLIENTS_MAX; c++) {
        if (c->daemon == NULL)
            return c;
        if ((c->readable != NULL) != (oldest->readable != NULL) ? c->readable != NULL
                                                                : c->number < oldest->number)
            oldest = c;
    }
    error_fill(&err, ERROR_SYSTEM, NOWHERE, "See with weir display whether it took effect.",
               "the server has too many clients to keep this one waiting");
    answer(oldest, NULL, &err);
    return oldest;
}

/* With no descriptor to give it, the client stays queued, and the loop would spin. A timer of the
 * loop's own would need a descriptor too. */
static void rest_from_accepting(struct daemon *d, int code)
{
    struct error err;

    error_fill_errno(&err, code, NULL, "accept a client");
    if (!d->accept_failed)
        report_warning(NOWHERE, "%s", err.cause);
    d->accept_failed = true;
    d->accept_micros = clock_steady_micros() + ACCEPT_REST_MICROS;
    (void)sd_event_source_set_enabled(d->connections, SD_EVENT_OFF);
}

/* Returns when to call it again. */
static int64_t accept_if_rested(struct daemon *d)
{
    if (d->accept_micros != 0 && clock_steady_micros() >= d->accept_micros) {
        if (sd_event_source_set_enabled(d->connections, SD_EVENT_ON) < 0)
            memory_exhausted();
        d->accept_micros = 0;
    }
    return d->accept_micros != 0 ? d->accept_micros : NO_DEADLINE;
}

static int on_connection(sd_event_source *source UNUSED, int listener, uint32_t events UNUSED,
                         void *context)
{
    struct daemon *const d = context;
    const int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd < 0 && errno != EAGAIN)
        rest_from_accepting(d, errno);
    if (fd < 0)
        return 0;
    d->accept_failed = false;

    struct client *const c = find_place(d);
    *c = (struct client){.daemon = d, .fd = fd, .number = d->client_count++};
    if (sd_event_add_io(d->loop, &c->readable, fd, EPOLLIN, on_request, c) < 0)
        memory_exhausted();
    return 0;
}

/* Returns when to look again for those that still wait. */
static int64_t answer_clients(struct daemon *d)
{
    int64_t again_micros = NO_DEADLINE;

    for (struct client *c = d->clients; c < d->clients + CLIENTS_MAX; c++) {
        struct error err;

        if (c->daemon == NULL || c->readable != NULL)
            continue;

        const enum effect effect = agent_effect(d->agent, &c->request, &err);
        if (effect != EFFECT_PENDING)
            answer(c, c->request.verb == VERB_DISPLAY ? figures_of_agent(d->agent) : NULL,
                   effect == EFFECT_FAILED ? &err : NULL);
        else if (c->request.verb == VERB_ATTACH_RECEIVER) /* No bell tells of that. */
            again_micros = clock_steady_micros() + ATTACH_POLL_MICROS;
    }
    return again_micros;
}

static size_t count_failures(const struct agent *a)
{
    size_t count = a->retention_failure_reported;

    count += a->status.capture.error.kind != ERROR_NONE;
    for (size_t i = 0; i < a->site->engine_count; i++)
        count += a->failure_reported[i];
    return count;
}

static void store_figures(struct daemon *d)
{
    struct error err;

    if (!figures_store(d->agent, &err))
        report_warning(where_file(err.place), "%s", err.cause);
    d->stored_block_count = d->agent->status.stream.block_count;
    d->stored_failure_count = count_failures(d->agent);
    d->store_micros = clock_steady_micros() + STORE_FIGURES_MICROS;
}

/* Returns when they are next due. */
static int64_t store_figures_if_due(struct daemon *d)
{
    const size_t failure_count = count_failures(d->agent);

    if (d->agent->status.stream.block_count == d->stored_block_count &&
        failure_count == d->stored_failure_count)
        return clock_steady_micros() + STORE_FIGURES_MICROS;
    if (clock_steady_micros() >= d->store_micros || failure_count < d->stored_failure_count) {
        store_figures(d);
        /* Each thread's arena would otherwise keep the most that it ever held, and engines that
         * stop and start come to use them all. */
        malloc_trim(0);
    }
    return d->store_micros;
}

static bool check(int result, struct error *err)
{
    return result >= 0 || error_errno(err, -result, NULL, "run the event loop");
}

static bool set_up(struct daemon *d, int listener, struct error *err)
{
    const sigset_t heeded = daemon_stop_signals();

    d->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!check(d->event_fd < 0 ? -errno : 0, err) || !check(sd_event_new(&d->loop), err))
        return false;
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        if (sigismember(&heeded, stop_signals[i]) &&
            !check(sd_event_add_signal(d->loop, NULL, stop_signals[i], on_signal, d), err))
            return false;
    return check(sd_event_add_io(d->loop, &d->connections, listener, EPOLLIN, on_connection, d),
                 err) &&
           check(sd_event_add_io(d->loop, NULL, d->event_fd, EPOLLIN, on_events, d), err) &&
           check(sd_event_set_watchdog(d->loop, true), err) &&
           thread_start(&d->relay, "relay", relay_events, d, err);
}

static bool run_loop(struct daemon *d, struct error *err)
{
    struct error stale;

    if (!figures_forget(d->agent->site, &stale))
        report_warning(where_file(stale.place), "%s", stale.cause);
    d->store_micros = clock_steady_micros() + STORE_FIGURES_MICROS;
    sd_notify(0, "READY=1");
    for (;;) {
        const int64_t agent_micros = agent_advance(d->agent);

        if (agent_has_ended(d->agent))
            return true;

        const int64_t accept_micros = accept_if_rested(d);
        const int64_t answer_micros = answer_clients(d);
        const int64_t clients_micros = MIN(accept_micros, answer_micros);
        const int64_t figures_micros = store_figures_if_due(d);
        const int64_t timeout =
            MIN(MIN(agent_micros, clients_micros), figures_micros) - clock_steady_micros();
        if (!check(sd_event_run(d->loop, (uint64_t)MAX(timeout, 0)), err))
            return false;
    }
}

static void take_leave(struct client *c)
{
    const struct agent *const a = c->daemon->agent;
    const bool failed = a->fault.kind != ERROR_NONE;

    /* Unanswered, a standby takes over. */
    if (c->hangup != NULL && !a->dismisses_standbys)
        hang_up(c);
    else if (c->request.verb == VERB_SWITCH)
        answer(c, json_boolean(!a->dismisses_standbys), failed ? &a->fault : NULL);
    else
        answer(c, NULL, failed && c->request.verb == VERB_START ? &a->fault : NULL);
}

static void tear_down(struct daemon *d, int listener)
{
    d->closing = true;
    bell_ring(&d->agent->events);
    thread_join(&d->relay);
    /* Whoever waits for the unmount may start the next server as soon as it has its answer. */
    if (d->agent->pipeline == NULL)
        file_close(&d->agent->site->lock);
    (void)shutdown(listener, SHUT_RDWR);
    for (struct client *c = d->clients; c < d->clients + CLIENTS_MAX; c++)
        if (c->daemon != NULL)
            take_leave(c);
    sd_event_source_disable_unref(d->connections);
    sd_event_unref(d->loop);
    if (d->event_fd >= 0)
        close(d->event_fd);
}

sigset_t daemon_stop_signals(void)
{
    struct sigaction hangup;
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaddset(&signals, stop_signals[i]);
    /* As under nohup. Once blocked, even an ignored signal is received. */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
        sigdelset(&signals, SIGHUP);
    return signals;
}

/* Left alone, glibc raises both thresholds after each large free, and every thread's arena then
 * keeps megabytes at its top, which malloc_trim() does not reach. */
static void steady_allocator(void)
{
    mallopt(M_MMAP_THRESHOLD, ALLOCATOR_THRESHOLD_BYTES);
    mallopt(M_TRIM_THRESHOLD, ALLOCATOR_THRESHOLD_BYTES);
}

bool daemon_serve(struct agent *agent, struct exporter *exporter, int listener, bool start,
                  struct error *err)
{
    struct daemon d = {.agent = agent};

    steady_allocator();

    const bool ok = set_up(&d, listener, err) &&
                    (!start || agent_begin(agent, &(struct request){VERB_START, -1, -1}, err)) &&
                    run_loop(&d, err);

    if (ok && agent->was_started)
        store_figures(&d);
    exporter_free_port(exporter); /* Before the lock, since whoever takes that needs the port. */
    tear_down(&d, listener);
    if (ok && agent->fault.kind != ERROR_NONE)
        *err = agent->fault;
    return ok && agent->fault.kind == ERROR_NONE;
}
