#include "pipeline/ims/unload.h"

#include "pipeline/ims/element.h"

static bool has_table(struct span record)
{
    if (record.size < UNLOAD_TABLE_AT + UNLOAD_ENTRY_BYTES || unload_is_row(record))
        return false;

    const size_t size = load_be16(record.data + UNLOAD_TABLE_BYTES_AT);
    return size > 0 && size % UNLOAD_ENTRY_BYTES == 0 && size <= record.size - UNLOAD_TABLE_AT &&
           ims_name_is_valid(record.data + UNLOAD_TABLE_AT);
}

bool unload_is_header(struct span record)
{
    return has_table(record) && record.data[UNLOAD_FLAGS_AT] == UNLOAD_HEADER;
}

bool unload_is_trailer(struct span record)
{
    return has_table(record) &&
           (record.data[UNLOAD_FLAGS_AT] & ASSUMED_TRAILER_FLAGS) == ASSUMED_TRAILER_FLAGS;
}

size_t unload_entry_count(struct span table_record)
{
    return load_be16(table_record.data + UNLOAD_TABLE_BYTES_AT) / UNLOAD_ENTRY_BYTES;
}

struct unload_entry unload_entry(struct span table_record, size_t index)
{
    const struct span bytes =
        span_slice(table_record, UNLOAD_TABLE_AT + index * UNLOAD_ENTRY_BYTES, UNLOAD_ENTRY_BYTES);
    struct unload_entry entry = {.count = load_be32(bytes.data + UNLOAD_ENTRY_COUNT_AT),
                                 .level = bytes.data[UNLOAD_ENTRY_LEVEL_AT]};

    memcpy(&entry.segment, bytes.data, sizeof entry.segment);
    return entry;
}
