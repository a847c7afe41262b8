/* audit.h - the totals that `weir display` shows, from the engines' checkpoints alone. */
#pragma once

#include "pipeline/engine/checkpoint.h"
#include "server/agent/site.h"

#include <jansson.h>

/* `checkpoints` has one for each of the site's engines, and `totals` has absorbed them all. */
json_t *audit_figures(const struct site *site, const struct totals *totals,
                      const struct checkpoint *checkpoints);
