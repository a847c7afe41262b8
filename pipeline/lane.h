/* lane.h - a capture and the logstream that it fills. */
#pragma once

#include "pipeline/capture/capture.h"

/* Zero is closed. It must stay where it is while it is open. */
struct lane {
    struct capture_conf conf;
    struct stream *stream;
    struct capture *capture;
};

/* Gives `reader_count` readers, all from the first block. */
MUST_USE bool lane_open(struct lane *lane, const struct capture_conf *capture,
                        const struct stream_conf *stream, struct stream_reader **readers,
                        size_t reader_count, struct error *err);
void lane_close(struct lane *lane); /* No reader may be in use. */

static inline bool lane_is_open(const struct lane *lane)
{
    return lane->capture != NULL;
}
