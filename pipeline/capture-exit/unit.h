/* unit.h - one thread's uncommitted changes, as the log records that the spool will get.
 *
 * Their clocks, LSNs and checksums are left for the commit, which has the lock.
 */
#pragma once

#include "pipeline/ims/change_write.h"
#include "pipeline/ims/log_write.h"

#define SAVEPOINTS_MAX 64 /* IMS allows nine. */

struct savepoint {
    uint32_t token;
    size_t size_bytes;
};

struct private_unit {
    struct log_writer log; /* Never flushed: what is pending there is the unit. */
    struct log_origin origin;
    struct buffer elements;
    struct savepoint savepoints[SAVEPOINTS_MAX];
    size_t savepoint_count;
};

/* An empty one. Its recovery tokens are the exit's name and a count from `first_number`. */
struct private_unit *unit_create(struct ims_name exit_name, uint64_t first_number);
void unit_destroy(struct private_unit *u); /* Accepts NULL. */

void unit_add(struct private_unit *u, const struct change_to_log *change,
              const struct capture_exit *exit, uint64_t stck);
MUST_USE bool unit_set_savepoint(struct private_unit *u, uint32_t token, struct error *err);
MUST_USE bool unit_roll_back(struct private_unit *u, uint32_t token, struct error *err);

/* Adds the commit record and gives all the records; NULL if there is no change. */
const struct buffer *unit_finish(struct private_unit *u);
void unit_start_next(struct private_unit *u);
