#include "pipeline/receiver/user_exit.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/secret.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTPUT_POLL_MS 100
#define LINE_BYTES_MAX 800

static pthread_mutex_t running_lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, user_exit) running = TAILQ_HEAD_INITIALIZER(running);

bool user_exit_check(const char *program, struct error *err)
{
    char start[2] = "#!"; /* What a program that can be run but not read is taken for. */
    struct file file;
    size_t got;

    if (path_kind(program) != PATH_FILE || access(program, X_OK) != 0)
        return error_set(err, ERROR_INPUT, where_file(program),
                         "Give the path of an executable file. It is run without a shell, so it "
                         "cannot be given arguments.",
                         "the exit program %s",
                         path_kind(program) == PATH_MISSING ? "does not exist" : "cannot be run");
    if (file_open(&file, program, FILE_READ, err) &&
        (!file_read(&file, 0, start, sizeof start, &got, err) || got < sizeof start))
        start[0] = '\0';
    file_close(&file);
    return memcmp(start, "#!", sizeof start) == 0 || memcmp(start, "\177E", sizeof start) == 0 ||
           error_set(err, ERROR_INPUT, where_file(program), "Start a script with #!/bin/sh.",
                     "the exit program cannot be run: it is no binary, and names no interpreter");
}

/* Ours, but for secrets, and for what would let the exit speak to systemd in our name. Free the
 * first too. */
static char **exit_environment(const char *function)
{
    LIST(char *) variables = {0};

    *LIST_ADD(&variables) = memory_printf(USER_EXIT_VARIABLE "=%s", function);
    for (char **v = environ; *v != NULL; v++)
        if (!text_starts_with(*v, USER_EXIT_VARIABLE "=") && !text_starts_with(*v, "WATCHDOG_") &&
            !text_starts_with(*v, "NOTIFY_SOCKET=") && !secret_is_in(*v))
            *LIST_ADD(&variables) = *v;
    *LIST_ADD(&variables) = NULL;
    return variables.items;
}

/* Returns an errno, or 0. */
static int spawn(struct user_exit *e)
{
    const struct exit_call *const call = &e->call;
    const char *const words[] = {call->program, call->function, call->receiver, call->reason, NULL};
    char *arguments[COUNT_OF(words)];
    char **const environment = exit_environment(call->function);
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t signals;

    memcpy(arguments, words, sizeof words); /* POSIX lacks a const here, but changes nothing. */
    if (posix_spawn_file_actions_init(&files) != 0 || posix_spawnattr_init(&attributes) != 0 ||
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) != 0 ||
        posix_spawn_file_actions_adddup2(&files, e->output_fd, STDOUT_FILENO) != 0 ||
        posix_spawn_file_actions_adddup2(&files, e->output_fd, STDERR_FILENO) != 0 ||
        /* libcurl's sockets, for one, are not closed on exec. */
        posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1) != 0)
        memory_exhausted();
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    const int code =
        posix_spawn(&e->pid, call->program, &files, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    free(environment[0]);
    free(environment);
    return code;
}

static void report_line(struct user_exit *e)
{
    if (e->line.size > 0)
        report_info("%s %s: %s", path_base(e->call.program), e->call.function,
                    buffer_text(&e->line));
    e->line.size = 0;
}

/* Output goes to a file in memory, not a pipe, so that a job left in the background can neither
 * keep Weir waiting nor die for want of a reader. */
static void report_output(struct user_exit *e)
{
    const off_t end = lseek(e->output_fd, 0, SEEK_END);
    uint8_t bytes[4096];
    ssize_t size;

    while ((off_t)e->output_bytes < end &&
           (size = pread(e->output_fd, bytes, sizeof bytes, (off_t)e->output_bytes)) > 0) {
        e->output_bytes += (size_t)size;
        for (ssize_t i = 0; i < size; i++) {
            if (bytes[i] != '\n' && bytes[i] != '\r')
                buffer_add_byte(&e->line, bytes[i]);
            if (bytes[i] == '\n' || e->line.size == LINE_BYTES_MAX)
                report_line(e);
        }
    }
    (void)fallocate(e->output_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                    (off_t)e->output_bytes);
}

static void close_descriptors(struct user_exit *e)
{
    const int fds[] = {e->end_fd, e->wake_fd, e->output_fd};

    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

static enum exit_outcome reap(struct user_exit *e)
{
    int status = -1;

    pthread_mutex_lock(&running_lock);
    TAILQ_REMOVE(&running, e, link);
    pthread_mutex_unlock(&running_lock);
    (void)TEMP_FAILURE_RETRY(waitpid(e->pid, &status, 0));
    e->pid = 0;

    report_output(e);
    report_line(e);
    buffer_free(&e->line);
    close_descriptors(e);
    if (WIFSIGNALED(status))
        report_warning(where_file(e->call.program), "the %s exit was ended by signal %d",
                       e->call.function, WTERMSIG(status));
    return status == 0 ? EXIT_AGREED : EXIT_REFUSED;
}

void user_exit_kill(struct user_exit *e)
{
    if (e->pid == 0)
        return;
    kill(-e->pid, SIGKILL);
    (void)reap(e);
}

static enum exit_outcome await(struct user_exit *e)
{
    for (;;) {
        struct pollfd watched[] = {{e->end_fd, POLLIN, 0}, {e->wake_fd, POLLIN, 0}};
        siginfo_t ended = {0};
        eventfd_t count;

        if (waitid(P_PID, (id_t)e->pid, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 ||
            ended.si_pid != 0)
            return reap(e);
        if (eventfd_read(e->wake_fd, &count) == 0)
            return EXIT_WANTS_ATTACH;
        if (clock_steady_micros() >= e->deadline_micros) {
            report_warning(where_file(e->call.program), "the %s exit passed its time limit",
                           e->call.function);
            user_exit_kill(e);
            return EXIT_REFUSED;
        }
        (void)poll(watched, COUNT_OF(watched), OUTPUT_POLL_MS);
        report_output(e);
    }
}

enum exit_outcome user_exit_run(struct user_exit *e, const struct exit_call *call)
{
    *e = (struct user_exit){
        .call = *call,
        .end_fd = -1,
        .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .output_fd = memfd_create("exit output", MFD_CLOEXEC),
        .deadline_micros = clock_steady_micros() + (int64_t)call->limit_micros,
    };

    /* Under the lock, so that the exit is on the list before it can ask for anything. */
    pthread_mutex_lock(&running_lock);
    const int code =
        e->wake_fd < 0 || e->output_fd < 0 || fcntl(e->output_fd, F_SETFL, O_APPEND) != 0
            ? errno
            : spawn(e);
    if (code == 0)
        TAILQ_INSERT_TAIL(&running, e, link);
    pthread_mutex_unlock(&running_lock);
    if (code != 0) {
        struct error err;

        error_fill_errno(&err, code, call->program, "run the exit");
        report_error(&err);
        close_descriptors(e);
        e->pid = 0;
        return EXIT_REFUSED;
    }
    /* Only to hear of its end sooner than the next poll. */
    e->end_fd = (int)syscall(SYS_pidfd_open, e->pid, 0);
    return await(e);
}

void user_exit_finish(struct user_exit *e)
{
    pthread_mutex_lock(&running_lock);
    e->attach = ATTACH_DONE;
    pthread_mutex_unlock(&running_lock);
    (void)await(e);
}

/* With the lock held. */
static struct user_exit *find(pid_t session)
{
    struct user_exit *e;

    TAILQ_FOREACH (e, &running, link)
        if (e->pid == session)
            break;
    return e;
}

bool user_exit_owns(pid_t session)
{
    pthread_mutex_lock(&running_lock);
    const bool found = find(session) != NULL;
    pthread_mutex_unlock(&running_lock);
    return found;
}

bool user_exit_ask_attach(pid_t session)
{
    pthread_mutex_lock(&running_lock);
    struct user_exit *const e = find(session);
    const bool may = e != NULL && e->call.may_attach && e->attach == ATTACH_NONE;
    if (may) {
        e->attach = ATTACH_ASKED;
        (void)eventfd_write(e->wake_fd, 1);
    }
    pthread_mutex_unlock(&running_lock);
    return may;
}

enum attach_state user_exit_attach_state(pid_t session)
{
    pthread_mutex_lock(&running_lock);
    const struct user_exit *const e = find(session);
    const enum attach_state state = e != NULL ? e->attach : ATTACH_NONE;
    pthread_mutex_unlock(&running_lock);
    return state;
}
