/* option.h - settings, each declared once in a table.
 *
 * Parsing, defaults, help and "did you mean" all walk the same table, and a default goes through
 * the same parser as a user's value.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "conf/word_list.h"

enum option_type {
    OPTION_FLAG,     /* bool */
    OPTION_TEXT,     /* const char * */
    OPTION_LIST,     /* word_list: it repeats */
    OPTION_NUMBER,   /* uint64_t */
    OPTION_LIMIT,    /* uint64_t: a number, or UINT64_MAX if it is not given */
    OPTION_SIZE,     /* uint64_t, in bytes */
    OPTION_DURATION, /* uint64_t, in microseconds */
    OPTION_ZONE,     /* int64_t, in microseconds */
    OPTION_CHOICE,   /* An enum: the place, from 1, among the words of `value` ("a|b|c") */
};

struct option {
    const char *name;  /* Without the dashes. NULL ends a table. */
    const char *value; /* What help calls its value. */
    enum option_type type;
    uint32_t offset;    /* Of the setting, in the struct that the table fills. */
    const char *preset; /* The default, or NULL to leave it zero. */
    const char *min;    /* Bounds for a number, size or duration; or NULL. */
    const char *max;
    uint32_t given_offset; /* Unless 0: that of a bool which says that the flag was given. */
    bool is_path;          /* Or, if `value` shows a '=', a name and a path. */
    const char *help;
};

/* A table, and where its struct lies within a larger one. A NULL table ends a list of these. */
struct option_group {
    const struct option *table;
    size_t offset;
};

/* For macros that list several groups. */
#define OPTION_GROUP(table, offset)                                                                \
    {                                                                                              \
        table, offset                                                                              \
    }

/* One flag as it was given. */
struct option_use {
    const struct option *option;
    const char *text;
};

/* Ownership: the texts stay the caller's, and settings point to them. */
struct arguments {
    LIST(struct option_use) uses;
    word_list operands;
};

const struct option *options_find(const struct option_group *groups, const char *name);
void options_offer(const struct option_group *groups, struct nearest *near); /* Each name. */
void options_preset(const struct option_group *groups, void *settings);
/* Sets the option of that name, and notes the use. `text` is NULL for a bare flag. */
MUST_USE bool options_set(const struct option_group *groups, void *settings, struct span name,
                          const char *text, struct arguments *arguments, struct error *err);
/* Takes --flag value, --flag=value and operands, in any order; "--" ends the flags. */
MUST_USE bool options_parse(const struct option_group *groups, void *settings,
                            const char *const *words, size_t word_count,
                            struct arguments *arguments, struct error *err);
void options_free(const struct option_group *groups, void *settings, struct arguments *arguments);

bool arguments_have(const struct arguments *arguments, const char *name);
