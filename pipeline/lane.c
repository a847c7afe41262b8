#include "pipeline/lane.h"

bool lane_open(struct lane *lane, const struct capture_conf *capture,
               const struct stream_conf *stream, struct stream_reader **readers,
               size_t reader_count, struct error *err)
{
    *lane = (struct lane){.conf = *capture, .stream = stream_create(stream, err)};
    if (lane->stream == NULL)
        return false;
    for (size_t i = 0; i < reader_count; i++)
        readers[i] = stream_subscribe(lane->stream);
    lane->capture = capture_start(&lane->conf, lane->stream, err);
    if (lane->capture == NULL)
        lane_close(lane);
    return lane_is_open(lane);
}

void lane_close(struct lane *lane)
{
    if (lane->stream != NULL)
        stream_close(lane->stream);
    capture_destroy(lane->capture);
    stream_destroy(lane->stream);
    *lane = (struct lane){0};
}
