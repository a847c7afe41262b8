/* readback.h - finds which of a target's messages are already in its partitions.
 *
 * Invariant: earlier producers are fenced first, so none of our messages is still on its way.
 */
#pragma once

#include "pipeline/target/kafka/topics.h"

struct readback {
    const struct sender *sender;
    /* Unix time since which messages may have been committed without our knowing; 0 if none can
     * have been. Only then does it matter that some of a partition has expired. */
    int64_t doubt_since_micros;
    bool has_tombstones;
    /* The sender has no checkpoint. If a partition's last messages are its own, that is lost. */
    bool expects_none;
};

/* Reads each partition from its offset to its end, and moves the offset there. A partition that
 * has none yet starts at its end. After a failure it may be called again. */
MUST_USE bool readback_run(const struct readback *r, struct topics *t, struct kafka_link *l);
