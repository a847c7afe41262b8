#include "pipeline/ims/framing.h"

#include <inttypes.h>

/* Reads start small, for callers that want only a record or two, and grow to what still leaves
 * room in a core's cache for the changes made from them. */
#define FILL_BYTES_LEAST (4 * KIB)
#define FILL_BYTES_MOST (128 * KIB)
#define CACHE_LINE_BYTES 64

static const char copy_again[] =
    "The file is damaged there, or has another framing. Copy it again in binary mode with its "
    "record lengths (FTP: binary, quote site rdw).";

static void set_limit(struct records *r)
{
    size_t left = records_unread(r).size;

    if (r->framing == FRAMING_BDW)
        left = (size_t)MIN(left, r->block_end - records_offset(r, r->at));
    r->limit = r->at + left;
}

bool records_open(struct records *r, const char *path, enum framing framing, struct error *err)
{
    *r = (struct records){.framing = framing, .least_bytes = RDW_BYTES, .most_bytes = UINT16_MAX};
    if (!file_open(&r->file, path, FILE_READ, err))
        return false;
    buffer_reserve(&r->window, FILL_BYTES_LEAST + CACHE_LINE_BYTES);
    records_seek(r, (struct record_place){0});
    return true;
}

void records_close(struct records *r)
{
    file_close(&r->file);
    buffer_free(&r->window);
    *r = (struct records){0};
}

void records_seek(struct records *r, struct record_place place)
{
    r->window.size = 0;
    r->window_offset = place.offset;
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
    uint8_t *const window = buffer_reserve(&r->window, CACHE_LINE_BYTES + kept + r->fill_bytes);
    /* The kernel copies fastest between addresses that are aligned alike. */
    const size_t start = (size_t)((offset - (uintptr_t)window) % CACHE_LINE_BYTES);

    if (start != kept_at)
        memmove(window + start, window + kept_at, kept);
    const bool ok = file_read(&r->file, r->file.seekable ? offset + kept : IO_CURRENT,
                              window + start + kept, r->fill_bytes, got, err);

    r->window.size = start + kept + *got;
    r->window_offset = offset - start;
    r->at = window + start;
    r->fill_bytes = MIN(2 * r->fill_bytes, FILL_BYTES_MOST);
    set_limit(r);
    return ok;
}

static enum record_result bad_word(const struct records *r, const char *what, struct error *err)
{
    error_fill(err, ERROR_INPUT, where_byte(r->file.path, records_offset(r, r->at)), copy_again,
               "X'%08" PRIX32 "' is not a valid %s", load_be32(r->at), what);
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
    return size <= unread.size ? RECORD_READY : RECORD_NONE;
}

enum record_result records_end(const struct records *r, struct error *err)
{
    const uint64_t offset = records_offset(r, r->at);
    const size_t left = records_unread(r).size;

    if (left == 0 && (r->framing != FRAMING_BDW || offset == r->block_end))
        return RECORD_NONE;
    error_fill(err, ERROR_INPUT, where_byte(r->file.path, offset),
               "Wait until its transfer has ended, or copy it again, in binary mode and with its "
               "record lengths.",
               "the file is cut: it ends inside a %s, at byte %" PRIu64,
               left > 0 ? "record" : "block", offset + left);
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
