#include "pipeline/format/message/parts.h"

#include "conf/layout_builder.h"
#include "pipeline/format/plan/names.h"

const char *const section_names[] = {"parent_key", "path", "after_image", "before_image"};

static bool is_always_in_place(const struct description *d, const struct field *f)
{
    for (; f != NULL; f = f->parent)
        if (f->is_table || d->rules[f->index].choice != NULL)
            return false;
    return true;
}

/* Marks the fields that lie end to end over the key, taking the first of any views. */
static bool find_key_fields(const struct description *d, bool *marked)
{
    const uint32_t end = d->segment->key_offset + d->segment->key_bytes;
    uint32_t reached = d->segment->key_offset;

    for (size_t i = 0; i < d->layout->field_count && reached < end; i++) {
        const struct field *const f = d->layout->fields[i];

        if (f->depending_on != NULL)
            return false;
        marked[i] = f->type != FIELD_GROUP && f->label != NULL && !f->is_renaming &&
                    f->offset == reached && f->size_bytes <= end - reached &&
                    is_always_in_place(d, f);
        reached += marked[i] ? f->size_bytes : 0;
    }
    return reached == end;
}

static bool compile_keys(struct arena *arena, const struct description *d,
                         struct plan_request request, struct plans *plans, struct error *err)
{
    const struct segment *const s = d->segment;
    bool *marked = NEW_ARRAY(bool, d->layout->field_count);

    if (s != NULL && s->key != NULL && !find_key_fields(d, marked)) {
        free(marked);
        marked = NEW_ARRAY(bool, s->layout->field_count);
        marked[s->key->index] = true;
        request.layout = s->layout;
        request.rules = d->dbd_rules;
    }
    request.only = marked;
    request.is_key = true;
    request.key_offset = s != NULL ? s->key_offset : 0;
    plans->by_role[ROLE_KEY_IMAGE] = plan_compile(arena, &request, err);
    request.is_flat = true;
    plans->by_role[ROLE_KEY] = plan_compile(arena, &request, err);
    free(marked);
    return plans->by_role[ROLE_KEY_IMAGE] != NULL && plans->by_role[ROLE_KEY] != NULL;
}

/* As labels, the names of A#B and A@B are alike. */
static const char *ancestor_label(struct arena *arena, const struct segment *s, struct map *taken)
{
    if (s->parent != NULL)
        ancestor_label(arena, s->parent, taken);
    return name_made_distinct(arena, taken, layout_label(arena, s->name));
}

const struct plans *plans_compile(struct arena *arena, const struct engine_conf *conf, bool labels,
                                  struct error *err)
{
    struct plans *const all = ARENA_ARRAY(arena, struct plans, conf->description_count);

    for (size_t i = 0; i < conf->description_count; i++) {
        const struct description *const d = &conf->descriptions[i];
        const struct plan_request request = {d->layout, d->rules, d->codepage, &conf->options,
                                             labels};
        struct map taken = {0};

        all[i].by_role[ROLE_IMAGE] = plan_compile(arena, &request, err);
        if (all[i].by_role[ROLE_IMAGE] == NULL || !compile_keys(arena, d, request, &all[i], err))
            return NULL;
        if (d->segment != NULL)
            all[i].name = labels ? ancestor_label(arena, d->segment, &taken) : d->segment->name;
        map_free(&taken);
    }
    return all;
}

static struct span key_of(const struct description *d, const struct change *c)
{
    const struct segment *const s = d->segment;

    if (s == NULL || c->key_bytes < s->concatenated_key_bytes)
        return span_slice(change_key(c), 0, 0);
    return span_slice(change_key(c), s->concatenated_key_bytes - s->key_bytes, s->key_bytes);
}

static void add_parent_keys(const struct record *r, struct parts *parts)
{
    size_t level = r->description->segment->level - 1U;

    parts->count = level;
    for (const struct description *d = r->description->parent; d != NULL; d = d->parent)
        parts->items[--level] =
            (struct part){SECTION_PARENT_KEY, ROLE_KEY, d, key_of(d, r->change)};
}

struct span parts_find_ancestor(const struct change *c, struct ims_name name)
{
    struct span rest = change_path(c);

    for (size_t i = 0; i < c->path_count; i++) {
        struct ancestor a;

        memcpy(&a, rest.data, sizeof a);
        if (ims_name_equal(a.segment, name))
            return span_slice(rest, sizeof a, a.image_bytes);
        rest = span_from(rest, sizeof a + a.image_bytes);
    }
    return span_of(NULL, 0);
}

static void add_path(const struct change *c, const struct description *d, struct parts *parts)
{
    if (d == NULL)
        return;
    add_path(c, d->parent, parts);

    const struct span image = parts_find_ancestor(c, d->segment->ims_name);
    if (image.data != NULL)
        parts->items[parts->count++] = (struct part){SECTION_PATH, ROLE_IMAGE, d, image};
}

static void add_image(const struct record *r, enum section section, bool has_data, struct span data,
                      struct parts *parts)
{
    const struct description *const d = r->description;

    parts->items[parts->count++] = (struct part){section, has_data ? ROLE_IMAGE : ROLE_KEY_IMAGE, d,
                                                 has_data ? data : key_of(d, r->change)};
}

void parts_of(const struct record *r, const struct output_options *options, struct parts *parts)
{
    const struct change *const c = r->change;
    const bool has_after = c->flags & CHANGE_HAS_AFTER;
    const bool has_before = c->flags & CHANGE_HAS_BEFORE;

    parts->count = 0;
    if (c->flags & CHANGE_TRUNCATE)
        return;
    if (r->description->parent != NULL && (c->flags & CHANGE_HAS_KEY))
        add_parent_keys(r, parts);
    if (c->path_count > 0)
        add_path(c, r->description->parent, parts);
    if (c->operation != OPERATION_DELETE && !options->omit_after)
        add_image(r, SECTION_AFTER, has_after, change_after(c), parts);
    /* An update with data but no before image was captured with NOBEFORE. */
    if (c->operation != OPERATION_INSERT && !options->omit_before && (has_before || !has_after))
        add_image(r, SECTION_BEFORE, has_before, r->before, parts);
}
