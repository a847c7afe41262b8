/* call.h - checks an XPCB against the DBD's rules, and says what it asks to have recorded.
 *
 * Ownership: the change points into the caller's storage and into the rules.
 */
#pragma once

#include "pipeline/capture-exit/weir_exit.h"
#include "pipeline/ims/change_write.h"
#include "pipeline/ims/spool_rules.h"

/* Sets `*exit` to NULL if the DBD does not give this change to the exit. */
MUST_USE bool call_read(const struct xpcb *xpcb, const struct spool_rules *rules,
                        struct change_to_log *change, const struct capture_exit **exit,
                        struct error *err);
