/* A DFSCASE, as the value that its DFSMAP's control field must hold. */
#include "conf/dbd_parser.h"

#include <sodium.h>

static const void *look_up(struct dbd_parser *p, const struct statement *s, const char *keyword,
                           const struct map *names, const char *kind)
{
    const struct operand *const o = dbd_require(p, s, keyword);

    if (o == NULL)
        return NULL;

    const void *const found = map_get(names, span_of_text(operand_word(o)->text));
    if (found == NULL)
        error_fill(p->err, ERROR_INPUT, o->where, "Check the spelling.",
                   "%s names %.40s, which is no %s of this segment", keyword, operand_word(o)->text,
                   kind);
    return found;
}

static bool encode_hex(const char *text, struct buffer *to)
{
    const size_t size = strlen(text) / 2;

    return sodium_hex2bin(buffer_extend(to, size), size, text, strlen(text), NULL, NULL, NULL) == 0;
}

static bool encode_text(const char *text, const struct segment *segment,
                        const struct field *control, struct buffer *to)
{
    const uint16_t inherited = segment->ccsid != 0 ? segment->ccsid : CCSID_DEFAULT;
    const uint16_t own = control->type == FIELD_NATIONAL ? CCSID_UTF16_BE : control->ccsid;
    const uint16_t ccsid = own != 0 ? own : inherited;
    bool ok = codepage_from_utf8(ccsid, span_of_text(text), to);

    while (ok && to->size < control->size_bytes)
        ok = codepage_from_utf8(ccsid, span_of_text(" "), to);
    return ok;
}

static bool check_control(struct dbd_parser *p, const struct statement *dfsmap,
                          const struct field *control)
{
    if (control->size_bytes > DBD_KEY_BYTES_MAX)
        return dbd_refuse(p, dfsmap->where, "Name a shorter field in DEPENDINGON.",
                          "the control field %s is longer than the limit of %d bytes",
                          control->name, DBD_KEY_BYTES_MAX);
    for (const struct field *f = control; f != NULL; f = f->parent)
        if (f->is_table)
            return dbd_refuse(p, dfsmap->where, "Name a field that occurs once in DEPENDINGON.",
                              "the control field %s is part of an array", control->name);
    return true;
}

static bool read_id(struct dbd_parser *p, const struct segment *segment,
                    const struct statement *dfscase, const struct field *control,
                    struct span *value)
{
    const struct operand *const type = statement_get(dfscase, "CASEIDTYPE");
    const struct operand *const id = dbd_require(p, dfscase, "CASEID");
    struct buffer bytes = {0};

    if (id == NULL || !dbd_check_choice(p, type, "CASEIDTYPE", "C X"))
        return false;

    const char *const text = operand_word(id)->literal;
    const bool encoded = operand_is(type, "X") ? encode_hex(text, &bytes)
                                               : encode_text(text, segment, control, &bytes);
    *value = span_of(arena_copy(p->arena, buffer_span(&bytes)), bytes.size);
    buffer_free(&bytes);
    return (encoded && value->size == control->size_bytes) ||
           dbd_refuse(p, id->where,
                      "Give text that fits the field or, with CASEIDTYPE=X, two hex digits a byte.",
                      "CASEID is no value of the control field %s, which has %s", control->name,
                      text_count(control->size_bytes, "byte").text);
}

const struct view_choice *dbd_read_case(struct dbd_parser *p, const struct segment *segment,
                                        const struct statement *dfscase, const struct map *dfsmaps,
                                        const struct map *fields)
{
    const struct declaration *const dfsmap = look_up(p, dfscase, "MAPNAME", dfsmaps, "DFSMAP");
    const struct field *const control =
        dfsmap != NULL ? look_up(p, dfsmap->statement, "DEPENDINGON", fields, "field") : NULL;
    struct span *const value = ARENA_NEW(p->arena, struct span);

    if (control == NULL || !check_control(p, dfsmap->statement, control) ||
        !read_id(p, segment, dfscase, control, value))
        return NULL;

    struct view_choice *const choice = ARENA_NEW(p->arena, struct view_choice);
    *choice = (struct view_choice){control, value, 1};
    return choice;
}
