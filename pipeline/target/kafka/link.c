#include "pipeline/target/kafka/link.h"

#include <stdlib.h>
#include <syslog.h>

#define RIGHTS_HINT                                                                                \
    "Grant Write, Read and Describe on the topic, and Write and Describe on the transactional "    \
    "id's prefix."
#define SIZE_HINT                                                                                  \
    "Raise the topic's max.message.bytes, or the brokers' message.max.bytes. It must also cover "  \
    "the client's batch.size."
#define VERSION_HINT "Transactions need Kafka 0.11 or later, and that version's message format."
#define LOGIN_HINT "Check security.protocol and the sasl settings in the file of --kafka-config."
#define TRUST_HINT "Name the brokers' authority with ssl.ca.location in the file of --kafka-config."

/* What no waiting will mend. */
static const struct {
    rd_kafka_resp_err_t code;
    const char *hint;
} final_faults[] = {
    {RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, SIZE_HINT},
    {RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE, "Raise the topic's segment.bytes."},
    {RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, RIGHTS_HINT},
    {RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED, RIGHTS_HINT},
    {RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED, RIGHTS_HINT},
    {RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT,
     "Lower transaction.timeout.ms to the brokers' transaction.max.timeout.ms."},
    {RD_KAFKA_RESP_ERR_INVALID_RECORD, "A compacted topic takes only messages that have keys."},
    {RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP, "Check this machine's clock."},
    {RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION, "Choose another topic."},
    {RD_KAFKA_RESP_ERR_POLICY_VIOLATION, "Ask the cluster's administrator."},
    {RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE, "Choose another compression.type."},
    {RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT, VERSION_HINT},
    {RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION, VERSION_HINT},
    {RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE, VERSION_HINT},
};

bool link_fail(struct kafka_link *l, rd_kafka_resp_err_t code, const char *topic, const char *text)
{
    char *const whole = topic != NULL ? memory_printf("topic %s: %s", topic, text) : NULL;
    const char *const reason =
        kafka_settings_redact(&l->settings, whole != NULL ? whole : text, &l->reason);

    free(whole);
    for (size_t i = 0; i < COUNT_OF(final_faults); i++)
        if (code == final_faults[i].code)
            return link_break(l, ERROR_INPUT, final_faults[i].hint, "Kafka refused: %s", reason);
    return false;
}

/* A connection that is cut during a login has the same codes as a refusal. Once the settings have
 * worked, even a refusal may be a broker's passing fault. */
static const char *hint_for_refusal(const struct kafka_link *l, rd_kafka_resp_err_t code,
                                    const char *text)
{
    if (l->was_admitted)
        return NULL;
    if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION && strstr(text, "Local: ") == NULL)
        return LOGIN_HINT;
    if (code == RD_KAFKA_RESP_ERR__SSL && strstr(text, "certificate verify failed") != NULL)
        return TRUST_HINT;
    return NULL;
}

static void on_error(rd_kafka_t *client, int code, const char *text, void *context)
{
    struct kafka_link *const l = context;
    const char *const hint = hint_for_refusal(l, code, text);

    (void)client;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN && l->reason.size > 0)
        return; /* What came before says why. */
    kafka_settings_redact(&l->settings, text, &l->reason);
    if (hint != NULL)
        (void)link_break(l, ERROR_INPUT, hint, "could not connect: %s", buffer_text(&l->reason));
}

/* On any of librdkafka's threads. Its errors come by other ways too, so only its doubts about the
 * settings are shown, and what the `debug` setting asks for. */
static void on_log(const rd_kafka_t *client, int level, const char *facility, const char *text)
{
    const struct kafka_link *const l = rd_kafka_opaque(client);
    struct buffer line = {0};

    if (level == LOG_DEBUG)
        report_info("%s: %s", facility, kafka_settings_redact(&l->settings, text, &line));
    else if (strcmp(facility, "CONFWARN") == 0 && rd_kafka_type(client) == RD_KAFKA_PRODUCER &&
             strstr(text, "is a consumer property") == NULL)
        report_warning(where_file(l->settings.path), "%s",
                       kafka_settings_redact(&l->settings, text, &line));
    buffer_free(&line);
}

rd_kafka_conf_t *link_conf(struct kafka_link *l)
{
    rd_kafka_conf_t *const conf = rd_kafka_conf_dup(l->settings.client);

    rd_kafka_conf_set_opaque(conf, l);
    rd_kafka_conf_set_error_cb(conf, on_error);
    rd_kafka_conf_set_log_cb(conf, on_log);
    return conf;
}

rd_kafka_t *link_client(struct kafka_link *l, rd_kafka_type_t type, rd_kafka_conf_t *conf)
{
    char text[512];
    rd_kafka_t *const client = rd_kafka_new(type, conf, text, sizeof text);

    if (client != NULL)
        return client;
    rd_kafka_conf_destroy(conf);
    error_fill(&l->error, ERROR_INPUT, where_file(l->settings.path),
               "Mend the Kafka client's settings.", "could not start a Kafka client: %s",
               kafka_settings_redact(&l->settings, text, &l->reason));
    return NULL;
}

rd_kafka_topic_t *link_topic(rd_kafka_t *client, const char *name)
{
    rd_kafka_topic_t *const topic = rd_kafka_topic_new(client, name, NULL);

    ASSERT(topic != NULL); /* The name and the settings are already checked. */
    return topic;
}

bool link_waits(struct kafka_link *l, rd_kafka_t *client, int poll_ms, const char *guess)
{
    if (client != NULL)
        rd_kafka_poll(client, poll_ms);
    return !link_is_broken(l) &&
           patience_lasts(&l->patience, l->reason.size > 0 ? buffer_text(&l->reason) : guess,
                          &l->error);
}

void link_progress(struct kafka_link *l)
{
    l->reason.size = 0;
    patience_renew(&l->patience);
}
