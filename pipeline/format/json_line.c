#include "pipeline/format/json_line.h"

/* A bit for the level of each ancestor that is in the path. */
uint64_t line_path_shape(const struct record *r)
{
    uint64_t levels = 0;

    for (const struct description *d = r->description->parent; d != NULL; d = d->parent)
        if (parts_find_ancestor(r->change, d->segment->ims_name).data != NULL)
            levels |= UINT64_C(1) << d->segment->level;
    return levels;
}

static enum part_source source_of(const struct part *part)
{
    if (part->role != ROLE_IMAGE)
        return SOURCE_KEY;
    return part->section == SECTION_PATH    ? SOURCE_PATH
           : part->section == SECTION_AFTER ? SOURCE_AFTER
                                            : SOURCE_BEFORE;
}

/* What leads up to a part's own brace. */
static void open_part(const struct line_maker *maker, const struct parts *parts, size_t i,
                      struct buffer *text)
{
    const struct part *const part = &parts->items[i];
    const bool is_ancestor = section_is_of_ancestors(part->section);

    if (i == 0 || part[-1].section != part->section) {
        json_add_name(text, span_of_text(section_names[part->section]));
        buffer_add_text(text, is_ancestor ? "{" : "");
    }
    if (is_ancestor)
        json_add_name(text, span_of_text(maker->plans[part->description->index].name));
}

static void close_part(const struct parts *parts, size_t i, struct buffer *text)
{
    const struct part *const part = &parts->items[i];
    const bool ends_section = i + 1 == parts->count || part[1].section != part->section;

    buffer_add_text(text, ends_section && section_is_of_ancestors(part->section) ? "}," : ",");
}

static void lay_out_parts(struct arena *arena, const struct line_maker *maker,
                          const struct record *r, struct line *line, struct buffer *text)
{
    struct parts parts;

    parts_of(r, &maker->conf->options, &parts);

    struct line_part *const laid = ARENA_ARRAY(arena, struct line_part, parts.count);
    for (size_t i = 0; i < parts.count; i++) {
        const struct part *const part = &parts.items[i];
        const struct json_plan *const plan =
            maker->json_plans[part->description->index * ROLE_COUNT + part->role];

        open_part(maker, &parts, i, text);
        buffer_add(text, plan->lead);
        laid[i] = (struct line_part){
            .literal = literal_copy(arena, buffer_span(text)),
            .tail = plan->tail,
            .whole_bytes = plan->plan->whole_bytes,
            .plan = plan,
            .source = source_of(part),
            .part = {part->section, part->role, part->description, span_of(NULL, part->bytes.size)},
        };
        if (laid[i].source == SOURCE_KEY)
            laid[i].key_offset = (uint32_t)(part->bytes.data - change_key(r->change).data);
        line->room_bytes += text->size + plan->room_bytes;
        text->size = 0;
        close_part(&parts, i, text);
    }
    line->parts = laid;
    line->parts_end = laid + parts.count;
}

static struct line *lay_out(struct arena *arena, const struct line_maker *maker,
                            const struct record *r, uint64_t shape)
{
    struct line *const line = ARENA_NEW(arena, struct line);
    struct buffer text = {0};

    line->shape = shape;
    line->key_bytes = r->change->key_bytes;
    line->envelope = envelope_compile(arena, &maker->conf->options, r->description,
                                      r->change->operation, r->unit->flags & UNIT_ROWS);
    buffer_add(&text, line->envelope.ending);
    if (r->unit->flags & UNIT_LATE)
        buffer_add_text(&text, "\"late\":true,");
    if (r->change->flags & CHANGE_CASCADE)
        buffer_add_text(&text, "\"cascade\":true,");
    lay_out_parts(arena, maker, r, line, &text);
    text.size -= text.size > 0 && text.data[text.size - 1] == ',';
    line->ending = literal_copy(arena, buffer_span(&text));
    line->room_bytes += line->envelope.room_bytes + text.size;
    if (maker->compile_sheet != NULL)
        line->sheet = maker->compile_sheet(arena, line);
    buffer_free(&text);
    return line;
}

const struct line *lines_look_up(struct lines *lines, const struct line_maker *maker,
                                 const struct record *r, uint64_t shape)
{
    const size_t kind = (size_t)r->description->index * OPERATION_COUNT + r->change->operation;
    const uint64_t key[] = {kind, shape};
    void **const known = map_slot(&lines->by_shape, span_of(key, sizeof key));

    if (*known == NULL)
        *known = lay_out(&lines->arena, maker, r, shape);
    while (lines->latest.count <= kind)
        *LIST_ADD(&lines->latest) = NULL;
    return lines->latest.items[kind] = *known;
}

void lines_free(struct lines *lines)
{
    arena_free(&lines->arena);
    map_free(&lines->by_shape);
    free(lines->latest.items);
    *lines = (struct lines){0};
}
