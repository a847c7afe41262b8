#include "pipeline/target/kafka/stamp.h"

#include <stdlib.h>
#include <xxhash.h>

#define POSITION_HEADER "weir.position"
#define SENDER_HEADER "weir.sender"
#define SENDER_HEADER_BYTES (SENDER_DIGITS + 1 + 2 * sizeof(uint16_t))

struct sender sender_of(const char *identity, const char *target_name)
{
    struct sender sender = {0};
    uint8_t bytes[SENDER_DIGITS / 2];

    if (identity == NULL)
        arc4random_buf(bytes, sizeof bytes);
    else
        store_be64(bytes,
                   XXH64(target_name, strlen(target_name), XXH64(identity, strlen(identity), 0)));
    text_put_hex(sender.text, span_of(bytes, sizeof bytes));
    return sender;
}

rd_kafka_headers_t *stamp_headers(const struct stamp *s, const struct sender *sender)
{
    rd_kafka_headers_t *const headers = rd_kafka_headers_new(2);
    char text[POSITION_TEXT_MAX];
    uint8_t number[sizeof s->number];

    rd_kafka_header_add(headers, POSITION_HEADER, sizeof POSITION_HEADER - 1, text,
                        position_put_text(text, &s->position) - text);
    memcpy(text, sender->text, SENDER_DIGITS);
    text[SENDER_DIGITS] = '-';
    store_be16(number, s->number);
    text_put_hex(text + SENDER_DIGITS + 1, span_of(number, sizeof number));
    rd_kafka_header_add(headers, SENDER_HEADER, sizeof SENDER_HEADER - 1, text,
                        SENDER_HEADER_BYTES);
    return headers;
}

/* Empty if there is none. librdkafka puts a NUL after it. */
static struct span header_value(const rd_kafka_message_t *m, const char *name)
{
    rd_kafka_headers_t *headers;
    const void *value;
    size_t size;

    if (rd_kafka_message_headers(m, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR ||
        rd_kafka_header_get_last(headers, name, &value, &size) != RD_KAFKA_RESP_ERR_NO_ERROR ||
        value == NULL)
        return span_of_text("");
    return span_of(value, size);
}

bool stamp_read(const rd_kafka_message_t *m, const struct sender *sender, struct stamp *s)
{
    const struct span from = header_value(m, SENDER_HEADER);
    uint64_t number;

    if (from.size != SENDER_HEADER_BYTES || memcmp(from.data, sender->text, SENDER_DIGITS) != 0 ||
        !text_to_number(span_from(from, SENDER_DIGITS + 1), 16, &number))
        return false;
    s->number = (uint16_t)number;
    return position_parse((const char *)header_value(m, POSITION_HEADER).data, &s->position);
}
