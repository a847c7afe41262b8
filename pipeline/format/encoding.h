/* encoding.h - what format.c and each output format share. */
#pragma once

#include "pipeline/format/json_line.h"
#include "pipeline/format/key.h"
#include "pipeline/format/tag.h"
#include "pipeline/format/verdict.h"

struct encoding {
    /* Returns the format's `compiled`, built in its arena; NULL on error. */
    const void *(*compile)(struct format *f, struct error *err);
    /* Appends one message's value, and gives each part's faults to the verdict. If that is not
     * FORMAT_WRITTEN in the end, the caller takes the value back. */
    void (*write)(struct formatter *f, const struct record *r, struct buffer *to,
                  struct error *err);
};

struct format {
    struct arena arena;
    const struct engine_conf *conf;
    const struct datastore *target;
    struct court court;
    struct keys *keys; /* By description; only for Kafka and Debezium. */
    const struct encoding *encoding;
    const void *compiled;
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

extern const struct encoding encoding_json;
extern const struct encoding encoding_avro;
extern const struct encoding encoding_debezium;

/* The member "invalid", and a comma. */
void json_add_invalid(const struct verdict *v, struct buffer *b);

/* formatter_write() for Kafka. */
enum format_result formatter_write_keyed(struct formatter *f, const struct record *r,
                                         struct output *out, uint64_t *invalid_count,
                                         struct error *err);

/* Makes a message of the values and keys that were added since the last one. */
static inline struct message *format_end_message(const struct record *r, struct output *out)
{
    /* A script may send one change to a target more than once. */
    const struct message *const last =
        out->messages.count > 0 ? &out->messages.items[out->messages.count - 1] : NULL;
    const bool is_again = last != NULL && last->index == r->index && last->unit == r->unit;
    const uint16_t number = is_again ? (uint16_t)(last->number + 1) : 0;
    struct message *const m = LIST_ADD(&out->messages);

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
