/* producer.h - one transactional producer, from fencing those before it until its first fault.
 *
 * Ownership: a message's bytes must stay until its transaction commits or the producer is closed.
 * Invariant: after a failure it is good only for closing. The next one ends its transaction.
 */
#pragma once

#include "pipeline/target/kafka/batch.h"

/* Set the first three; the rest start as zero. */
struct producer {
    struct kafka_link *link;
    struct topics *topics;
    const struct sender *sender;

    rd_kafka_t *client; /* NULL while it is closed. */
    int64_t timeout_micros;
    int64_t offsets_asked_micros;

    /* Of the open transaction. */
    int64_t began_micros; /* 0 if there is none. */
    size_t sent_bytes;
    size_t awaited_count; /* Of its messages, those that no broker has acknowledged. */
    bool has_failed;
    bool was_purged;    /* librdkafka has dropped messages, for a cause that it has yet to give. */
    bool is_committing; /* So if it fails, it may have committed all the same. */
};

MUST_USE bool producer_open(struct producer *p);
/* Tries briefly to end any open transaction, before a close that no producer follows. */
void producer_abort(struct producer *p);
void producer_close(struct producer *p); /* Accepts a closed one. */

MUST_USE bool producer_send(struct producer *p, const struct held_message *m);
MUST_USE bool producer_commit(struct producer *p); /* Accepts there being no transaction. */
