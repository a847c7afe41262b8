/* assembler.h - macro calls, as the assembler reads them from 80-column cards.
 *
 * assembler_next() finds a statement's operation. The caller then takes its operands, or leaves
 * them: those of a title need not be well formed.
 *
 * Ownership: statements live in the arena that the reader was given.
 */
#pragma once

#include "conf/bundle.h"

#define ASSEMBLER_NESTING_MAX 16
#define ASSEMBLER_VALUES_MAX 1000000 /* In a whole source. */

/* Nothing, a word, a string, a list, or a word with a list attached, as in DECIMAL(9,2). */
struct operand {
    struct where where;
    const char *keyword; /* In upper case; NULL for a positional operand or an item of a list. */
    const char *text;    /* A word in upper case, a string without its quotes, or "". */
    /* The same for a word whose letter case matters: as written, unless its keyword is in lower
     * case too, which shows that the whole statement was folded. */
    const char *literal;
    bool has_symbol; /* It holds a variable symbol, such as &SYSDATE. */
    const struct operand *first_item;
    const struct operand *next;
};

struct statement {
    struct where where;
    const char *operation; /* In upper case. */
    bool is_prose;         /* It is one line with no equals sign. */
    const struct operand *operands;
};

struct assembler;

struct assembler *assembler_open(const struct source *source, struct arena *arena, bool quiet);
void assembler_close(struct assembler *a);
/* NULL at the end of the source. */
struct statement *assembler_next(struct assembler *a);
MUST_USE bool assembler_operands(struct assembler *a, struct statement *s, struct error *err);
/* What to tell someone whose continuation mark is not where it belongs. */
const char *assembler_continuation_hint(const struct assembler *a);

/* The keyword's operand; NULL if it is absent or empty, which mean the same. */
const struct operand *statement_get(const struct statement *s, const char *keyword);

static inline bool operand_is_list(const struct operand *o)
{
    return o->text[0] == '\0' && o->first_item != NULL;
}

/* X and (X) mean the same: a word is its own item 0. NULL for an absent or empty item. */
const struct operand *operand_item(const struct operand *o, size_t index);
/* The first word, inside however many parentheses. */
const struct operand *operand_word(const struct operand *o);
bool operand_is(const struct operand *o, const char *word); /* Accepts NULL. */
