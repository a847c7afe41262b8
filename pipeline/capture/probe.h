/* probe.h - reads one source as capture would, delivering nothing, to see what a skip would cost.
 *
 * Only a hole that capture really meets can be found: the gap or the unit that it stops at, or a
 * unit that is open at the end of the logs.
 */
#pragma once

#include "pipeline/capture/capture.h"

/* The changes to one segment type. */
struct loss {
    struct ims_name database;
    struct ims_name segment;
    uint64_t changes;
};

/* Zero has found nothing. */
struct finding {
    bool found;
    struct skip skip;
    uint64_t units;       /* Open there, with calls. */
    uint64_t oldest_stck; /* When the oldest of those began, as far as the logs show. */
    bool is_open;         /* The unit has not ended, and does not stop capture. */
    bool lacks_beginning;
    uint64_t unreadable_calls; /* Of the unit. They may have been to any database. */
    LIST(struct loss) losses;
    struct error obstacle; /* What capture stops at or waits for, if anything. */
};

/* `wanted` has its kind, and the token or else `first_lsn` and `at.lsn`. Free `losses` afterwards.
 */
MUST_USE bool capture_probe(const struct capture_conf *conf, size_t source,
                            const struct skip *wanted, struct finding *found, struct error *err);
