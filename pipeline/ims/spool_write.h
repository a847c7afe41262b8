/* spool_write.h - appends to a spool, for the exit and for the server.
 *
 *     lock, recover | write the unit and the spare slot | sync | write the notice | unlock
 *
 * Only spool_create() and spool_append() upgrade a file of version 1. The server keeps to that
 * version, since programs with the old exit may still be running.
 *
 * Ownership: no descriptor stays open between these calls.
 * Threads:   a writer belongs to one thread at a time; any number may share a spool.
 */
#pragma once

#include "pipeline/ims/spool.h"

#define SPOOL_NAME_SUFFIX ".spool"
#define SPOOL_CHANGE_BYTES_DEFAULT (64 * MIB)

/* Set `folder`, and leave the rest zero. */
struct spool_writer {
    const char *folder;
    uint64_t number; /* Of the file that was the last when it last looked. */
    struct file lock;
    struct file file;
    struct spool_header header;
};

/* Gives the folder a first file unless it has one, and sets the size of a full one unless that is
 * 0. */
MUST_USE bool spool_create(struct spool_writer *w, uint64_t change_bytes, struct error *err);
/* Atomically and durably puts a file in the folder, for all who may use the folder. */
MUST_USE bool spool_install(const struct spool_writer *w, const char *name, struct span contents,
                            struct error *err);

/* Seals a unit's records where they lie, and returns once they are durable. */
MUST_USE bool spool_append(struct spool_writer *w, const struct buffer *records, struct error *err);

/* These two do not wait for the lock. The first publishes what an interrupted commit left, and sets
 * `*unsettled` to the LSN of the mark if a writer is at work after it, else to 0. The second puts
 * all later units after this ordered clock, if it gets the lock. */
MUST_USE bool spool_settle(struct spool_writer *w, uint64_t *unsettled, struct error *err);
MUST_USE bool spool_tick(struct spool_writer *w, uint64_t clock, struct error *err);

/* Closes whatever is open. Needed only after a call that did not return. */
void spool_release(struct spool_writer *w);
