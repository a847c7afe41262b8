/* Renders findings for people: a list becomes a table, and a record a line a field. */
#include "server/tools/inspect.h"

#include "base/text.h"

#define COLUMNS_MAX 8
#define LABEL_WIDTH 28
#define NAME_WIDTH 46
#define ROW_BYTES 16
#define WORD_DIGITS 8

static struct phrase label_of(const char *key)
{
    struct phrase p = {0};

    for (size_t i = 0; key[i] != '\0' && i + 1 < sizeof p.text; i++)
        p.text[i] = (char)(key[i] == '_' ? ' ' : key[i]);
    return p;
}

/* Offsets and LSNs have no commas, so that they can be given to an option. */
static const char *text_of(const char *key, const json_t *value, struct phrase *room)
{
    if (json_is_string(value))
        return json_string_value(value);
    if (json_is_boolean(value))
        return json_is_true(value) ? "yes" : "no";
    if (!json_is_integer(value))
        return "-";
    if (text_ends_with(key, "lsn") || text_ends_with(key, "offset"))
        snprintf(room->text, sizeof room->text, "%lld", json_integer_value(value));
    else
        *room = text_count((uint64_t)json_integer_value(value), "");
    return room->text;
}

/* ---- The summary ---- */

struct column {
    const char *key;
    int width;
    bool is_number;
};

static struct column measure(const json_t *rows, const char *key)
{
    struct column c = {key, (int)strlen(key), false};
    struct phrase room;

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *const value = json_object_get(json_array_get(rows, i), key);
        const int width = (int)strlen(text_of(key, value, &room));

        c.width = MAX(c.width, width);
        c.is_number |= json_is_integer(value);
    }
    return c;
}

static void end_line(struct buffer *to)
{
    while (to->size > 0 && to->data[to->size - 1] == ' ')
        to->size--;
    buffer_add_byte(to, '\n');
}

static void render_table(const json_t *rows, struct buffer *to)
{
    struct column columns[COLUMNS_MAX];
    size_t count = 0;
    const char *key;
    json_t *value;

    json_object_foreach (json_array_get(rows, 0), key, value) {
        ASSERT(count < COLUMNS_MAX);
        columns[count++] = measure(rows, key);
    }
    for (size_t line = 0; line <= json_array_size(rows); line++) {
        for (const struct column *c = columns; c < columns + count; c++) {
            struct phrase room = label_of(c->key);

            value = line > 0 ? json_object_get(json_array_get(rows, line - 1), c->key) : NULL;
            buffer_printf(to, "  %*s", c->is_number ? c->width : -c->width,
                          line > 0 ? text_of(c->key, value, &room) : room.text);
        }
        end_line(to);
    }
}

static void render_members(json_t *object, const char *indent, struct buffer *to)
{
    bool is_after_section = false;
    const char *key;
    json_t *value;

    json_object_foreach (object, key, value) {
        const bool is_section = json_is_object(value) || json_array_size(value) > 0;
        struct phrase room;

        if (strcmp(key, "samples") == 0 || (json_is_array(value) && !is_section))
            continue;
        if ((is_section || is_after_section) && to->size > 0)
            buffer_add_byte(to, '\n');
        is_after_section = is_section;
        if (is_section)
            buffer_printf(to, "%s:\n", label_of(key).text);
        if (json_is_object(value))
            render_members(value, "  ", to);
        else if (is_section)
            render_table(value, to);
        else
            buffer_printf(to, "%s%-*s%s\n", indent, LABEL_WIDTH, label_of(key).text,
                          text_of(key, value, &room));
    }
}

void inspect_render_summary(json_t *summary, struct buffer *to)
{
    const json_t *const samples = json_object_get(summary, "samples");

    render_members(summary, "", to);
    if (json_array_size(samples) > 0)
        buffer_add_text(to, "\nsamples (offset, length, field; ? is unconfirmed):\n\n");
    for (size_t i = 0; i < json_array_size(samples); i++)
        inspect_render_record(json_array_get(samples, i), to);
}

/* ---- Records ---- */

static const char *string_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static long long number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void render_rows(const char *hex, const char *text, int indent, struct buffer *to)
{
    const size_t size = strlen(text);

    for (size_t at = 0; at < size; at += ROW_BYTES) {
        buffer_printf(to, "%*s+%-5zu", indent, "", at);
        for (size_t digit = 2 * at; digit < 2 * (at + ROW_BYTES); digit += WORD_DIGITS)
            buffer_printf(to, " %-*.*s", WORD_DIGITS, WORD_DIGITS, hex + MIN(digit, 2 * size));
        buffer_printf(to, "  |%.*s|\n", ROW_BYTES, text + at);
    }
}

static void render_field(const json_t *field, struct buffer *to)
{
    const int indent = 4 * (int)number_at(field, "depth");
    const char *const hex = string_at(field, "hex");
    const char *const text = string_at(field, "text");
    const char *const value = string_at(field, "value");

    buffer_printf(to, "%*s%7lld %5.0lld %c %-*s ", indent, "", number_at(field, "offset"),
                  number_at(field, "bytes"), json_object_get(field, "unconfirmed") ? '?' : ' ',
                  NAME_WIDTH - indent, string_at(field, "name"));
    if (value != NULL)
        buffer_add_text(to, value);
    else if (hex != NULL && text == NULL)
        buffer_printf(to, "X'%s'", hex);
    end_line(to);
    if (text != NULL)
        render_rows(hex, text, indent + 18, to);
}

void inspect_render_record(json_t *record, struct buffer *to)
{
    const json_t *const fields = json_object_get(record, "fields");

    buffer_printf(to, "%s: record %lld at byte %lld: ", string_at(record, "file"),
                  number_at(record, "record"), number_at(record, "offset"));
    if (string_at(record, "code") != NULL)
        buffer_printf(to, "X'%s' ", string_at(record, "code"));
    buffer_printf(to, "%s, %lld bytes\n", string_at(record, "name"), number_at(record, "bytes"));
    if (string_at(record, "fault") != NULL)
        buffer_printf(to, "  not valid: %s\n", string_at(record, "fault"));
    for (size_t i = 0; i < json_array_size(fields); i++)
        render_field(json_array_get(fields, i), to);
    buffer_add_byte(to, '\n');
}
