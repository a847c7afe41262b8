/* daemon.h - the server's event loop: signals, control clients, the agent's events and systemd. */
#pragma once

#include "server/agent/agent.h"
#include "server/agent/exporter.h"

#include <signal.h>

/* Block these before any thread is started, and before serving. */
sigset_t daemon_stop_signals(void);
/* Serves the control socket `listener` until the agent is unmounted, then lets go of the exporter's
 * port and the site's lock. False if the run counts as failed. */
MUST_USE bool daemon_serve(struct agent *agent, struct exporter *exporter, int listener, bool start,
                           struct error *err);
