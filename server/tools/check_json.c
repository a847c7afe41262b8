/* The report for programs. Jansson writes each field by itself, so that memory stays small. */
#include "server/tools/check_report.h"

#include "server/cli/print.h"
#include "server/tools/check_exits.h"

#include <jansson.h>

/* Frees the text. */
static json_t *string_from(struct buffer *text)
{
    json_t *const string = print_json_string(buffer_text(text));

    buffer_free(text);
    return string;
}

static json_t *path_of(const struct field *f)
{
    struct buffer path = {0};

    if (f == NULL)
        return NULL;
    field_path(f, PATH_OF_NAMES, &path);
    return string_from(&path);
}

static json_t *unless_zero(int64_t number)
{
    return number != 0 ? json_integer(number) : NULL;
}

/* Takes the value. */
static void add_json(struct buffer *to, json_t *value, size_t flags)
{
    print_add_json(to, value, JSON_COMPACT | flags);
    json_decref(value);
}

static json_t *field_json(const struct field *f)
{
    return json_pack("{s:o, s:o, s:I, s:I, s:s}", "name", print_json_string(f->name), "path",
                     path_of(f), "offset", (json_int_t)f->offset, "bytes",
                     (json_int_t)f->size_bytes, "type", field_type_name(f).text);
}

static json_t *layout_json(const struct check_report *report, const struct description *d)
{
    json_t *const layout = json_pack("{s:o, s:s?, s:I}", "name", print_json_string(d->layout->name),
                                     "segment", d->segment != NULL ? d->segment->name : NULL,
                                     "bytes", (json_int_t)d->layout->size_bytes);

    if (d->segment != NULL) {
        struct buffer exits = {0};

        exits_describe(d->segment, &exits);
        json_object_set_new(layout, "database", json_string(d->dbd->name));
        json_object_set_new(layout, "exit", string_from(&exits));
    }
    if (report->record_counts != NULL)
        json_object_set_new(layout, "records",
                            json_integer((json_int_t)report->record_counts[d->index]));
    return layout;
}

static bool add_layout(struct buffer *to, const struct check_report *report,
                       const struct description *d, struct error *err)
{
    const struct layout *const layout = d->layout;
    const char *separator = "";

    buffer_add_byte(to, '{');
    add_json(to, layout_json(report, d), JSON_EMBED);
    buffer_add_text(to, ",\"fields\":[");
    for (size_t i = layout->has_made_root; i < layout->field_count; i++) {
        if (d->segment != NULL && layout->fields[i] == d->segment->raw)
            continue; /* It is no item of the source. */
        buffer_add_text(to, separator);
        separator = ",";
        add_json(to, field_json(layout->fields[i]), 0);
        if (to->size >= REPORT_PIECE_BYTES && !print_text(to, err))
            return false;
    }
    buffer_add_text(to, "]}");
    return true;
}

static json_t *samples_json(const struct finding *f)
{
    json_t *const samples = f->sample_count > 0 ? json_array() : NULL;

    for (size_t i = 0; i < f->sample_count; i++)
        json_array_append_new(samples, json_string(text_hex(f->samples[i]).text));
    return samples;
}

static json_t *suspects_json(const struct finding *f)
{
    json_t *const suspects = f->suspect_count > 0 ? json_array() : NULL;

    for (size_t i = 0; i < f->suspect_count; i++)
        json_array_append_new(suspects, path_of(f->suspects[i]));
    return suspects;
}

static json_t *finding_json(const struct finding *f)
{
    const struct {
        const char *key;
        json_t *value; /* NULL to leave it out. */
    } members[] = {
        {"severity", json_string(severity_name(f->severity))},
        {"kind", json_string(f->kind)},
        {"message", print_json_string(f->message)},
        {"hint", print_json_string(f->hint)},
        {"file", print_json_string(f->where.file)},
        {"line", unless_zero(f->where.line)},
        {"column", unless_zero(f->where.column)},
        {"database", f->dbd != NULL ? json_string(f->dbd->name) : NULL},
        {"segment", f->segment != NULL ? json_string(f->segment->name) : NULL},
        {"field", path_of(f->field)},
        {"count", unless_zero((int64_t)f->count)},
        {"samples", samples_json(f)},
        {"shift", unless_zero(f->shift_bytes)},
        {"suspects", suspects_json(f)},
    };
    json_t *const object = json_object();

    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (members[i].value != NULL)
            json_object_set_new(object, members[i].key, members[i].value);
    return object;
}

bool report_as_json(const struct check_report *report, struct error *err)
{
    struct buffer text = {0};
    bool ok = true;

    buffer_add_text(&text, "{\"layouts\":[");
    for (size_t i = 0; ok && i < report->engine->description_count; i++) {
        buffer_add_text(&text, i > 0 ? "," : "");
        ok = add_layout(&text, report, &report->engine->descriptions[i], err);
    }
    buffer_add_text(&text, "],\"findings\":[");
    for (size_t i = 0; i < report->findings->list.count; i++) {
        buffer_add_text(&text, i > 0 ? "," : "");
        add_json(&text, finding_json(report->findings->list.items[i]), 0);
    }
    buffer_add_text(&text, "]}\n");
    ok = ok && print_text(&text, err);
    buffer_free(&text);
    return ok;
}
