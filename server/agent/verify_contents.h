/* verify_contents.h - reads a stored file through, to see that it is what was delivered.
 *
 * A file whose fingerprint is right has the bytes that Weir wrote. One that has none is judged by
 * its form alone. Of an attached file, only what the checkpoint vouches for counts.
 */
#pragma once

#include "conf/engine.h"
#include "pipeline/change/position.h"
#include "pipeline/receiver/chain.h"

/* What is known of a chain so far. Zero is its start. */
struct chain_reading {
    struct position last;       /* Of the last change read; zero if that is not known. */
    uint64_t unconfirmed_bytes; /* At the end of attached files, past the checkpoint. */
    uint64_t bytes;
    uint64_t unsealed_count; /* Of files that had no fingerprint. */
};

MUST_USE bool verify_output(const struct stored_file *file, const struct datastore *store,
                            uint16_t ccsid, struct chain_reading *chain, struct error *err);
/* A logstream receiver. The chain may have a break at or before `started`. */
MUST_USE bool verify_retained(const struct stored_file *file, const struct position *started,
                              struct chain_reading *chain, struct error *err);
