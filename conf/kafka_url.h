/* kafka_url.h - kafka://[host[:port],...]/[topic][/key | /root_key | /partition]
 *
 * No error quotes the URL, in case it holds a password.
 */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#define KAFKA_TOPIC_BYTES_MAX 249
#define KAFKA_TOPIC_HINT "A topic's name is up to 249 letters, digits, dots, _ and -."

/* A message's own key is that of SETURLKEY, else of KEY IS, else its concatenated key. */
enum kafka_keying {
    KEYING_DEFAULT,  /* Keyed by its own key, and partitioned by its root's. */
    KEYING_KEY,      /* /key: keyed and partitioned by its own. */
    KEYING_ROOT_KEY, /* /root_key: keyed and partitioned by its root's. */
    KEYING_FIXED,    /* /NUMBER: keyed by its own, and all in one partition. */
};

struct kafka_url {
    const char *brokers; /* NULL to take them from the client's settings. */
    const char *topic;   /* A * stands for a description's TOPIC, or else its alias. */
    enum kafka_keying keying;
    int32_t partition; /* For KEYING_FIXED. */
};

struct kafka_topic_name {
    char text[KAFKA_TOPIC_BYTES_MAX + 1];
};

/* `text` is what follows "kafka://". */
MUST_USE bool kafka_url_parse(const char *text, struct where at, struct arena *arena,
                              struct kafka_url *url, struct error *err);
/* Puts `star` in the place of each *. False if Kafka would not take the result as a name. */
MUST_USE bool kafka_url_topic(const struct kafka_url *url, const char *star,
                              struct kafka_topic_name *name);
