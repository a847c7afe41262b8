/* encoding.h - what every output format shares.
 *
 * Each format has a `compile` function, which sets the `compiled` and `write` of a struct format,
 * and may replace its `write_messages`.
 */
#pragma once

#include "pipeline/format/message/key.h"
#include "pipeline/format/message/line.h"
#include "pipeline/format/message/tag.h"
#include "pipeline/format/message/verdict.h"

struct formatter;

/* Appends one message's value, and gives each part's faults to the verdict. If that is not
 * FORMAT_WRITTEN in the end, the caller takes the value back. */
typedef void value_writer(struct formatter *f, const struct record *r, struct buffer *to,
                          struct error *err);

/* The same as formatter_write(), but it may leave any of the followers. */
typedef enum format_result message_writer(struct formatter *f, struct record *r, struct output *out,
                                          uint64_t *invalid_count, struct error *err);

struct format {
    struct arena arena;
    const struct engine_conf *conf;
    const struct datastore *target;
    struct court court;
    struct keys *keys;    /* By description; only for Kafka and Debezium. */
    const void *compiled; /* The encoding's own, in the arena. */
    value_writer *write;
    message_writer *write_messages;
};

/* To Debezium, an update that changes the key is a delete and then an insert. */
enum half { HALF_NONE, HALF_DELETE, HALF_INSERT };

struct formatter {
    const struct format *format;
    struct walk walk;
    struct verdict verdict;
    struct calendar calendar;
    struct lines lines;
    struct key_writer key_writer;
    enum half half;
};

/* Ends the walk of a part that has faults, and gives them to the verdict. */
void formatter_judge_part(struct formatter *f, const struct record *r, const struct line_part *p,
                          struct error *err);

message_writer formatter_write_plain; /* For files. */
message_writer formatter_write_keyed; /* For Kafka. */

/* Makes a message of the values and keys that were added since the last one. */
static inline struct message *format_end_message(const struct record *r, struct output *out)
{
    /* A script may send one change to a target more than once. */
    const struct message *const last =
        out->messages.count > 0 ? &out->messages.items[out->messages.count - 1] : NULL;
    const bool is_again = last != NULL && last->index == r->index && last->unit == r->unit;
    const uint16_t number = is_again ? (uint16_t)(last->number + 1) : 0;
    struct message *const m = LIST_ADD(&out->messages);

    if (UNLIKELY(is_again))
        out->has_repeats = true;
    *m = (struct message){
        .unit = r->unit,
        .value_end = out->values.size,
        .key_end = (uint32_t)out->keys.size,
        .index = r->index,
        .number = number,
        .description = r->description->index,
    };
    return m;
}
