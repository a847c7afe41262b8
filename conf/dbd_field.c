/* A segment's FIELD statements, as a layout.
 *
 * Unlike a copybook's, these fields each say where they start: they may overlap, leave holes and
 * come in any order. A DFSCASE becomes a group around its fields.
 */
#include "conf/dbd_parser.h"

#include "conf/layout_builder.h"

#include <search.h>
#include <stdlib.h>

#define EXTERNAL_NAME_MAX 128

struct mapper {
    struct dbd_parser *p;
    struct segment *segment;
    struct layout_builder builder;
    struct map fields;  /* By external and by short name. */
    struct map dfsmaps; /* Both lead to a struct declaration. */
    struct map dfscases;
    /* The first array whose size varies. What lies behind it has no fixed start. */
    const struct field *dynamic_array;
    const struct field *furthest_start; /* Of the segment's own members that have a START. */
};

static uint32_t end_of(const struct field *f)
{
    return f->offset + f->size_bytes * f->occurs_max;
}

static struct span name_in(const struct operand *o)
{
    return span_of_text(operand_word(o)->text);
}

/* `*found` stays as it is if the statement lacks the keyword. */
static bool find_earlier(struct mapper *m, const struct statement *s, const char *keyword,
                         const struct field **found)
{
    const struct operand *const o = statement_get(s, keyword);

    if (o == NULL)
        return true;
    *found = map_get(&m->fields, name_in(o));
    return *found != NULL ||
           dbd_refuse(m->p, o->where, "Check the spelling, and define that field first.",
                      "%s names %.40s, which is no earlier field of segment %s", keyword,
                      operand_word(o)->text, m->segment->name);
}

static const struct field *case_group(struct mapper *m, const struct operand *name)
{
    struct declaration *const c = map_get(&m->dfscases, name_in(name));

    if (c == NULL) {
        error_fill(m->p->err, ERROR_INPUT, name->where, "Check the spelling.",
                   "CASENAME names %.40s, which is no DFSCASE of segment %s",
                   operand_word(name)->text, m->segment->name);
        return NULL;
    }
    if (c->group == NULL)
        c->group =
            layout_add(&m->builder, m->builder.root, dbd_keep(m->p, operand_word(name)->text),
                       c->statement->where, m->p->err);
    return c->group;
}

static bool read_optional(struct mapper *m, const struct statement *s, const char *keyword,
                          uint32_t min, uint32_t *number)
{
    const struct operand *const o = statement_get(s, keyword);

    return o == NULL || dbd_read_number(m->p, o, keyword, min, DBD_SEGMENT_BYTES_MAX, number);
}

static bool read_array(struct mapper *m, const struct statement *s, struct field *f)
{
    if (dbd_require(m->p, s, "MAXOCCURS") == NULL ||
        !read_optional(m, s, "MAXOCCURS", 1, &f->occurs_max) ||
        !find_earlier(m, s, "DEPENDSON", &f->depending_on))
        return false;
    f->is_table = true;
    f->occurs_min = 0;
    if (!read_optional(m, s, "MINOCCURS", 0, &f->occurs_min))
        return false;
    if (f->occurs_min > f->occurs_max || f->size_bytes % f->occurs_max != 0)
        return dbd_refuse(m->p, s->where,
                          "An array's BYTES counts all its elements, and MINOCCURS is at most "
                          "MAXOCCURS.",
                          "array %s cannot have %u to %u elements in %u bytes", f->name,
                          f->occurs_min, f->occurs_max, f->size_bytes);
    f->size_bytes /= f->occurs_max;
    if (f->depending_on == NULL)
        f->occurs_min = f->occurs_max;
    return true;
}

static bool check_start(struct mapper *m, const struct field *f, const struct field *array)
{
    return f == NULL || array == NULL || f->offset < end_of(array) ||
           dbd_refuse(m->p, f->where, "Place it with STARTAFTER.",
                      "%s has a fixed START, but lies after %s, whose size varies", f->name,
                      array->name);
}

static bool check_counter(struct mapper *m, const struct field *array)
{
    const struct field *const counter = array->depending_on;
    bool usable = counter->digits > 0 && counter->scale == 0 && end_of(counter) <= array->offset;

    for (const struct field *f = counter; f != NULL; f = f->parent)
        usable = usable && !f->is_table;
    if (m->dynamic_array == NULL)
        m->dynamic_array = array;
    if (!usable)
        return dbd_refuse(m->p, array->where,
                          "Name a whole number that lies before the array, and in no array.",
                          "%s cannot count the elements of %s", counter->name, array->name);
    return check_start(m, m->furthest_start, array);
}

static bool read_size(struct mapper *m, const struct statement *s, struct field *f)
{
    const char *const keyword = statement_get(s, "MAXBYTES") != NULL ? "MAXBYTES" : "BYTES";

    return dbd_require(m->p, s, keyword) != NULL &&
           read_optional(m, s, keyword, 1, &f->size_bytes) &&
           (!operand_is(statement_get(s, "DATATYPE"), "ARRAY") || read_array(m, s, f));
}

static bool read_offset(struct mapper *m, const struct statement *s, const struct field *holder,
                        struct field *f)
{
    const struct field *after = NULL;
    const struct field *redefined = NULL;
    uint32_t start = 0;
    uint32_t relative_start = 0;

    if (!read_optional(m, s, "START", 1, &start) ||
        !read_optional(m, s, "RELSTART", 1, &relative_start) ||
        !find_earlier(m, s, "STARTAFTER", &after) || !find_earlier(m, s, "REDEFINES", &redefined))
        return false;
    if (start != 0)
        f->offset = start - 1;
    else if (relative_start != 0)
        f->offset = holder->offset + relative_start - 1;
    else if (after != NULL)
        f->offset = end_of(after);
    else if (redefined != NULL)
        f->offset = redefined->offset;
    else
        return dbd_require(m->p, s, "START") != NULL;
    if (start != 0 && f->parent == m->builder.root &&
        (m->furthest_start == NULL || f->offset > m->furthest_start->offset))
        m->furthest_start = f;
    return start == 0 || check_start(m, f, m->dynamic_array);
}

static bool check_inside(struct mapper *m, const struct field *f, const struct field *holder)
{
    const uint32_t holder_end = holder->offset + holder->size_bytes;

    return (f->offset >= holder->offset && end_of(f) <= holder_end) ||
           dbd_refuse(m->p, f->where, "Check START, which counts from 1, and BYTES.",
                      "field %s takes bytes %u to %u, but %s has bytes %u to %u", f->name,
                      f->offset + 1, end_of(f), holder->name, holder->offset + 1, holder_end);
}

static bool read_key(struct mapper *m, const struct operand *name, const struct field *f)
{
    const struct operand *const sequence = operand_item(name, 1);
    const struct operand *const uniqueness = operand_item(name, 2);
    struct segment *const segment = m->segment;

    if (!dbd_check_choice(m->p, sequence, "field attribute", "SEQ") ||
        !dbd_check_choice(m->p, uniqueness, "kind of sequence field", "U M"))
        return false;
    if (sequence == NULL)
        return true;
    if (segment->key != NULL)
        return dbd_refuse(m->p, sequence->where, "Keep SEQ on one field only.",
                          "segment %s already has the sequence field %s", segment->name,
                          segment->key->name);
    segment->key = f;
    segment->key_is_unique = !operand_is(uniqueness, "M");
    segment->key_offset = f->offset;
    segment->key_bytes = end_of(f) - f->offset;
    return segment->key_bytes <= DBD_KEY_BYTES_MAX ||
           dbd_refuse(m->p, f->where, "Check its BYTES.",
                      "the sequence field %s has %u bytes, more than the limit of %d", f->name,
                      segment->key_bytes, DBD_KEY_BYTES_MAX);
}

/* System fields, and XML that is composed from other fields, are no bytes of the segment. */
static bool has_no_bytes(const struct statement *s)
{
    const struct operand *const name = statement_get(s, "NAME");
    const struct operand *const bytes = statement_get(s, "BYTES");

    return (name != NULL && operand_word(name)->text[0] == '/') ||
           (operand_is(statement_get(s, "DATATYPE"), "XML") &&
            (bytes == NULL || operand_is(bytes, "0")));
}

static bool holds_fields(const struct statement *s)
{
    const struct operand *const datatype = statement_get(s, "DATATYPE");

    return operand_is(datatype, "STRUCT") || operand_is(datatype, "ARRAY");
}

/* A field with its name and its parent. `*holder` is what must contain it: never a case. */
static struct field *begin_field(struct mapper *m, const struct statement *s,
                                 const struct field **holder)
{
    const struct operand *const external = statement_get(s, "EXTERNALNAME");
    const struct operand *const name = external != NULL ? external : dbd_require(m->p, s, "NAME");
    const struct operand *const case_name = statement_get(s, "CASENAME");

    *holder = m->builder.root;
    if (name == NULL || !find_earlier(m, s, "PARENT", holder))
        return NULL;
    if (name_in(name).size == 0 || name_in(name).size > EXTERNAL_NAME_MAX) {
        error_fill(m->p->err, ERROR_INPUT, name->where, "Correct the name.",
                   "a field's name must have 1 to %d characters", EXTERNAL_NAME_MAX);
        return NULL;
    }
    if ((*holder)->type != FIELD_GROUP) {
        error_fill(m->p->err, ERROR_INPUT, s->where, "Give it DATATYPE=STRUCT or DATATYPE=ARRAY.",
                   "the parent %s cannot hold fields", (*holder)->name);
        return NULL;
    }

    const struct field *const parent =
        case_name != NULL && *holder == m->builder.root ? case_group(m, case_name) : *holder;
    return parent == NULL
               ? NULL
               : layout_add(&m->builder, parent, dbd_keep(m->p, operand_word(name)->text), s->where,
                            m->p->err);
}

static bool add_field(struct mapper *m, const struct statement *s, const struct statement *marshal)
{
    const struct operand *const short_name = statement_get(s, "NAME");
    const struct field *holder;
    struct field *const f = begin_field(m, s, &holder);

    if (f == NULL || !read_size(m, s, f) || !read_offset(m, s, holder, f))
        return false;
    if (!check_inside(m, f, holder) || !read_key(m, short_name, f) ||
        (f->depending_on != NULL && !check_counter(m, f)) ||
        (!holds_fields(s) && !dbd_type_field(m->p, s, marshal, f)))
        return false;
    *map_slot(&m->fields, span_of_text(f->name)) = f;
    if (short_name != NULL && map_get(&m->fields, name_in(short_name)) == NULL)
        *map_slot(&m->fields, name_in(short_name)) = f;
    return true;
}

static bool add_fields(struct mapper *m, const struct statement *const *statements, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct statement *const s = statements[i];
        const bool has_marshal = i + 1 < count && statement_is(statements[i + 1], "DFSMARSH");

        if (statement_is(s, "DFSMARSH"))
            return dbd_refuse(m->p, s->where, "Put it right after the FIELD that it describes.",
                              "DFSMARSH does not follow a FIELD statement");
        if (!statement_is(s, "FIELD"))
            continue;
        i += has_marshal;
        if (!has_no_bytes(s) && !add_field(m, s, has_marshal ? statements[i] : NULL))
            return false;
    }
    return true;
}

/* Maps and cases may stand before or after the fields that they concern. */
static bool declare_cases(struct mapper *m, const struct statement *const *statements, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct statement *const s = statements[i];
        const bool is_map = statement_is(s, "DFSMAP");

        if (!is_map && !statement_is(s, "DFSCASE"))
            continue;

        const struct operand *const name = dbd_require(m->p, s, "NAME");
        if (name == NULL)
            return false;
        void **const slot = map_slot(is_map ? &m->dfsmaps : &m->dfscases, name_in(name));
        if (*slot != NULL)
            return dbd_refuse(m->p, name->where, "Rename one of them.",
                              "segment %s has two %s statements named %.40s", m->segment->name,
                              s->operation, operand_word(name)->text);
        *slot = ARENA_NEW(&m->p->scratch, struct declaration);
        ((struct declaration *)*slot)->statement = s;
    }
    return true;
}

static void enclose_children(struct field *group)
{
    uint32_t end = 0;

    group->offset = UINT32_MAX;
    for (const struct field *f = group->first_child; f != NULL; f = f->next_sibling) {
        group->offset = MIN(group->offset, f->offset);
        end = MAX(end, end_of(f));
    }
    group->size_bytes = end - group->offset;
}

static bool finish_cases(struct mapper *m, const struct statement *const *statements, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!statement_is(statements[i], "DFSCASE"))
            continue;

        const struct declaration *const c =
            map_get(&m->dfscases, name_in(statement_get(statements[i], "NAME")));
        const struct view_choice *const choice =
            dbd_read_case(m->p, m->segment, c->statement, &m->dfsmaps, &m->fields);
        if (choice == NULL)
            return false;
        if (c->group != NULL) {
            c->group->choice = choice;
            enclose_children(c->group);
        }
    }
    return true;
}

/* Fields that share any byte compare as equal. */
static int compare_places(const void *a, const void *b)
{
    const struct field *const x = a;
    const struct field *const y = b;

    return (x->offset >= end_of(y)) - (y->offset >= end_of(x));
}

static void keep_field(void *field)
{
    (void)field;
}

/* A field that overlaps an earlier sibling is a view of it. But `_raw` is none: it always fits,
 * and would hide that the others do not. */
static void link_views(const struct field *group, const struct field *raw)
{
    void *firsts = NULL; /* A tree of the siblings that are no views, and so never overlap. */

    for (const struct field *f = group->first_child; f != NULL; f = f->next_sibling) {
        if (f == raw)
            continue;

        const struct field *const *const first = tsearch(f, &firsts, compare_places);
        if (first == NULL)
            memory_exhausted();
        layout_edit(f)->redefines = *first != f ? *first : NULL;
        link_views(f, raw);
    }
    tdestroy(firsts, keep_field);
}

/* `_raw` has no index yet, and so comes first. */
static int compare_starts(const void *a, const void *b)
{
    const struct field *const x = *(const struct field *const *)a;
    const struct field *const y = *(const struct field *const *)b;

    return x->offset != y->offset ? (x->offset > y->offset) - (x->offset < y->offset)
                                  : (x->index > y->index) - (x->index < y->index);
}

/* In a layout, whatever is listed after an array of varying size moves with its end. */
static void order_by_offset(struct field *group)
{
    LIST(struct field *) children = {0};
    const struct field **link = &group->first_child;

    for (const struct field *f = group->first_child; f != NULL; f = f->next_sibling)
        *LIST_ADD(&children) = layout_edit(f);
    if (children.count > 1)
        qsort(children.items, children.count, sizeof *children.items, compare_starts);
    for (size_t i = 0; i < children.count; i++) {
        order_by_offset(children.items[i]);
        *link = children.items[i];
        link = &children.items[i]->next_sibling;
    }
    *link = NULL;
    free(children.items);
}

/* Marks the bytes that some field always shows. A case does not: its map may choose none. */
static void mark_shown(const struct field *f, uint32_t shift, uint32_t *reach)
{
    if (f->choice != NULL || (f->first_child == NULL && f->label == NULL))
        return;
    for (uint32_t i = 0; i < f->occurs_max; i++, shift += f->size_bytes) {
        const uint32_t start = f->offset + shift;

        if (f->first_child == NULL)
            reach[start] = MAX(reach[start], start + f->size_bytes);
        for (const struct field *child = f->first_child; child != NULL; child = child->next_sibling)
            mark_shown(child, shift, reach);
    }
}

static bool shows_every_byte(const struct segment *segment, const struct layout *layout)
{
    /* By offset, where the longest field that starts there ends. */
    uint32_t *const reach = NEW_ARRAY(uint32_t, segment->max_bytes + 1);
    uint32_t shown = segment->is_variable ? SIZE_FIELD_BYTES : 0;

    for (const struct field *f = layout->root->first_child; f != NULL; f = f->next_sibling)
        mark_shown(f, 0, reach);
    for (uint32_t offset = 0; offset <= shown; offset++)
        shown = MAX(shown, reach[offset]);
    free(reach);
    return shown == segment->max_bytes;
}

static bool add_raw(struct mapper *m)
{
    const struct field *const root = m->builder.root;
    struct field *const raw = layout_add(&m->builder, root, "_raw", root->where, m->p->err);

    if (raw == NULL)
        return false;
    raw->type = FIELD_BYTES;
    raw->size_bytes = root->size_bytes;
    m->segment->raw = raw;
    return true;
}

static const struct layout *finish_layout(struct mapper *m)
{
    struct field *const root = m->builder.root;
    /* Finishing a first time holds the tables to the limits before they are walked. */
    const struct layout *const draft = layout_finish(&m->builder, root, m->p->err);

    if (draft == NULL || (!shows_every_byte(m->segment, draft) && !add_raw(m)))
        return NULL;
    for (size_t i = 1; i < draft->field_count; i++)
        if (draft->fields[i]->type == FIELD_GROUP && draft->fields[i]->first_child == NULL)
            layout_edit(draft->fields[i])->type = FIELD_BYTES;
    if (m->dynamic_array != NULL)
        order_by_offset(root);
    link_views(root, m->segment->raw);
    return layout_finish(&m->builder, root, m->p->err);
}

bool dbd_lay_out(struct dbd_parser *p, struct segment *segment,
                 const struct statement *const *statements, size_t count)
{
    struct mapper m = {p, segment, layout_begin(p->arena, segment->name, segment->where)};

    m.builder.root->size_bytes = segment->max_bytes;
    if (declare_cases(&m, statements, count) && add_fields(&m, statements, count) &&
        finish_cases(&m, statements, count))
        segment->layout = finish_layout(&m);
    map_free(&m.fields);
    map_free(&m.dfsmaps);
    map_free(&m.dfscases);
    return segment->layout != NULL;
}
