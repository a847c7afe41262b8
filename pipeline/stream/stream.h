/* stream.h - the logstream: a bounded, ordered run of blocks, shared by all engines.
 *
 * Threads:   one appender. Any thread may make and free blocks.
 * Ownership: appending a block gives it away.
 */
#pragma once

#include "pipeline/change/block.h"

struct stream;

/* The capacity of an ordinary block. */
size_t stream_block_bytes(const struct stream *s);
/* An empty block with a zero restart point, of the ordinary capacity or `least_bytes` if that is
 * more. Ordinary blocks are recycled, and a block that is mostly empty is shrunk on appending. */
struct block *stream_new_block(struct stream *s, size_t least_bytes);
void stream_free_block(struct stream *s, struct block *b); /* Accepts NULL. */

/* Waits while the throttle holds capture. False, with the block freed, once the stream is closed.
 */
MUST_USE bool stream_append(struct stream *s, struct block *b);
void stream_end(struct stream *s); /* Nothing more will be appended. */
