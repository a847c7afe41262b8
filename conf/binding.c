#include "conf/binding.h"

#include "base/suggest.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

/* The first segment of a name, and the next DBD that has one. */
struct namesakes {
    struct binding first;
    const struct dbd *rival;
};

/* In upper case. No segment's name is long enough to be cut. */
static struct phrase fold(const char *name)
{
    struct phrase folded = {0};

    for (size_t i = 0; name[i] != '\0' && i + 1 < sizeof folded.text; i++)
        folded.text[i] = (char)toupper((unsigned char)name[i]);
    return folded;
}

void binder_add(struct binder *b, const struct dbd *dbd)
{
    for (const struct segment *s = dbd->segments; s < dbd->segments + dbd->segment_count; s++) {
        void **const slot = map_slot(&b->by_name, span_of_text(fold(s->name).text));
        struct namesakes *n = *slot;

        if (n == NULL) {
            *slot = n = ARENA_NEW(&b->arena, struct namesakes);
            n->first = (struct binding){b->dbds.count, s};
        } else if (n->rival == NULL) {
            n->rival = dbd;
        }
    }
    *LIST_ADD(&b->dbds) = dbd;
}

void binder_free(struct binder *b)
{
    free(b->dbds.items);
    map_free(&b->by_name);
    arena_free(&b->arena);
}

static const struct namesakes *namesakes_of(const struct binder *b, const char *name)
{
    return map_get(&b->by_name, span_of_text(fold(name).text));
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
    suggest_nearest(err, &nearest);
    return false;
}

bool binding_find(const struct binder *b, const char *name, struct where at,
                  const char *how_to_choose, struct binding *found, struct error *err)
{
    const struct namesakes *const n = namesakes_of(b, name);

    if (n == NULL)
        return refuse_unknown(b->dbds.items, b->dbds.count, name, at, err);
    *found = n->first;
    return n->rival == NULL ||
           error_set(err, ERROR_INPUT, at, how_to_choose, "both %s and %s have a segment %s",
                     b->dbds.items[found->dbd]->name, n->rival->name, found->segment->name);
}

const struct segment *binding_find_in(const struct dbd *dbd, const char *name, struct where at,
                                      struct error *err)
{
    for (size_t i = 0; i < dbd->segment_count; i++)
        if (strcasecmp(dbd->segments[i].name, name) == 0)
            return &dbd->segments[i];
    refuse_unknown(&dbd, 1, name, at, err);
    return NULL;
}

const char *binding_alias(const struct binder *b, struct binding own, struct arena *arena)
{
    return namesakes_of(b, own.segment->name)->rival == NULL
               ? own.segment->name
               : arena_printf(arena, "%s_%s", b->dbds.items[own.dbd]->name, own.segment->name);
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

static const struct field *first_item(const struct field *f)
{
    while (f->first_child != NULL)
        f = f->first_child;
    return f;
}

static bool has_data_after_halfword(const struct field *record)
{
    const struct field *const first = first_item(record);
    const struct field *data = record->first_child;

    while (data != NULL && data->type == FIELD_BINARY) /* Counters alone are no segment. */
        data = data->next_sibling;
    return data != NULL && first->type == FIELD_BINARY && first->size_bytes == SIZE_FIELD_BYTES;
}

/* Of several records, such as a segment's and its SSA's: the first that looks like a segment's, or
 * else the longest that has items. A later one that begins with a wide filler may be a further
 * view, which skips what an earlier one describes. */
static const struct field *main_record(const struct layout *layout)
{
    const struct field *best = layout->root->first_child;

    for (const struct field *f = best->next_sibling;
         layout->has_made_root && f != NULL && !has_data_after_halfword(best);
         f = f->next_sibling) {
        const struct field *const first = first_item(f);
        const bool is_further_view = best->first_child != NULL && field_is_filler(first) &&
                                     first->size_bytes > SIZE_FIELD_BYTES;

        if (f->offset == 0 && f->first_child != NULL && f->size_bytes > best->size_bytes &&
            !is_further_view)
            best = f;
    }
    return best;
}

/* A size in bytes can count only a table of single bytes. */
static bool counts_wide_items(const struct layout *layout, const struct field *count)
{
    for (size_t i = 0; i < layout->field_count; i++)
        if (layout->fields[i]->depending_on == count && layout->fields[i]->size_bytes > 1)
            return true;
    return false;
}

/* A copybook without the size field would decode every field two bytes off, so it is believed to
 * have one only on evidence. */
static bool starts_with_size_field(const struct layout *layout, const struct segment *segment)
{
    const struct field *const first = first_item(main_record(layout));
    const uint32_t least = least_bytes(layout->root);
    const bool is_halfword = first->size_bytes == SIZE_FIELD_BYTES;

    if (least + SIZE_FIELD_BYTES > segment->max_bytes)
        return true;
    if (first->type == FIELD_ZONED || first->type == FIELD_PACKED ||
        (counts_wide_items(layout, first) && !is_named_like_size(first)))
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

static bool has_item(const struct layout *layout, uint32_t offset, uint32_t size)
{
    for (size_t i = 1; i < layout->field_count; i++)
        if (layout->fields[i]->offset == offset && layout->fields[i]->size_bytes == size)
            return true;
    return false;
}

/* A short copybook mostly lacks a trailing filler. But the key may show that the bytes are missing
 * from the front, as a DEDB's size field or a logical parent's key often is. */
static bool lacks_leading_bytes(const struct layout *layout, const struct segment *segment)
{
    if (segment->is_variable || segment->key == NULL || layout->size_bytes >= segment->max_bytes)
        return false;

    const uint32_t missing = segment->max_bytes - layout->size_bytes;
    if (missing <= segment->key_offset)
        return !lines_up(layout, segment->key_offset, segment->key_bytes) &&
               has_item(layout, segment->key_offset - missing, segment->key_bytes);
    return segment->logical_parent != NULL && segment->key_offset == 0 &&
           missing == segment->key_bytes && !has_item(layout, 0, missing);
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
    if (lacks_leading_bytes(layout, segment))
        return error_set(err, ERROR_INPUT, at,
                         "Add a FILLER for them, or every field would be read from the wrong "
                         "place. If it is the last bytes that are left out, put it at the end.",
                         "the copybook lacks %s of segment %s, and by the place of the key %s "
                         "they are at its start",
                         text_count(segment->max_bytes - layout->size_bytes, "byte").text,
                         segment->name, segment->key->name);
    return true;
}
