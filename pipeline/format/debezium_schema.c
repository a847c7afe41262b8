#include "pipeline/format/debezium_schema.h"

#include "pipeline/format/avro/avro.h"
#include "pipeline/format/message/json.h"

struct author {
    struct buffer *text;
    const struct engine_conf *conf;
    const struct description *description;
    const struct field *untyped; /* A number that a rule may replace with text. */
};

/* A schema is left open, for its name or its field's; each field ends with a comma. */
static void end_field(struct author *a, const char *name, bool is_optional)
{
    buffer_printf(a->text, ",\"optional\":%s,\"field\":", is_optional ? "true" : "false");
    json_add_string(a->text, span_of_text(name));
    buffer_add_text(a->text, "},");
}

static void add_primitive(struct author *a, const char *name, const char *type, bool is_optional)
{
    buffer_printf(a->text, "{\"type\":\"%s\"", type);
    end_field(a, name, is_optional);
}

static void begin_struct(struct author *a)
{
    buffer_add_text(a->text, "{\"type\":\"struct\",\"fields\":[");
}

static void end_struct(struct author *a)
{
    a->text->size -= a->text->data[a->text->size - 1] == ',';
    buffer_add_byte(a->text, ']');
}

/* Sinks know an envelope by the end of its name. */
static void add_name(struct author *a, const char *ending)
{
    const char *const space = a->conf->options.namespace_name;
    char *const name =
        memory_printf("%s.%s.%s", space != NULL ? space : debezium_source_name(a->conf),
                      a->description->alias, ending);

    buffer_add_text(a->text, ",\"name\":");
    json_add_string(a->text, span_of_text(name));
    free(name);
}

static void add_value_type(struct author *a, const struct node *n)
{
    static const char *const names[] = {[AVRO_STRING] = "string",
                                        [AVRO_INT] = "int32",
                                        [AVRO_LONG] = "int64",
                                        [AVRO_DOUBLE] = "double"};
    const struct output_options *const options = &a->conf->options;
    const struct avro_type type = json_quotes_number(n->field, options)
                                      ? (struct avro_type){AVRO_STRING}
                                      : avro_type_of(n, options);

    if (type.has_replacement)
        a->untyped = n->field;
    if (type.kind == AVRO_DECIMAL)
        buffer_printf(a->text,
                      "{\"type\":\"bytes\",\"name\":\"org.apache.kafka.connect.data.Decimal\","
                      "\"version\":1,\"parameters\":{\"scale\":\"%u\","
                      "\"connect.decimal.precision\":\"%u\"}",
                      type.scale, type.precision);
    else
        buffer_printf(a->text, "{\"type\":\"%s\"", names[type.kind]);
}

static void add_members(struct author *a, const struct node *object);

static void add_type(struct author *a, const struct node *n)
{
    if (n->kind == NODE_VALUE) {
        add_value_type(a, n);
    } else if (n->kind == NODE_ARRAY) {
        buffer_add_text(a->text, "{\"type\":\"array\",\"items\":");
        add_type(a, n->first_child);
        buffer_add_text(a->text, ",\"optional\":true}");
    } else {
        begin_struct(a);
        add_members(a, n);
        end_struct(a);
    }
}

static void add_members(struct author *a, const struct node *object)
{
    for (const struct node *n = object->first_child; n != NULL; n = n->next_sibling) {
        if (n->kind == NODE_SPLICE) {
            add_members(a, n);
        } else if (n->is_shown) {
            add_type(a, n);
            end_field(a, n->name, true);
        }
    }
}

static void add_row(struct author *a, const char *name, const struct key_plan *key,
                    const struct plan *image)
{
    begin_struct(a);
    for (const struct key_field *f = key->fields; f != key->fields + key->field_count; f++) {
        if (!f->is_in_image) {
            add_type(a, f->slot.node);
            end_field(a, f->name, true);
        }
    }
    add_members(a, image->root);
    end_struct(a);
    add_name(a, "Value");
    end_field(a, name, true);
}

static void add_source(struct author *a)
{
    static const struct {
        const char *name;
        const char *type;
        bool is_optional;
    } fields[] = {
        {"version", "string"},        {"connector", "string"},
        {"name", "string"},           {"db", "string", true},
        {"table", "string"},          {"snapshot", "string"},
        {"ts_ms", "int64"},           {"ts_us", "int64"},
        {"txId", "string", true},     {"seq", "int64"},
        {"position", "string"},       {"late", "boolean", true},
        {"cascade", "boolean", true},
    };

    begin_struct(a);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        add_primitive(a, fields[i].name, fields[i].type, fields[i].is_optional);
    end_struct(a);
    buffer_add_text(a->text, ",\"name\":\"weir.Source\"");
    end_field(a, "source", false);
}

static bool finish(struct author *a, const char *ending, struct error *err)
{
    end_struct(a);
    add_name(a, ending);
    buffer_add_text(a->text, ",\"optional\":false},\"payload\":{");
    return a->untyped == NULL ||
           error_set(err, ERROR_INPUT, a->untyped->where,
                     "Have its INVALID rule set null or a number.",
                     "%s may be a number or text, and a Kafka Connect schema allows one type",
                     a->untyped->name);
}

bool debezium_add_key_opening(struct buffer *to, const struct engine_conf *conf,
                              const struct key_plan *key, bool allows_nulls, struct error *err)
{
    struct author a = {to, conf, key->description};

    buffer_add_text(to, "{\"schema\":");
    begin_struct(&a);
    for (size_t i = 0; i < key->field_count; i++) {
        add_type(&a, key->fields[i].slot.node);
        end_field(&a, key->fields[i].name, allows_nulls);
    }
    return finish(&a, "Key", err);
}

bool debezium_add_value_opening(struct buffer *to, const struct engine_conf *conf,
                                const struct key_plan *concatenated, const struct plan *image,
                                struct error *err)
{
    struct author a = {to, conf, concatenated->description};

    buffer_add_text(to, "{\"schema\":");
    begin_struct(&a);
    add_row(&a, "before", concatenated, image);
    add_row(&a, "after", concatenated, image);
    add_source(&a);
    add_primitive(&a, "op", "string", false);
    add_primitive(&a, "ts_ms", "int64", false);
    buffer_add_text(to, "{\"type\":\"map\",\"keys\":{\"type\":\"string\",\"optional\":false},"
                        "\"values\":{\"type\":\"string\",\"optional\":false}");
    end_field(&a, "invalid", true);
    return finish(&a, "Envelope", err);
}
