#include "pipeline/format/avro/schema.h"

#include "conf/layout_builder.h"
#include "pipeline/format/avro/avro.h"
#include "pipeline/format/plan/names.h"

#include <ctype.h>

struct author {
    struct arena scratch;
    const struct output_options *options;
    const struct plans *plans;
    struct map type_names;
    struct buffer text;
};

/* Each field is written with a comma after it. */
static void begin_field(struct author *a, const char *name)
{
    buffer_printf(&a->text, "{\"name\":\"%s\",\"type\":", name);
}

static void begin_nullable(struct author *a, const char *name)
{
    begin_field(a, name);
    buffer_add_text(&a->text, "[\"null\",");
}

static void end_nullable(struct author *a)
{
    buffer_add_text(&a->text, "],\"default\":null},");
}

static void add_nullable(struct author *a, const char *name, const char *type)
{
    begin_nullable(a, name);
    buffer_add_text(&a->text, type);
    end_nullable(a);
}

/* A type is named by its path, so that it keeps its name when the layout gains others. */
static const char *begin_record(struct author *a, const char *outer, const char *name)
{
    const char *const type_name = name_made_distinct(
        &a->scratch, &a->type_names, arena_printf(&a->scratch, "%s_%s", outer, name));

    buffer_printf(&a->text, "{\"type\":\"record\",\"name\":\"%s\",\"fields\":[", type_name);
    return type_name;
}

static void end_record(struct author *a)
{
    a->text.size -= a->text.data[a->text.size - 1] == ',';
    buffer_add_text(&a->text, "]}");
}

static void add_value_type(struct author *a, const struct node *n)
{
    static const char *const names[] = {[AVRO_STRING] = "string",
                                        [AVRO_INT] = "int",
                                        [AVRO_LONG] = "long",
                                        [AVRO_DOUBLE] = "double"};
    const struct avro_type type = avro_type_of(n, a->options);

    if (type.kind == AVRO_DECIMAL)
        buffer_printf(&a->text,
                      "{\"type\":\"bytes\",\"logicalType\":\"decimal\",\"precision\":%u,"
                      "\"scale\":%u}",
                      type.precision, type.scale);
    else
        buffer_printf(&a->text, "\"%s\"", names[type.kind]);
    if (type.has_replacement)
        buffer_add_text(&a->text, ",\"string\"");
}

static void add_members(struct author *a, const struct node *object, const char *record,
                        struct map *taken);

static void add_type(struct author *a, const struct node *n, const char *outer, const char *name)
{
    if (n->kind == NODE_VALUE) {
        add_value_type(a, n);
    } else if (n->kind == NODE_ARRAY) {
        const bool holds_values = n->first_child->kind == NODE_VALUE;

        buffer_printf(&a->text, "{\"type\":\"array\",\"items\":%s",
                      holds_values ? "[\"null\"," : "");
        add_type(a, n->first_child, outer, name);
        buffer_add_text(&a->text, holds_values ? "]}" : "}");
    } else {
        add_members(a, n, begin_record(a, outer, name), NULL);
        end_record(a);
    }
}

/* `taken` is only for a record that has the members of two objects. */
static void add_members(struct author *a, const struct node *object, const char *record,
                        struct map *taken)
{
    for (const struct node *n = object->first_child; n != NULL; n = n->next_sibling) {
        if (n->kind == NODE_SPLICE) {
            add_members(a, n, record, taken);
        } else if (n->is_shown) {
            begin_nullable(a, taken != NULL ? name_made_distinct(&a->scratch, taken, n->name)
                                            : n->name);
            add_type(a, n, record, n->name);
            end_nullable(a);
        }
    }
}

static const char *add_image(struct author *a, const struct description *d, const char *outer,
                             const char *name)
{
    const struct plans *const plans = &a->plans[d->index];
    const char *const record = begin_record(a, outer, name);
    struct map taken = {0};

    add_members(a, plans->by_role[ROLE_IMAGE]->root, record, &taken);
    if (plans_stand_in(plans) != NULL)
        add_members(a, plans_stand_in(plans), record, &taken);
    end_record(a);
    map_free(&taken);
    return record;
}

static void add_ancestors(struct author *a, const struct description *d, enum section section,
                          const char *record)
{
    if (d == NULL)
        return;

    const struct plans *const plans = &a->plans[d->index];
    add_ancestors(a, d->parent, section, record);
    begin_nullable(a, plans->name);
    if (section == SECTION_PATH)
        add_image(a, d, record, plans->name);
    else
        add_type(a, plans->by_role[ROLE_KEY]->root, record, plans->name);
    end_nullable(a);
}

static void add_sections(struct author *a, const struct description *d, const char *record)
{
    const char *image = NULL;

    for (enum section s = 0; s < SECTION_COUNT; s++) {
        if (!avro_has_section(d, a->options, s))
            continue;
        begin_nullable(a, section_names[s]);
        if (section_is_of_ancestors(s)) {
            add_ancestors(a, d->parent, s, begin_record(a, record, section_names[s]));
            end_record(a);
        } else if (image == NULL) {
            image = add_image(a, d, record, "image");
        } else {
            buffer_printf(&a->text, "\"%s\"", image);
        }
        end_nullable(a);
    }
}

static void add_tags(struct author *a)
{
    struct map taken = {0};

    for (size_t i = 0; i < a->options->tag_count; i++) {
        const struct metadata_tag *const t = &a->options->tags[i];
        const char *const name =
            name_made_distinct(&a->scratch, &taken, layout_label(&a->scratch, t->name));

        if (avro_tag_is_nullable(t->tag)) {
            add_nullable(a, name, "\"string\"");
        } else {
            begin_field(a, name);
            buffer_add_text(&a->text, t->tag == TAG_SEQ ? "\"long\"}," : "\"string\"},");
        }
    }
    if (a->options->namespace_name != NULL)
        add_nullable(a, "namespace", "\"string\"");
    map_free(&taken);
}

/* Each part between dots must be a legal name. Letter case is kept, as in a Java package. */
static void add_namespace(struct buffer *text, const char *name)
{
    bool starts_part = true;

    buffer_add_text(text, "\"namespace\":\"");
    for (const uint8_t *c = (const uint8_t *)name; *c != '\0'; c++) {
        const bool ends_part = *c == '.' && !starts_part && c[1] != '\0';

        if (starts_part && isdigit(*c))
            buffer_add_byte(text, '_');
        buffer_add_byte(text, ends_part || isalnum(*c) ? *c : '_');
        starts_part = ends_part;
    }
    buffer_add_text(text, "\",");
}

static const char *record_name(struct author *a, const struct description *d)
{
    static const char *const reserved[] = {
        "null",   "boolean", "int",   "long", "float", "double", "bytes", "string",
        "record", "enum",    "array", "map",  "union", "fixed",  "error", "request"};
    const char *name = layout_label(&a->scratch, d->alias);

    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (strcmp(name, reserved[i]) == 0)
            name = arena_printf(&a->scratch, "%s_change", name);
    return name_made_distinct(&a->scratch, &a->type_names, name);
}

static void add_change(struct author *a, const struct description *d)
{
    const char *const record = record_name(a, d);

    buffer_printf(&a->text, "{\"type\":\"record\",\"name\":\"%s\",", record);
    if (a->options->namespace_name != NULL && a->options->namespace_name[0] != '\0')
        add_namespace(&a->text, a->options->namespace_name);
    buffer_add_text(&a->text, "\"fields\":[");
    add_tags(a);
    add_nullable(a, "late", "\"boolean\"");
    add_nullable(a, "cascade", "\"boolean\"");
    add_sections(a, d, record);
    add_nullable(a, "invalid", "{\"type\":\"map\",\"values\":\"string\"}");
    end_record(a);
}

const char *const *avro_schemas(struct arena *arena, const struct engine_conf *conf,
                                struct error *err)
{
    const char **const schemas = ARENA_ARRAY(arena, const char *, conf->description_count);
    struct author a = {.options = &conf->options};

    a.plans = plans_compile(&a.scratch, conf, true, err);
    for (size_t i = 0; a.plans != NULL && i < conf->description_count; i++) {
        a.text.size = 0;
        add_change(&a, &conf->descriptions[i]);
        schemas[i] = arena_copy(arena, buffer_span(&a.text));
    }
    buffer_free(&a.text);
    map_free(&a.type_names);
    arena_free(&a.scratch);
    return a.plans != NULL ? schemas : NULL;
}
