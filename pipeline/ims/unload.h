/* unload.h - the records of an HD unload: a header, segments in hierarchical order, a trailer.
 *
 * Records are as framing.h gives them, and at least UNLOAD_TABLE_AT bytes long.
 */
#pragma once

#include "base/codepage.h"
#include "pipeline/ims/log_format.h"

/* A segment type, in the table of a header or trailer. */
struct unload_entry {
    struct ims_name segment;
    uint32_t count; /* Only in the trailer. */
    uint8_t level;
};

struct unload_row {
    struct ims_name segment;
    struct span data;
};

/* Otherwise it is a header, a trailer or a checkpoint. */
static inline bool unload_is_row(struct span record)
{
    return record.data[UNLOAD_CODE_AT] != 0;
}

bool unload_is_header(struct span record); /* These two take a record of any length. */
bool unload_is_trailer(struct span record);
size_t unload_entry_count(struct span table_record);
struct unload_entry unload_entry(struct span table_record, size_t index);

/* False if its lengths do not fit the record. */
static inline bool unload_read_row(struct span record, struct unload_row *row)
{
    if (record.size < UNLOAD_KNOWN_BYTES)
        return false;

    const size_t start = UNLOAD_CODE_AT + (size_t)load_be16(record.data + UNLOAD_PREFIX_BYTES_AT);
    const size_t size = load_be16(record.data + UNLOAD_DATA_BYTES_AT);
    if (start < UNLOAD_KNOWN_BYTES || start + size > record.size)
        return false;
    memcpy(&row->segment, record.data + UNLOAD_SEGMENT_AT, sizeof row->segment);
    row->data = span_slice(record, start, size);
    return true;
}
