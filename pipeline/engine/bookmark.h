/* bookmark.h - the last root that a load or a reload has delivered.
 *
 * A load that was interrupted goes on by the number of a row. In another unload under the same
 * name, that would leave some rows out and repeat others. So it must meet the same root there
 * first.
 */
#pragma once

#include "pipeline/change/block.h"
#include "pipeline/engine/checkpoint.h"

/* Zero is none. */
struct bookmark {
    struct position root;
    uint64_t checksum;
    bool is_awaited; /* It is of an earlier run, and this one has not come to it yet. */
};

struct bookmark bookmark_load(const struct checkpoint *c);
void bookmark_save(const struct bookmark *b, struct checkpoint *c);

/* Call it before any of a block is delivered. */
MUST_USE bool bookmark_check(struct bookmark *b, const struct block *block, struct error *err);
/* Moves it to the block's last root up to the position. */
void bookmark_advance(struct bookmark *b, const struct block *block, const struct position *until);
/* The unloads have ended. Clears it. */
MUST_USE bool bookmark_end(struct bookmark *b, struct error *err);
