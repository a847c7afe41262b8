/* history.h - which records of a source have been read, so that an overlap can be told from a
 * record that was never seen.
 *
 * Only the ends of each stretch of records are kept. The files themselves are the witnesses for
 * what lies between, and are read again beside the overlap. A stretch whose file has gone, or was
 * a pipe, answers by its range of LSNs and clocks.
 */
#pragma once

#include "pipeline/capture/catalog.h"

/* Records that were read one after the other from one file, with rising LSNs. */
struct stretch {
    struct file_identity file;
    struct record_place place; /* Of the first. */
    struct log_id first;
    struct log_id last;
    uint64_t newest_clock; /* The member's running maximum at the last. */
    size_t lower_count;    /* The stretches just before it, in a row, that have only lower LSNs. */
};

/* Zero is empty. */
struct history {
    LIST(struct stretch) stretches;
    /* Records up to this clock may have been read before the oldest stretch. */
    uint64_t forgotten_clock;

    struct records witness;
    size_t witness_stretch;
    struct log_id witness_id; /* The record that it read last. */
};

void history_destroy(struct history *h);
void history_start_stretch(struct history *h, const struct stretch *s);
void history_extend(struct history *h, struct log_id last, uint64_t clock);

MUST_USE bool history_has(struct history *h, struct catalog *catalog, struct log_id id, bool *seen,
                          struct error *err);
/* Lets go of the witness, whose file may be about to be deleted. */
void history_rest(struct history *h);
