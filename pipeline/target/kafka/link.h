/* link.h - what the clients of one Kafka target share: their settings, and their troubles.
 *
 * A step that fails notes why here, and returns false. Most faults may pass, and the target then
 * starts over with new clients; a final one stops the engine.
 *
 * Threads: the engine's. librdkafka reports errors on the thread that polls.
 */
#pragma once

#include "pipeline/target/kafka/settings.h"

/* How long to block at a time: while polling, and for a request that would have to start again. */
#define LINK_POLL_MS 100
#define LINK_REQUEST_MS 2000
#define LINK_NO_ANSWER "no answer from a broker"

struct kafka_link {
    const char *url;
    struct kafka_settings settings;
    struct patience patience;
    struct producer *producer; /* For its delivery reports. */
    bool was_admitted;         /* A broker has once accepted these settings. */
    struct buffer reason;      /* Of the latest trouble; empty if there is none. */
    struct error error;        /* Of kind ERROR_NONE until a fault is final. */
};

/* A copy of the settings, for the caller to add to and give to link_client(). */
rd_kafka_conf_t *link_conf(struct kafka_link *l);
rd_kafka_t *link_client(struct kafka_link *l, rd_kafka_type_t type, rd_kafka_conf_t *conf);
rd_kafka_topic_t *link_topic(rd_kafka_t *client, const char *name);

static inline bool link_is_broken(const struct kafka_link *l)
{
    return l->error.kind != ERROR_NONE;
}

/* Notes a fault, which is final if its code is of that kind. `topic` may be NULL. Always false. */
bool link_fail(struct kafka_link *l, rd_kafka_resp_err_t code, const char *topic, const char *text);
/* Notes a final fault, unless there already is one. Always false. */
#define link_break(l, kind, hint, ...)                                                             \
    (!link_is_broken(l) && error_set(&(l)->error, kind, where_file((l)->url), hint, __VA_ARGS__))

/* Call it in each round of a wait. False once a fault is final, as giving up is. `guess` is given
 * as the reason if none is known: librdkafka keeps to itself the refusals that it retries. */
MUST_USE bool link_waits(struct kafka_link *l, rd_kafka_t *client, int poll_ms, const char *guess);
/* The brokers have done what they were asked. */
void link_progress(struct kafka_link *l);
