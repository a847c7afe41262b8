/* keeper.h - what the server does for a source that is a spool, beyond reading it: it publishes
 * what an interrupted commit left, and moves an idle spool's clock on for the merge.
 *
 * It never waits for the spool's lock, so a reader always hears its orders.
 *
 * Threads:   the source's reader.
 */
#pragma once

#include "pipeline/capture/capture.h"
#include "pipeline/ims/spool_write.h"

/* Zero, with the source set, is ready. */
struct keeper {
    const struct source_conf *source;
    struct spool_writer spool; /* Has no folder unless the source is a spool. */
    struct error error;        /* Why the last round failed, if it did. */
    uint64_t unsettled_lsn;
    int64_t ticked_micros;
    int64_t due_micros; /* When the next round is needed; NO_DEADLINE if it is not. */
};

/* `awaited_clock` is what the merge waits for this source to pass, or 0. */
void keeper_make_round(struct keeper *k, uint64_t awaited_clock);
/* Makes a round, and says whether all that an earlier capture may have read is published. It may
 * not be after a power cut, which can take the last move of the mark. */
bool keeper_has_settled(struct keeper *k);

static inline bool keeper_can_tick(const struct keeper *k)
{
    return k->spool.folder != NULL && k->error.kind == ERROR_NONE;
}
