#include "server/tools/check_resolution.h"

#include "base/map.h"

#include <jansson.h>

struct resolution {
    struct map written; /* Each side's records, by unqualified name. */
    struct map read;
    struct buffer path;
    struct buffer *obstacle;
};

static const char *text_of(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name)) ?: "";
}

static struct span unqualified(const char *name)
{
    const char *const dot = strrchr(name, '.');

    return span_of_text(dot != NULL ? dot + 1 : name);
}

static void list_records(json_t *schema, struct map *records)
{
    const char *key;
    json_t *part;
    size_t i;

    if (strcmp(text_of(schema, "type"), "record") == 0)
        *map_slot(records, unqualified(text_of(schema, "name"))) = schema;
    json_array_foreach (schema, i, part)
        list_records(part, records);
    json_object_foreach (schema, key, part)
        list_records(part, records);
}

static const json_t *defined(const struct map *records, const json_t *schema)
{
    const json_t *const record =
        json_is_string(schema) ? map_get(records, unqualified(json_string_value(schema))) : NULL;

    return record != NULL ? record : schema;
}

static const char *type_of(const json_t *schema)
{
    return json_is_string(schema) ? json_string_value(schema) : text_of(schema, "type");
}

static bool is_decimal(const json_t *schema)
{
    return strcmp(text_of(schema, "logicalType"), "decimal") == 0;
}

static bool agree_on(const json_t *a, const json_t *b, const char *name)
{
    return json_integer_value(json_object_get(a, name)) ==
           json_integer_value(json_object_get(b, name));
}

static bool is_promoted(const char *from, const char *to)
{
    static const char *const promotions[][2] = {
        {"int", "long"},    {"int", "float"},    {"int", "double"},   {"long", "float"},
        {"long", "double"}, {"float", "double"}, {"string", "bytes"}, {"bytes", "string"},
    };

    for (size_t i = 0; i < COUNT_OF(promotions); i++)
        if (strcmp(from, promotions[i][0]) == 0 && strcmp(to, promotions[i][1]) == 0)
            return true;
    return false;
}

/* The bytes of a decimal could be read as a string, or at another scale, but not as its value. */
static bool matches(const json_t *w, const json_t *r)
{
    if (is_decimal(w) || is_decimal(r))
        return is_decimal(w) && is_decimal(r) && agree_on(w, r, "scale") &&
               agree_on(w, r, "precision");
    if (strcmp(type_of(w), type_of(r)) != 0)
        return is_promoted(type_of(w), type_of(r));
    return span_equal(unqualified(text_of(w, "name")), unqualified(text_of(r, "name")));
}

static void add_type(struct buffer *to, const json_t *schema)
{
    if (json_is_array(schema)) /* Of null and one other. */
        schema = json_array_get(schema, json_array_size(schema) - 1);
    if (is_decimal(schema))
        buffer_printf(to, "decimal(%d,%d)",
                      (int)json_integer_value(json_object_get(schema, "precision")),
                      (int)json_integer_value(json_object_get(schema, "scale")));
    else
        buffer_add_text(to, json_string_value(json_object_get(schema, "name")) ?: type_of(schema));
}

static bool refuse_types(struct resolution *s, const json_t *w, const json_t *r)
{
    buffer_printf(s->obstacle, "%s: ", s->path.size > 0 ? buffer_text(&s->path) : "the record");
    add_type(s->obstacle, w);
    buffer_add_text(s->obstacle, " cannot be read as ");
    add_type(s->obstacle, r);
    return false;
}

static bool resolve(struct resolution *s, const json_t *w, const json_t *r);

static bool resolve_field(struct resolution *s, const json_t *w, const json_t *r)
{
    if (w != NULL)
        return resolve(s, json_object_get(w, "type"), json_object_get(r, "type"));
    if (json_object_get(r, "default") != NULL)
        return true;
    buffer_printf(s->obstacle, "%s: it is not written, and has no default", buffer_text(&s->path));
    return false;
}

static bool resolve_record(struct resolution *s, const json_t *w, const json_t *r)
{
    const size_t path_bytes = s->path.size;
    struct map written = {0};
    bool ok = true;
    json_t *field;
    size_t i;

    json_array_foreach (json_object_get(w, "fields"), i, field)
        *map_slot(&written, span_of_text(text_of(field, "name"))) = field;
    json_array_foreach (json_object_get(r, "fields"), i, field) {
        const char *const name = text_of(field, "name");

        buffer_printf(&s->path, path_bytes > 0 ? ".%s" : "%s", name);
        ok = ok && resolve_field(s, map_get(&written, span_of_text(name)), field);
        s->path.size = path_bytes;
    }
    map_free(&written);
    return ok;
}

static bool resolve(struct resolution *s, const json_t *w, const json_t *r)
{
    const json_t *branch;
    size_t i;

    w = defined(&s->written, w);
    r = defined(&s->read, r);
    json_array_foreach (w, i, branch)
        if (!resolve(s, branch, r))
            return false;
    if (json_is_array(w))
        return true;
    json_array_foreach (r, i, branch)
        if (matches(w, defined(&s->read, branch)))
            return resolve(s, w, branch);
    if (json_is_array(r) || !matches(w, r))
        return refuse_types(s, w, r);
    if (strcmp(type_of(w), "record") == 0)
        return resolve_record(s, w, r);

    const char *const inner = strcmp(type_of(w), "array") == 0 ? "items" : "values";
    return json_object_get(w, inner) == NULL ||
           resolve(s, json_object_get(w, inner), json_object_get(r, inner));
}

bool resolution_succeeds(const char *writer, const char *reader, struct buffer *obstacle)
{
    json_t *const w = json_loads(writer, 0, NULL);
    json_t *const r = json_loads(reader, 0, NULL);
    struct resolution s = {.obstacle = obstacle};

    if (w == NULL || r == NULL)
        memory_exhausted();
    list_records(w, &s.written);
    list_records(r, &s.read);

    const bool ok = resolve(&s, w, r);
    buffer_free(&s.path);
    map_free(&s.read);
    map_free(&s.written);
    json_decref(r);
    json_decref(w);
    return ok;
}
