/* unload_write.h - writes an HD unload, as the reorganization utility DFSURGU0 does. */
#pragma once

#include "conf/dbd.h"
#include "pipeline/ims/framing_write.h"

/* The longest segment that fits an unload's record. */
#define UNLOAD_DATA_BYTES_MAX 32716

/* The caller sets `dbd`, and opens and flushes `out`. */
struct unload_writer {
    struct record_writer out;
    const struct dbd *dbd;
    uint32_t counts[DBD_SEGMENTS_MAX];
};

void unload_write_header(struct unload_writer *w);
/* In hierarchical order. */
void unload_write_segment(struct unload_writer *w, const struct segment *segment, struct span data);
void unload_write_trailer(struct unload_writer *w);
