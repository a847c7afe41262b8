#include "pipeline/target/kafka/producer.h"

#include "base/clock.h"

#define COMMIT_STEP_MS 500
#define ABORT_MS 1000
#define OFFSETS_EVERY_MICROS (60 * MICROS_PER_SECOND)
#define NO_COORDINATOR                                                                             \
    "no transaction coordinator is ready: a broker is slow, or there are fewer than "              \
    "transaction.state.log.replication.factor"
#define NOT_ACKNOWLEDGED                                                                           \
    "messages are not acknowledged: a broker is slow, or fewer than min.insync.replicas are in "   \
    "sync"

static bool is_overdue(const struct producer *p)
{
    return clock_steady_micros() - p->began_micros >= p->timeout_micros;
}

static bool fail(struct producer *p, rd_kafka_resp_err_t code, const char *topic, const char *text)
{
    char fatal[512];

    if (code == RD_KAFKA_RESP_ERR__FATAL) {
        code = rd_kafka_fatal_error(p->client, fatal, sizeof fatal);
        text = fatal;
    }
    p->has_failed = true;

    const bool is_fenced = code == RD_KAFKA_RESP_ERR__FENCED ||
                           code == RD_KAFKA_RESP_ERR_PRODUCER_FENCED ||
                           code == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH;
    /* A broker also fences the producer of a transaction that has run out of time. */
    if (is_fenced && p->began_micros != 0 && !is_overdue(p))
        return link_break(p->link, ERROR_SYSTEM, "Run each engine in one server at a time.",
                          "fenced: another producer has taken over the transactional id %s-%s",
                          p->link->settings.id_prefix, p->sender->text);
    return link_fail(p->link, code, topic, text);
}

/* Takes the result of a call, which is NULL for success. */
static bool check(struct producer *p, rd_kafka_error_t *error)
{
    if (error == NULL)
        return true;
    fail(p, rd_kafka_error_code(error), NULL, rd_kafka_error_string(error));
    rd_kafka_error_destroy(error);
    return false;
}

static void on_delivery(rd_kafka_t *client, const rd_kafka_message_t *m, void *context)
{
    const struct kafka_link *const link = context;
    struct producer *const p = link->producer;
    struct partition *const partition = m->_private;

    (void)client;
    p->awaited_count--;
    if (m->err == RD_KAFKA_RESP_ERR_NO_ERROR)
        partition->next_offset = MAX(partition->next_offset, m->offset + 1);
    else if (m->err == RD_KAFKA_RESP_ERR__PURGE_QUEUE ||
             m->err == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT)
        p->was_purged = true;
    else if (!p->has_failed)
        fail(p, m->err, partition->topic->name.text, rd_kafka_err2str(m->err));
}

/* Repeats a call that librdkafka lets us resume, so as to look up from it now and then. */
static bool see_through(struct producer *p, rd_kafka_error_t *(*call)(rd_kafka_t *, int))
{
    for (;;) {
        rd_kafka_error_t *const error = call(p->client, COMMIT_STEP_MS);

        if (error == NULL || !rd_kafka_error_is_retriable(error) ||
            (p->began_micros != 0 && is_overdue(p)))
            return check(p, error);
        if (rd_kafka_error_code(error) != RD_KAFKA_RESP_ERR__TIMED_OUT)
            link_fail(p->link, rd_kafka_error_code(error), NULL, rd_kafka_error_string(error));
        rd_kafka_error_destroy(error);
        if (!link_waits(p->link, p->client, 0, NO_COORDINATOR))
            return false;
    }
}

bool producer_open(struct producer *p)
{
    const struct kafka_settings *const settings = &p->link->settings;
    rd_kafka_conf_t *const conf = link_conf(p->link);
    char *const id = memory_printf("%s-%s", settings->id_prefix, p->sender->text);

    kafka_conf_set(conf, "transactional.id", id);
    free(id);
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    p->link->producer = p;
    p->timeout_micros = kafka_settings_number(settings, "transaction.timeout.ms") * MICROS_PER_MS;
    p->offsets_asked_micros = clock_steady_micros();
    p->client = link_client(p->link, RD_KAFKA_PRODUCER, conf);
    return p->client != NULL && topics_attach(p->topics, p->link, p->client) &&
           see_through(p, rd_kafka_init_transactions);
}

void producer_abort(struct producer *p)
{
    if (p->began_micros == 0)
        return;
    p->has_failed = true;
    rd_kafka_purge(p->client, RD_KAFKA_PURGE_F_QUEUE);
    rd_kafka_error_destroy(rd_kafka_abort_transaction(p->client, ABORT_MS));
}

void producer_close(struct producer *p)
{
    if (p->client == NULL)
        return;
    p->has_failed = true;
    rd_kafka_purge(p->client, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_poll(p->client, 0);
    topics_detach(p->topics);
    rd_kafka_destroy(p->client);
    *p = (struct producer){p->link, p->topics, p->sender};
}

static bool begin(struct producer *p)
{
    p->began_micros = clock_steady_micros();
    EACH_PARTITION (p->topics, partition)
        partition->next_offset = partition->offset;
    return check(p, rd_kafka_begin_transaction(p->client));
}

/* The transaction has failed. A message's report says why, or else a commit is refused with the
 * cause. Always false. */
static bool find_fault(struct producer *p)
{
    rd_kafka_poll(p->client, 0);
    if (!p->has_failed)
        p->is_committing = check(p, rd_kafka_commit_transaction(p->client, COMMIT_STEP_MS));
    return false;
}

/* One round of waiting for the brokers to acknowledge messages. With `all`, none lingers. */
static bool await_brokers(struct producer *p, bool all)
{
    const size_t awaited_count = p->awaited_count;

    if (all)
        rd_kafka_flush(p->client, LINK_POLL_MS);
    else
        rd_kafka_poll(p->client, LINK_POLL_MS);
    if (p->has_failed || p->was_purged)
        return find_fault(p);
    if (p->awaited_count < awaited_count) {
        link_progress(p->link);
        return true;
    }
    if (rd_kafka_fatal_error(p->client, NULL, 0) != RD_KAFKA_RESP_ERR_NO_ERROR)
        return fail(p, RD_KAFKA_RESP_ERR__FATAL, NULL, "");
    if (is_overdue(p))
        return fail(p, RD_KAFKA_RESP_ERR__TIMED_OUT, NULL, "a transaction ran out of time");
    return link_waits(p->link, p->client, 0, NOT_ACKNOWLEDGED);
}

static bool refuse_size(struct producer *p, const struct held_message *m, const char *setting)
{
    if (link_is_broken(p->link))
        return false;
    error_fill(&p->link->error, ERROR_INPUT, where_file(p->link->url), "",
               "the message for position %s is too large: %zu bytes and its headers, where %s is "
               "%lld",
               position_text(&m->stamp.position).text, m->key_bytes + m->value_bytes, setting,
               (long long)kafka_settings_number(&p->link->settings, setting));
    error_hint(&p->link->error,
               "Raise %s in the file of --kafka-config, and if need be the max.message.bytes of "
               "topic %s.",
               setting, m->partition->topic->name.text);
    return false;
}

static rd_kafka_resp_err_t produce(struct producer *p, const struct held_message *m)
{
    rd_kafka_headers_t *const headers = stamp_headers(&m->stamp, p->sender);
    const rd_kafka_resp_err_t code = rd_kafka_producev(
        p->client, RD_KAFKA_V_RKT(m->partition->topic->handle),
        RD_KAFKA_V_PARTITION(m->partition->number), RD_KAFKA_V_KEY(m->key, m->key_bytes),
        RD_KAFKA_V_VALUE(m->value, m->value_bytes), RD_KAFKA_V_HEADERS(headers),
        RD_KAFKA_V_OPAQUE(m->partition), RD_KAFKA_V_END);

    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        rd_kafka_headers_destroy(headers);
    return code;
}

bool producer_send(struct producer *p, const struct held_message *m)
{
    rd_kafka_resp_err_t code;

    if (p->has_failed || (p->began_micros == 0 && !begin(p)))
        return false;
    while ((code = produce(p, m)) == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
        if (p->awaited_count == 0)
            return refuse_size(p, m, "queue.buffering.max.kbytes");
        if (!await_brokers(p, false))
            return false;
    }
    if (code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE)
        return refuse_size(p, m, "message.max.bytes");
    if (code == RD_KAFKA_RESP_ERR__STATE)
        return find_fault(p);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        return fail(p, code, m->partition->topic->name.text, rd_kafka_err2str(code));
    p->sent_bytes += sizeof *m + m->key_bytes + m->value_bytes;
    /* Reports are taken as they come, while their messages are still in the cache. */
    if (++p->awaited_count % 1024 == 0)
        rd_kafka_poll(p->client, 0);
    return true;
}

/* In a partition that we seldom write to, retention would overtake our offset. The ends are asked
 * before a commit, whose success shows that no successor had written by then. */
static void follow_ends(struct producer *p)
{
    const int64_t now = clock_steady_micros();

    if (now - p->offsets_asked_micros < OFFSETS_EVERY_MICROS)
        return;
    p->offsets_asked_micros = now;
    if (topics_ask_offsets(p->topics, p->link, p->client, RD_KAFKA_OFFSET_END))
        EACH_PARTITION (p->topics, partition)
            partition->next_offset = MAX(partition->next_offset, partition->high);
}

bool producer_commit(struct producer *p)
{
    if (p->began_micros == 0)
        return true;
    while (p->awaited_count > 0)
        if (!await_brokers(p, true))
            return false;
    if (p->has_failed || p->was_purged)
        return find_fault(p);
    follow_ends(p);
    p->is_committing = true;
    if (!see_through(p, rd_kafka_commit_transaction))
        return false;
    EACH_PARTITION (p->topics, partition)
        partition->offset = partition->next_offset;
    p->is_committing = false;
    p->began_micros = 0;
    p->sent_bytes = 0;
    link_progress(p->link);
    return true;
}
