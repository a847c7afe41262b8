#include "pipeline/target/kafka/settings.h"

#include "base/file.h"
#include "base/text.h"
#include "conf/bundle.h"

#include <ctype.h>
#include <stdlib.h>

#define REGISTRY_PREFIX "schema.registry."
#define BLANKS " \t\f"
#define NAMES_HINT "The names are librdkafka's, not those of Kafka's Java client."

struct property {
    const char *name; /* In lower case. */
    const char *value;
    struct where where;
};

static const struct {
    const char *name;
    const char *value;
} presets[] = {
    {"client.id", "weir"},
    /* Given any topic setting, a new client checks them all, and says what is amiss. */
    {"acks", "all"},
    {"socket.nagle.disable", "true"},     /* A commit is a small request that is waited for. */
    {"socket.keepalive.enable", "true"},  /* An engine may be idle for days. */
    {"reconnect.backoff.max.ms", "1000"}, /* Soon back after an outage. */
};

/* What exactly-once delivery in order rests on. Lists have a blank either side of each word. */
static const struct {
    const char *names;
    const char *values; /* Those allowed. */
} guarded[] = {
    {" acks request.required.acks ", " all -1 "},
    {" enable.idempotence ", " true t 1 "},
    {" max.in.flight max.in.flight.requests.per.connection ", " 1 2 3 4 5 "},
    {" queuing.strategy ", " fifo "},
    {" partitioner ", " murmur2 murmur2_random "},
    {" delivery.report.only.error ", " false f 0 "},
    {" enabled_events test.mock.num.brokers ", " 0 "},
};

static const char ignored[] =
    /* Of a file that consumers share. The readers of a target join no group. */
    " group.id group.instance.id group.protocol group.protocol.type isolation.level "
    "auto.offset.reset enable.auto.commit session.timeout.ms heartbeat.interval.ms "
    "max.poll.interval.ms partition.assignment.strategy schema.registry.url "
    /* These would fill queues without bound, since an idle engine does not poll. */
    "statistics.interval.ms log.queue ";

static bool is_among(const char *word, const char *list)
{
    char *const padded = memory_printf(" %s ", word);
    const bool found = strchr(word, ' ') == NULL && strcasestr(list, padded) != NULL;

    free(padded);
    return found;
}

static const char *without_prefix(const char *name, const char *prefix)
{
    return text_starts_with(name, prefix) ? name + strlen(prefix) : name;
}

/* A password that has slipped onto a line of its own must not be quoted as a name. */
static const char *shown_name(const struct property *p)
{
    const bool is_plausible = strchr(p->name, '.') != NULL &&
                              p->name[strspn(p->name, "abcdefghijklmnopqrstuvwxyz._")] == '\0';

    return is_plausible ? p->name : "on this line";
}

static bool refuse_name(const struct property *p, struct error *err)
{
    return error_set(err, ERROR_INPUT, p->where,
                     strcmp(p->name, "sasl.jaas.config") == 0 ? NAMES_HINT
                         " Use sasl.username and sasl.password."
                                                              : NAMES_HINT,
                     "unknown setting %.80s", shown_name(p));
}

static bool refuse_value(const struct property *p, const char *hint, struct error *err)
{
    return error_set(err, ERROR_INPUT, p->where, hint, "invalid value for %s", p->name);
}

static bool take_switch(const struct property *p, bool *is_off, struct error *err)
{
    *is_off = is_among(p->value, " false ");
    return *is_off || is_among(p->value, " true ") || refuse_value(p, "Say true or false.", err);
}

static bool set_registry(struct registry_settings *r, const struct property *p, struct error *err)
{
    const char *const name = without_prefix(p->name, REGISTRY_PREFIX);
    const struct {
        const char *name;
        const char **text;
    } texts[] = {
        {"basic.auth.user.info", &r->user_info},
        {"ssl.ca.location", &r->ca_path},
        {"ssl.certificate.location", &r->certificate_path},
        {"ssl.key.location", &r->key_path},
        {"ssl.key.password", &r->key_password},
        {"proxy.host", &r->proxy_host},
    };

    if (strcmp(name, "proxy.host") == 0 && strpbrk(p->value, "@/") != NULL)
        return refuse_value(p, "Give a host's name alone, not a URL.", err);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (strcmp(name, texts[i].name) == 0) {
            *texts[i].text = p->value[0] != '\0' ? p->value : NULL;
            return true;
        }
    }
    if (strcmp(name, "auto.register.schemas") == 0)
        return take_switch(p, &r->only_looks_up, err);
    if (strcmp(name, "enable.ssl.certificate.verification") == 0)
        return take_switch(p, &r->trusts_anyone, err);
    if (strcmp(name, "request.timeout.ms") == 0)
        return (text_to_number(span_of_text(p->value), 10, &r->timeout_ms) &&
                r->timeout_ms <= INT32_MAX) ||
               refuse_value(p, "Give a number of milliseconds.", err);
    if (strcmp(name, "proxy.port") == 0)
        return (text_to_number(span_of_text(p->value), 10, &r->proxy_port) &&
                r->proxy_port <= UINT16_MAX) ||
               refuse_value(p, "Give the number of a port.", err);
    if (strcmp(name, "basic.auth.credentials.source") == 0)
        return is_among(p->value, " user_info ") ||
               refuse_value(p, "Say USER_INFO, and set basic.auth.user.info.", err);
    return refuse_name(p, err);
}

static bool check_guarded(const struct property *p, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(guarded); i++) {
        const char *const values = guarded[i].values;

        if (is_among(without_prefix(p->name, "topic."), guarded[i].names) &&
            !is_among(p->value, values)) {
            error_fill(err, ERROR_INPUT, p->where, "",
                       "this value of %s would break exactly-once delivery in order", p->name);
            error_hint(err, "Take the line out, or choose among:%.*s.", (int)strlen(values) - 1,
                       values);
            return false;
        }
    }
    return true;
}

/* librdkafka's own complaint is not passed on, since it quotes the value. */
static bool set_client(struct kafka_settings *s, const struct property *p, struct error *err)
{
    char complaint[256] = "";
    const rd_kafka_conf_res_t result =
        rd_kafka_conf_set(s->client, p->name, p->value, complaint, sizeof complaint);

    if (result == RD_KAFKA_CONF_OK)
        return true;
    if (result == RD_KAFKA_CONF_UNKNOWN || text_starts_with(p->name, "ssl.truststore.") ||
        strcmp(p->name, "sasl.jaas.config") == 0)
        return refuse_name(p, err);
    if (strstr(complaint, "at build time") != NULL)
        return error_set(err, ERROR_INPUT, p->where, "Install a librdkafka that has it.",
                         "librdkafka %s was built without what this %s needs",
                         rd_kafka_version_str(), p->name);
    return refuse_value(
        p, "See librdkafka's CONFIGURATION.md. A value takes no quotes, and no comment after it.",
        err);
}

static bool is_secret(const char *name)
{
    return strstr(name, "password") != NULL || strstr(name, "secret") != NULL ||
           text_ends_with(name, "user.info") || text_ends_with(name, "key.pem") ||
           text_ends_with(name, ".config");
}

static bool is_path(const struct property *p)
{
    /* librdkafka takes "probe" as an order to search for the system's authorities. */
    return (text_ends_with(p->name, ".location") || text_ends_with(p->name, ".keytab")) &&
           p->value[0] != '\0' && strcmp(p->value, "probe") != 0;
}

static const char *beside_file(struct kafka_settings *s, const char *name)
{
    char *const folder = path_folder(s->path);
    char *const path = path_join(folder, name);
    const char *const copy = arena_copy(&s->arena, span_of_text(path));

    free(path);
    free(folder);
    return copy;
}

static bool apply(struct kafka_settings *s, struct property p, struct error *err)
{
    if (is_secret(p.name) && p.value[0] != '\0')
        *LIST_ADD(&s->secrets) = p.value;
    if (is_path(&p))
        p.value = beside_file(s, p.value);
    if (is_among(p.name, ignored))
        return true;
    if (strcmp(p.name, "transactional.id") == 0) {
        s->id_prefix = p.value;
        return true;
    }
    if (text_starts_with(p.name, REGISTRY_PREFIX) || text_starts_with(p.name, "basic.auth.") ||
        strcmp(p.name, "auto.register.schemas") == 0)
        return set_registry(&s->registry, &p, err);
    return check_guarded(&p, err) && set_client(s, &p, err);
}

static char *trimmed_copy(struct arena *arena, const char *text, size_t size)
{
    const size_t start = MIN(strspn(text, BLANKS), size);

    while (size > start && strchr(BLANKS, text[size - 1]) != NULL)
        size--;
    return arena_copy(arena, span_of(text + start, size - start));
}

/* A value is taken as it stands, backslashes too, as librdkafka's own tools take it. */
static bool parse_line(struct kafka_settings *s, const char *line, struct where at,
                       struct error *err)
{
    const char first = line[strspn(line, BLANKS)];
    const size_t name_bytes = strcspn(line, "=:");

    if (first == '\0' || first == '#' || first == '!')
        return true;
    if (line[name_bytes] == '\0')
        return error_set(err, ERROR_INPUT, at,
                         "Keep each setting on one line, and start a remark with #.",
                         "the line is not NAME=VALUE");

    char *const name = trimmed_copy(&s->arena, line, name_bytes);
    const char *const value = line + name_bytes + 1;
    for (char *c = name; *c != '\0'; c++)
        *c = (char)tolower((unsigned char)*c);
    return apply(s, (struct property){name, trimmed_copy(&s->arena, value, strlen(value)), at},
                 err);
}

static bool parse_file(struct kafka_settings *s, struct error *err)
{
    struct bundle bundle = {0}; /* Not the engine's, which is stored. */
    struct source source;
    bool ok = bundle_source(&bundle, s->path, &source, err);

    for (size_t i = 0; ok && i < source.line_count; i++)
        ok = parse_line(s, source.lines[i].text, where_line(s->path, (uint32_t)i + 1, 0), err);
    bundle_free(&bundle);
    return ok;
}

/* librdkafka refuses a first delay that is over the longest, which our preset has lowered. */
static void fit_backoff(struct kafka_settings *s)
{
    const int64_t first_ms = kafka_settings_number(s, "reconnect.backoff.ms");

    if (first_ms > kafka_settings_number(s, "reconnect.backoff.max.ms"))
        kafka_conf_set(s->client, "reconnect.backoff.max.ms",
                       arena_printf(&s->arena, "%lld", (long long)first_ms));
}

bool kafka_settings_load(struct kafka_settings *s, const char *folder, const char *name,
                         const char *brokers, struct error *err)
{
    size_t broker_bytes = 0;

    s->client = rd_kafka_conf_new();
    s->id_prefix = "weir";
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        kafka_conf_set(s->client, presets[i].name, presets[i].value);
    s->path = path_join(folder, name != NULL ? name : KAFKA_CONFIG_DEFAULT);
    if (name == NULL && path_kind(s->path) == PATH_MISSING) {
        free(s->path);
        s->path = NULL;
    } else if (!parse_file(s, err)) {
        return false;
    }
    fit_backoff(s);
    if (brokers != NULL)
        kafka_conf_set(s->client, "bootstrap.servers", brokers);
    if (rd_kafka_conf_get(s->client, "bootstrap.servers", NULL, &broker_bytes) ==
            RD_KAFKA_CONF_OK &&
        broker_bytes > 1)
        return true;
    return error_set(
        err, ERROR_INPUT, where_file(s->path),
        "Write kafka://HOST:PORT/TOPIC, or set bootstrap.servers in " KAFKA_CONFIG_DEFAULT
        " or the file of --kafka-config.",
        "no Kafka broker is named");
}

void kafka_settings_free(struct kafka_settings *s)
{
    if (s->client != NULL)
        rd_kafka_conf_destroy(s->client);
    free(s->path);
    free(s->secrets.items);
    arena_free(&s->arena);
    *s = (struct kafka_settings){0};
}

void kafka_conf_set(rd_kafka_conf_t *conf, const char *name, const char *value)
{
    ASSERT(rd_kafka_conf_set(conf, name, value, NULL, 0) == RD_KAFKA_CONF_OK);
}

int64_t kafka_settings_number(const struct kafka_settings *s, const char *name)
{
    struct phrase value;
    size_t size = sizeof value.text;
    uint64_t number;

    ASSERT(rd_kafka_conf_get(s->client, name, value.text, &size) == RD_KAFKA_CONF_OK);
    ASSERT(text_to_number(span_of_text(value.text), 10, &number));
    return (int64_t)number;
}

const char *kafka_settings_redact(const struct kafka_settings *s, const char *text,
                                  struct buffer *to)
{
    to->size = 0;
    while (*text != '\0') {
        size_t secret_bytes = 0;

        for (size_t i = 0; i < s->secrets.count; i++)
            if (text_starts_with(text, s->secrets.items[i]))
                secret_bytes = MAX(secret_bytes, strlen(s->secrets.items[i]));
        buffer_add(to, secret_bytes > 0 ? span_of_text("[secret]") : span_of(text, 1));
        text += MAX(secret_bytes, (size_t)1);
    }
    return buffer_text(to);
}
