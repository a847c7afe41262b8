#include "server/agent/standby.h"

#include "base/clock.h"
#include "server/agent/daemon.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define RETRY_MS 5
#define WATCHDOG_MS 1000
#define TAKEOVER_SECONDS 30

/* Waits for the server's word if there is a connection, else only a moment. */
static bool is_signalled(int signals, int connection)
{
    struct pollfd watched[] = {{signals, POLLIN}, {connection, POLLIN}};

    while (poll(watched, COUNT_OF(watched), connection >= 0 ? WATCHDOG_MS : RETRY_MS) <= 0 &&
           connection >= 0)
        sd_notify(0, "WATCHDOG=1");
    return watched[0].revents != 0;
}

/* CONTROL_DONE if it is dismissed. */
static enum control_outcome stand_by(struct site *site, int signals, struct error *err)
{
    int connection;

    if (!control_send(site, &(struct request){VERB_STAND_BY, -1, -1}, &connection, err))
        return CONTROL_FAILED;
    if (connection >= 0) {
        report_info("standing by for %s", site->given_path);
        sd_notify(0, "READY=1");
    }
    if (!is_signalled(signals, connection))
        return control_await(connection, NULL, err);
    if (connection >= 0)
        close(connection);
    return CONTROL_DONE;
}

bool standby_wait(struct site *site, const char *state, bool *dismissed, struct error *err)
{
    const sigset_t stop_signals = daemon_stop_signals();
    const int signals = signalfd(-1, &stop_signals, SFD_CLOEXEC);
    enum control_outcome outcome = CONTROL_DOWN;

    if (signals < 0)
        return error_errno(err, errno, NULL, "wait for signals");
    while (outcome == CONTROL_DOWN && !site_lock(site, err))
        outcome = err->system_code == EWOULDBLOCK ? stand_by(site, signals, err) : CONTROL_FAILED;
    close(signals);

    *dismissed = outcome == CONTROL_DONE;
    if (outcome == CONTROL_FAILED)
        return false;
    report_info(*dismissed ? "no longer standing by for %s" : "taking over %s", site->given_path);
    return *dismissed || (site_read(site, state, err) && site_interpret(site, err));
}

bool standby_await_takeover(struct site *site, struct error *err)
{
    const int64_t deadline = clock_steady_micros() + TAKEOVER_SECONDS * MICROS_PER_SECOND;

    while (clock_steady_micros() < deadline) {
        const enum control_outcome outcome =
            control_call(site, &(struct request){VERB_DISPLAY, -1, -1}, NULL, err);

        if (outcome != CONTROL_DOWN)
            return outcome == CONTROL_DONE;
        (void)poll(NULL, 0, RETRY_MS);
    }
    return error_set(err, ERROR_SYSTEM, where_file(site->given_path),
                     "See the standby's messages, and start a server with weir run.",
                     "the server has ended, but no standby took over within %d seconds",
                     TAKEOVER_SECONDS);
}
