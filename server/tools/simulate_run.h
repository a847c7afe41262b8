/* simulate_run.h - runs a simulation: first the unload, then turns of the regions until the changes
 * are made. With a rate it sleeps between them, and SIGINT or SIGTERM ends it tidily. */
#pragma once

#include "server/tools/simulate.h"

MUST_USE bool simulate_run(const struct simulate_conf *conf, struct simulate_counts *counts,
                           struct error *err);
