/* simulate_snapshot.h - HD unloads of the simulated databases, as they are now. */
#pragma once

#include "server/tools/simulate_call.h"

/* Writes FOLDER/NAME.unload for each database. No unit may be open. */
MUST_USE bool snapshot_write(const struct caller *c, const char *folder, struct error *err);
