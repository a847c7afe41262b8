/* dbd_parser.h - what the parts of the DBD parser share.
 *
 * Ownership: statements go when the parse ends, so whatever a DBD keeps of them is copied.
 */
#pragma once

#include "conf/assembler.h"
#include "conf/dbd.h"

struct dbd_parser {
    struct arena *arena; /* The bundle's. */
    struct arena scratch;
    bool quiet;
    struct error *err;
};

/* False, with the error set. */
#define dbd_refuse(p, at, ...) error_set((p)->err, ERROR_INPUT, at, __VA_ARGS__)
#define dbd_warn(p, ...) ((p)->quiet ? (void)0 : report_warning(__VA_ARGS__))

static inline const char *dbd_keep(struct dbd_parser *p, const char *text)
{
    return arena_copy(p->arena, span_of_text(text));
}

static inline bool statement_is(const struct statement *s, const char *operation)
{
    return strcmp(s->operation, operation) == 0;
}

/* dbd_source.c */

typedef LIST(const struct statement *) statement_list;

/* Appends the statements from DBD up to, but without, DBDGEN: at least one. */
MUST_USE bool dbd_read_statements(struct dbd_parser *p, const struct source *source,
                                  statement_list *statements);
/* NULL, with the error set, if the statement lacks the keyword. */
const struct operand *dbd_require(struct dbd_parser *p, const struct statement *s,
                                  const char *keyword);
/* These read the operand's first word. `what` names it in a message. */
MUST_USE bool dbd_read_name(struct dbd_parser *p, const struct operand *o, const char **name);
MUST_USE bool dbd_read_number(struct dbd_parser *p, const struct operand *o, const char *what,
                              uint32_t min, uint32_t max, uint32_t *number);
/* `choices` are separated by blanks. A NULL operand passes. */
MUST_USE bool dbd_check_choice(struct dbd_parser *p, const struct operand *o, const char *what,
                               const char *choices);

/* dbd_exit.c: EXIT= */

MUST_USE bool dbd_read_exits(struct dbd_parser *p, const struct operand *value,
                             const struct capture_exit **exits, size_t *count);

/* dbd_type.c */

/* The CCSID that ENCODING= names, or 0 for a name that Weir does not know. */
uint16_t dbd_encoding(const struct operand *encoding);
/* Sets the type of a field whose size is known. `marshal` is its DFSMARSH statement, or NULL. */
MUST_USE bool dbd_type_field(struct dbd_parser *p, const struct statement *field,
                             const struct statement *marshal, struct field *f);

/* dbd_field.c */

/* Gives the segment its layout and key, from the statements between its SEGM and the next. */
MUST_USE bool dbd_lay_out(struct dbd_parser *p, struct segment *segment,
                          const struct statement *const *statements, size_t count);

/* dbd_map.c */

/* A DFSMAP or a DFSCASE. */
struct declaration {
    const struct statement *statement;
    struct field *group; /* Of a case: made along with its first field. */
};

/* The maps lead from names to declarations, and to fields. NULL on error. */
const struct view_choice *dbd_read_case(struct dbd_parser *p, const struct segment *segment,
                                        const struct statement *dfscase, const struct map *dfsmaps,
                                        const struct map *fields);
