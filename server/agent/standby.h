/* standby.h - a second server that waits to take a cab over.
 *
 * A standby holds nothing but a request that the active server leaves unanswered. An answer
 * dismisses it; a connection that just ends, at a death or a switch, sends it for the lock.
 */
#pragma once

#include "server/agent/site.h"

/* Returns with the site locked and read afresh; or with `*dismissed` set, by a clean unmount or a
 * signal. The stop signals must be blocked. */
MUST_USE bool standby_wait(struct site *site, const char *state, bool *dismissed,
                           struct error *err);
/* For whoever ordered a switch: waits until the next server answers. */
MUST_USE bool standby_await_takeover(struct site *site, struct error *err);
