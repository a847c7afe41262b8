/* simulate_call.h - DL/I calls on a locked family, and the elements that they log.
 *
 * Ownership: the caller fills in a `struct caller`, and owns all that it points to.
 */
#pragma once

#include "pipeline/ims/dialect_write.h"
#include "pipeline/ims/framing_write.h"
#include "server/tools/simulate_database.h"

struct caller {
    const struct simulate_conf *conf;
    const struct image_maker *images;
    const struct log_dialect *dialect;
    struct database *database;
    struct random *random;

    /* Set by caller_prepare(). */
    struct arena arena;
    struct span *versions; /* By description. */
    uint8_t *scratch;
    bool warned_of_keys;
};

struct call {
    struct family *family;
    enum operation operation; /* Another is made when the family does not allow this one. */
    bool starts_family;       /* An insert is to be that of a new root. */
    uint64_t changes_max;
    struct record_writer *extract; /* Gets the segment of each change; or NULL. */

    bool compresses;
    struct buffer elements; /* The result: empty if EXIT= hides the call. */
    uint64_t changes;
};

/* Warns of the segments that IMS itself would not log. */
void caller_prepare(struct caller *c);
void caller_free(struct caller *c);
void caller_make(struct caller *c, struct call *call);
