/* Lays out the line of a JSON change. */
#include "pipeline/format/json/record.h"

/* What leads up to a part's own brace. */
static void open_part(const struct format *f, const struct parts *parts, size_t i,
                      struct buffer *text)
{
    const struct part *const part = &parts->items[i];
    const bool is_ancestor = section_is_of_ancestors(part->section);

    if (i == 0 || part[-1].section != part->section) {
        json_add_name(text, span_of_text(section_names[part->section]));
        buffer_add_text(text, is_ancestor ? "{" : "");
    }
    if (is_ancestor)
        json_add_name(text, span_of_text(f->court.plans[part->description->index].name));
}

static void close_part(const struct parts *parts, size_t i, struct buffer *text)
{
    const struct part *const part = &parts->items[i];
    const bool ends_section = i + 1 == parts->count || part[1].section != part->section;

    buffer_add_text(text, ends_section && section_is_of_ancestors(part->section) ? "}," : ",");
}

static void lay_out_parts(struct arena *arena, const struct format *f, const struct record *r,
                          struct line *line, struct buffer *text)
{
    const struct json_format *const j = f->compiled;
    struct parts parts;

    parts_of(r, &f->conf->options, &parts);

    struct line_part *const laid = ARENA_ARRAY(arena, struct line_part, parts.count);
    for (size_t i = 0; i < parts.count; i++) {
        const struct part *const part = &parts.items[i];
        const struct json_plan *const plan =
            j->plans[part->description->index * ROLE_COUNT + part->role];

        open_part(f, &parts, i, text);
        buffer_add(text, plan->lead);
        laid[i] = line_part_of(r, part);
        laid[i].literal = literal_copy(arena, buffer_span(text));
        laid[i].tail = plan->tail;
        laid[i].whole_bytes = plan->plan->whole_bytes;
        laid[i].plan.json = plan;
        line->room_bytes += text->size + plan->room_bytes;
        text->size = 0;
        close_part(&parts, i, text);
    }
    line->parts = laid;
    line->parts_end = laid + parts.count;
}

void json_lay_out(struct arena *arena, const struct format *f, const struct record *r,
                  struct line *line)
{
    const struct json_format *const j = f->compiled;
    struct buffer text = {0};

    line->envelope = json_envelope_compile(arena, &f->conf->options, r->description,
                                           r->change->operation, r->unit->flags & UNIT_ROWS);
    buffer_add(&text, line->envelope.ending);
    if (r->unit->flags & UNIT_LATE)
        buffer_add_text(&text, "\"late\":true,");
    if (r->change->flags & CHANGE_CASCADE)
        buffer_add_text(&text, "\"cascade\":true,");
    lay_out_parts(arena, f, r, line, &text);
    text.size -= text.size > 0 && text.data[text.size - 1] == ',';
    line->ending = literal_copy(arena, buffer_span(&text));
    line->room_bytes += line->envelope.room_bytes + text.size;
    if (j->compile_sheet != NULL)
        line->sheet = j->compile_sheet(arena, line);
    buffer_free(&text);
}
