/* check_versions.h - `weir check --cab`: what differs between two versions of descriptions. */
#pragma once

#include "server/agent/borrow.h"

struct comparison_flags {
    struct borrow_flags borrow;
    const char *effective;
};

extern const struct option comparison_options[]; /* Fills a struct comparison_flags. */

/* Compares `proposed` with the version that it would follow; or, if it is NULL, one of the cab's
 * versions with the one before. Prints the report. */
MUST_USE bool comparison_check(const struct comparison_flags *flags,
                               const struct engine_conf *proposed, bool as_json, struct error *err);
