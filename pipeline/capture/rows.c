#include "pipeline/capture/rows.h"

#include "pipeline/ims/recognize.h"

#include <inttypes.h>

#define EXTRACT_RECORD_BYTES_MAX (16 * MIB)

static bool refuse_size(const struct records *r, uint64_t file_bytes, struct error *err)
{
    return error_set(err, ERROR_INPUT, where_file(r->file.path),
                     "Check the copybook. If the records vary in length, say --framing rdw, bdw "
                     "or len4. A transfer in text mode also changes a file's size.",
                     "the file's %" PRIu64 " bytes are not a whole number of records of %" PRIu32
                     " bytes",
                     file_bytes, r->least_bytes);
}

bool rows_check_extract(const struct capture_conf *conf, struct records *r, struct error *err)
{
    uint64_t size = 0;

    if (r->framing == FRAMING_LEN4)
        r->most_bytes = RDW_BYTES + EXTRACT_RECORD_BYTES_MAX;
    if (r->framing != FRAMING_DETECT && r->framing != FRAMING_FIXED)
        return true;
    if (r->framing == FRAMING_DETECT && r->file.seekable && recognize_ims_file(r->file.path))
        return error_set(err, ERROR_INPUT, where_file(r->file.path),
                         "Give its DBD, as in --dbd FILE --copybook SEGMENT=FILE.",
                         "the file is an IMS log or unload, not a flat extract");
    if (conf->extract_bytes > EXTRACT_RECORD_BYTES_MAX)
        return error_set(err, ERROR_INPUT, where_file(r->file.path), "Check the copybook.",
                         "records of %" PRIu32 " bytes are over the limit of 16 MiB",
                         conf->extract_bytes);
    r->framing = FRAMING_FIXED;
    r->least_bytes = conf->extract_bytes;
    if (r->file.seekable && !file_size(&r->file, &size, err))
        return false;
    return size % conf->extract_bytes == 0 || refuse_size(r, size, err);
}

enum record_result row_next_slowly(struct row_reader *r, struct span *record, struct error *err)
{
    struct source_status *const status = r->rows->status;
    enum record_result result;
    size_t got;

    while ((result = records_peek(&r->records, record, err)) == RECORD_NONE) {
        if (!r->rows->breathe(r->rows->context, &r->records) ||
            !records_fill(&r->records, &got, err))
            return RECORD_BAD;
        status->read_bytes += got;
        if (got == 0)
            return records_end(&r->records, err);
    }
    if (result == RECORD_READY)
        records_pass(&r->records, *record);
    return result;
}

/* Any other `from`, and any of a load, is the moment that the rows show. */
static bool starts_among_rows(const struct capture_conf *conf)
{
    return !conf->unloads_only && conf->from.member.text[0] == '\0' && conf->from.lsn != 0;
}

bool row_unit_is_wanted(struct row_reader *r)
{
    const struct capture_conf *const conf = r->rows->conf;
    const struct position *const first = &r->header.first;

    if (starts_among_rows(conf) && position_compare_units(first, &conf->from) <= 0)
        return false;
    if (conf->start != NULL) {
        const int order = position_compare_units(first, &conf->start->released);

        if (order < 0 || (order == 0 && conf->start->released.index >= r->header.change_count))
            return false;
    }
    r->finished =
        (!position_is_zero(&conf->until) && position_compare_units(first, &conf->until) > 0) ||
        (conf->end != NULL &&
         position_compare(
             &(struct position){first->clock, first->member, first->lsn, r->header.change_count},
             &conf->end->released) > 0);
    return !r->finished;
}

static bool read_extract(struct row_reader *r, struct error *err)
{
    const struct capture_conf *const conf = r->rows->conf;
    const bool wants_all = !starts_among_rows(conf) && conf->start == NULL && conf->end == NULL &&
                           position_is_zero(&conf->until);
    const size_t word_bytes = r->records.framing == FRAMING_FIXED ? 0 : RDW_BYTES;
    struct source_status *const status = r->rows->status;
    struct packer *const packer = r->rows->packer;
    struct change row;
    enum record_result result;
    struct span record;

    r->header.change_count = 1;
    row_describe(&row, 0, 0);
    while ((result = row_next(r, &record, err)) == RECORD_READY && !r->finished) {
        const struct span data = span_from(record, word_bytes);

        if (UNLIKELY(data.size != row.after_bytes))
            row_describe(&row, 0, data.size);
        r->header.first.lsn = row_lsn(r->file_number, ++r->row_count);
        status->records++;
        if (!wants_all && !row_unit_is_wanted(r))
            continue;
        if (UNLIKELY(!packer_has_room(packer, row.size_bytes)) &&
            !packer_make_room(packer, row.size_bytes))
            return false;

        uint8_t *const entry = packer_place(packer, &r->header, row.size_bytes, 0);
        bypass_padded(bypass_header(entry, &row, sizeof row), data);
        status->committed_units++;
        status->committed_changes++;
    }
    if (result == RECORD_CUT && word_bytes == 0)
        return refuse_size(&r->records, r->records.window_offset + r->records.window.size, err);
    return result == RECORD_NONE || r->finished;
}

static bool open_rows(const struct capture_conf *conf, struct row_file *f, struct records *r,
                      struct error *err)
{
    if (file_is_open(&f->pipe.file)) {
        *r = f->pipe;
        f->pipe = (struct records){0};
        return true;
    }
    if (!records_open(r, f->path, f->framing, err))
        return false;
    if (conf->extract_bytes != 0)
        return rows_check_extract(conf, r, err);
    r->least_bytes = UNLOAD_TABLE_AT;
    return true;
}

bool rows_read(const struct rows *rows, row_file_list *files, struct error *err)
{
    const struct capture_conf *const conf = rows->conf;
    bool ok = true;

    for (size_t i = 0; ok && i < files->count; i++) {
        struct row_reader r = {
            .rows = rows,
            .header = {.first = {.clock = conf->from.clock, .index = 1},
                       .flags = UNIT_ROWS | (conf->from.clock & ~UNIT_FLAG_BITS)},
            .file_number = (uint16_t)(i + 1),
        };

        r.header.first.lsn = row_lsn(r.file_number, (UINT64_C(1) << 48) - 1);
        if (files->items[i].is_repeat ||
            (conf->start != NULL && position_compare(&r.header.first, &conf->start->released) < 0))
            continue;
        ok = open_rows(conf, &files->items[i], &r.records, err) &&
             (conf->extract_bytes != 0 ? read_extract(&r, err) : rows_read_unload(&r, err));
        records_close(&r.records);
        if (r.finished)
            break;
    }
    return ok;
}
