#include "pipeline/target/kafka/topics.h"

#include "base/clock.h"

#include <stdio.h>

/* A topic that was just created takes a moment to reach every broker. */
#define NEW_TOPIC_MICROS (3 * MICROS_PER_SECOND)
#define STORED_PARTITION_BYTES_MIN 9
/* The cluster's id is stored as a topic, after a character that no topic's name can have. */
#define CLUSTER_MARK '@'

void topics_list(struct topics *t, const struct target_conf *conf)
{
    t->url = &conf->store->kafka;
    t->by_description = NEW_ARRAY(struct topic *, conf->engine->description_count);
    for (size_t i = 0; i < conf->engine->description_count; i++) {
        struct kafka_topic_name name;

        if (!conf->store->receives[i])
            continue;
        ASSERT(kafka_url_topic(t->url, description_topic(&conf->engine->descriptions[i]), &name));

        void **const slot = map_slot(&t->by_name, span_of_text(name.text));
        if (*slot == NULL)
            *slot = *LIST_ADD(&t->all) = NEW(struct topic);
        t->by_description[i] = *slot;
        t->by_description[i]->name = name;
        t->by_description[i]->description_count++;
    }
}

void topics_free(struct topics *t)
{
    for (size_t i = 0; i < t->all.count; i++) {
        free(t->all.items[i]->partitions);
        free(t->all.items[i]);
    }
    free(t->all.items);
    free(t->by_description);
    map_free(&t->by_name);
    *t = (struct topics){0};
}

static void make_partitions(const struct topics *t, struct topic *topic, uint32_t count)
{
    free(topic->partitions);
    topic->partitions = NEW_ARRAY(struct partition, count);
    topic->partition_count = count;
    for (uint32_t i = 0; i < count; i++)
        topic->partitions[i] = (struct partition){
            .topic = topic, .number = t->url->partition + (int32_t)i, .offset = OFFSET_UNKNOWN};
}

static void save_cluster(const char *id, struct buffer *state)
{
    buffer_add_byte(state, (uint8_t)(1 + strlen(id)));
    buffer_printf(state, "%c%s", CLUSTER_MARK, id);
    buffer_add_be32(state, 1);
    buffer_add(state,
               span_of((uint8_t[STORED_PARTITION_BYTES_MIN]){0}, STORED_PARTITION_BYTES_MIN));
}

void topics_save(const struct topics *t, struct buffer *state)
{
    save_cluster(t->cluster_id, state);
    for (size_t i = 0; i < t->all.count; i++) {
        const struct topic *const topic = t->all.items[i];

        buffer_add_byte(state, (uint8_t)strlen(topic->name.text));
        buffer_add_text(state, topic->name.text);
        buffer_add_be32(state, topic->partition_count);
        for (uint32_t j = 0; j < topic->partition_count; j++) {
            const struct partition *const p = &topic->partitions[j];
            const bool has_stamp = !position_is_zero(&p->arrived.position);

            buffer_add_be64(state, (uint64_t)p->offset);
            buffer_add_byte(state, has_stamp);
            if (has_stamp) {
                position_save(&p->arrived.position, state);
                buffer_add_be16(state, p->arrived.number);
            }
        }
    }
}

static void load_topic(struct topics *t, struct cursor *state)
{
    const struct span name = cursor_span(state, cursor_u8(state));
    struct topic *const known = map_get(&t->by_name, name);
    const uint32_t count = cursor_be32(state);
    struct topic dropped = {0}; /* The script no longer writes to it. */
    struct topic *const topic = known != NULL ? known : &dropped;

    if (count == 0 || count > cursor_left(state) / STORED_PARTITION_BYTES_MIN) {
        cursor_skip(state, SIZE_MAX);
        return;
    }
    if (name.size > 0 && name.data[0] == CLUSTER_MARK)
        snprintf(t->cluster_id, sizeof t->cluster_id, "%.*s", SPAN_ARGS(span_from(name, 1)));
    make_partitions(t, topic, count);
    for (struct partition *p = topic->partitions; p < topic->partitions + count; p++) {
        p->offset = (int64_t)cursor_be64(state);
        if (cursor_u8(state)) {
            p->arrived.position = position_load(state);
            p->arrived.number = cursor_be16(state);
        }
    }
    free(dropped.partitions);
}

void topics_load(struct topics *t, struct cursor *state)
{
    while (cursor_left(state) > 0)
        load_topic(t, state);
}

void topics_keep_only_counts(struct topics *t)
{
    t->cluster_id[0] = '\0';
    for (size_t i = 0; i < t->all.count; i++) {
        t->all.items[i]->former_count = t->all.items[i]->partition_count;
        t->all.items[i]->partition_count = 0;
    }
}

/* The client knows the id from the first metadata that it gets, if the brokers have one. */
static bool check_cluster(struct topics *t, struct kafka_link *l, rd_kafka_t *producer)
{
    char *const id = rd_kafka_clusterid(producer, 0);

    if (id == NULL)
        return true;
    if (t->cluster_id[0] == '\0')
        snprintf(t->cluster_id, sizeof t->cluster_id, "%s", id);

    const bool ok =
        strncmp(id, t->cluster_id, sizeof t->cluster_id - 1) == 0 ||
        link_break(
            l, ERROR_INPUT,
            "Check the brokers, also in the file of --kafka-config. To move the engine, name "
            "the new ones with weir modify --to, and after a crash add --accept-repeats.",
            "the brokers are of cluster %s, but this engine has been writing to cluster %s", id,
            t->cluster_id);
    rd_kafka_mem_free(producer, id);
    return ok;
}

/* 0 if there is no good answer yet. */
static uint32_t ask_partition_count(struct topics *t, struct kafka_link *l, rd_kafka_t *producer,
                                    const struct topic *topic, bool *is_missing)
{
    const struct rd_kafka_metadata *metadata;
    uint32_t count = 0;

    *is_missing = false;
    if (rd_kafka_metadata(producer, 0, topic->handle, &metadata, LINK_REQUEST_MS) != 0)
        return 0;
    l->was_admitted = true;
    l->patience.limit_micros = 0;
    if (check_cluster(t, l, producer) && metadata->topic_cnt == 1) {
        const rd_kafka_resp_err_t code = metadata->topics[0].err;

        *is_missing = code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
        if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
            count = (uint32_t)metadata->topics[0].partition_cnt;
        else
            link_fail(l, code, topic->name.text, rd_kafka_err2str(code));
    }
    rd_kafka_metadata_destroy(metadata);
    return count;
}

static bool take_partition_count(struct topics *t, struct kafka_link *l, struct topic *topic,
                                 uint32_t count)
{
    const bool is_fixed = t->url->keying == KEYING_FIXED;

    if (is_fixed && (uint32_t)t->url->partition >= count)
        return link_break(l, ERROR_INPUT, "Partitions are numbered from 0.",
                          "topic %s has no partition %d: it has %s", topic->name.text,
                          t->url->partition, text_count(count, "partition").text);
    if (topic->partition_count == 0)
        make_partitions(t, topic, is_fixed ? 1 : MIN(count, topic->former_count ?: count));
    if (count < topic->partition_count)
        return link_break(l, ERROR_INPUT,
                          "If it was made anew, remove the engine and add it again.",
                          "topic %s had %u partitions, and now has %u", topic->name.text,
                          topic->partition_count, count);
    if (!is_fixed && count > topic->partition_count)
        report_warning(where_file(l->url),
                       "topic %s has grown to %u partitions; this engine keeps to the first %u, so "
                       "that each database record's changes stay in order",
                       topic->name.text, count, topic->partition_count);
    return true;
}

static bool attach(struct topics *t, struct kafka_link *l, rd_kafka_t *producer,
                   struct topic *topic)
{
    int64_t missing_since = 0;
    bool is_missing;
    uint32_t count;

    topic->handle = link_topic(producer, topic->name.text);
    while ((count = ask_partition_count(t, l, producer, topic, &is_missing)) == 0) {
        const int64_t now = clock_steady_micros();

        if (!is_missing || missing_since == 0)
            missing_since = is_missing ? now : 0;
        /* A broker that is starting may deny a topic that we know it has. */
        if (is_missing && topic->partition_count == 0 && now - missing_since > NEW_TOPIC_MICROS)
            return link_break(l, ERROR_INPUT, "Create it, or let the brokers create topics.",
                              "there is no topic %s", topic->name.text);
        if (!link_waits(l, producer, LINK_POLL_MS, LINK_NO_ANSWER))
            return false;
    }
    return take_partition_count(t, l, topic, count);
}

bool topics_attach(struct topics *t, struct kafka_link *l, rd_kafka_t *producer)
{
    for (size_t i = 0; i < t->all.count; i++)
        if (!attach(t, l, producer, t->all.items[i]))
            return false;
    return true;
}

void topics_detach(struct topics *t)
{
    for (size_t i = 0; i < t->all.count; i++) {
        if (t->all.items[i]->handle != NULL)
            rd_kafka_topic_destroy(t->all.items[i]->handle);
        t->all.items[i]->handle = NULL;
    }
}

static struct partition *find_partition(const struct topics *t, const char *name, int32_t number)
{
    const struct topic *const topic = map_get(&t->by_name, span_of_text(name));

    ASSERT(topic != NULL && (uint32_t)(number - t->url->partition) < topic->partition_count);
    return &topic->partitions[number - t->url->partition];
}

bool topics_ask_offsets(struct topics *t, struct kafka_link *l, rd_kafka_t *client, int64_t which)
{
    rd_kafka_topic_partition_list_t *const list = rd_kafka_topic_partition_list_new(1);

    /* In Kafka's protocol these two stand in the place of a time. */
    EACH_PARTITION (t, p)
        rd_kafka_topic_partition_list_add(list, p->topic->name.text, p->number)->offset = which;

    const rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(client, list, LINK_REQUEST_MS);
    bool ok = list->cnt == 0 || code == RD_KAFKA_RESP_ERR_NO_ERROR;

    /* A broker's own answer. Of a connection's faults, the error callback says more. */
    if (code > RD_KAFKA_RESP_ERR_NO_ERROR)
        link_fail(l, code, NULL, rd_kafka_err2str(code));
    for (const rd_kafka_topic_partition_t *e = list->elems; ok && e < list->elems + list->cnt;
         e++) {
        struct partition *const p = find_partition(t, e->topic, e->partition);

        *(which == RD_KAFKA_OFFSET_END ? &p->high : &p->low) = e->offset;
        ok = e->err == RD_KAFKA_RESP_ERR_NO_ERROR && e->offset >= 0;
    }
    rd_kafka_topic_partition_list_destroy(list);
    return ok;
}
