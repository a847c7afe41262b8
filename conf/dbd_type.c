/* How a FIELD's bytes are read: from TYPE, which DATATYPE outranks, which DFSMARSH outranks.
 *
 * IMS holds a field to little of this. So one whose size does not suit its type is no error: it
 * is shown in hex, which loses nothing and guesses nothing.
 */
#include "conf/dbd_parser.h"

#include <ctype.h>
#include <strings.h>

#define DATATYPES                                                                                  \
    "CHAR BINARY BIT BYTE UBYTE SHORT USHORT INT UINT LONG ULONG FLOAT DOUBLE DECIMAL DATE TIME "  \
    "TIMESTAMP ARRAY STRUCT XML OTHER"

/* By every name that TYPE, DATATYPE or INTERNALTYPECONVERTER has for it. Any other is bytes. */
static const struct storage {
    const char *name;
    enum field_type type;
    uint8_t size_bytes; /* 0 for any. */
    bool is_signed;
} storages[] = {
    {"C", FIELD_TEXT},
    {"CHAR", FIELD_TEXT},
    {"P", FIELD_PACKED, 0, true},
    {"DECIMAL", FIELD_PACKED, 0, true},
    {"PACKEDDECIMAL", FIELD_PACKED, 0, true},
    {"ZONEDDECIMAL", FIELD_ZONED, 0, true},
    {"BIT", FIELD_BINARY, 1},
    {"BYTE", FIELD_BINARY, 1, true},
    {"UBYTE", FIELD_BINARY, 1},
    {"H", FIELD_BINARY, 2, true},
    {"SHORT", FIELD_BINARY, 2, true},
    {"USHORT", FIELD_BINARY, 2},
    {"F", FIELD_BINARY, 4, true},
    {"INT", FIELD_BINARY, 4, true},
    {"UINT", FIELD_BINARY, 4},
    {"LONG", FIELD_BINARY, 8, true},
    {"ULONG", FIELD_BINARY, 8},
    {"DATE", FIELD_BINARY, 8, true},
    {"TIME", FIELD_BINARY, 8, true},
    {"TIMESTAMP", FIELD_BINARY, 8, true},
    {"FLOAT", FIELD_HEX_FLOAT, 4},
    {"DOUBLE", FIELD_HEX_FLOAT, 8},
};

static const struct storage plain_bytes = {"BINARY", FIELD_BYTES};
static const struct storage scaled_binary = {"BINARY", FIELD_BINARY, 0, true};

uint16_t dbd_encoding(const struct operand *encoding)
{
    const char *name = operand_word(encoding)->text;
    uint64_t ccsid;

    if (strcasecmp(name, "UTF-16") == 0 || strcasecmp(name, "UTF-16BE") == 0)
        return CCSID_UTF16_BE;
    if (strncasecmp(name, "CP", 2) == 0 || strncasecmp(name, "IBM", 3) == 0)
        while (isalpha((unsigned char)*name) || *name == '-')
            name++;
    return text_to_number(span_of_text(name), 10, &ccsid) && ccsid <= UINT16_MAX ? (uint16_t)ccsid
                                                                                 : 0;
}

static const struct storage *storage_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(storages); i++)
        if (strcmp(storages[i].name, name) == 0)
            return &storages[i];
    return &plain_bytes;
}

static const struct storage *choose_storage(const struct statement *field,
                                            const struct statement *marshal)
{
    const struct operand *const converter = statement_get(marshal, "INTERNALTYPECONVERTER");
    const struct operand *const datatype = statement_get(field, "DATATYPE");
    const struct operand *const type = datatype != NULL ? datatype : statement_get(field, "TYPE");
    const struct storage *const declared =
        storage_named(type != NULL ? operand_word(type)->text : "C");

    if (statement_get(marshal, "USERTYPECONVERTER") != NULL)
        return &plain_bytes; /* Only the site's Java class knows. */
    if (operand_is(converter, "BINARY") && operand_is(datatype, "DECIMAL"))
        return &scaled_binary;
    if (operand_is(converter, "BINARY") && declared->type == FIELD_BINARY)
        return declared;
    if (converter != NULL)
        return storage_named(operand_word(converter)->text);

    const bool is_time = operand_is(datatype, "DATE") || operand_is(datatype, "TIME") ||
                         operand_is(datatype, "TIMESTAMP");
    return is_time && statement_get(marshal, "PATTERN") != NULL ? storage_named("CHAR") : declared;
}

/* Leaves `digits` 0 if the field states none. */
static bool read_precision(struct dbd_parser *p, const struct operand *datatype, struct field *f)
{
    uint32_t digits = 0;
    uint32_t scale = 0;

    if (!operand_is(datatype, "DECIMAL") || operand_word(datatype)->first_item == NULL)
        return true;

    const struct operand *const first = operand_word(datatype)->first_item;
    if (!dbd_read_number(p, first, "precision", 1, UINT8_MAX, &digits) ||
        (first->next != NULL &&
         !dbd_read_number(p, first->next, "scale", 0, FIELD_DIGITS_MAX, &scale)))
        return false;
    f->digits = (uint8_t)digits;
    f->scale = (int8_t)scale;
    return true;
}

/* Settles the digits of a number by its size. False if that cannot hold what was declared. */
static bool fit_digits(struct field *f)
{
    static const uint8_t signed_digits[] = {0, 3, 5, 7, 10, 12, 15, 17, 19};
    static const uint8_t unsigned_digits[] = {0, 3, 5, 8, 10, 13, 15, 17, 20};

    if (f->type == FIELD_BINARY) {
        if (f->size_bytes > sizeof(uint64_t))
            return false;
        if (f->digits == 0)
            f->digits = (f->sign != SIGN_NONE ? signed_digits : unsigned_digits)[f->size_bytes];
        return f->digits <= FIELD_DIGITS_MAX;
    }

    const uint32_t room = f->type == FIELD_PACKED ? 2 * f->size_bytes - 1 : f->size_bytes;
    if (room > FIELD_DIGITS_MAX || f->digits > room)
        return false;
    if (f->type == FIELD_ZONED || f->digits == 0 || f->digits != room - 1)
        f->digits = (uint8_t)room;
    return true;
}

static void show_in_hex(struct field *f)
{
    f->type = FIELD_BYTES;
    f->digits = 0;
    f->scale = 0;
    f->sign = SIGN_NONE;
}

static void set_encoding(struct dbd_parser *p, const struct operand *encoding, struct field *f)
{
    const uint16_t ccsid = dbd_encoding(encoding);
    struct error ignored;

    if (ccsid == CCSID_UTF16_BE && f->size_bytes % 2 == 0) {
        f->type = FIELD_NATIONAL;
    } else if (ccsid != 0 && codepage_get(ccsid, &ignored) != NULL) {
        f->ccsid = ccsid;
    } else {
        dbd_warn(p, encoding->where, "%s is shown in hex: Weir cannot read it as %.40s", f->name,
                 operand_word(encoding)->text);
        show_in_hex(f);
    }
}

static bool check_words(struct dbd_parser *p, const struct statement *field,
                        const struct statement *marshal)
{
    return dbd_check_choice(p, statement_get(field, "TYPE"), "TYPE", "C X P F H") &&
           dbd_check_choice(p, statement_get(field, "DATATYPE"), "DATATYPE", DATATYPES) &&
           dbd_check_choice(p, statement_get(marshal, "INTERNALTYPECONVERTER"), "converter",
                            "PACKEDDECIMAL ZONEDDECIMAL XML_CLOB BLOB CLOB " DATATYPES) &&
           dbd_check_choice(p, statement_get(marshal, "ISSIGNED"), "ISSIGNED", "Y N");
}

bool dbd_type_field(struct dbd_parser *p, const struct statement *field,
                    const struct statement *marshal, struct field *f)
{
    static const struct statement no_marshal = {.operation = "DFSMARSH"};

    if (marshal == NULL)
        marshal = &no_marshal;
    if (!check_words(p, field, marshal))
        return false;

    const struct storage *const storage = choose_storage(field, marshal);
    const bool is_number = storage->type == FIELD_ZONED || storage->type == FIELD_PACKED ||
                           storage->type == FIELD_BINARY;
    const struct operand *const encoding = statement_get(marshal, "ENCODING");

    f->type = storage->type;
    if (storage->is_signed && !operand_is(statement_get(marshal, "ISSIGNED"), "N"))
        f->sign = SIGN_TRAILING;
    if (is_number && !read_precision(p, statement_get(field, "DATATYPE"), f))
        return false;
    if ((storage->size_bytes != 0 && storage->size_bytes != f->size_bytes) ||
        (is_number && !fit_digits(f))) {
        dbd_warn(p, f->where, "%s is shown in hex: BYTES=%u does not suit its type, %s", f->name,
                 f->size_bytes, storage->name);
        show_in_hex(f);
    }
    if (f->type == FIELD_TEXT && encoding != NULL)
        set_encoding(p, encoding, f);
    return true;
}
