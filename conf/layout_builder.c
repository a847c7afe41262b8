#include "conf/layout_builder.h"

#include "base/map.h"

#include <ctype.h>
#include <stdlib.h>
#include <unicode/utf8.h>

struct draft {
    struct field field;
    struct field *last_child;
    uint32_t depth;
    uint32_t last_suffix; /* Given to a later member with the same label. */
};

typedef LIST(struct draft *) draft_list;

static struct draft *draft_of(const struct field *f)
{
    /* Every field was made writable, here; only the links between them say const. */
    const union {
        const struct field *field;
        struct draft *draft;
    } same = {f};

    return same.draft;
}

struct field *layout_edit(const struct field *f)
{
    return (struct field *)draft_of(f);
}

static struct field *new_field(struct layout_builder *b, const char *name, struct where at)
{
    struct draft *const draft = ARENA_NEW(b->arena, struct draft);

    draft->field = (struct field){.name = name, .where = at, .occurs_min = 1, .occurs_max = 1};
    b->field_count++;
    return &draft->field;
}

struct layout_builder layout_begin(struct arena *arena, const char *name, struct where at)
{
    struct layout_builder b = {.arena = arena};

    b.root = new_field(&b, name, at);
    return b;
}

static bool refuse_field_count(struct where at, struct error *err)
{
    return error_set(err, ERROR_INPUT, at,
                     "Describe a large table that is not needed as one plain field.",
                     "the layout has more than the limit of %s, with every table full",
                     text_count(LAYOUT_FIELDS_MAX, "field").text);
}

struct field *layout_add(struct layout_builder *b, const struct field *parent, const char *name,
                         struct where at, struct error *err)
{
    struct draft *const above = draft_of(parent);

    if (b->field_count > LAYOUT_FIELDS_MAX + 1) { /* Neither root nor a lone record counts. */
        refuse_field_count(at, err);
        return NULL;
    }
    if (above->depth == LAYOUT_DEPTH_MAX) {
        error_fill(err, ERROR_INPUT, at, "Flatten some of the groups.",
                   "fields are nested deeper than the limit of %d", LAYOUT_DEPTH_MAX);
        return NULL;
    }

    struct field *const f = new_field(b, name != NULL ? name : FILLER_NAME, at);
    f->parent = parent;
    draft_of(f)->depth = above->depth + 1;
    if (above->last_child != NULL)
        above->last_child->next_sibling = f;
    else
        above->field.first_child = f;
    above->last_child = f;
    return f;
}

bool layout_check_end(const struct field *f, uint64_t end_offset, struct error *err)
{
    return end_offset <= LAYOUT_BYTES_MAX ||
           error_set(err, ERROR_INPUT, f->where, "Check its size and number of occurrences.",
                     "%s ends after %s, past the limit of %s for a record", f->name,
                     text_count(end_offset, "byte").text, text_size(LAYOUT_BYTES_MAX).text);
}

const char *layout_label(struct arena *arena, const char *name)
{
    char *const label = arena_zeroed(arena, strlen(name) + 2, 1);
    char *end = label;

    *end++ = '_'; /* In case a digit follows. */
    for (const uint8_t *c = (const uint8_t *)name; *c != '\0'; c++)
        if (*c != ':' && !U8_IS_TRAIL(*c))
            *end++ = isalnum(*c) ? (char)tolower(*c) : '_';
    return isdigit((uint8_t)label[1]) || label[1] == '\0' ? label : label + 1;
}

static bool shows_anything(const struct field *f)
{
    if (!field_is_filler(f))
        return true;
    for (const struct field *child = f->first_child; child != NULL; child = child->next_sibling)
        if (shows_anything(child))
            return true;
    return false;
}

/* The members of a group's output object: its children, and those of the fillers among them. */
static void gather_members(const struct field *group, draft_list *members)
{
    for (const struct field *f = group->first_child; f != NULL; f = f->next_sibling) {
        if (field_is_filler(f) && !f->is_table)
            gather_members(f, members);
        else if (shows_anything(f))
            *LIST_ADD(members) = draft_of(f);
    }
}

static void add_suffix(struct arena *arena, struct map *owners, struct draft *first,
                       struct field *f)
{
    do {
        first->last_suffix = MAX(first->last_suffix, 1) + 1;
        f->label = arena_printf(arena, "%s_%u", first->field.label, first->last_suffix);
    } while (map_get(owners, span_of_text(f->label)) != NULL);
    f->written_label = arena_printf(arena, "%s_%u", f->name, first->last_suffix);
}

/* The first with a label keeps it, and later ones get _2, _3 and so on. Every plain label is
 * claimed beforehand, so that a suffix never takes the name of a field that has no clash. */
static void label_members(struct arena *arena, const struct field *group)
{
    draft_list members = {0};
    struct map owners = {0};

    gather_members(group, &members);
    for (size_t i = 0; i < members.count; i++) {
        struct field *const f = &members.items[i]->field;

        f->label = layout_label(arena, f->name);
        f->written_label = f->name;
        void **const owner = map_slot(&owners, span_of_text(f->label));
        if (*owner == NULL)
            *owner = members.items[i];
    }
    for (size_t i = 0; i < members.count; i++) {
        struct field *const f = &members.items[i]->field;
        struct draft *const first = map_get(&owners, span_of_text(f->label));

        if (first != members.items[i])
            add_suffix(arena, &owners, first, f);
        if (f->first_child != NULL)
            label_members(arena, f);
    }
    map_free(&owners);
    free(members.items);
}

struct census {
    const struct field **fields;
    uint32_t count;
    uint64_t expanded_count;
};

/* Numbers the fields under a group that occurs `copies` times in a full record, and unlinks those
 * that only rename others. */
static bool count_children(struct census *c, const struct field *group, uint64_t copies,
                           struct error *err)
{
    const struct field **link = &layout_edit(group)->first_child;

    for (const struct field *f = *link; f != NULL; f = f->next_sibling) {
        const uint64_t own_copies = copies * f->occurs_max;

        if (f->is_renaming)
            *link = f->next_sibling;
        else
            link = &layout_edit(f)->next_sibling;
        layout_edit(f)->index = c->count;
        c->fields[c->count++] = f;
        c->expanded_count += own_copies;
        if (c->expanded_count > LAYOUT_FIELDS_MAX)
            return refuse_field_count(f->where, err);
        if (!count_children(c, f, own_copies, err))
            return false;
    }
    return true;
}

const struct layout *layout_finish(struct layout_builder *b, struct field *root, struct error *err)
{
    struct census census = {.fields = ARENA_ARRAY(b->arena, const struct field *, b->field_count)};

    census.fields[census.count++] = root;
    root->index = 0;
    root->parent = NULL;
    if (!layout_check_end(root, root->size_bytes, err) || !count_children(&census, root, 1, err))
        return NULL;
    root->label = layout_label(b->arena, root->name);
    root->written_label = root->name;
    label_members(b->arena, root);

    struct layout *const layout = ARENA_NEW(b->arena, struct layout);
    *layout = (struct layout){
        .name = field_is_filler(root) ? b->root->name : root->name,
        .root = root,
        .has_made_root = root == b->root,
        .fields = census.fields,
        .field_count = census.count,
        .size_bytes = root->size_bytes,
    };
    return layout;
}
