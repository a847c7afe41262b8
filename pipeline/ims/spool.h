/* spool.h - the files in which the data capture exit leaves committed units.
 *
 * A spool is a folder of numbered files that are one IMS log with RDWs, so capture reads it like
 * any other. Two things are added. Every record has a checksum. And a file's first record has a
 * mark, which says how much of the file is known to be durable.
 *
 *     | fixed | slot 0 | slot 1 | suffix, units ... | tail
 *
 * An append rewrites the tail, the last partial sector, and a power cut may garble any sector that
 * was being written. So one slot, the anchor, has the last commit's mark and a copy of its tail.
 * The other, the spare, takes the next commit's. A sync makes that the anchor, and the old anchor
 * then takes a notice of it, which lets readers in.
 *
 * A file of version 1 has no slots. Its mark is in the fixed part.
 *
 * Invariant: what lies before the mark is whole units, and never changes. Of the sectors that hold
 *            it, only the tail is ever written again. The anchor is durable, and is left alone.
 * Threads:   any. The lock is on the folder, and goes with a holder that dies.
 */
#pragma once

#include "base/fingerprint.h"
#include "pipeline/ims/log_format.h"

#define SPOOL_VERSION 2

enum {
    SPOOL_CODE = 0xF7, /* Among the log codes that IMS leaves to its users. */
    SPOOL_HEADER = 0x01,
    SPOOL_TICK = 0x02, /* Says only that no later unit has an earlier clock. */

    SPOOL_CHECKSUM_AT = 52,
    SPOOL_PREFIX_BYTES = 60, /* Every record has this much before its elements or its suffix. */
    SPOOL_RECORD_BYTES_MIN = SPOOL_PREFIX_BYTES + LOG_SUFFIX_BYTES,

    SPOOL_FIXED_BYTES = SPOOL_RECORD_BYTES_MIN, /* In version 1, the whole header. */
    SPOOL_SLOT_BYTES = 2 * SECTOR_BYTES,
    SPOOL_SUFFIX_AT = SECTOR_BYTES + 2 * SPOOL_SLOT_BYTES,
    SPOOL_HEADER_BYTES = SPOOL_SUFFIX_AT + LOG_SUFFIX_BYTES,
};

/* The end of a record. */
struct spool_mark {
    uint64_t offset;
    uint64_t lsn;
    uint64_t stck;
};

/* What a file has from the start of a sector. Zero is none. */
struct spool_tail {
    uint64_t offset;
    size_t size;
    uint8_t bytes[SECTOR_BYTES];
};

enum spool_slot_kind { SLOT_TORN, SLOT_COMMIT, SLOT_NOTICE };

struct spool_slot {
    enum spool_slot_kind kind;
    struct spool_mark base; /* Was durable when the slot was written. */
    struct spool_mark end;  /* These two only of a commit. */
    struct spool_tail tail;
};

struct spool_header {
    uint16_t version;
    struct spool_mark first; /* Its own. */
    struct spool_mark durable;
    uint64_t change_bytes; /* Once its units take so much, the next go to another file. */
    struct spool_slot slots[2];
    unsigned anchor;
};

static inline const struct spool_tail *spool_tail_of(const struct spool_header *h)
{
    return &h->slots[h->anchor].tail;
}

/* Whether the mark is all that the slots have to tell. */
static inline bool spool_is_published(const struct spool_header *h)
{
    return h->version == 1 || h->slots[!h->anchor].kind == SLOT_NOTICE;
}

bool spool_starts(struct span bytes); /* Whether a spool file starts with these. */
/* Without the lock, it waits a little for a slot that looks torn to be written to its end. */
MUST_USE bool spool_read_header(const struct file *f, bool has_lock, struct spool_header *h,
                                struct error *err);
/* Writes all of the header but its slots. */
MUST_USE bool spool_write_header(const struct file *f, const struct spool_header *h,
                                 struct error *err);
MUST_USE bool spool_write_slot(const struct file *f, const struct spool_header *h, unsigned slot,
                               struct error *err);
/* As file_read(), but takes what the tail covers from there. */
MUST_USE bool spool_read(const struct file *f, const struct spool_tail *tail, uint64_t offset,
                         void *data, size_t size, size_t *got, struct error *err);
/* Finds whether the file itself has the tail's bytes. */
MUST_USE bool spool_has_tail(const struct file *f, const struct spool_tail *tail, bool *has,
                             struct error *err);

/* Gives the record after the mark its LSN, the mark's clock and a checksum, and moves the mark. */
void spool_seal(uint8_t *record, struct spool_mark *mark);
/* How many bytes at the start are whole records with right checksums. */
size_t spool_sound_bytes(struct span records);
/* Moves the mark, and perhaps the anchor, past what an interrupted commit left whole. That may not
 * be durable yet. Hold the lock. It changes nothing in the file. */
MUST_USE bool spool_recover(const struct file *f, struct spool_header *h, struct error *err);

/* Takes the lock. Without `waits`, leaves `lock` closed if another has it. Closing releases it. */
MUST_USE bool spool_lock(const char *folder, bool waits, struct file *lock, struct error *err);
/* Reads the header, with a mark that includes an interrupted commit. It changes nothing. */
MUST_USE bool spool_find_end(const struct file *f, struct spool_header *h, struct error *err);
