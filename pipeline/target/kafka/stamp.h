/* stamp.h - what tells a Kafka message from every other: its sender, position and number.
 *
 * They travel in two headers: the position as text, and SENDER-NUMBER in fixed-width hex.
 */
#pragma once

#include "pipeline/change/position.h"

#include <librdkafka/rdkafka.h>

#define SENDER_DIGITS 16

/* One target of one engine. */
struct sender {
    char text[SENDER_DIGITS + 1];
};

/* Zero comes before every message. */
struct stamp {
    struct position position;
    uint16_t number;
};

static inline bool stamp_is_after(const struct stamp *a, const struct stamp *b)
{
    const int order = position_compare(&a->position, &b->position);

    return order > 0 || (order == 0 && a->number > b->number);
}

/* The same in every run; or, with no identity, in no other. */
struct sender sender_of(const char *identity, const char *target_name);

rd_kafka_headers_t *stamp_headers(const struct stamp *s, const struct sender *sender);
/* False if the message is not this sender's. */
MUST_USE bool stamp_read(const rd_kafka_message_t *m, const struct sender *sender, struct stamp *s);
