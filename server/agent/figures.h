/* figures.h - the state of a cab as JSON: what `weir display --json` prints. */
#pragma once

#include "server/agent/agent.h"

/* What only the server knows. */
json_t *figures_of_agent(const struct agent *a);
/* Leaves them in the state folder, for a display while the server is down. */
MUST_USE bool figures_store(const struct agent *a, struct error *err);

/* The server's if it is up, else the last run's; with what the checkpoints say added. */
json_t *figures_of_site(struct site *site, struct error *err);
