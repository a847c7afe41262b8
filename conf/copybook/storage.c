#include "conf/copybook/storage.h"

#define BINARY_DIGITS_MAX 18
#define HALFWORD_DIGITS_MAX 4
#define FULLWORD_DIGITS_MAX 9
#define HALFWORD 2
#define FULLWORD 4
#define DOUBLEWORD 8

static bool refuse(const struct field *f, const char *fault, const char *hint, struct error *err)
{
    return error_set(err, ERROR_INPUT, f->where, hint, "%s %s", f->name, fault);
}

static bool refuse_usage(const struct field *f, struct error *err)
{
    return refuse(f, "has a picture that does not go with its usage",
                  "Check its USAGE, and that of the groups it is in.", err);
}

static bool takes_picture(enum usage usage)
{
    return usage != USAGE_SHORT_FLOAT && usage != USAGE_LONG_FLOAT && usage != USAGE_ADDRESS &&
           usage != USAGE_PROCEDURE_POINTER;
}

static void describe_word(struct field *f, enum usage usage)
{
    const bool is_float = usage == USAGE_SHORT_FLOAT || usage == USAGE_LONG_FLOAT;
    const bool is_long = usage == USAGE_LONG_FLOAT || usage == USAGE_PROCEDURE_POINTER;

    f->type = is_float ? FIELD_HEX_FLOAT : FIELD_BYTES;
    f->size_bytes = is_long ? DOUBLEWORD : FULLWORD;
}

static void describe_zoned(struct field *f, const struct inherited *clauses)
{
    f->type = FIELD_ZONED;
    f->is_national = clauses->usage == USAGE_NATIONAL;
    if (f->sign != SIGN_NONE && clauses->sign != SIGN_NONE)
        f->sign = clauses->sign;

    const bool is_separate = f->sign == SIGN_LEADING_SEPARATE || f->sign == SIGN_TRAILING_SEPARATE;
    f->size_bytes = (uint32_t)(f->digits + is_separate) * (f->is_national ? 2 : 1);
}

static bool describe_number(struct field *f, const struct picture *picture,
                            const struct inherited *clauses, struct error *err)
{
    f->digits = (uint8_t)picture->positions;
    f->scale = picture->scale;
    f->sign = picture->is_signed ? SIGN_TRAILING : SIGN_NONE;
    if (clauses->usage == USAGE_DBCS)
        return refuse_usage(f, err);
    if (clauses->usage == USAGE_PACKED) {
        f->type = FIELD_PACKED;
        f->size_bytes = f->digits / 2U + 1;
    } else if (clauses->usage == USAGE_BINARY) {
        f->type = FIELD_BINARY;
        f->size_bytes = f->digits <= HALFWORD_DIGITS_MAX   ? HALFWORD
                        : f->digits <= FULLWORD_DIGITS_MAX ? FULLWORD
                                                           : DOUBLEWORD;
    } else {
        describe_zoned(f, clauses);
    }
    if (f->type == FIELD_BINARY && f->digits > BINARY_DIGITS_MAX)
        return refuse(f, "is binary with more than the limit of 18 digits",
                      "Check whether it should be COMP-3.", err);
    if (f->is_national && (f->sign == SIGN_LEADING || f->sign == SIGN_TRAILING))
        return refuse(f, "is a signed national number with no separate sign",
                      "Add SIGN LEADING SEPARATE or SIGN TRAILING SEPARATE.", err);
    return true;
}

/* FIELD_GROUP if the two do not go together. */
static enum field_type character_type(enum picture_class class, enum usage usage)
{
    const bool is_wide = class == PICTURE_NATIONAL || class == PICTURE_DBCS;

    switch (usage) {
    case USAGE_UNSTATED:
        return !is_wide ? FIELD_TEXT : class == PICTURE_DBCS ? FIELD_DBCS : FIELD_NATIONAL;
    case USAGE_DISPLAY:
        return is_wide ? FIELD_GROUP : FIELD_TEXT;
    case USAGE_NATIONAL:
        return class == PICTURE_TEXT || class == PICTURE_DBCS ? FIELD_GROUP : FIELD_NATIONAL;
    case USAGE_DBCS:
        return is_wide ? FIELD_DBCS : FIELD_GROUP;
    default:
        return FIELD_GROUP;
    }
}

static bool describe_characters(struct field *f, const struct picture *picture, enum usage usage,
                                struct error *err)
{
    f->type = character_type(picture->class, usage);

    const uint64_t size = picture->positions * (f->type == FIELD_TEXT ? 1 : 2);
    f->size_bytes = (uint32_t)size;
    return f->type == FIELD_GROUP ? refuse_usage(f, err) : layout_check_end(f, size, err);
}

static bool describe_type(struct field *f, const struct picture *picture,
                          const struct inherited *clauses, struct error *err)
{
    if (!takes_picture(clauses->usage)) {
        describe_word(f, clauses->usage);
        return picture->class == PICTURE_NONE || refuse_usage(f, err);
    }
    if (picture->class == PICTURE_NONE)
        return refuse(f, "has neither a picture nor items in it",
                      "Give it a PIC clause, or check the level number of the next entry.", err);
    if (picture->class == PICTURE_NUMERIC)
        return describe_number(f, picture, clauses, err);
    return describe_characters(f, picture, clauses->usage, err);
}

bool storage_describe(struct field *f, const struct entry *entry, const struct inherited *clauses,
                      struct error *err)
{
    if (!describe_type(f, &entry->picture, clauses, err))
        return false;
    if (entry->stated.sign != SIGN_NONE && (f->type != FIELD_ZONED || f->sign == SIGN_NONE))
        return refuse(f, "has a SIGN clause, but is not a signed DISPLAY or NATIONAL number",
                      "Start its picture with S, or remove the clause.", err);
    f->blank_when_zero = entry->blank_when_zero && f->type == FIELD_ZONED;
    return true;
}

/* Even a doubleword integer goes on a fullword; only COMP-2 asks for more. */
uint8_t storage_boundary(const struct field *f)
{
    if (f->type == FIELD_HEX_FLOAT)
        return (uint8_t)f->size_bytes;
    if (f->type == FIELD_BINARY || f->type == FIELD_BYTES)
        return (uint8_t)MIN(f->size_bytes, FULLWORD);
    return 1;
}

struct placer {
    const uint8_t *boundaries;
    struct error *err;
};

static uint64_t end_of(const struct field *f)
{
    return f->offset + (uint64_t)f->size_bytes * f->occurs_max;
}

static uint32_t slack_before(const struct placer *p, const struct field *f, uint32_t offset)
{
    while (f->first_child != NULL)
        f = f->first_child;

    const uint32_t boundary = p->boundaries[f->index];
    return ROUND_UP(offset, boundary) - offset;
}

/* Slack bytes follow the elementary item before them, and count in the groups that it ends. */
static void add_slack_after(struct field *f, uint32_t slack_bytes)
{
    while (f != NULL && f->first_child != NULL && !f->is_table && f->redefines == NULL) {
        f->size_bytes += slack_bytes;
        f = layout_edit(f->first_child);
        while (f->next_sibling != NULL)
            f = layout_edit(f->next_sibling);
    }
}

static bool place(const struct placer *p, struct field *f, uint32_t offset);

static bool place_children(const struct placer *p, struct field *group)
{
    struct field *previous = NULL;
    uint32_t end = group->offset;

    for (struct field *f = layout_edit(group->first_child); f != NULL;
         previous = f, f = layout_edit(f->next_sibling)) {
        const uint32_t start = f->redefines != NULL ? f->redefines->offset : end;
        const uint32_t slack_bytes = slack_before(p, f, start);

        if (slack_bytes > 0 && f->redefines != NULL)
            return refuse(f, "is SYNCHRONIZED, but what it redefines is not on its boundary",
                          "The compiler adds no slack bytes there. Remove SYNC.", p->err);
        if (slack_bytes > 0)
            add_slack_after(previous, slack_bytes);
        if (!place(p, f, start + slack_bytes))
            return false;
        end = MAX(end, (uint32_t)end_of(f));
    }
    group->size_bytes = end - group->offset;
    return true;
}

static bool place(const struct placer *p, struct field *f, uint32_t offset)
{
    const uint32_t boundary = p->boundaries[f->index];

    f->offset = offset;
    if (f->first_child != NULL && !place_children(p, f))
        return false;
    if (f->is_table) /* So that every occurrence is aligned like the first. */
        f->size_bytes = ROUND_UP(f->size_bytes, boundary);
    return layout_check_end(f, end_of(f), p->err);
}

bool storage_place(struct field *root, const uint8_t *boundaries, struct error *err)
{
    return place(&(struct placer){boundaries, err}, root, 0);
}
