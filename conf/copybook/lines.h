/* lines.h - COBOL's reference format: which part of each line is code.
 *
 * The compiler reads columns 8 to 72, with a mark for comments in column 7. Copybooks that have
 * left the host may have lost either margin, or gained tabs or a title, and nothing in them says
 * so. Each margin is therefore judged by what stands in it.
 *
 * Invariant: text that would change the layout if it were code is never dropped on a guess. It is
 *            read as code where only that reading is valid, and refused where both are.
 */
#pragma once

#include "conf/bundle.h"

struct code_line {
    struct span text;   /* No tabs, no comment, and no blanks at either end. Never empty. */
    struct where where; /* Of its first character, with a tab stop every 8 columns. */
    bool continues;     /* It goes on with the last word or literal of the line before. */
};

typedef LIST(struct code_line) code_line_list;

/* Appends the lines that hold code, whose texts live as long as the source and `scratch`.
 * `in_entry` tells that the source is copied into the middle of an entry. */
MUST_USE bool lines_read(const struct source *source, bool in_entry, bool quiet,
                         struct arena *scratch, code_line_list *lines, struct error *err);
