/* sieve.h - keeps back the changes that a reload makes needless. */
#pragma once

#include "pipeline/change/block.h"

/* An unload shows the database with all of its changes up to here. */
struct cutoff {
    struct ims_name database;
    struct position after;
};

struct sieve {
    const struct cutoff *cutoffs;
    size_t count;
    bool is_of_reload; /* The blocks are those of a reload, whose cutoff is the only one. */
};

enum sifting {
    SIFT_KEPT,
    SIFT_SUPERSEDED, /* By an unload. It counts as filtered. */
    SIFT_SEEN,       /* A reload reads it again, and does not want it. It was counted before. */
};

enum sifting sieve_sift(const struct sieve *s, const struct unit *u, const struct change *c,
                        uint32_t index);
