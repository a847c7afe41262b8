/* spool.h - the files in which the data capture exit leaves committed units.
 *
 * A spool is a folder of numbered files that are one IMS log with RDWs, so capture reads it like
 * any other. Two things are added. Every record has a checksum. And a file's first record, which
 * alone is ever rewritten, holds a mark: how much of the file is known to be durable.
 *
 * Invariant: what lies before the mark is whole units, and never changes. Whole units after it are
 *            those of interrupted commits; the next holder of the lock keeps them, and cuts the
 *            rest.
 * Threads:   any. The lock is on the folder, and goes with a holder that dies.
 */
#pragma once

#include "base/file.h"
#include "pipeline/ims/log_format.h"

#define SPOOL_VERSION 1

enum {
    SPOOL_CODE = 0xF7, /* Among the log codes that IMS leaves to its users. */
    SPOOL_HEADER = 0x01,
    SPOOL_TICK = 0x02, /* Says only that no later unit has an earlier clock. */

    SPOOL_CHECKSUM_AT = 52,
    SPOOL_PREFIX_BYTES = 60, /* Every record has this much before its elements or its suffix. */
    SPOOL_RECORD_BYTES_MIN = SPOOL_PREFIX_BYTES + LOG_SUFFIX_BYTES,
    SPOOL_HEADER_BYTES = SPOOL_RECORD_BYTES_MIN,
};

/* The end of a record. */
struct spool_mark {
    uint64_t offset;
    uint64_t lsn;
    uint64_t stck;
};

struct spool_header {
    struct spool_mark first; /* Its own. */
    struct spool_mark durable;
    uint64_t full_bytes; /* Once so much is durable, units go to the next file. */
};

bool spool_starts(struct span bytes); /* Whether a spool file starts with these. */
MUST_USE bool spool_read_header(const struct file *f, struct spool_header *h, struct error *err);
void spool_put_header(const struct spool_header *h, uint8_t record[SPOOL_HEADER_BYTES]);

/* Gives the record after the mark its LSN, the mark's clock and a checksum, and moves the mark. */
void spool_seal(uint8_t *record, struct spool_mark *mark);
/* How many bytes at the start are whole records with right checksums. */
size_t spool_sound_bytes(struct span records);
/* Moves the mark past the whole units that follow it, and syncs them. Hold the lock. A writer also
 * `rewrites` them: after a failed sync they may be readable, and yet never reach the disk. */
MUST_USE bool spool_recover(const struct file *f, struct spool_mark *mark, bool rewrites,
                            struct error *err);

/* Takes the lock. Without `waits`, leaves `lock` closed if another has it. Closing releases it. */
MUST_USE bool spool_lock(const char *folder, bool waits, struct file *lock, struct error *err);
/* Where the units of a file end, those of interrupted commits included. It changes nothing. */
MUST_USE bool spool_find_end(const struct file *f, uint64_t *end, struct error *err);
