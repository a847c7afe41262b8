/* kafka_bare BROKERS TOPIC SAMPLE COUNT - what librdkafka alone costs.
 *
 * Sends COUNT messages in transactions, with Weir's settings, going round and round a sample of
 * Weir's own messages that it holds in memory. Each in the file is a 4-byte partition, and then
 * its key, its value, and the names and values of two headers, each after a 4-byte size.
 */
#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"

#include <librdkafka/rdkafka.h>
#include <malloc.h>
#include <stdlib.h>

#define TRANSACTION_BYTES (16 * MIB)
#define TIMEOUT_MS 30000
#define HEADER_COUNT 2

static void count_delivery(rd_kafka_t *client, const rd_kafka_message_t *m, void *count)
{
    (void)client;
    ASSERT(m->err == RD_KAFKA_RESP_ERR_NO_ERROR);
    ++*(uint64_t *)count;
}

static rd_kafka_t *open_producer(const char *brokers, uint64_t *delivered_count)
{
    const char *const settings[][2] = {{"bootstrap.servers", brokers},
                                       {"transactional.id", "bare"},
                                       {"socket.nagle.disable", "true"}};
    rd_kafka_conf_t *const conf = rd_kafka_conf_new();

    for (size_t i = 0; i < COUNT_OF(settings); i++)
        ASSERT(rd_kafka_conf_set(conf, settings[i][0], settings[i][1], NULL, 0) == 0);
    rd_kafka_conf_set_opaque(conf, delivered_count);
    rd_kafka_conf_set_dr_msg_cb(conf, count_delivery);

    rd_kafka_t *const client = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
    ASSERT(client != NULL);
    return client;
}

static struct span take_text(struct cursor *sample)
{
    return cursor_span(sample, cursor_be32(sample));
}

/* Returns the size of its value, which librdkafka does not copy. */
static size_t send_next(rd_kafka_t *client, rd_kafka_topic_t *topic, struct buffer *file,
                        struct cursor *sample)
{
    const int32_t partition = (int32_t)cursor_be32(sample);
    const struct span key = take_text(sample);
    const struct span value = take_text(sample);
    uint8_t *const writable = file->data + (value.data - file->data);
    rd_kafka_headers_t *const headers = rd_kafka_headers_new(HEADER_COUNT);

    for (size_t i = 0; i < HEADER_COUNT; i++) {
        const struct span name = take_text(sample);
        const struct span text = take_text(sample);

        rd_kafka_header_add(headers, (const char *)name.data, (ssize_t)name.size, text.data,
                            (ssize_t)text.size);
    }
    ASSERT(!cursor_failed(sample));
    ASSERT(rd_kafka_producev(client, RD_KAFKA_V_RKT(topic), RD_KAFKA_V_PARTITION(partition),
                             RD_KAFKA_V_KEY(key.data, key.size),
                             RD_KAFKA_V_VALUE(writable, value.size), RD_KAFKA_V_HEADERS(headers),
                             RD_KAFKA_V_END) == 0);
    return value.size;
}

static void send_all(rd_kafka_t *client, rd_kafka_topic_t *topic, struct buffer *file,
                     uint64_t count)
{
    struct cursor sample = {0};

    while (count > 0) {
        ASSERT(rd_kafka_begin_transaction(client) == NULL);
        for (size_t bytes = 0; bytes < TRANSACTION_BYTES && count > 0; count--) {
            if (cursor_left(&sample) == 0)
                sample = cursor_over(buffer_span(file));
            bytes += send_next(client, topic, file, &sample);
            if (count % 1024 == 0)
                rd_kafka_poll(client, 0);
        }
        ASSERT(rd_kafka_commit_transaction(client, TIMEOUT_MS) == NULL);
    }
}

int main(int argc, char **argv)
{
    const struct rd_kafka_metadata *metadata;
    struct buffer file = {0};
    struct error err;
    uint64_t count;
    uint64_t delivered_count = 0;

    mallopt(M_MXFAST, 0); /* As Weir does. */
    ASSERT(argc == 5 && text_to_number(span_of_text(argv[4]), 10, &count));
    ASSERT(file_load(argv[3], 256 * MIB, &file, &err));

    rd_kafka_t *const client = open_producer(argv[1], &delivered_count);
    rd_kafka_topic_t *const topic = rd_kafka_topic_new(client, argv[2], NULL);

    ASSERT(rd_kafka_metadata(client, 0, topic, &metadata, TIMEOUT_MS) == 0);
    rd_kafka_metadata_destroy(metadata);
    ASSERT(rd_kafka_init_transactions(client, TIMEOUT_MS) == NULL);
    send_all(client, topic, &file, count);
    ASSERT(delivered_count == count);
    rd_kafka_topic_destroy(topic);
    rd_kafka_destroy(client);
    buffer_free(&file);
    return 0;
}
