/* registry.h - a client of Confluent's schema registry.
 *
 * Ownership: the settings and the URL must outlive it.
 * Threads:   it belongs to one thread.
 */
#pragma once

#include "pipeline/target/kafka/patience.h"

/* Zero verifies TLS by the system's authorities, uses no credentials or proxy, and registers. */
struct registry_settings {
    const char *user_info; /* USER:PASSWORD. A secret. */
    const char *ca_path;
    const char *certificate_path;
    const char *key_path;
    const char *key_password; /* A secret. */
    const char *proxy_host;
    uint64_t proxy_port;
    uint64_t timeout_ms; /* Of one request; 0 for the default. */
    bool trusts_anyone;
    bool only_looks_up;
};

struct registry;

/* Makes no connection yet. It waits out a registry that is down, unless `is_one_shot`. */
struct registry *registry_create(const char *url, const struct registry_settings *settings,
                                 const atomic_bool *stopping, bool is_one_shot);
void registry_free(struct registry *r); /* Accepts NULL. */

/* The id of an Avro schema under a subject, where it becomes a new version if need be. */
MUST_USE bool registry_schema_id(struct registry *r, const char *subject, const char *schema,
                                 uint32_t *id, struct error *err);
