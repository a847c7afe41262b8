#include "pipeline/target/kafka/courier.h"

#include "base/clock.h"

/* A transaction ends with the first unit past one size, or inside a unit past the other. */
#define TRANSACTION_BYTES (16 * MIB)
#define UNIT_BYTES_MAX (256 * MIB)
/* Each timeout divides both by four, in case the link is too slow for them. */
#define TIMEOUTS_MAX 5
#define STOPPING_FAILURES_MAX 5

bool courier_is_full(const struct courier *c, bool at_unit_start)
{
    const size_t limit_bytes = at_unit_start ? TRANSACTION_BYTES : UNIT_BYTES_MAX;

    return c->producer.sent_bytes >= limit_bytes >> 2 * c->timeout_count;
}

static bool ensure_producer(struct courier *c)
{
    return c->producer.client != NULL || producer_open(&c->producer);
}

static bool catch_up(struct courier *c)
{
    if (!ensure_producer(c) || !readback_run(&c->readback, c->producer.topics, c->producer.link))
        return false;
    c->readback.doubt_since_micros = 0;
    c->readback.expects_none = false;
    c->sent_count = c->committed_count;
    c->has_read_back = true;
    return true;
}

static bool commit_sent(struct courier *c)
{
    const int64_t began_micros = c->producer.began_micros;
    const bool was_full = courier_is_full(c, true);

    if (!producer_commit(&c->producer))
        return false;
    c->committed_count = c->sent_count;
    if (was_full && c->timeout_count > 0 &&
        clock_steady_micros() - began_micros < c->producer.timeout_micros / 8)
        c->timeout_count--;
    return true;
}

static bool send_rest(struct courier *c)
{
    if (!c->has_read_back && !catch_up(c))
        return false;
    for (; c->sent_count < c->batch.messages.count; c->sent_count++) {
        const struct held_message *const m = &c->batch.messages.items[c->sent_count];

        if (courier_is_full(c, m->starts_unit) && !commit_sent(c))
            return false;
        if (stamp_is_after(&m->stamp, &m->partition->arrived) && !producer_send(&c->producer, m))
            return false;
    }
    return true;
}

static bool commit_all(struct courier *c)
{
    return send_rest(c) && commit_sent(c);
}

static void drop_producer(struct courier *c)
{
    struct producer *const p = &c->producer;
    const int64_t age_micros = clock_steady_micros() - p->began_micros;

    if (p->is_committing && c->readback.doubt_since_micros == 0)
        c->readback.doubt_since_micros = clock_unix_micros() - age_micros;
    if (p->began_micros != 0 && age_micros >= p->timeout_micros / 2)
        c->timeout_count = MIN(c->timeout_count + 1, (unsigned)TIMEOUTS_MAX);
    c->has_read_back = false;
    producer_close(p);
}

static bool persist(struct courier *c, bool (*step)(struct courier *))
{
    struct kafka_link *const link = c->producer.link;

    for (unsigned failures = 1; UNLIKELY(!step(c)); failures++) {
        /* Attempts that each get a little way would renew the link's patience for ever. */
        if (failures >= STOPPING_FAILURES_MAX && *link->patience.stopping)
            return link_break(link, ERROR_SYSTEM, PATIENCE_STOP_HINT, "stopped while failing: %s",
                              buffer_text(&link->reason));
        if (!link_waits(link, NULL, 0, LINK_NO_ANSWER))
            return false;
        report_warning(where_file(link->url), "%s failed, and is tried again: %s",
                       c->producer.began_micros != 0 ? "a transaction" : "getting ready to send",
                       buffer_text(&link->reason));
        drop_producer(c);
        patience_rest(&link->patience);
    }
    return true;
}

bool courier_open(struct courier *c)
{
    return persist(c, ensure_producer);
}

void courier_close(struct courier *c)
{
    producer_abort(&c->producer); /* Else consumers would wait for it to run out of time. */
    producer_close(&c->producer);
    batch_free(&c->batch);
}

void courier_pass_expired(struct courier *c)
{
    struct producer *const p = &c->producer;

    if (!topics_ask_offsets(p->topics, p->link, p->client, RD_KAFKA_OFFSET_BEGINNING)) {
        drop_producer(c); /* The next commit reads back, which does as well. */
        return;
    }
    EACH_PARTITION (p->topics, partition)
        partition->offset = MAX(partition->offset, partition->low);
}

bool courier_send(struct courier *c)
{
    return persist(c, send_rest);
}

bool courier_commit(struct courier *c)
{
    if (!persist(c, commit_all))
        return false;
    link_progress(c->producer.link);
    batch_clear(&c->batch);
    c->committed_count = c->sent_count = 0;
    return true;
}
