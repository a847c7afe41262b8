/* exporter.h - serves /metrics and /health over HTTP, if the cab has --metrics.
 *
 * Threads: requests are answered on a thread of the HTTP library's. That gets the figures as
 *          `weir display` does, from the control socket and the checkpoints, so it shares no lock
 *          with the pipeline, and no HTTP client can keep the server waiting.
 */
#pragma once

#include "server/agent/site.h"

/* Zero is closed. */
struct exporter {
    struct site *site; /* NULL unless it listens. */
    int listener;
    struct MHD_Daemon *http;
};

/* Takes the port. It starts no thread, so the process may still fork. */
MUST_USE bool exporter_open(struct exporter *x, struct site *site, struct error *err);
MUST_USE bool exporter_start(struct exporter *x, struct error *err);
/* Takes no more clients, and lets the next server listen. It does not wait for those it has. */
void exporter_free_port(struct exporter *x);
/* Close the control socket first: a request may be waiting for it. */
void exporter_close(struct exporter *x);
