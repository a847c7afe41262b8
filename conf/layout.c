#include "conf/layout.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

bool field_is_filler(const struct field *f)
{
    return strcasecmp(f->name, FILLER_NAME) == 0;
}

struct phrase field_type_name(const struct field *f)
{
    static const char *const types[] = {
        [FIELD_GROUP] = "group",   [FIELD_TEXT] = "text",     [FIELD_NATIONAL] = "national",
        [FIELD_DBCS] = "dbcs",     [FIELD_BYTES] = "bytes",   [FIELD_ZONED] = "zoned",
        [FIELD_PACKED] = "packed", [FIELD_BINARY] = "binary", [FIELD_HEX_FLOAT] = "hex float",
    };
    static const char *const sign_places[] = {
        [SIGN_NONE] = "",
        [SIGN_TRAILING] = "",
        [SIGN_LEADING] = " leading",
        [SIGN_TRAILING_SEPARATE] = " trailing separate",
        [SIGN_LEADING_SEPARATE] = " leading separate",
    };
    char decimals[8] = "";
    struct phrase name;

    if (f->scale != 0)
        snprintf(decimals, sizeof decimals, ",%d", f->scale);
    if (f->is_renaming)
        snprintf(name.text, sizeof name.text, "renames");
    else if (f->type == FIELD_ZONED || f->type == FIELD_PACKED || f->type == FIELD_BINARY)
        snprintf(name.text, sizeof name.text, "%s%s%s(%u%s)%s",
                 f->sign != SIGN_NONE ? "signed " : "", f->is_national ? "national " : "",
                 types[f->type], f->digits, decimals, sign_places[f->sign]);
    else
        snprintf(name.text, sizeof name.text, "%s", types[f->type]);
    return name;
}

void field_path(const struct field *f, enum path_style style, struct buffer *to)
{
    const struct field *above = f->parent;

    while (style == PATH_OF_LABELS && above != NULL && above->label == NULL)
        above = above->parent;
    if (above != NULL && above->parent != NULL) {
        field_path(above, style, to);
        buffer_add_byte(to, '.');
    }
    buffer_add_text(to, style == PATH_OF_LABELS && f->label != NULL ? f->label : f->name);
}

static int folded(int letter)
{
    return letter == '-' ? '_' : tolower(letter);
}

static bool same_word(struct span word, const char *name)
{
    for (size_t i = 0; i < word.size; i++)
        if (folded(word.data[i]) != folded((uint8_t)name[i]))
            return false;
    return name[word.size] == '\0';
}

/* Takes the last part off `rest` if it names the field. */
static bool take_part(struct span *rest, const struct field *f)
{
    const uint8_t *const dot = memrchr(rest->data, '.', rest->size);
    const size_t kept = dot != NULL ? (size_t)(dot - rest->data) : 0;
    const struct span part = span_from(*rest, dot != NULL ? kept + 1 : 0);

    if (!same_word(part, f->name) && (f->label == NULL || !same_word(part, f->label)))
        return false;
    rest->size = kept;
    return true;
}

bool field_answers_to(const struct field *f, const char *dotted_name)
{
    struct span rest = span_of_text(dotted_name);

    if (!take_part(&rest, f))
        return false;
    for (f = f->parent; f != NULL && rest.size > 0; f = f->parent)
        take_part(&rest, f);
    return rest.size == 0;
}

static bool has_whole_path(const struct field *f, const char *dotted_name)
{
    struct buffer path = {0};

    field_path(f, PATH_OF_LABELS, &path);
    const bool same = same_word(buffer_span(&path), dotted_name);
    buffer_free(&path);
    return same;
}

static void explain_missing(const struct layout *layout, const char *dotted_name, struct where at,
                            struct error *err)
{
    const char *const dot = strrchr(dotted_name, '.');
    struct nearest nearest = {.word = dot != NULL ? dot + 1 : dotted_name};
    const struct field *best = NULL;
    struct buffer path = {0};

    for (size_t i = 1; i < layout->field_count; i++) {
        if (layout->fields[i]->is_renaming && field_answers_to(layout->fields[i], dotted_name)) {
            error_fill(err, ERROR_INPUT, at, "Name the fields that it renames.",
                       "%s is a level 66, which is not delivered", dotted_name);
            return;
        }
        if (layout->fields[i]->label != NULL)
            nearest_offer(&nearest, layout->fields[i]->name);
        if (nearest.best == layout->fields[i]->name)
            best = layout->fields[i];
    }
    error_fill(err, ERROR_INPUT, at, "weir check lists the fields.", "%s has no field %s",
               layout->name, dotted_name);
    if (best != NULL) {
        field_path(best, PATH_OF_NAMES, &path);
        error_hint(err, "Did you mean %s?", buffer_text(&path));
    }
    buffer_free(&path);
}

static void explain_ambiguous(const struct field *const found[2], const char *dotted_name,
                              struct where at, struct error *err)
{
    struct buffer paths = {0};

    field_path(found[0], PATH_OF_LABELS, &paths);
    buffer_add_text(&paths, " or ");
    field_path(found[1], PATH_OF_LABELS, &paths);
    error_fill(err, ERROR_INPUT, at, "", "%s names more than one field", dotted_name);
    error_hint(err, "Give its whole path, such as %s.", buffer_text(&paths));
    buffer_free(&paths);
}

const struct field *layout_find(const struct layout *layout, const char *dotted_name,
                                struct where at, struct error *err)
{
    const struct field *found[2] = {NULL, NULL};
    size_t count = 0;

    for (size_t i = 1; i < layout->field_count; i++) {
        const struct field *const f = layout->fields[i];

        if (f->label == NULL || !field_answers_to(f, dotted_name))
            continue;
        if (has_whole_path(f, dotted_name)) {
            found[0] = f;
            count = 1;
            break;
        }
        if (count < COUNT_OF(found))
            found[count] = f;
        count++;
    }
    if (count == 0)
        explain_missing(layout, dotted_name, at, err);
    if (count > 1)
        explain_ambiguous(found, dotted_name, at, err);
    return count == 1 ? found[0] : NULL;
}
