/* Reads a file's records, and finds them again after damage. */
#include "server/tools/inspect.h"

#define AHEAD_BYTES (132 * KIB) /* Two records of the greatest length, and their blocks' words. */

bool inspect_open(struct inspection *in, struct input_file *f)
{
    struct records *const r = &f->records;

    if (inspect_has_failed(in) ||
        (!file_is_open(&r->file) && !(records_open(r, f->path, f->framing, &in->failure) &&
                                      records_reach_end(r, &in->failure))))
        return false;
    r->least_bytes = f->kind == INPUT_LOG ? LOG_RECORD_BYTES_MIN : UNLOAD_TABLE_AT;
    r->limit = r->at;
    in->file = f;
    in->offset = 0;
    return true;
}

void inspect_close(struct inspection *in)
{
    struct records *const r = &in->file->records;

    in->file->read_bytes = records_place(r).offset;
    in->lsn = NULL;
    records_close(r);
}

static bool fill(struct inspection *in)
{
    size_t got;

    return !inspect_has_failed(in) && records_fill(&in->file->records, &got, &in->failure) &&
           got > 0;
}

void inspect_read_ahead(struct inspection *in)
{
    while (records_unread(&in->file->records).size < AHEAD_BYTES && fill(in))
        continue;
}

/* Where the first sure record or block starts, of those before `end`; else `end`. */
static size_t search(const struct records *r, size_t end, record_test *test, const void *context)
{
    const struct span unread = records_unread(r);
    const size_t lead = r->framing == FRAMING_BDW ? RDW_BYTES : 0;

    for (size_t at = LOG_SUFFIX_BYTES; at < end && at + lead + RDW_BYTES <= unread.size; at++) {
        const struct span rest = span_from(unread, at + lead);
        const size_t size = framing_record_bytes(r->framing, rest.data);

        if (size >= r->least_bytes && size <= MIN(rest.size, (size_t)r->most_bytes) &&
            test(context, unread.data + at, span_of(rest.data, size)))
            return at;
    }
    return end;
}

void inspect_skip_damage(struct inspection *in, record_test *test, const void *context)
{
    struct records *const r = &in->file->records;
    const uint64_t start = records_place(r).offset;

    for (bool goes_on = true; goes_on;) {
        inspect_read_ahead(in);

        const size_t left = records_unread(r).size;
        const size_t end = left < AHEAD_BYTES ? left : left - AHEAD_BYTES / 2;
        const size_t at = search(r, end, test, context);

        goes_on = at == end && end < left;
        records_pass(r, span_of(r->at, goes_on ? at - LOG_SUFFIX_BYTES : at));
    }
    r->limit = r->at;
    r->block_offset = r->block_end = records_place(r).offset;
    in->file->skipped_bytes += r->block_end - start;
}

bool inspect_peek(struct inspection *in, record_test *test, const void *context,
                  struct span *record)
{
    struct records *const r = &in->file->records;
    struct error fault; /* Not passed on: it quotes the bytes that it found. */

    while (!inspect_has_failed(in)) {
        const enum record_result result = records_peek(r, record, &fault);

        in->offset = records_place(r).offset;
        if (result == RECORD_READY)
            return true;
        if (result == RECORD_NONE && fill(in))
            continue;
        if (result == RECORD_NONE && records_end(r, &fault) == RECORD_NONE)
            break;
        in->lsn = NULL;
        inspect_problem(
            in, PROBLEM_DAMAGE,
            result == RECORD_BAD && r->is_spool ? "a record of the spool has a wrong checksum"
            : result == RECORD_BAD              ? "no valid record or block length is here"
                                   : "the file is cut: it ends inside this record or block");
        inspect_skip_damage(in, test, context);
    }
    return false;
}
