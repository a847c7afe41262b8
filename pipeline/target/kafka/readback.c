#include "pipeline/target/kafka/readback.h"

#include "base/clock.h"

#include <inttypes.h>

/* Kafka's default delete.retention.ms: after it, compaction may take a key away without trace. */
#define TOMBSTONE_LIFE_MICROS (INT64_C(24) * 3600 * MICROS_PER_SECOND)
/* Each partition that is being read has a queue of its own. */
#define PARTITIONS_AT_ONCE 32
#define LOOK_BACK_OFFSETS 100
#define LOSS_HINT                                                                                  \
    "Find the last weir.position that consumers have, remove the engine, and add it again with "   \
    "that as --from."

/* The reading of one partition. */
struct scan {
    struct partition *partition;
    rd_kafka_topic_t *handle;
    int64_t next;
    struct stamp found; /* The last of ours, or zero. */
    int64_t unseen;     /* Offsets since then that showed no message. */
};

static rd_kafka_t *open_reader(struct kafka_link *l, const char *isolation)
{
    rd_kafka_conf_t *const conf = link_conf(l);

    kafka_conf_set(conf, "isolation.level", isolation);
    kafka_conf_set(conf, "enable.partition.eof", "true");
    kafka_conf_set(conf, "auto.offset.reset", "error");
    kafka_conf_set(conf, "auto.commit.enable", "false");
    kafka_conf_set(conf, "fetch.wait.max.ms", "10");
    kafka_conf_set(conf, "queued.max.messages.kbytes", "16384");
    kafka_conf_set(conf, "fetch.error.backoff.ms", "50");
    return link_client(l, RD_KAFKA_CONSUMER, conf);
}

/* A reader of committed messages is told an end that stops short at any open transaction. Ours
 * may lie beyond another producer's, so the true end has to be asked of the other kind. */
static bool find_bounds(struct topics *t, struct kafka_link *l)
{
    rd_kafka_t *const reader = open_reader(l, "read_uncommitted");
    bool ok = reader != NULL;

    while (ok && !(topics_ask_offsets(t, l, reader, RD_KAFKA_OFFSET_BEGINNING) &&
                   topics_ask_offsets(t, l, reader, RD_KAFKA_OFFSET_END)))
        ok = link_waits(l, reader, LINK_POLL_MS, LINK_NO_ANSWER);
    if (reader != NULL)
        rd_kafka_destroy(reader);
    return ok;
}

static bool take_message(const struct readback *r, struct scan *s, const rd_kafka_message_t *m,
                         struct kafka_link *l)
{
    const bool is_end = m->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    struct stamp stamp;

    if (m->err != RD_KAFKA_RESP_ERR_NO_ERROR && !is_end)
        return link_fail(l, m->err, s->partition->topic->name.text, rd_kafka_message_errstr(m));
    if (m->offset < s->next)
        return true;
    s->unseen += m->offset - s->next;
    s->next = m->offset + !is_end;
    if (is_end && s->next < s->partition->high) {
        link_fail(l, m->err, s->partition->topic->name.text,
                  "another producer's transaction is still open");
        return true;
    }
    if (!is_end && stamp_read(m, r->sender, &stamp) && stamp_is_after(&stamp, &s->found)) {
        s->found = stamp;
        s->unseen = 0;
    }
    l->reason.size = 0;
    return true;
}

/* Other producers may have written for weeks, so all of it counts as a wait: it is reported, and a
 * stop cuts it short. */
static bool read_to_end(const struct readback *r, struct scan *s, rd_kafka_t *reader,
                        struct kafka_link *l)
{
    bool ok = true;

    while (ok && s->next < s->partition->high) {
        rd_kafka_message_t *const m =
            rd_kafka_consume(s->handle, s->partition->number, LINK_POLL_MS);

        ok = (m == NULL || take_message(r, s, m, l)) &&
             link_waits(l, m == NULL ? reader : NULL, 0,
                        "reading back all that the topics have received since the checkpoint");
        if (m != NULL)
            rd_kafka_message_destroy(m);
    }
    return ok;
}

/* Retention takes the oldest messages first, so one of ours that is left vouches for all before
 * it. Compaction may also take the latest, if it is a tombstone; one unseen offset is only the
 * marker of a commit. */
static bool may_have_expired(const struct readback *r, const struct scan *s)
{
    if (r->doubt_since_micros == 0)
        return false;
    if (s->partition->low > s->partition->offset && position_is_zero(&s->found.position))
        return true;
    return r->has_tombstones && s->unseen > 1 &&
           clock_unix_micros() - r->doubt_since_micros > TOMBSTONE_LIFE_MICROS;
}

static bool conclude(const struct readback *r, const struct scan *s, struct kafka_link *l)
{
    struct partition *const p = s->partition;

    if (r->expects_none && !position_is_zero(&s->found.position))
        return link_break(l, ERROR_INPUT,
                          "Put the cab's state back, or name its folder with --state. If it is "
                          "lost, remove the engine and add it again with --from.",
                          "topic %s has changes of this engine, such as %s, that this run has no "
                          "record of writing",
                          p->topic->name.text, position_text(&s->found.position).text);
    if (may_have_expired(r, s))
        return link_break(l, ERROR_INPUT, LOSS_HINT,
                          "cannot tell what was delivered before the last stop: messages from "
                          "offset %" PRId64 " of topic %s, partition %d, may have expired",
                          p->offset, p->topic->name.text, p->number);
    if (stamp_is_after(&s->found, &p->arrived))
        p->arrived = s->found;
    p->offset = p->high;
    return true;
}

/* The simple consumer joins no group, and so needs no rights to one. */
static bool scan_some(const struct readback *r, struct scan *scans, size_t count,
                      rd_kafka_t *reader, struct kafka_link *l)
{
    bool ok = true;

    for (struct scan *s = scans; s < scans + count; s++) {
        s->handle = link_topic(reader, s->partition->topic->name.text);
        ASSERT(rd_kafka_consume_start(s->handle, s->partition->number, s->next) == 0);
    }
    for (struct scan *s = scans; s < scans + count; s++) {
        ok = ok && read_to_end(r, s, reader, l) && conclude(r, s, l);
        rd_kafka_consume_stop(s->handle, s->partition->number);
        rd_kafka_topic_destroy(s->handle);
    }
    return ok;
}

static bool scan_all(const struct readback *r, struct scan *scans, size_t count,
                     struct kafka_link *l)
{
    rd_kafka_t *const reader =
        open_reader(l, r->expects_none ? "read_uncommitted" : "read_committed");
    bool ok = reader != NULL;

    for (size_t i = 0; ok && i < count; i += PARTITIONS_AT_ONCE)
        ok = scan_some(r, scans + i, MIN(count - i, (size_t)PARTITIONS_AT_ONCE), reader, l);
    if (reader != NULL)
        rd_kafka_destroy(reader);
    return ok;
}

static bool check_end(const struct partition *p, struct kafka_link *l)
{
    return p->high >= p->offset ||
           link_break(l, ERROR_INPUT,
                      "Check that this is the same cluster. If the topic was made anew, remove "
                      "the engine and add it again.",
                      "topic %s, partition %d, ends at offset %" PRId64
                      ", but had reached %" PRId64,
                      p->topic->name.text, p->number, p->high, p->offset);
}

bool readback_run(const struct readback *r, struct topics *t, struct kafka_link *l)
{
    LIST(struct scan) scans = {0};
    bool ok = find_bounds(t, l);

    EACH_PARTITION (t, p) {
        if (ok && p->offset == OFFSET_UNKNOWN)
            p->offset = p->high - (r->expects_none ? LOOK_BACK_OFFSETS : 0);

        const struct scan scan = {.partition = p, .next = MAX(p->offset, p->low)};
        ok = ok && check_end(p, l);
        if (ok && scan.next < p->high)
            *LIST_ADD(&scans) = scan;
        else
            ok = ok && conclude(r, &scan, l);
    }
    ok = ok && (scans.count == 0 || scan_all(r, scans.items, scans.count, l));
    free(scans.items);
    return ok;
}
