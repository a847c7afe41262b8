#include "pipeline/format/message/line.h"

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

struct line_part line_part_of(const struct record *r, const struct part *part)
{
    struct line_part laid = {.source = source_of(part), .part = *part};

    laid.part.bytes.data = NULL;
    if (laid.source == SOURCE_KEY)
        laid.key_offset = (uint32_t)(part->bytes.data - change_key(r->change).data);
    return laid;
}

const struct line *lines_look_up(struct lines *lines, line_maker *lay_out, const struct format *f,
                                 const struct record *r, uint64_t shape)
{
    const size_t kind = (size_t)r->description->index * OPERATION_COUNT + r->change->operation;
    const uint64_t key[] = {kind, shape};
    void **const known = map_slot(&lines->by_shape, span_of(key, sizeof key));

    if (*known == NULL) {
        struct line *const line = *known = ARENA_NEW(&lines->arena, struct line);

        line->shape = shape;
        line->key_bytes = r->change->key_bytes;
        lay_out(&lines->arena, f, r, line);
    }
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
