/* offload.h - the thread that moves the oldest blocks from memory to the backlog on disk. */
#pragma once

#include "pipeline/stream/state.h"

/* The thread ends when the stream is closed. */
MUST_USE bool offload_start(struct stream *s, struct error *err);
bool offload_has_work(const struct stream *s); /* With the lock held. */
