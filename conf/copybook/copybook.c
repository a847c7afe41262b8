/* Turns a copybook's entries into a tree of fields, and resolves the names that they refer to. */
#include "conf/copybook/copybook.h"

#include "base/file.h"
#include "conf/copybook/copy.h"
#include "conf/copybook/storage.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define NAMESAKES_MAX 1000 /* That one reference has to choose among. */

/* An item whose entry has been read, but perhaps not all the items in it. */
struct open_item {
    struct field *field;
    struct entry entry;
    struct inherited clauses;
    const struct field *last_child;
    bool varies; /* It is or holds a DEPENDING ON table. */
    bool last_child_varies;
};

/* The fields of one name, the latest first. */
struct namesake {
    const struct field *field;
    const struct namesake *earlier;
};

/* A level 66, which is placed once the fields that it spans are. */
struct renaming {
    const struct field *record;
    struct entry entry;
    const struct field *first;
    const struct field *last;
};

/* Until the layout is finished, a field's index is its place in `boundaries`. */
struct tree {
    struct layout_builder builder;
    struct arena scratch;
    struct error *err;
    struct open_item open[LEVEL_DEEPEST + 1]; /* The made root, then ever higher levels. */
    size_t depth;                             /* That of the innermost. */
    const struct field *record;               /* The latest 01 level, else the made root. */
    const char *outer_name;                   /* What the first item redefines, or NULL. */
    struct map names;
    LIST(uint8_t) boundaries;
    LIST(struct renaming) renamings;
};

static bool starts_record(unsigned level)
{
    return level == LEVEL_RECORD || level == LEVEL_INDEPENDENT;
}

static void **namesakes_of(struct tree *t, const char *dotted_name)
{
    const char *const dot = strrchr(dotted_name, '.');
    const char *const name = dot != NULL ? dot + 1 : dotted_name;
    uint8_t key[ENTRY_NAME_BYTES_MAX];
    size_t size = 0;

    for (; name[size] != '\0'; size++)
        key[size] = (uint8_t)toupper((uint8_t)name[size]);
    return map_slot(&t->names, span_of(key, size));
}

static void remember_name(struct tree *t, const struct field *f)
{
    struct namesake *const namesake = ARENA_NEW(&t->scratch, struct namesake);
    void **const latest = namesakes_of(t, f->name);

    *namesake = (struct namesake){f, *latest};
    *latest = namesake;
}

/* The one field so named among those read since `since`; of them only the children of `parent`,
 * unless that is NULL. `*found` is NULL if there is none. */
static bool look_back(struct tree *t, const struct reference *r, const struct field *since,
                      const struct field *parent, const struct field **found)
{
    size_t count = 0;

    *found = NULL;
    for (const struct namesake *n = *namesakes_of(t, r->dotted_name);
         n != NULL && n->field->index >= since->index; n = n->earlier) {
        if (++count > NAMESAKES_MAX)
            return error_set(t->err, ERROR_INPUT, r->where, "Give the field a name of its own.",
                             "more than the limit of %s have the name %s",
                             text_count(NAMESAKES_MAX, "field").text, n->field->name);
        if ((parent != NULL && n->field->parent != parent) ||
            !field_answers_to(n->field, r->dotted_name))
            continue;
        if (*found != NULL && parent == NULL)
            return error_set(t->err, ERROR_INPUT, r->where, "Qualify it, as in NAME OF GROUP.",
                             "%s names the fields on both line %u and line %u", r->dotted_name,
                             n->field->where.line, (*found)->where.line);
        *found = n->field;
    }
    return true;
}

/* A field that has been read, in the same record and in no table. */
static const struct field *resolve(struct tree *t, const struct reference *r)
{
    const struct field *found;

    if (!look_back(t, r, t->record, NULL, &found))
        return NULL;
    if (found == NULL)
        error_fill(t->err, ERROR_INPUT, r->where,
                   "Check its spelling. A table whose count is kept outside the record needs a "
                   "plain OCCURS.",
                   "no field %s comes before this in the record", r->dotted_name);
    for (const struct field *f = found; f != NULL; f = f->parent) {
        if (f->is_table) {
            error_fill(t->err, ERROR_INPUT, r->where, "Name a field that occurs once.",
                       "%s is in the table %s, so it has many values", found->name, f->name);
            return NULL;
        }
    }
    return found;
}

static bool link_count(struct tree *t, struct field *table, const struct reference *r)
{
    const struct field *const count = resolve(t, r);

    table->depending_on = count;
    if (count == NULL)
        return false;
    if (count->digits == 0 || count->scale != 0)
        return error_set(t->err, ERROR_INPUT, r->where, "Name a field such as PIC S9(4) COMP.",
                         "%s is not a whole number, so it cannot count a table", count->name);
    return true;
}

static bool refuse_varying_view(const struct tree *t, const struct field *view)
{
    return error_set(t->err, ERROR_INPUT, view->where, "Describe each view as an 01 level.",
                     "neither %s nor what it redefines may hold OCCURS DEPENDING ON", view->name);
}

/* Records all describe the same bytes, and an outermost item may redefine one that is only in the
 * program. */
static bool link_view(struct tree *t, const struct open_item *parent, struct field *f,
                      const struct entry *e)
{
    const struct field *const previous = parent->last_child;
    const struct field *const first =
        previous != NULL && previous->redefines != NULL ? previous->redefines : previous;
    const struct field *named = NULL;

    if (starts_record(e->level)) {
        f->redefines = first;
        return true;
    }
    if (previous == NULL && parent == t->open)
        t->outer_name = e->redefines.dotted_name;
    if (e->redefines.dotted_name == NULL || (previous == NULL && parent == t->open))
        return true;
    if (first == t->builder.root->first_child && t->outer_name != NULL &&
        strcasecmp(e->redefines.dotted_name, t->outer_name) == 0)
        named = first;
    else if (first != NULL && !look_back(t, &e->redefines, first, parent->field, &named))
        return false;
    if (named == NULL)
        return error_set(t->err, ERROR_INPUT, e->redefines.where,
                         "Check the name and the level numbers: a redefinition comes right after "
                         "what it redefines.",
                         "%s is not the item before %s at its level", e->redefines.dotted_name,
                         f->name);
    f->redefines = first;
    return !parent->last_child_varies || refuse_varying_view(t, f);
}

static bool close_item(struct tree *t)
{
    const struct open_item *const item = &t->open[t->depth--];
    struct open_item *const parent = &t->open[t->depth];
    struct field *const f = item->field;
    uint8_t *const boundaries = t->boundaries.items;

    if (f->first_child == NULL) {
        if (!storage_describe(f, &item->entry, &item->clauses, t->err))
            return false;
        if (item->clauses.is_synchronized)
            boundaries[f->index] = storage_boundary(f);
    }
    boundaries[f->parent->index] = MAX(boundaries[f->parent->index], boundaries[f->index]);
    parent->last_child = f;
    parent->last_child_varies = item->varies;
    parent->varies |= item->varies;
    return !item->varies || f->redefines == NULL || starts_record(item->entry.level) ||
           refuse_varying_view(t, f);
}

static bool can_hold(unsigned outer_level, unsigned level)
{
    return !starts_record(level) && (starts_record(outer_level) || outer_level < level);
}

/* Closes the items that one of this level cannot be in. */
static bool close_items(struct tree *t, unsigned level)
{
    while (t->depth > 0 && !can_hold(t->open[t->depth].entry.level, level))
        if (!close_item(t))
            return false;
    return true;
}

static bool check_place(const struct tree *t, const struct open_item *parent, const struct entry *e)
{
    const size_t renamings = t->renamings.count;

    if (parent->entry.picture.class != PICTURE_NONE || parent->entry.level == LEVEL_INDEPENDENT)
        return error_set(t->err, ERROR_INPUT, e->where, "Check the level numbers of the two.",
                         "level %02u puts this item inside %s, which is elementary", e->level,
                         parent->field->name);
    if (starts_record(e->level) && t->record == t->builder.root && parent->last_child != NULL)
        return error_set(t->err, ERROR_INPUT, e->where, "Put an 01 level above them.",
                         "a record starts here, but the items before it are in none");
    if (!starts_record(e->level) && renamings > 0 &&
        t->renamings.items[renamings - 1].record == t->record)
        return error_set(t->err, ERROR_INPUT, e->where, "Move level 66 to the end of its record.",
                         "an item follows a level 66");
    if (e->stated.usage != USAGE_UNSTATED && parent->clauses.usage != USAGE_UNSTATED &&
        e->stated.usage != parent->clauses.usage)
        return error_set(t->err, ERROR_INPUT, e->where, "Remove the USAGE of the group.",
                         "the usage of this item contradicts that of the group it is in");
    return true;
}

static struct inherited inherit(const struct inherited *group, const struct inherited *own)
{
    return (struct inherited){
        .usage = own->usage != USAGE_UNSTATED ? own->usage : group->usage,
        .sign = own->sign != SIGN_NONE ? own->sign : group->sign,
        .is_synchronized = own->is_synchronized || group->is_synchronized,
    };
}

static bool add_item(struct tree *t, const struct entry *e)
{
    if (!close_items(t, e->level) || !check_place(t, &t->open[t->depth], e))
        return false;

    const struct open_item *const parent = &t->open[t->depth];
    const bool varies = e->depending_on.dotted_name != NULL;
    struct field *const f = layout_add(&t->builder, parent->field, e->name, e->where, t->err);

    if (f == NULL || !link_view(t, parent, f, e) || (varies && !link_count(t, f, &e->depending_on)))
        return false;
    f->index = (uint32_t)t->boundaries.count;
    *LIST_ADD(&t->boundaries) = 1;
    if (e->is_table) {
        f->is_table = true;
        f->occurs_min = e->occurs_min;
        f->occurs_max = e->occurs_max;
    }
    if (starts_record(e->level))
        t->record = f;
    remember_name(t, f);
    t->open[++t->depth] =
        (struct open_item){f, *e, inherit(&parent->clauses, &e->stated), .varies = varies};
    return true;
}

static bool add_renaming(struct tree *t, const struct entry *e)
{
    struct renaming r = {t->record, *e};

    if (e->renames.dotted_name == NULL)
        return error_set(t->err, ERROR_INPUT, e->where, "Check the level number.",
                         "an item of level 66 needs RENAMES");
    r.first = resolve(t, &e->renames);
    r.last = r.first != NULL && e->renames_through.dotted_name != NULL
                 ? resolve(t, &e->renames_through)
                 : r.first;
    *LIST_ADD(&t->renamings) = r;
    return r.last != NULL;
}

static bool place_renaming(struct tree *t, const struct renaming *r)
{
    const uint32_t end = r->last->offset + r->last->size_bytes;

    if (r->last->offset < r->first->offset || r->first == r->record)
        return error_set(t->err, ERROR_INPUT, r->entry.where, "Check the names after RENAMES.",
                         "a level 66 names items of its record, from the first to the last");

    struct field *const f =
        layout_add(&t->builder, r->record, r->entry.name, r->entry.where, t->err);
    if (f == NULL)
        return false;
    f->type = FIELD_TEXT;
    f->is_renaming = true;
    f->offset = r->first->offset;
    f->size_bytes = end - f->offset;
    return true;
}

static bool read_entries(struct tree *t, const token_list *words)
{
    struct token_cursor c = tokens_cursor(words, t->err);

    while (tokens_peek(&c)->kind != TOKEN_END) {
        struct entry e;

        if (tokens_accept_kind(&c, TOKEN_PERIOD)) /* As after a COPY that ends an entry. */
            continue;
        if (!entry_parse(&c, t->builder.arena, &e))
            return false;
        if (e.level != LEVEL_CONDITION &&
            !(e.level == LEVEL_RENAMES ? add_renaming(t, &e) : add_item(t, &e)))
            return false;
    }
    return close_items(t, LEVEL_RECORD);
}

static const struct layout *finish(struct tree *t)
{
    struct field *const root = t->builder.root;

    if (root->first_child == NULL) {
        error_fill(t->err, ERROR_INPUT, root->where,
                   "Name a file with entries such as 05 NAME PIC X(10).",
                   "the copybook describes no fields");
        return NULL;
    }
    if (!storage_place(root, t->boundaries.items, t->err))
        return NULL;
    for (size_t i = 0; i < t->renamings.count; i++)
        if (!place_renaming(t, &t->renamings.items[i]))
            return NULL;

    const bool is_lone_group = t->record == root->first_child && t->record->type == FIELD_GROUP;
    return layout_finish(&t->builder, is_lone_group ? layout_edit(t->record) : root, t->err);
}

static const char *file_stem(struct arena *arena, const char *path)
{
    const char *const base = path_base(path);
    const char *const dot = strrchr(base, '.');

    return arena_copy(
        arena, span_of(base, dot != NULL && dot != base ? (size_t)(dot - base) : strlen(base)));
}

const struct layout *copybook_parse(struct bundle *bundle, const struct source *source,
                                    struct error *err)
{
    struct tree t = {.err = err};
    token_list words = {0};

    t.builder = layout_begin(&bundle->arena, file_stem(&bundle->arena, source->path),
                             where_line(source->path, source->first_line, 1));
    t.record = t.open[0].field = t.builder.root;
    *LIST_ADD(&t.boundaries) = 1;

    const bool ok =
        copy_expand(bundle, source, &t.scratch, &words, err) && read_entries(&t, &words);
    const struct layout *const layout = ok ? finish(&t) : NULL;

    free(words.items);
    free(t.renamings.items);
    free(t.boundaries.items);
    map_free(&t.names);
    arena_free(&t.scratch);
    return layout;
}
