#include "pipeline/ims/unload_write.h"

#include "pipeline/ims/log_format.h"

/* As in the real unload of a HIDAM database. */
enum { SEGMENT_FLAGS = 0x80, PREFIX_BYTES = 35, OLD_ADDRESS_AT = 35 };

static void add_table(struct unload_writer *w, uint8_t flags)
{
    const size_t table_bytes = w->dbd->segment_count * UNLOAD_ENTRY_BYTES;
    uint8_t *const record = record_writer_add(&w->out, UNLOAD_TABLE_AT + table_bytes);

    record[UNLOAD_FLAGS_AT] = flags;
    store_be16(record + UNLOAD_TABLE_BYTES_AT, (uint16_t)table_bytes);
    for (size_t i = 0; i < w->dbd->segment_count; i++) {
        const struct segment *const segment = &w->dbd->segments[i];
        uint8_t *const entry = record + UNLOAD_TABLE_AT + i * UNLOAD_ENTRY_BYTES;

        memcpy(entry, segment->ims_name.bytes, IMS_NAME_BYTES);
        store_be32(entry + UNLOAD_ENTRY_COUNT_AT, w->counts[i]);
        entry[UNLOAD_ENTRY_CODE_AT] = segment->code;
        entry[UNLOAD_ENTRY_LEVEL_AT] = segment->level;
    }
}

void unload_write_header(struct unload_writer *w)
{
    add_table(w, UNLOAD_HEADER);
}

void unload_write_segment(struct unload_writer *w, const struct segment *segment, struct span data)
{
    const size_t data_at = UNLOAD_CODE_AT + PREFIX_BYTES;
    const uint32_t address = (uint32_t)record_writer_size(&w->out);
    uint8_t *const record = record_writer_add(&w->out, ROUND_UP(data_at + data.size, 2));

    record[UNLOAD_CODE_AT] = segment->code;
    record[UNLOAD_FLAGS_AT] = SEGMENT_FLAGS;
    store_be16(record + UNLOAD_PREFIX_BYTES_AT, PREFIX_BYTES);
    store_be16(record + UNLOAD_DATA_BYTES_AT, (uint16_t)data.size);
    memcpy(record + UNLOAD_SEGMENT_AT, segment->ims_name.bytes, IMS_NAME_BYTES);
    store_be32(record + OLD_ADDRESS_AT, address);
    memcpy(record + data_at, data.data, data.size);
    w->counts[segment->code - 1]++;
}

void unload_write_trailer(struct unload_writer *w)
{
    add_table(w, UNLOAD_TRAILER);
}
