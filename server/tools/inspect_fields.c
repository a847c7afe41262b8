#include "server/tools/inspect_fields.h"

#include "base/clock.h"
#include "pipeline/ims/call.h"

#include <inttypes.h>

#define FIELD_COST_BYTES 256 /* So that a call of many small elements is bounded too. */
#define DUMP_BYTES_MAX (8 * MIB)
#define SAMPLE_FIELDS_MAX 300

json_t *view_record(struct view *v, struct inspection *in, struct span record, size_t *left_bytes)
{
    *left_bytes = in->is_report ? (size_t)SAMPLE_FIELDS_MAX * FIELD_COST_BYTES : DUMP_BYTES_MAX;
    *v = (struct view){in, json_array(), record, .is_trusted = true, .left_bytes = left_bytes};
    view_field(v, (struct field_shape){0, RDW_BYTES, "length word", FORM_HEX, FIELD_STRUCTURE});
    return json_pack("{so so so so so}", "file", inspect_file_name(in, in->file), "record",
                     json_count(in->file->record_count), "offset", json_count(in->offset), "bytes",
                     json_count(record.size), "fields", v->fields);
}

struct view view_inside(const struct view *outer, struct span bytes)
{
    struct view v = *outer;

    v.bytes = bytes;
    v.done = 0;
    v.depth++;
    return v;
}

static json_t *hex_of(struct span bytes)
{
    struct buffer text = {0};

    buffer_add_hex(&text, bytes);

    json_t *const hex = json_string(buffer_text(&text));
    buffer_free(&text);
    return hex;
}

/* A character a byte, so that it lines up with the hex. */
static json_t *text_of(struct span bytes)
{
    struct error unused;
    const struct codepage *const page = codepage_get(CCSID_DEFAULT, &unused);
    struct buffer text = {0};

    for (size_t i = 0; i < bytes.size; i++) {
        const uint8_t first = page->single[bytes.data[i]].utf8[0];

        buffer_add_byte(&text, first >= ' ' && first <= '~' ? first : '.');
    }

    json_t *const string = json_string(buffer_text(&text));
    buffer_free(&text);
    return string;
}

static uint64_t number_of(struct span bytes)
{
    uint64_t number = 0;

    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | bytes.data[i];
    return number;
}

static void add_contents(const struct view *v, json_t *field, struct field_shape f)
{
    const struct span bytes = span_slice(v->bytes, f.at, f.size);
    const bool is_safe = f.form == FORM_FUNCTION ? call_function_is_known(load_be32(bytes.data)) &&
                                                       bytes.data[0] != FUNCTION_GET_INITIAL
                                                 : (f.traits & FIELD_STRUCTURE) && v->is_trusted;

    if (v->in->is_report && !is_safe)
        return;
    if (f.form == FORM_NUMBER)
        json_set(field, "value", json_sprintf("%" PRIu64, number_of(bytes)));
    else if (f.form == FORM_CLOCK)
        json_set(field, "value", inspect_time(v->in, number_of(bytes)));
    else if (f.form == FORM_NAME || f.form == FORM_FUNCTION)
        json_set(field, "value", text_of(bytes));
    else if (f.form == FORM_BYTES)
        json_set(field, "text", text_of(bytes));
    json_set(field, "hex", hex_of(bytes));
}

/* NULL once the record has shown all that it may. */
static json_t *add_field(struct view *v, struct field_shape f)
{
    const size_t cost = FIELD_COST_BYTES + (v->in->is_report ? 0 : f.size);

    if (view_is_full(v))
        return NULL;
    *v->left_bytes -= MIN(*v->left_bytes, cost);

    json_t *const field =
        json_pack("{si so so ss}", "depth", v->depth, "offset", json_count(f.at), "bytes",
                  json_count(f.size), "name", view_is_full(v) ? "the rest is not shown" : f.name);
    if (f.traits & FIELD_UNCONFIRMED)
        json_set(field, "unconfirmed", json_true());
    json_array_append_new(v->fields, field);
    return view_is_full(v) ? NULL : field;
}

void view_field(struct view *v, struct field_shape f)
{
    if (f.at < v->done || f.at + f.size > v->bytes.size)
        return;
    view_unknown_to(v, f.at);
    v->done = f.at + f.size;

    json_t *const field = add_field(v, f);
    if (field != NULL)
        add_contents(v, field, f);
}

void view_fields(struct view *v, const struct field_shape *table)
{
    for (; table->size > 0; table++)
        view_field(v, *table);
}

void view_unknown_to(struct view *v, size_t end)
{
    if (end > v->done)
        view_field(v, (struct field_shape){v->done, end - v->done, "not understood", FORM_BYTES});
}

void view_landmark(struct view *v, size_t at, const char *format, ...)
{
    struct buffer text = {0};
    va_list args;

    va_start(args, format);
    buffer_add_text(&text, "> ");
    buffer_vprintf(&text, format, args);
    va_end(args);
    add_field(v, (struct field_shape){at, 0, buffer_text(&text)});
    buffer_free(&text);
}
