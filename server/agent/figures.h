/* figures.h - the state of a cab as JSON: what `weir display --json` prints. */
#pragma once

#include "server/agent/agent.h"

/* What only the server knows. */
json_t *figures_of_agent(struct agent *a);
/* Leaves them in the state folder, for a display while the server is down. */
MUST_USE bool figures_store(struct agent *a, struct error *err);
/* At a start: if the run is killed, an earlier one's failures must not pass for its own. */
MUST_USE bool figures_forget(const struct site *site, struct error *err);
json_t *figures_of_last_run(const struct site *site);
/* The newest commit read, which the merge may still hold, less the newest delivered. */
json_t *figures_lag(struct totals *totals, uint64_t done_clock);

/* The server's if it is up, else the last run's; with what the checkpoints say added. */
json_t *figures_of_site(struct site *site, struct error *err);

/* These two change nothing in the site, so any thread may call them. NULL if the server does not
 * answer. The second adds the checkpoints' counts, but nothing that takes a look at the logs. */
json_t *figures_of_server(struct site *site);
json_t *figures_for_metrics(struct site *site);
