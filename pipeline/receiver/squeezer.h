/* squeezer.h - compresses what is appended to a file, as a run of zstd frames with checksums.
 *
 * Threads: a squeezer belongs to one. libzstd starts the workers, which touch only its own memory.
 *          The bytes are the same for any number of them.
 */
#pragma once

#include "base/writer.h"

#include <zstd.h>

/* Zero is a new one. */
struct squeezer {
    unsigned worker_count; /* Set it before the first append, for more than two. */
    ZSTD_CCtx *context;
    struct buffer room;
    bool inside_frame;
};

void squeezer_free(struct squeezer *s);
MUST_USE bool squeezer_append(struct squeezer *s, struct writer *to, struct span bytes,
                              struct error *err);
/* Ends the frame, so that the file is whole as far as it goes. */
MUST_USE bool squeezer_flush(struct squeezer *s, struct writer *to, struct error *err);
