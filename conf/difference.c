#include "conf/difference.h"

#include <inttypes.h>
#include <stdlib.h>

/* A field that gives a value, or repeats those that do. */
struct item {
    const struct field *field;
    const char *path;
    const char *form;  /* All that decides its value but its offset. */
    const char *shape; /* Both. */
};

struct side {
    LIST(struct item *) items;
    struct map by_path;
    struct map strays; /* By shape: those whose path the other side lacks. */
};

struct comparison {
    struct arena *arena;
    const struct description *description;
    difference_list *found;
};

static bool is_same_segment(const struct description *a, const struct description *b)
{
    if (a->segment == NULL || b->segment == NULL)
        return a->segment == b->segment;
    return ims_name_equal(a->segment->ims_name, b->segment->ims_name) &&
           ims_name_equal(a->dbd->ims_name, b->dbd->ims_name);
}

/* By its place among those of its segment, since an alias is only a name. */
const struct description *description_counterpart(const struct engine_conf *own,
                                                  const struct description *d,
                                                  const struct engine_conf *other)
{
    size_t place = 0;

    for (const struct description *e = own->descriptions; e != d; e++)
        place += e->segment == d->segment;
    for (size_t i = 0; i < other->description_count; i++)
        if (is_same_segment(d, &other->descriptions[i]) && place-- == 0)
            return &other->descriptions[i];
    return NULL;
}

static const char *take_text(struct arena *arena, struct buffer *text)
{
    const char *const kept = arena_copy(arena, buffer_span(text));

    buffer_free(text);
    return kept;
}

static const char *form_of(struct arena *arena, const struct field *f)
{
    static const char *const signs[] = {[SIGN_NONE] = "",
                                        [SIGN_TRAILING] = "",
                                        [SIGN_LEADING] = ", sign leading",
                                        [SIGN_TRAILING_SEPARATE] = ", sign trailing separate",
                                        [SIGN_LEADING_SEPARATE] = ", sign leading separate"};
    struct buffer form = {0};

    buffer_printf(&form, "%s of %s%s", field_type_name(f).text,
                  text_count(f->size_bytes, "byte").text, signs[f->sign]);
    if (f->is_table)
        buffer_printf(&form, ", %" PRIu32 " times", f->occurs_max);
    if (f->depending_on != NULL)
        buffer_printf(&form, " or as offset %" PRIu32 " says", f->depending_on->offset);
    if (f->ccsid != 0)
        buffer_printf(&form, ", code page %u", f->ccsid);
    return take_text(arena, &form);
}

static void list_items(struct arena *arena, const struct layout *layout, struct side *side)
{
    for (size_t i = 0; i < layout->field_count; i++) {
        const struct field *const f = layout->fields[i];
        struct buffer path = {0};

        if (f->label == NULL || (f->type == FIELD_GROUP && !f->is_table))
            continue;

        struct item *const item = *LIST_ADD(&side->items) = ARENA_NEW(arena, struct item);
        field_path(f, PATH_OF_LABELS, &path);
        *item = (struct item){f, take_text(arena, &path), form_of(arena, f)};
        item->shape = arena_printf(arena, "%s at offset %" PRIu32, item->form, f->offset);
        *map_slot(&side->by_path, span_of_text(item->path)) = item;
    }
}

static struct item *namesake(const struct item *item, const struct side *other)
{
    return map_get(&other->by_path, span_of_text(item->path));
}

static struct item *lookalike(const struct item *item, const struct side *other)
{
    return map_get(&other->strays, span_of_text(item->shape));
}

static void list_strays(struct side *side, const struct side *other)
{
    for (size_t i = 0; i < side->items.count; i++)
        if (namesake(side->items.items[i], other) == NULL)
            *map_slot(&side->strays, span_of_text(side->items.items[i]->shape)) =
                side->items.items[i];
}

static void side_free(struct side *side)
{
    free(side->items.items);
    map_free(&side->by_path);
    map_free(&side->strays);
}

static void add(const struct comparison *c, enum difference_kind kind, const struct item *before,
                const struct item *after, const char *text)
{
    *LIST_ADD(c->found) = (struct difference){kind, c->description, before ? before->field : NULL,
                                              after ? after->field : NULL, text};
}

static void compare_item(const struct comparison *c, const struct item *now, const struct side *old)
{
    const struct item *const was = namesake(now, old);
    const struct item *const like = lookalike(now, old);

    if (was == NULL && like != NULL)
        add(c, DIFFERENCE_RENAMED, like, now,
            arena_printf(c->arena, "%s is renamed %s", like->path, now->path));
    else if (was == NULL)
        add(c, DIFFERENCE_ADDED, NULL, now,
            arena_printf(c->arena, "%s is new: %s", now->path, now->shape));
    else if (strcmp(was->form, now->form) != 0)
        add(c, DIFFERENCE_CHANGED, was, now,
            arena_printf(c->arena, "%s changes from %s to %s", now->path, was->shape, now->shape));
    else if (was->field->offset != now->field->offset)
        add(c, DIFFERENCE_MOVED, was, now,
            arena_printf(c->arena, "%s moves from offset %" PRIu32 " to %" PRIu32, now->path,
                         was->field->offset, now->field->offset));
}

static void compare_layouts(const struct comparison *c, const struct layout *before,
                            const struct layout *after)
{
    struct side old = {0};
    struct side now = {0};

    list_items(c->arena, before, &old);
    list_items(c->arena, after, &now);
    list_strays(&old, &now);
    list_strays(&now, &old);
    for (size_t i = 0; i < now.items.count; i++)
        compare_item(c, now.items.items[i], &old);
    for (size_t i = 0; i < old.items.count; i++) {
        const struct item *const was = old.items.items[i];

        if (namesake(was, &now) == NULL && lookalike(was, &now) == NULL)
            add(c, DIFFERENCE_REMOVED, was, NULL, arena_printf(c->arena, "%s is gone", was->path));
    }
    side_free(&now);
    side_free(&old);
}

static void compare_number(const struct comparison *c, const char *what, uint32_t before,
                           uint32_t after)
{
    if (before != after)
        add(c, DIFFERENCE_SEGMENT_CHANGED, NULL, NULL,
            arena_printf(c->arena, "%s changes from %" PRIu32 " to %" PRIu32, what, before, after));
}

static void compare_descriptions(const struct comparison *c, const struct description *before)
{
    const struct segment *const was = before->segment;
    const struct segment *const now = c->description->segment;

    compare_number(c, "the code page", before->codepage->ccsid, c->description->codepage->ccsid);
    if (now != NULL) {
        compare_number(c, "the length", was->max_bytes, now->max_bytes);
        compare_number(c, "the offset of the key", was->key_offset, now->key_offset);
        compare_number(c, "the length of the concatenated key", was->concatenated_key_bytes,
                       now->concatenated_key_bytes);
    }
    compare_layouts(c, before->layout, c->description->layout);
}

void differences_find(struct arena *arena, const struct engine_conf *before,
                      const struct engine_conf *after, difference_list *found)
{
    for (size_t i = 0; i < after->description_count; i++) {
        const struct comparison c = {arena, &after->descriptions[i], found};
        const struct description *const was = description_counterpart(after, c.description, before);

        if (was != NULL)
            compare_descriptions(&c, was);
        else
            add(&c, DIFFERENCE_SEGMENT_ADDED, NULL, NULL, "it is newly described");
    }
    for (size_t i = 0; i < before->description_count; i++) {
        const struct comparison c = {arena, &before->descriptions[i], found};

        if (description_counterpart(before, c.description, after) == NULL)
            add(&c, DIFFERENCE_SEGMENT_REMOVED, NULL, NULL, "it is no longer described");
    }
}
