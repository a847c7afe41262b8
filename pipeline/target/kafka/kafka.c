/* The state is a time, and then the topics. The time is that of the checkpoint, or 0 if the state
 * is sealed: a promise to send nothing until another checkpoint. After a sealed one there is no
 * doubt about what arrived, so an engine that was stopped or idle may outlast its topics'
 * retention. */
#include "pipeline/target/kafka/kafka.h"

#include "base/clock.h"
#include "pipeline/target/kafka/courier.h"

#include <jansson.h>

#define CONFLUENT_HEADER_BYTES 5 /* A zero, and the schema's id. */
#define FRAMING_BYTES_MAX 256    /* What headers and Kafka's framing add to a message. */
#define COMMIT_WITHIN_MICROS (250 * MICROS_PER_MS)
#define SEAL_AFTER_MICROS (10 * MICROS_PER_SECOND)

struct kafka {
    struct target target;
    struct kafka_link link;
    struct sender sender;
    struct topics topics;
    struct courier courier;
    uint32_t *schema_ids; /* By description; NULL unless datums get Confluent's header. */
    size_t message_bytes_max;
    bool is_stored;
    bool is_sealed;
    bool is_resuming; /* It has messages, and waits for the checkpoint that breaks the seal. */
    int64_t written_micros;
};

static struct kafka *kafka_of(struct target *t)
{
    return (struct kafka *)t;
}

static bool pass_error(const struct kafka *k, struct error *err)
{
    ASSERT(link_is_broken(&k->link));
    *err = k->link.error;
    return false;
}

static struct partition *choose_partition(const struct topic *topic, struct span key)
{
    /* With no key there is no telling which changes belong together, so all keep their order. */
    if (topic->partition_count == 1 || key.size == 0)
        return topic->partitions;
    return &topic->partitions[rd_kafka_msg_partitioner_murmur2(
        topic->handle, key.data, key.size, (int32_t)topic->partition_count, NULL, NULL)];
}

static void copy_value(struct kafka *k, const struct message *m, struct span value,
                       struct held_message *held)
{
    const size_t header_bytes = k->schema_ids != NULL ? CONFLUENT_HEADER_BYTES : 0;

    held->value_bytes = header_bytes + value.size;
    held->value = batch_room(&k->courier.batch, held->value_bytes);
    if (k->schema_ids != NULL) {
        held->value[0] = 0;
        store_be32(held->value + 1, k->schema_ids[m->description]);
    }
    memcpy(held->value + header_bytes, value.data, value.size);
}

/* Adds a message to the batch, unless it is already in that partition. */
static void hold_for(struct kafka *k, const struct slice *slice, size_t i,
                     struct partition *partition)
{
    const struct message *const m = slice_message(slice, i);
    const struct span key =
        span_from(output_keys(slice->output, slice->first + i), m->root_key_bytes);
    struct held_message held = {
        .partition = partition,
        .stamp = {message_position(m), m->number},
        .starts_unit = slice_starts_unit(slice, i),
    };

    if (!stamp_is_after(&held.stamp, &held.partition->arrived))
        return;
    if (m->flags & MESSAGE_KEYED) {
        held.key = memcpy(batch_room(&k->courier.batch, key.size), key.data, key.size);
        held.key_bytes = key.size;
    }
    if (!(m->flags & MESSAGE_TOMBSTONE))
        copy_value(k, m, output_values(slice->output, slice->first + i, 1), &held);
    *LIST_ADD(&k->courier.batch.messages) = held;
}

static void hold(struct kafka *k, const struct slice *slice, size_t i)
{
    const struct message *const m = slice_message(slice, i);
    const struct topic *const topic = k->topics.by_description[m->description];
    struct span key = output_keys(slice->output, slice->first + i);

    if (UNLIKELY(m->flags & MESSAGE_EVERYWHERE)) {
        for (size_t n = 0; n < topic->partition_count; n++)
            hold_for(k, slice, i, &topic->partitions[n]);
        return;
    }
    if (m->root_key_bytes > 0)
        key.size = m->root_key_bytes;
    hold_for(k, slice, i, choose_partition(topic, key));
}

/* Whether the unit that starts here has a message that may be refused for its size. */
static bool may_be_too_large(const struct kafka *k, const struct slice *slice, size_t i)
{
    do {
        if (output_values(slice->output, slice->first + i, 1).size +
                output_keys(slice->output, slice->first + i).size + FRAMING_BYTES_MAX >
            k->message_bytes_max)
            return true;
    } while (++i < slice->count && !slice_starts_unit(slice, i));
    return false;
}

static bool write_slice(struct kafka *k, const struct slice *slice)
{
    struct courier *const c = &k->courier;
    const struct producer *const p = &c->producer;

    /* A unit that is slow to come must not let its transaction run out of time. */
    if (p->began_micros != 0 && k->written_micros - p->began_micros > p->timeout_micros / 2 &&
        !courier_commit(c))
        return false;
    for (size_t i = 0; i < slice->count; i++) {
        const bool starts_unit = slice_starts_unit(slice, i);

        /* The units before one that stops the engine are still delivered. */
        if ((courier_is_full(c, starts_unit) || (starts_unit && may_be_too_large(k, slice, i))) &&
            !courier_commit(c))
            return false;
        hold(k, slice, i);
        if (!courier_send(c))
            return false;
    }
    return true;
}

static bool kafka_write(struct target *t, const struct slice *slice, size_t *taken,
                        struct error *err)
{
    struct kafka *const k = kafka_of(t);

    k->written_micros = clock_steady_micros();
    t->checkpoint_by_micros = 0;
    if (k->is_sealed) {
        courier_pass_expired(&k->courier);
        t->wishes.checkpoint = k->is_resuming = true;
        *taken = 0;
        return true;
    }
    *taken = slice->count;
    return write_slice(k, slice) || pass_error(k, err);
}

/* A run that stores no state would otherwise keep consumers waiting while its input is slow. */
static bool kafka_between_units(struct target *t, enum change_reason asked, struct error *err)
{
    const int64_t began_micros = kafka_of(t)->courier.producer.began_micros;

    (void)err;
    if (asked == REASON_SWITCH) /* New descriptions may follow, with another target. */
        kafka_of(t)->written_micros = clock_steady_micros() - SEAL_AFTER_MICROS;
    if (began_micros != 0)
        t->checkpoint_by_micros = began_micros + COMMIT_WITHIN_MICROS;
    return true;
}

static bool kafka_save(struct target *t, struct buffer *state, struct error *err)
{
    struct kafka *const k = kafka_of(t);

    if (!courier_commit(&k->courier))
        return pass_error(k, err);
    EACH_PARTITION (&k->topics, p) {
        t->found = position_later(t->found, p->arrived.position);
    }

    const int64_t seal_micros = k->written_micros + SEAL_AFTER_MICROS;
    k->is_sealed = k->is_stored && !k->is_resuming &&
                   (*k->link.patience.stopping || clock_steady_micros() >= seal_micros);
    k->is_resuming = false;
    t->may_run_ahead = !k->is_sealed;
    t->checkpoint_by_micros = k->is_stored && !k->is_sealed ? seal_micros : 0;
    buffer_add_be64(state, k->is_sealed ? 0 : (uint64_t)clock_unix_micros());
    topics_save(&k->topics, state);
    return true;
}

static void kafka_close(struct target *t)
{
    struct kafka *const k = kafka_of(t);

    courier_close(&k->courier);
    topics_free(&k->topics);
    kafka_settings_free(&k->link.settings);
    buffer_free(&k->link.reason);
    free(k->schema_ids);
    free(k);
}

static const struct target_operations operations = {
    .write = kafka_write,
    .between_units = kafka_between_units,
    .save = kafka_save,
    .close = kafka_close,
};

/* Confluent's two conventions: TOPIC-value, or TOPIC-RECORD where record types share a topic. */
static char *default_subject(const struct topic *topic, const char *schema)
{
    if (topic->description_count == 1)
        return memory_printf("%s-value", topic->name.text);

    json_t *const record = json_loads(schema, 0, NULL);
    const char *const space = json_string_value(json_object_get(record, "namespace"));
    const char *const name = json_string_value(json_object_get(record, "name"));

    ASSERT(name != NULL);

    char *const subject = space != NULL && space[0] != '\0'
                              ? memory_printf("%s-%s.%s", topic->name.text, space, name)
                              : memory_printf("%s-%s", topic->name.text, name);
    json_decref(record);
    return subject;
}

static bool register_schemas(struct kafka *k, const struct target_conf *conf, struct error *err)
{
    if (conf->store->format != FORMAT_AVRO || conf->store->avro_framing != AVRO_CONFLUENT)
        return true;

    struct registry *const registry =
        registry_create(conf->engine->options.registry_url, &k->link.settings.registry,
                        conf->stopping, !k->is_stored);
    bool ok = true;

    k->schema_ids = NEW_ARRAY(uint32_t, conf->engine->description_count);
    for (size_t i = 0; ok && i < conf->engine->description_count; i++) {
        const char *const named = conf->engine->descriptions[i].subject;

        if (k->topics.by_description[i] == NULL)
            continue;

        char *const subject = named != NULL
                                  ? memory_text(named)
                                  : default_subject(k->topics.by_description[i], conf->schemas[i]);
        ok = registry_schema_id(registry, subject, conf->schemas[i], &k->schema_ids[i], err);
        free(subject);
    }
    registry_free(registry);
    return ok;
}

static bool load_state(struct kafka *k, struct span state, struct error *err)
{
    struct cursor cursor = cursor_over(state);

    if (state.size == 0)
        return true;
    k->courier.readback.doubt_since_micros = (int64_t)cursor_be64(&cursor);
    topics_load(&k->topics, &cursor);
    return !cursor_failed(&cursor) || error_set(err, ERROR_INPUT, where_file(k->link.url),
                                                "Remove the engine, and add it again with --from.",
                                                "the checkpoint of this target is damaged");
}

static bool start(struct kafka *k, const struct target_conf *conf, struct error *err)
{
    if (!kafka_settings_load(&k->link.settings, conf->folder, conf->settings->kafka_config,
                             conf->store->kafka.brokers, err))
        return false;
    k->message_bytes_max = (size_t)kafka_settings_number(&k->link.settings, "message.max.bytes");
    topics_list(&k->topics, conf);
    if (!load_state(k, conf->state, err) || !register_schemas(k, conf, err))
        return false;
    if (conf->is_handed_on) {
        k->courier.readback.doubt_since_micros = 0;
        topics_keep_only_counts(&k->topics);
    }
    if (!courier_open(&k->courier))
        return pass_error(k, err);
    k->written_micros = clock_steady_micros();
    return true;
}

struct target *kafka_open(const struct target_conf *conf, struct error *err)
{
    const struct datastore *const store = conf->store;
    struct kafka *const k = NEW(struct kafka);

    k->target = (struct target){.operations = &operations, .keeps_units_whole = true};
    k->is_stored = conf->identity != NULL;
    k->link.url = store->location;
    k->link.patience = (struct patience){store->location, conf->stopping,
                                         k->is_stored ? 0 : PATIENCE_ONE_SHOT_MICROS};
    k->sender = sender_of(conf->identity, conf->name);
    k->courier.producer = (struct producer){&k->link, &k->topics, &k->sender};
    k->courier.readback = (struct readback){
        &k->sender, .has_tombstones = store->tombstones || store->format == FORMAT_DEBEZIUM,
        .expects_none = conf->is_first_run};
    if (start(k, conf, err))
        return &k->target;
    kafka_close(&k->target);
    return NULL;
}
