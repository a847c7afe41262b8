/* layout.h - the fields of a record, as a copybook or a DBD describes them.
 *
 * Ownership: a layout lives in its bundle, and never changes once it is built.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"

#define LAYOUT_BYTES_MAX (16 * MIB)
#define LAYOUT_FIELDS_MAX 1000000 /* With every table full. */
#define LAYOUT_DEPTH_MAX 50       /* COBOL has 49 levels. */
#define FIELD_DIGITS_MAX 31
#define FILLER_NAME "FILLER"

enum field_type {
    FIELD_GROUP,
    FIELD_TEXT,      /* PIC X, A and edited pictures. May hold shifts, in a mixed code page. */
    FIELD_NATIONAL,  /* UTF-16, big-endian. */
    FIELD_DBCS,      /* DISPLAY-1: double bytes without shifts. */
    FIELD_BYTES,     /* Shown in hex: a DBD's BINARY and the like, POINTER. */
    FIELD_ZONED,     /* With `is_national`, two bytes a digit and a sign. */
    FIELD_PACKED,    /* Has room for one digit more than an even `digits`. */
    FIELD_BINARY,    /* Big-endian, two's complement if signed; 1 to 8 bytes. */
    FIELD_HEX_FLOAT, /* COMP-1 and COMP-2. */
};

enum field_sign {
    SIGN_NONE,
    SIGN_TRAILING, /* Also that of any signed packed or binary field. */
    SIGN_LEADING,
    SIGN_TRAILING_SEPARATE,
    SIGN_LEADING_SEPARATE,
};

/* A view is shown only when the control field holds one of these byte strings. */
struct view_choice {
    const struct field *control;
    const struct span *values; /* Each as long as the control field. */
    size_t value_count;
};

struct field {
    const char *name; /* As written; "FILLER" if it has none. */
    /* Lower snake case, distinct among the members of its output object. NULL for a filler, which
     * is left out: its named children join the object around it. A filler table that has named
     * children does have a label, since they need an array to live in. */
    const char *label;
    const char *written_label; /* The same with the name as written: CUST-ID, CUST-ID_2. */
    struct where where;
    uint32_t index; /* In `layout.fields`. */
    enum field_type type;

    /* Of its first occurrence, from the start of the record, with every table full. In a record,
     * whatever follows a DEPENDING ON table lies earlier by the occurrences that are missing. */
    uint32_t offset;
    uint32_t size_bytes; /* Of one occurrence, with any slack between occurrences. */

    bool is_table;
    uint32_t occurs_min;
    uint32_t occurs_max;              /* 1 if it is no table. */
    const struct field *depending_on; /* Or NULL. */

    /* The first of the siblings that describe these same bytes, if this is a later one: by
     * REDEFINES, as a further 01 level, or as overlapping fields of a DBD. */
    const struct field *redefines;
    const struct view_choice *choice; /* DFSCASE; or NULL. */

    uint8_t digits; /* Of a number: stored digit positions, Ps not counted. */
    int8_t scale;   /* The value is the stored integer times 10^-scale. */
    enum field_sign sign;
    bool is_national;
    bool blank_when_zero;
    uint16_t ccsid; /* If the DBD gives this field its own; else 0. */

    /* A level 66 only names bytes again. It is in `layout.fields`, to be listed, but has no label
     * and is not among its parent's children. */
    bool is_renaming;

    const struct field *parent;
    const struct field *first_child;
    const struct field *next_sibling;
};

struct layout {
    const char *name; /* The lone 01 level's, else the file's or the segment's. */
    /* A group whose children are the members of an image. It is the lone 01 level if that is a
     * group; otherwise it stands for no item of the source, and `has_made_root` is set. */
    const struct field *root;
    bool has_made_root;
    const struct field *const *fields; /* In source order, the root first. */
    size_t field_count;
    uint32_t size_bytes; /* With every table full. */
};

bool field_is_filler(const struct field *f);
/* Its type for people: "group", "text", "signed packed(9,2)", with digits and scale. */
struct phrase field_type_name(const struct field *f);

enum path_style {
    PATH_OF_NAMES,  /* As written, fillers too: AUTH-KEY.AUTH-DATE */
    PATH_OF_LABELS, /* As in the output: auth_key.auth_date */
};

/* Appends its dotted path. The root is in no path but its own. */
void field_path(const struct field *f, enum path_style style, struct buffer *to);

/* Whether a name fits: FIELD, or GROUP.FIELD with any of the groups above it, outermost first.
 * Each part is a name or a label; letter case is ignored, and `-` is the same as `_`. */
bool field_answers_to(const struct field *f, const char *dotted_name);
/* The one field that answers to the name, or whose whole path it is. NULL, with the error set,
 * if there is none or several. */
const struct field *layout_find(const struct layout *layout, const char *dotted_name,
                                struct where at, struct error *err);
