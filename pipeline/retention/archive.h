/* archive.h - writes blocks to the chain of logstream receivers, and checkpoints that.
 *
 * Threads:   it belongs to one at a time.
 * Invariant: a checkpoint, and so a change of receiver, falls between units. After a crash the
 *            chain is cut back to there, and holds each change once.
 */
#pragma once

#include "base/depth.h"
#include "pipeline/capture/capture.h"
#include "pipeline/engine/checkpoint.h"
#include "pipeline/receiver/chain.h"
#include "pipeline/receiver/retained.h"
#include "pipeline/retention/holdings.h"

#define ARCHIVE_BATCH_MAX DEPTH(4, 1) /* Blocks that are compressed in parallel. */

/* Zero is closed. */
struct archive {
    const struct retention_conf *conf;
    const struct capture_conf *capture;
    struct checkpoint_store store;
    struct checkpoint progress; /* As holdings.h says. */
    struct chain *chain;
    LIST(struct retained_head) heads; /* Of the receivers that may still be needed, rising. */
    struct frame_codec codecs[ARCHIVE_BATCH_MAX];
    struct buffer notes;
    struct chain_wishes wishes; /* Of the last review. */
    bool inside_unit;
    bool unsaved;
};

/* Durably takes on what this capture will give, which is whole only after its `from`. If that does
 * not join the chain's end, the chain starts again. Runs no exit. */
MUST_USE bool archive_open(struct archive *a, const struct retention_conf *conf,
                           const struct capture_conf *capture, struct error *err);
/* Recovers the chain, which may run exits. Call it before the functions below. */
MUST_USE bool archive_attach(struct archive *a, struct error *err);
void archive_close(struct archive *a);

MUST_USE bool archive_add(struct archive *a, const struct block *const *blocks, size_t count,
                          struct error *err);
/* Receivers that hold anything after this are not deleted. */
void archive_keep_after(struct archive *a, const struct position *need);
/* These do nothing inside a unit. The first changes and deletes receivers as is due or asked. */
MUST_USE bool archive_review(struct archive *a, enum change_reason asked, struct error *err);
MUST_USE bool archive_save(struct archive *a, struct error *err);

/* Lists the receivers, and refuses what attaching would, but reads and changes none. */
MUST_USE bool archive_survey(const struct retention_conf *conf, const struct checkpoint *c,
                             stored_files *files, struct error *err);
