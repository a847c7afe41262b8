/* framing_write.h - writes a data set as a transfer to Linux would leave it.
 *
 * Records gather in memory until they are flushed, so adding one cannot fail, and a file that is
 * being read meanwhile grows by whole records and blocks. Zero is a closed writer.
 */
#pragma once

#include "base/file.h"
#include "pipeline/ims/framing.h"

struct record_writer {
    struct file file;
    enum framing framing;
    struct buffer pending;
    size_t block_at; /* Of the last BDW in `pending`. */
    uint64_t flushed_bytes;
};

MUST_USE bool record_writer_open(struct record_writer *w, const char *path, enum file_mode mode,
                                 enum framing framing, struct error *err);
/* Does not flush. Accepts a closed writer. */
void record_writer_close(struct record_writer *w);

/* A zeroed record of `size` bytes, RDW included, for the caller to fill from RDW_BYTES on before
 * the next call. Not for FRAMING_FIXED. */
uint8_t *record_writer_add(struct record_writer *w, size_t size);
/* For FRAMING_FIXED: the data, cut or padded with blanks to `size`. */
void record_writer_add_fixed(struct record_writer *w, struct span data, size_t size);

MUST_USE bool record_writer_flush(struct record_writer *w, struct error *err);
/* Flushes only once there is enough to be worth a system call. */
MUST_USE bool record_writer_drain(struct record_writer *w, struct error *err);

static inline uint64_t record_writer_size(const struct record_writer *w)
{
    return w->flushed_bytes + w->pending.size;
}
