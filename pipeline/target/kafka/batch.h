/* batch.h - copies of the messages that are not committed yet, to send again after an abort.
 *
 * Ownership: librdkafka sends values from here without a copy of its own, so they never move, and
 *            the batch is cleared only while no producer holds any.
 */
#pragma once

#include "pipeline/target/kafka/topics.h"

struct held_message {
    struct partition *partition;
    struct stamp stamp;
    bool starts_unit;
    uint8_t *key; /* Each is NULL for a null one. */
    uint8_t *value;
    size_t key_bytes;
    size_t value_bytes;
};

/* Zero is empty. */
struct batch {
    LIST(struct held_message) messages;
    LIST(struct buffer) chunks;
    size_t current; /* The chunk being filled. */
};

/* Room that stays where it is until the batch is cleared. */
uint8_t *batch_room(struct batch *b, size_t size);
void batch_clear(struct batch *b); /* Keeps some memory for the next messages. */
void batch_free(struct batch *b);
