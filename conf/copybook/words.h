/* words.h - the words of COBOL that a copybook's readers must know by sight, in any letter case. */
#pragma once

#include "base/span.h"

#define LEVEL_RECORD 1
#define LEVEL_DEEPEST 49
#define LEVEL_RENAMES 66
#define LEVEL_INDEPENDENT 77
#define LEVEL_CONDITION 88

enum clause {
    CLAUSE_NONE,
    CLAUSE_BLANK,
    CLAUSE_JUSTIFIED,
    CLAUSE_OCCURS,
    CLAUSE_PICTURE,
    CLAUSE_REDEFINES,
    CLAUSE_RENAMES,
    CLAUSE_SIGN,
    CLAUSE_SYNCHRONIZED,
    CLAUSE_USAGE,
    CLAUSE_VALUE,
    CLAUSE_INERT,       /* It has no bearing on the layout. */
    CLAUSE_UNSUPPORTED, /* Another compiler's, or of no fixed size. */
};

/* Usages that are stored alike are one. */
enum usage {
    USAGE_UNSTATED,
    USAGE_DISPLAY,
    USAGE_NATIONAL,
    USAGE_DBCS,
    USAGE_PACKED,
    USAGE_BINARY,
    USAGE_SHORT_FLOAT,
    USAGE_LONG_FLOAT,
    USAGE_ADDRESS, /* Or an index. */
    USAGE_PROCEDURE_POINTER,
};

/* A word that can begin a clause. */
struct keyword {
    const char *text;
    enum clause clause;
    enum usage usage;
};

const struct keyword *word_keyword(struct span word); /* For any other word, one of CLAUSE_NONE. */
const char *word_nearest_keyword(const char *word);   /* Or NULL. */

bool word_is(struct span word, const char *text);
/* `choices` are separated by blanks. */
bool word_is_one_of(struct span word, const char *choices);
unsigned word_level(struct span word); /* 0 if it is no level number. */
bool word_is_name(struct span word);
/* Takes the next run of characters other than blanks off `rest`; empty at the end. */
struct span word_take(struct span *rest);
