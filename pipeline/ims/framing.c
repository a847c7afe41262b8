#include "pipeline/ims/framing.h"

#include "pipeline/ims/spool.h"

#include <inttypes.h>
#include <stdlib.h>

/* Reads start small, for callers that want only a record or two, and grow to what still leaves
 * room in a core's cache for the changes made from them. */
#define FILL_BYTES_LEAST (4 * KIB)
#define FILL_BYTES_MOST (256 * KIB)
#define CACHE_LINE_BYTES 64

static const char copy_again[] =
    "The file is damaged there, or has another framing. Copy it again in binary mode with its "
    "record lengths (FTP: binary, quote site rdw).";

/* How much of what is unread has right checksums. A header of version 1 was checked when the file
 * was opened, and may be in the middle of a rewrite now. */
static size_t sound_bytes(struct records *r)
{
    const struct span unread = records_unread(r);
    const uint64_t offset = records_offset(r, r->at);
    const size_t header = offset == 0 && r->file.seekable && r->spool_tail == NULL
                              ? MIN(unread.size, SPOOL_FIXED_BYTES)
                              : 0;

    if (r->sound_end <= offset + header)
        r->sound_end = offset + header + spool_sound_bytes(span_from(unread, header));
    return (size_t)(r->sound_end - offset);
}

static void set_limit(struct records *r)
{
    size_t left = records_unread(r).size;

    if (r->framing == FRAMING_BDW)
        left = (size_t)MIN(left, r->block_end - records_offset(r, r->at));
    if (r->is_spool)
        left = sound_bytes(r);
    r->limit = r->at + left;
}

static void adopt_header(struct records *r, const struct spool_header *h)
{
    r->is_spool = true;
    r->spool_end = h->durable.offset;
    r->framing = FRAMING_RDW;
    if (h->version > 1) {
        r->spool_tail = memory_resize(r->spool_tail, 1, sizeof *r->spool_tail);
        *r->spool_tail = *spool_tail_of(h);
    }
}

static bool notice_spool(struct records *r, struct error *err)
{
    uint8_t start[SPOOL_FIXED_BYTES];
    struct spool_header header;
    size_t got;

    if (!file_read(&r->file, 0, start, sizeof start, &got, err))
        return false;
    if (got < sizeof start || !spool_starts(span_of(start, got)))
        return true;
    if (!spool_read_header(&r->file, false, &header, err))
        return false;
    adopt_header(r, &header);
    return true;
}

bool records_reach_end(struct records *r, struct error *err)
{
    struct spool_header header;

    if (r->spool_end == 0)
        return true;
    if (!spool_find_end(&r->file, &header, err))
        return false;
    adopt_header(r, &header);
    return true;
}

bool records_read_at(const struct records *r, uint64_t offset, void *data, size_t size, size_t *got,
                     struct error *err)
{
    return r->spool_tail != NULL ? spool_read(&r->file, r->spool_tail, offset, data, size, got, err)
                                 : file_read(&r->file, offset, data, size, got, err);
}

static size_t wanted_bytes(const struct records *r, uint64_t offset)
{
    if (r->spool_end == 0)
        return r->fill_bytes;
    return offset < r->spool_end ? (size_t)MIN(r->fill_bytes, r->spool_end - offset) : 0;
}

bool records_open(struct records *r, const char *path, enum framing framing, struct error *err)
{
    *r = (struct records){.framing = framing, .least_bytes = RDW_BYTES, .most_bytes = UINT16_MAX};
    if (!file_open(&r->file, path, FILE_READ, err))
        return false;
    buffer_reserve(&r->window, CACHE_LINE_BYTES + FILL_BYTES_LEAST + RECORD_SLACK_BYTES);
    records_seek(r, (struct record_place){0});
    return !r->file.seekable || notice_spool(r, err);
}

void records_close(struct records *r)
{
    file_close(&r->file);
    buffer_free(&r->window);
    free(r->spool_tail);
    *r = (struct records){0};
}

void records_seek(struct records *r, struct record_place place)
{
    r->window.size = 0;
    r->window_offset = r->sound_end = place.offset;
    r->block_offset = place.block_offset;
    r->block_end = place.block_end;
    r->at = r->limit = r->window.data;
    r->fill_bytes = FILL_BYTES_LEAST;
}

bool records_fill(struct records *r, size_t *got, struct error *err)
{
    const uint64_t offset = records_offset(r, r->at);
    const size_t kept = records_unread(r).size;
    const size_t kept_at = (size_t)(r->at - r->window.data);

    r->window.size = 0;
    uint8_t *const window =
        buffer_reserve(&r->window, CACHE_LINE_BYTES + kept + r->fill_bytes + RECORD_SLACK_BYTES);
    /* The kernel copies fastest between addresses that are aligned alike. */
    const size_t start = (size_t)((offset - (uintptr_t)window) % CACHE_LINE_BYTES);

    if (start != kept_at)
        memmove(window + start, window + kept_at, kept);
    const bool ok =
        records_read_at(r, r->file.seekable ? offset + kept : IO_CURRENT, window + start + kept,
                        wanted_bytes(r, offset + kept), got, err);

    r->window.size = start + kept + *got;
    r->window_offset = offset - start;
    r->at = window + start;
    r->fill_bytes = MIN(2 * r->fill_bytes, FILL_BYTES_MOST);
    if (offset == 0 && !r->file.seekable)
        r->is_spool = spool_starts(records_unread(r));
    set_limit(r);
    return ok;
}

static enum record_result bad_word(const struct records *r, const char *what, struct error *err)
{
    error_fill(err, ERROR_INPUT, where_byte(r->file.path, records_offset(r, r->at)), copy_again,
               "the word here is not a valid %s", what); /* Not shown: it may be user data. */
    return RECORD_BAD;
}

COLD static enum record_result bad_checksum(const struct records *r, struct error *err)
{
    error_fill(err, ERROR_INPUT, where_byte(r->file.path, records_offset(r, r->at)),
               "The file is damaged there. Put back a copy of it.",
               "a record of the spool has a wrong checksum");
    return RECORD_BAD;
}

static enum record_result enter_block(struct records *r, struct error *err)
{
    if (records_unread(r).size < RDW_BYTES)
        return RECORD_NONE;

    const bool extended = r->at[0] & BDW_EXTENDED;
    const size_t size =
        extended ? load_be32(r->at) & INT32_MAX : framing_record_bytes(FRAMING_RDW, r->at);

    if (size < RDW_BYTES || (!extended && size > UINT16_MAX))
        return bad_word(r, "block length", err);
    r->block_offset = records_offset(r, r->at);
    r->block_end = r->block_offset + size;
    r->limit = r->at += RDW_BYTES;
    return RECORD_READY;
}

enum record_result records_peek(struct records *r, struct span *record, struct error *err)
{
    while (r->framing == FRAMING_BDW && records_offset(r, r->at) == r->block_end) {
        const enum record_result result = enter_block(r, err);

        if (result != RECORD_READY)
            return result;
    }
    set_limit(r);

    const struct span unread = records_unread(r);
    size_t size = r->least_bytes;

    if (r->framing != FRAMING_FIXED) {
        if (unread.size < RDW_BYTES)
            return RECORD_NONE;
        size = framing_record_bytes(r->framing, unread.data);
        if (size < r->least_bytes || size > r->most_bytes)
            return bad_word(r, "record length", err);
        if (r->framing == FRAMING_BDW && size > r->block_end - records_offset(r, r->at))
            return bad_word(r, "record length for what is left of its block", err);
    }
    *record = span_of(unread.data, size);
    if (size > unread.size)
        return RECORD_NONE;
    return r->is_spool && size > (size_t)(r->limit - r->at) ? bad_checksum(r, err) : RECORD_READY;
}

enum record_result records_end(const struct records *r, struct error *err)
{
    const uint64_t offset = records_offset(r, r->at);
    const size_t left = records_unread(r).size;

    if (left == 0 && offset >= r->spool_end &&
        (r->framing != FRAMING_BDW || offset == r->block_end))
        return RECORD_NONE;
    error_fill(err, ERROR_INPUT, where_byte(r->file.path, offset),
               "Wait until its transfer has ended, or copy it again, in binary mode and with its "
               "record lengths.",
               "the file is cut: it ends inside a %s, at byte %" PRIu64,
               left > 0 || r->is_spool ? "record" : "block", offset + left);
    return RECORD_CUT;
}

enum record_result records_next(struct records *r, struct span *record, struct error *err)
{
    for (;;) {
        const enum record_result result = records_peek(r, record, err);
        size_t got;

        if (result == RECORD_READY)
            records_pass(r, *record);
        if (result != RECORD_NONE)
            return result;
        if (!records_fill(r, &got, err))
            return RECORD_BAD;
        if (got == 0)
            return records_end(r, err);
    }
}
