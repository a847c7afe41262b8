/* retainer.h - the subscriber that keeps every block of the shared logstream in receivers.
 *
 * Like an engine that is behind, it first reads the logs on its own, up to where the shared capture
 * started. It lets go of a block as soon as that is written, since after a crash the logs stand in
 * for it. If it fails, it fails alone, and the logs stay needed until the next start.
 *
 * Threads:   it has one of its own. These functions are the pipeline's owner's, and none of them
 *            waits but retainer_destroy().
 * Ownership: the configuration and the shared lane must outlive it.
 */
#pragma once

#include "pipeline/lane.h"
#include "pipeline/retention/holdings.h"

struct retainer;

struct retainer_status {
    bool caught_up; /* The receivers durably hold all that came before the shared logstream. */
    bool ended;
    bool obeyed;
    bool change_missed; /* The last change that was ordered was vetoed. */
    uint64_t next_block;
    struct position last; /* The receivers durably hold everything up to here. */
    struct error error;
};

/* Call before any engine can checkpoint. NULL on error. */
struct retainer *retainer_start(const struct retention_conf *conf, const struct lane *shared,
                                struct stream_reader *reader, struct error *err);
void retainer_destroy(struct retainer *r); /* Stops it if need be, and waits. Accepts NULL. */
void retainer_status(struct retainer *r, struct retainer_status *status);
const struct retention_conf *retainer_conf(const struct retainer *r);

/* Nothing is deleted but what lies wholly before this. */
void retainer_keep_after(struct retainer *r, const struct position *need);
void retainer_change_receiver(struct retainer *r, enum change_reason reason);
void retainer_stop(struct retainer *r, enum change_reason reason);
