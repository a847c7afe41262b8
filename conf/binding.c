#include "conf/binding.h"

#include <inttypes.h>
#include <strings.h>

#define SIZE_FIELD_BYTES 2

static const struct segment *segment_named(const struct dbd *dbd, const char *name)
{
    for (size_t i = 0; i < dbd->segment_count; i++)
        if (strcasecmp(dbd->segments[i].name, name) == 0)
            return &dbd->segments[i];
    return NULL;
}

static bool refuse_unknown(const struct dbd *const *dbds, size_t dbd_count, const char *name,
                           struct where at, struct error *err)
{
    struct nearest nearest = {.word = name};

    for (size_t d = 0; d < dbd_count; d++)
        for (size_t i = 0; i < dbds[d]->segment_count; i++)
            nearest_offer(&nearest, dbds[d]->segments[i].name);
    error_fill(err, ERROR_INPUT, at, "weir check lists the segments of a DBD.",
               "there is no segment %.60s in %s", name,
               dbd_count == 1 ? dbds[0]->name : "the DBDs");
    if (nearest.best != NULL)
        error_hint(err, "Did you mean %s?", nearest.best);
    return false;
}

bool binding_find(const struct dbd *const *dbds, size_t dbd_count, const char *name,
                  struct where at, const char *how_to_choose, struct binding *found,
                  struct error *err)
{
    *found = (struct binding){0};
    for (size_t i = 0; i < dbd_count; i++) {
        const struct segment *const segment = segment_named(dbds[i], name);

        if (segment != NULL && found->segment != NULL)
            return error_set(err, ERROR_INPUT, at, how_to_choose,
                             "both %s and %s have a segment %s", dbds[found->dbd]->name,
                             dbds[i]->name, segment->name);
        if (segment != NULL)
            *found = (struct binding){i, segment};
    }
    return found->segment != NULL || refuse_unknown(dbds, dbd_count, name, at, err);
}

const char *binding_alias(const struct dbd *const *dbds, size_t dbd_count, struct binding b,
                          struct arena *arena)
{
    for (size_t i = 0; i < dbd_count; i++)
        if (i != b.dbd && segment_named(dbds[i], b.segment->name) != NULL)
            return arena_printf(arena, "%s_%s", dbds[b.dbd]->name, b.segment->name);
    return b.segment->name;
}

/* The size of one occurrence when each DEPENDING ON table in it is as short as it can be. */
static uint32_t least_bytes(const struct field *group)
{
    uint32_t missing = 0;
    uint32_t missing_before_view = 0;
    uint32_t end = 0;
    bool varies = false;

    for (const struct field *f = group->first_child; f != NULL; f = f->next_sibling) {
        const uint32_t full = f->size_bytes * f->occurs_max;
        const uint32_t least =
            least_bytes(f) * (f->depending_on != NULL ? f->occurs_min : f->occurs_max);

        if (f->redefines != NULL)
            missing = missing_before_view;
        missing_before_view = missing;
        end = MAX(end, f->offset - group->offset - missing + least);
        missing += full - least;
        varies |= least < full;
    }
    return varies ? end : group->size_bytes;
}

static bool has_boundary(const struct layout *layout, uint32_t offset)
{
    for (size_t i = 0; i < layout->field_count; i++)
        if (layout->fields[i]->offset == offset)
            return true;
    return offset == layout->size_bytes;
}

static bool lines_up(const struct layout *layout, uint32_t offset, uint32_t size)
{
    return has_boundary(layout, offset) && has_boundary(layout, offset + size);
}

static bool is_named_like_size(const struct field *f)
{
    const char *const dash = strrchr(f->name, '-');

    return strcasestr(f->name, "LEN") != NULL || strcasestr(f->name, "SIZE") != NULL ||
           strcasecmp(dash != NULL ? dash + 1 : f->name, "LL") == 0;
}

/* A copybook without the size field would decode every field two bytes off, so it is believed to
 * have one only on evidence. */
static bool starts_with_size_field(const struct layout *layout, const struct segment *segment)
{
    const struct field *first = layout->root;

    while (first->first_child != NULL)
        first = first->first_child;

    const uint32_t least = least_bytes(layout->root);
    const bool is_halfword = first->size_bytes == SIZE_FIELD_BYTES;
    if (least + SIZE_FIELD_BYTES > segment->max_bytes)
        return true;
    if (first->type == FIELD_ZONED || first->type == FIELD_PACKED)
        return false;
    if (segment->key != NULL && segment->key_offset >= SIZE_FIELD_BYTES) {
        const bool in_place = lines_up(layout, segment->key_offset, segment->key_bytes);
        const bool shifted =
            lines_up(layout, segment->key_offset - SIZE_FIELD_BYTES, segment->key_bytes);

        if (in_place != shifted)
            return in_place;
    }
    /* Being just two bytes short is evidence against it. */
    if (layout->size_bytes + SIZE_FIELD_BYTES == segment->max_bytes)
        return is_halfword && (is_named_like_size(first) ||
                               (first->type == FIELD_BINARY && field_is_filler(first)));
    if (first->type == FIELD_BINARY)
        return is_halfword;
    return field_is_filler(first) || (is_halfword && is_named_like_size(first));
}

bool binding_check(const struct layout *layout, const struct segment *segment, struct error *err)
{
    const uint32_t least = least_bytes(layout->root);
    const struct where at = layout->fields[layout->has_made_root]->where;

    if (least > segment->max_bytes)
        return error_set(err, ERROR_INPUT, at,
                         "Check that it is this segment's copybook, and of the same release as "
                         "the DBD.",
                         "the copybook describes %s%" PRIu32
                         " bytes, but segment %s has %s%" PRIu32,
                         least < layout->size_bytes ? "at least " : "", least, segment->name,
                         segment->is_variable ? "at most " : "", segment->max_bytes);
    if (segment->is_variable && !starts_with_size_field(layout, segment))
        return error_set(err, ERROR_INPUT, at,
                         "Make FILLER PIC S9(4) COMP its first field, or every field would be "
                         "read two bytes off.",
                         "segment %s is of variable length, but the copybook does not start with "
                         "its 2-byte size field",
                         segment->name);
    return true;
}
