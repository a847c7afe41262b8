/* courier.h - gets each message into its partition once, whatever becomes of the brokers.
 *
 * Every fault that may pass is met in the same way as a restart: fence, read back, and send what
 * is not there. So these functions fail only for good.
 *
 * Threads: the engine's.
 */
#pragma once

#include "pipeline/target/kafka/producer.h"
#include "pipeline/target/kafka/readback.h"

struct courier {
    struct producer producer;
    struct readback readback;
    struct batch batch;
    bool has_read_back;     /* Since the producer was opened. */
    size_t committed_count; /* Of the batch's messages. */
    size_t sent_count;
    unsigned timeout_count; /* Of transactions that ran out of time, less those that did not. */
};

/* Fences earlier producers, and leaves the reading back until it is needed. That may have to wait
 * for the open transaction of another target, which is thus fenced first. */
MUST_USE bool courier_open(struct courier *c);
void courier_close(struct courier *c);

/* Whether to commit before the next message, to keep a transaction within bounds. */
bool courier_is_full(const struct courier *c, bool at_unit_start);
/* Moves offsets past what has expired while nothing was sent, lest a crash should put that in
 * doubt. Call it with an empty batch, and commit before the offsets are saved. */
void courier_pass_expired(struct courier *c);
/* Sends what has been added to the batch. */
MUST_USE bool courier_send(struct courier *c);
/* Commits it too, and clears the batch. */
MUST_USE bool courier_commit(struct courier *c);
