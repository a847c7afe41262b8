/* framing.h - how the records of a data set are delimited once it has reached Linux, and a reader.
 *
 * Ownership: a record is a span of the reader's window, valid until the next fill or seek. Except
 *            under FRAMING_FIXED it starts with its 4-byte length word, so that one set of offsets
 *            serves every framing. The span gives the length; the word's own form varies.
 * Threads:   a reader belongs to one thread at a time.
 * Invariant: RECORD_SLACK_BYTES after any record are readable, for moves of a constant size.
 */
#pragma once

#include "base/file.h"
#include "pipeline/ims/log_format.h"

#define RECORD_SLACK_BYTES 64

enum framing {
    FRAMING_DETECT,
    FRAMING_RDW,
    FRAMING_BDW,
    FRAMING_LEN4,
    FRAMING_FIXED,
};

/* Where a record starts. Zero is the start of the file; {n, n, n} is that of any block. */
struct record_place {
    uint64_t offset;
    uint64_t block_offset; /* These two only under FRAMING_BDW. */
    uint64_t block_end;
};

/* Zero is a closed reader. */
struct records {
    const uint8_t *at;    /* The next record. */
    const uint8_t *limit; /* The end of the window or of the block, whichever is first. */
    enum framing framing;
    uint32_t least_bytes; /* Of a record. Under FRAMING_FIXED, its size. */
    uint32_t most_bytes;

    struct file file;
    struct buffer window;
    uint64_t window_offset; /* In the file, modulo 2^64. */
    uint64_t block_offset;
    uint64_t block_end;
    size_t fill_bytes;

    /* A spool file ends at its mark, as that was when it was opened. */
    bool is_spool;
    uint64_t spool_end; /* 0 for a pipe, which is read to its end. */
    uint64_t sound_end; /* The window's records have right checksums up to this offset. */
    struct spool_tail *spool_tail; /* Stands in for the file's own. NULL if it has no copy. */
};

enum record_result {
    RECORD_READY,
    RECORD_NONE, /* records_peek(): none in the window. records_next(): none in the file. */
    RECORD_CUT,  /* The file ends inside a record or block. The error is set. */
    RECORD_BAD,  /* The error is set. */
};

/* Under FRAMING_DETECT, call records_recognize() next. */
MUST_USE bool records_open(struct records *r, const char *path, enum framing framing,
                           struct error *err);
/* For a file that is read only once: includes what interrupted commits left whole in a spool. */
MUST_USE bool records_reach_end(struct records *r, struct error *err);
void records_close(struct records *r);
void records_seek(struct records *r, struct record_place place); /* Not for pipes. */

/* As file_read(), for whoever needs bytes of the file outside the window. */
MUST_USE bool records_read_at(const struct records *r, uint64_t offset, void *data, size_t size,
                              size_t *got, struct error *err);

/* The next record, reading as much as that takes. */
enum record_result records_next(struct records *r, struct span *record, struct error *err);

/* The steps of records_next(), for a caller with things to do between reads. */
enum record_result records_peek(struct records *r, struct span *record, struct error *err);
MUST_USE bool records_fill(struct records *r, size_t *got, struct error *err);
enum record_result records_end(const struct records *r, struct error *err); /* After got is 0. */

static inline void records_pass(struct records *r, struct span record)
{
    r->at = record.data + record.size;
}

/* What a length word says. An RDW whose ZZ is not zero gives more than any record can have. */
static inline size_t framing_record_bytes(enum framing framing, const uint8_t *word)
{
    if (UNLIKELY(framing == FRAMING_LEN4))
        return (size_t)load_be32(word) + RDW_BYTES;
    /* A branch, since the next record's place would have to wait for any arithmetic. */
    return LIKELY(load_be16(word + 2) == 0) ? load_be16(word) : SIZE_MAX;
}

/* The usual case of records_peek(), for records with a length word. If false, call that. */
static inline bool records_peek_quickly(const struct records *r, struct span *record)
{
    const size_t left = (size_t)(r->limit - r->at);

    if (UNLIKELY(left < RDW_BYTES))
        return false;
    *record = span_of(r->at, framing_record_bytes(r->framing, r->at));
    /* No other framing can name too many bytes that are in the window, so none pays for this. */
    if (UNLIKELY(r->framing == FRAMING_LEN4) && record->size > r->most_bytes)
        return false;
    return LIKELY(record->size <= left && record->size >= r->least_bytes);
}

/* Of a byte in the window. */
static inline uint64_t records_offset(const struct records *r, const uint8_t *byte)
{
    return r->window_offset + (uint64_t)(byte - r->window.data);
}

static inline struct where records_where(const struct records *r, struct span record)
{
    return where_byte(r->file.path, records_offset(r, record.data));
}

/* Of the next record. */
static inline struct record_place records_place(const struct records *r)
{
    return (struct record_place){records_offset(r, r->at), r->block_offset, r->block_end};
}

/* What has been read from the file and not yet passed. */
static inline struct span records_unread(const struct records *r)
{
    return span_of(r->at, r->window.size - (size_t)(r->at - r->window.data));
}

/* With its LSN, a log record's store clock identifies it in any copy of the log. */
struct log_id {
    uint64_t lsn;
    uint64_t stck;
};

/* Of a record of at least LOG_RECORD_BYTES_MIN. */
static inline struct log_id log_record_id(struct span record)
{
    const uint8_t *const suffix = record.data + record.size - LOG_SUFFIX_BYTES;

    return (struct log_id){.stck = load_be64(suffix), .lsn = load_be64(suffix + 8)};
}

static inline bool log_id_equal(struct log_id a, struct log_id b)
{
    return a.lsn == b.lsn && a.stck == b.stck;
}
