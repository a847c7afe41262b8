/* user_exit.h - runs a site's own program, directly and without a shell, and waits for it.
 *
 * Each runs in a session of its own. That lets the time limit end all that it started, and lets
 * the server tell a command from inside it from anyone else's.
 *
 * Threads: a running exit belongs to the thread that started it. The functions that take a
 *          session may be called by any other.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/queue.h>
#include <sys/types.h>

/* Set, to the function, in the environment of an exit and so of all that it starts. */
#define USER_EXIT_VARIABLE "WEIR_EXIT"

struct exit_call {
    const char *program;
    const char *function; /* C1, C2, D0, D1 or D2. */
    const char *receiver;
    const char *reason;
    uint64_t limit_micros;
    bool may_attach;
};

enum exit_outcome {
    EXIT_AGREED,
    EXIT_REFUSED,      /* By its status. Also if it could not run, was killed or took too long. */
    EXIT_WANTS_ATTACH, /* It is still running: make the change, then wait again. */
};

enum attach_state { ATTACH_NONE, ATTACH_ASKED, ATTACH_DONE };

/* It must stay where it is while it runs. */
struct user_exit {
    struct exit_call call;
    pid_t pid; /* 0 unless it is running. */
    int end_fd;
    int wake_fd;
    int output_fd;
    uint64_t output_bytes;
    struct buffer line;
    int64_t deadline_micros;
    enum attach_state attach; /* This and the link are guarded by the lock of the list. */
    TAILQ_ENTRY(user_exit) link;
};

/* Refuses what could not be run. */
MUST_USE bool user_exit_check(const char *program, struct error *err);

/* The call's texts must last until it has ended. Its output goes to the log. */
enum exit_outcome user_exit_run(struct user_exit *e, const struct exit_call *call);
/* After EXIT_WANTS_ATTACH: tells the exit that the change is made, and waits for its end. */
void user_exit_finish(struct user_exit *e);
void user_exit_kill(struct user_exit *e); /* Accepts one that is not running. */

bool user_exit_owns(pid_t session);
/* False unless that is a running pre-change exit that has not asked before. */
bool user_exit_ask_attach(pid_t session);
/* ATTACH_NONE once the exit has ended. */
enum attach_state user_exit_attach_state(pid_t session);
