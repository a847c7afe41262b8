/* The report for people. */
#include "server/tools/check_report.h"

#include "server/cli/print.h"
#include "server/tools/check_exits.h"

#define INDENT_COLUMNS 2
#define NAME_COLUMNS_MAX 48

static int indent_of(const struct layout *layout, const struct field *f)
{
    int depth = layout->has_made_root ? -1 : 0;

    while ((f = f->parent) != NULL)
        depth++;
    return depth * INDENT_COLUMNS;
}

static int name_columns(const struct layout *layout)
{
    size_t widest = strlen("Field");

    for (size_t i = layout->has_made_root; i < layout->field_count; i++) {
        const struct field *const f = layout->fields[i];

        widest = MAX(widest, (size_t)indent_of(layout, f) + strlen(f->name));
    }
    return (int)MIN(widest, NAME_COLUMNS_MAX);
}

static void add_notes(struct buffer *to, const struct description *d, const struct field *f)
{
    const struct view_choice *const choice = d->rules[f->index].choice;

    if (f->depending_on != NULL)
        buffer_printf(to, ", occurs %u to %u depending on %s", f->occurs_min, f->occurs_max,
                      f->depending_on->name);
    else if (f->is_table)
        buffer_printf(to, ", occurs %u", f->occurs_max);
    if (f->redefines != NULL)
        buffer_printf(to, ", redefines %s", f->redefines->name);
    for (size_t i = 0; choice != NULL && i < choice->value_count; i++) {
        if (i == 0)
            buffer_printf(to, ", when %s is", choice->control->name);
        buffer_printf(to, "%s X'%s'", i > 0 ? " or" : "", text_hex(choice->values[i]).text);
    }
    if (f->ccsid != 0 && f->ccsid != d->codepage->ccsid)
        buffer_printf(to, ", code page %u", f->ccsid);
}

static bool add_fields(struct buffer *to, const struct description *d, struct error *err)
{
    const struct layout *const layout = d->layout;
    const int columns = name_columns(layout);

    buffer_printf(to, "\n  Offset     Hex   Bytes  %-*s  Type\n", columns, "Field");
    for (size_t i = layout->has_made_root; i < layout->field_count; i++) {
        const struct field *const f = layout->fields[i];
        const int indent = indent_of(layout, f);

        buffer_printf(to, "%8u  %06X %7u  %*s%-*s  %s", f->offset, f->offset, f->size_bytes, indent,
                      "", MAX(columns - indent, 0), f->name, field_type_name(f).text);
        add_notes(to, d, f);
        buffer_add_byte(to, '\n');
        if (to->size >= REPORT_PIECE_BYTES && !print_text(to, err))
            return false;
    }
    return true;
}

static void add_segment(struct buffer *to, const struct description *d)
{
    const struct segment *const s = d->segment;

    buffer_printf(to, "Segment %s of %s: level %u", s->name, d->dbd->name, s->level);
    if (s->parent != NULL)
        buffer_printf(to, " under %s", s->parent->name);
    if (s->logical_parent != NULL)
        buffer_printf(to, ", logical child of %s", s->logical_parent);
    if (s->is_virtual) {
        buffer_add_text(to, ", virtual: it holds no data and is never captured\n");
        return;
    }
    buffer_add_text(to, ", ");
    if (s->is_variable)
        buffer_printf(to, "%u to ", s->min_bytes);
    buffer_printf(to, "%s\n  Key      ", text_count(s->max_bytes, "byte").text);
    if (s->key == NULL)
        buffer_add_text(to, "none");
    else
        buffer_printf(to, "%s, %s at offset %u, %s", s->key->name,
                      text_count(s->key_bytes, "byte").text, s->key_offset,
                      s->key_is_unique ? "unique" : "not unique");
    if (s->parent != NULL)
        buffer_printf(to, "; %s with its ancestors'",
                      text_count(s->concatenated_key_bytes, "byte").text);
    buffer_add_text(to, "\n  Capture  EXIT=");
    exits_describe(s, to);
    buffer_printf(to, ", from the %s statement\n", s->has_own_exits ? "SEGM" : "DBD");
}

static bool add_description(struct buffer *to, const struct check_report *report,
                            const struct description *d, struct error *err)
{
    if (d->segment != NULL)
        add_segment(to, d);
    else
        buffer_printf(to, "Record %s\n", d->layout->name);
    if (d->segment != NULL && d->segment->is_virtual)
        return true;
    buffer_printf(to, "  Layout   %s from %s, code page %u\n",
                  text_count(d->layout->size_bytes, "byte").text, d->layout->root->where.file,
                  d->codepage->ccsid);
    if (report->record_counts != NULL)
        buffer_printf(to, "  Data     %s\n",
                      text_count(report->record_counts[d->index], "record").text);
    return add_fields(to, d, err);
}

static void add_finding(struct buffer *to, const struct finding *f)
{
    buffer_printf(to, "%s: ", severity_name(f->severity));
    if (f->where.line != 0)
        buffer_printf(to, "%s:%u:%u: ", f->where.file, f->where.line, f->where.column);
    else if (f->where.file != NULL)
        buffer_printf(to, "%s: ", f->where.file);
    buffer_printf(to, "%s\n", f->message);
    for (size_t i = 0; i < f->sample_count; i++)
        buffer_printf(to, "%s X'%s'%s", i == 0 ? "    For example" : "",
                      text_hex(f->samples[i]).text, i + 1 < f->sample_count ? "," : ".\n");
    if (f->hint != NULL)
        buffer_printf(to, "    %s\n", f->hint);
}

bool report_as_text(const struct check_report *report, bool is_whole, struct error *err)
{
    struct buffer text = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < report->engine->description_count; i++) {
        ok = add_description(&text, report, &report->engine->descriptions[i], err);
        buffer_add_byte(&text, '\n');
    }
    for (size_t i = 0; i < report->findings->list.count; i++)
        add_finding(&text, report->findings->list.items[i]);
    if (report->findings->list.count == 0 && is_whole)
        buffer_add_text(&text, "Nothing to report.\n");
    ok = ok && print_text(&text, err);
    buffer_free(&text);
    return ok;
}
