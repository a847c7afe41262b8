/* entry.h - the syntax of one data description entry, from its level number to its period. */
#pragma once

#include "conf/copybook/picture.h"
#include "conf/copybook/tokens.h"
#include "conf/copybook/words.h"
#include "conf/layout.h"

#define ENTRY_NAME_BYTES_MAX 128

/* The name of another item. */
struct reference {
    const char *dotted_name; /* N OF REC is "REC.N". NULL if there is none. */
    struct where where;
};

/* The clauses that a group hands down to the items in it. */
struct inherited {
    enum usage usage;
    enum field_sign sign; /* SIGN_NONE without a SIGN clause. */
    bool is_synchronized;
};

struct entry {
    unsigned level;
    const char *name; /* NULL if it has none. */
    struct where where;
    struct picture picture;
    struct inherited stated;
    bool blank_when_zero;

    bool is_table;
    uint32_t occurs_min;
    uint32_t occurs_max;
    struct reference depending_on;

    struct reference redefines;
    struct reference renames;
    struct reference renames_through;
};

/* Its strings live in the arena. */
MUST_USE bool entry_parse(struct token_cursor *c, struct arena *arena, struct entry *entry);
