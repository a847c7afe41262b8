/* inspect_fields.h - annotates the bytes of a record, a field at a time.
 *
 * This is the only way by which a record's bytes reach the output. A report gets those of a field
 * only if the field is FIELD_STRUCTURE and the view is trusted.
 */
#pragma once

#include "server/tools/inspect.h"

enum field_form {
    FORM_NUMBER,
    FORM_HEX,
    FORM_NAME,
    FORM_CLOCK,
    FORM_FUNCTION, /* A report names it if it is a DL/I function, wherever it is. */
    FORM_BYTES,    /* In hex and as text. */
};

enum field_trait { FIELD_STRUCTURE = 1, FIELD_UNCONFIRMED = 2 };

/* A size of 0 ends a table of these, which is in order of offset. */
struct field_shape {
    size_t at;
    size_t size;
    const char *name;
    enum field_form form;
    unsigned traits;
};

struct view {
    struct inspection *in;
    json_t *fields;
    struct span bytes; /* What offsets count in: the record, or an element's contents. */
    size_t done;       /* How many of those are annotated. */
    int depth;
    bool is_trusted;    /* The bytes were found to have the layout that is laid over them. */
    size_t *left_bytes; /* That this record may still show. */
};

/* The record's heading, and a view of it that adds to its "fields". */
json_t *view_record(struct view *v, struct inspection *in, struct span record, size_t *left_bytes);
struct view view_inside(const struct view *outer, struct span bytes);
static inline bool view_is_full(const struct view *v)
{
    return *v->left_bytes == 0;
}

/* Bytes before the field that have none are shown as not understood. A field that does not fit, or
 * that overlaps the one before, is left out. */
void view_field(struct view *v, struct field_shape f);
void view_fields(struct view *v, const struct field_shape *table);
void view_unknown_to(struct view *v, size_t end);
/* Something that was recognised at an offset. It covers no bytes, and quotes none. */
void view_landmark(struct view *v, size_t at, const char *format, ...) PRINTF(3, 4);
