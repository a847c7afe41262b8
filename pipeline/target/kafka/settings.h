/* settings.h - the properties file of a Kafka target: librdkafka's settings, and the registry's.
 *
 * Threads:   once loaded they never change, and any thread may read them.
 * Invariant: no error quotes a value from the file.
 */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"
#include "pipeline/target/kafka/registry.h"

#include <librdkafka/rdkafka.h>

#define KAFKA_CONFIG_DEFAULT "sqdata_kafka_producer.conf"

/* Zero is unloaded. */
struct kafka_settings {
    char *path;              /* NULL if there is no file. */
    rd_kafka_conf_t *client; /* What the producer and the readers share. */
    const char *id_prefix;   /* Of the transactional id. */
    struct registry_settings registry;
    LIST(const char *) secrets;
    struct arena arena;
};

/* `name` is relative to the folder; NULL is the default file, if that exists. `brokers`, unless
 * NULL, take the place of the file's. Free the settings after a failure too. */
MUST_USE bool kafka_settings_load(struct kafka_settings *s, const char *folder, const char *name,
                                  const char *brokers, struct error *err);
void kafka_settings_free(struct kafka_settings *s);

/* These two are for settings that librdkafka is known to have. */
void kafka_conf_set(rd_kafka_conf_t *conf, const char *name, const char *value);
int64_t kafka_settings_number(const struct kafka_settings *s, const char *name);

/* Replaces the contents of `to` with another program's words, less any secret that they quote. */
const char *kafka_settings_redact(const struct kafka_settings *s, const char *text,
                                  struct buffer *to);
