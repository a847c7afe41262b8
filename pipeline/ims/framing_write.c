#include "pipeline/ims/framing_write.h"

#include "base/codepage.h"
#include "pipeline/ims/log_format.h"

#define BLOCK_BYTES 27998 /* Half a 3390 track, the usual choice. */
#define DRAIN_BYTES (256 * KIB)

bool record_writer_open(struct record_writer *w, const char *path, enum file_mode mode,
                        enum framing framing, struct error *err)
{
    *w = (struct record_writer){.framing = framing};
    return file_open(&w->file, path, mode, err);
}

void record_writer_close(struct record_writer *w)
{
    file_close(&w->file);
    buffer_free(&w->pending);
}

static void count_in_block(struct record_writer *w, size_t size)
{
    if (w->pending.size == 0 || w->pending.size - w->block_at + size > BLOCK_BYTES) {
        w->block_at = w->pending.size;
        buffer_add_be32(&w->pending, 0);
    }
    store_be16(w->pending.data + w->block_at, (uint16_t)(w->pending.size - w->block_at + size));
}

uint8_t *record_writer_add(struct record_writer *w, size_t size)
{
    ASSERT(size >= RDW_BYTES && size <= RECORD_BYTES_MAX - RDW_BYTES);
    if (w->framing == FRAMING_BDW)
        count_in_block(w, size);

    uint8_t *const record = memset(buffer_extend(&w->pending, size), 0, size);
    if (w->framing == FRAMING_LEN4)
        store_be32(record, (uint32_t)size - RDW_BYTES);
    else
        store_be16(record, (uint16_t)size);
    return record;
}

void record_writer_add_fixed(struct record_writer *w, struct span data, size_t size)
{
    uint8_t *const record = memset(buffer_extend(&w->pending, size), EBCDIC_BLANK, size);

    memcpy(record, data.data, MIN(data.size, size));
}

bool record_writer_flush(struct record_writer *w, struct error *err)
{
    const struct span bytes = buffer_span(&w->pending);
    const uint64_t offset = w->file.seekable ? w->flushed_bytes : IO_CURRENT;

    w->flushed_bytes += bytes.size;
    w->pending.size = 0;
    return bytes.size == 0 || file_write(&w->file, offset, bytes, err);
}

bool record_writer_drain(struct record_writer *w, struct error *err)
{
    return w->pending.size < DRAIN_BYTES || record_writer_flush(w, err);
}
