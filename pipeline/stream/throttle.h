/* throttle.h - when capture is held, and when blocks are offloaded instead.
 *
 * Capture is held from the high mark down to the low one, so that nothing need be offloaded, but
 * only while every running reader has blocks waiting. So no engine waits because of another.
 *
 * Threads: all of these are called with the stream's lock held.
 */
#pragma once

#include "pipeline/stream/state.h"

/* The use at which the pressure ends. */
uint64_t throttle_relief_bytes(const struct stream *s);
bool throttle_admits(const struct stream *s, uint64_t bytes);
/* How many of the oldest blocks in memory should be offloaded now. */
size_t throttle_offload_count(const struct stream *s, size_t most);
/* Whether a running reader is running out of blocks because offload is not done. */
bool throttle_waits_for_offload(const struct stream *s);
/* Counts an append towards the peak and the recommended size. */
void throttle_note_append(struct stream *s, uint64_t bytes);
