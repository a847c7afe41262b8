/* rows.h - HD unloads and flat extracts, as units of inserts that come before every log's.
 *
 * A root with its dependents is one unit; so is a record of an extract.
 */
#pragma once

#include "pipeline/capture/packer.h"

/* An unload or extract. A file is opened again when its turn comes; a pipe stays open. */
struct row_file {
    char *path;
    enum framing framing;
    struct records pipe;
    bool is_repeat; /* It is not read, but keeps its number, which positions are made of. */
};

typedef LIST(struct row_file) row_file_list;

struct rows {
    const struct capture_conf *conf;
    struct packer *packer;
    struct store *store;
    struct source_status *status;
    /* Called before each read. False when the capture is over. */
    bool (*breathe)(void *context, const struct records *r);
    void *context;
};

/* Checks an extract that was just opened, and settles its framing. */
MUST_USE bool rows_check_extract(const struct capture_conf *conf, struct records *r,
                                 struct error *err);
/* False with no error when the capture is over. */
MUST_USE bool rows_read(const struct rows *rows, row_file_list *files, struct error *err);
const struct dbd *rows_choose_dbd(const struct capture_conf *conf, struct span header,
                                  struct where place, struct error *err); /* NULL on error. */

/* ---- Between this module's own files ---- */

/* One file that is being read. */
struct row_reader {
    const struct rows *rows;
    struct records records;
    struct unit header; /* Of the unit in hand. */
    uint16_t file_number;
    uint64_t row_count;
    bool finished; /* It has met a unit past --until. */
};

enum record_result row_next_slowly(struct row_reader *r, struct span *record, struct error *err);
/* Whether the unit in hand is to be delivered. */
bool row_unit_is_wanted(struct row_reader *r);
MUST_USE bool rows_read_unload(struct row_reader *r, struct error *err);

static inline enum record_result row_next(struct row_reader *r, struct span *record,
                                          struct error *err)
{
    if (r->records.framing == FRAMING_FIXED) {
        *record = span_of(r->records.at, r->records.least_bytes);
        if (UNLIKELY(record->size > (size_t)(r->records.limit - r->records.at)))
            return row_next_slowly(r, record, err);
    } else if (UNLIKELY(!records_peek_quickly(&r->records, record))) {
        return row_next_slowly(r, record, err);
    }
    records_pass(&r->records, *record);
    return RECORD_READY;
}

static inline size_t row_bytes(size_t key_bytes, size_t data_bytes)
{
    return ROUND_UP(sizeof(struct change) + key_bytes + data_bytes, ENTRY_ALIGNMENT);
}

/* The header of an insert with no names. In place: one that was built aside and copied would stall.
 */
ALWAYS_INLINE void row_describe(struct change *c, size_t key_bytes, size_t data_bytes)
{
    *c = (struct change){.size_bytes = (uint32_t)row_bytes(key_bytes, data_bytes),
                         .operation = OPERATION_INSERT,
                         .flags = CHANGE_HAS_AFTER,
                         .key_bytes = (uint32_t)key_bytes,
                         .after_bytes = (uint32_t)data_bytes};
}
