/* replay.h - fills a logstream from logstream receivers, in place of the readers and the merge.
 *
 * It heeds the capture's `from` and `until`. When following, its blocks are as they
 * were stored, so that their restart points hold, and it is a fault not to get as far as `until`.
 *
 * Threads: it has one of its own, which ends the board and the stream.
 */
#pragma once

#include "pipeline/capture/board.h"

struct replay;

/* Whether the capture has a `receiver_folder`, or is read once and starts with receivers. */
bool replay_is_wanted(const struct capture_conf *conf);
/* NULL on error. */
struct replay *replay_start(const struct capture_conf *conf, struct board *board,
                            struct stream *stream, struct error *err);
void replay_destroy(struct replay *r); /* Close the stream first. Accepts NULL. */
