/* help.h - what --help prints, from the tables of commands and options: as text, as a man page,
 * or as the reference of the manual. */
#pragma once

#include "server/commands.h"

/* Appends the page of that command or, for NULL, of the whole program. */
typedef void help_writer(const struct command *command, struct buffer *to);

help_writer help_text, help_man, help_markdown;

/* What the three have in common. */
#define HELP_PURPOSE "Weir delivers the committed changes in IMS logs, exactly once and in order."
#define HELP_USAGE "COMMAND [FLAG]... [OPERAND]..."
#define HELP_SYNTAX                                                                                \
    "Flags and operands come in any order, and a lone -- ends the flags. A value follows its "     \
    "flag after a blank or an equals sign. A SIZE is written as 4096, 64K, 256M or 2G, and a "     \
    "DURATION as 10ms, 30s, 15m, 1h or 7d."
#define HELP_STATUS                                                                                \
    "The exit status is 0 when done, 1 for bad input, a refusal or a system fault, and 2 for "     \
    "wrong usage."

/* Takes the next form of a usage, or paragraph of the details. False at the end. */
bool help_next_line(const char **text, struct span *line);
/* What the option does, then its default. The caller frees it. */
char *help_meaning(const struct option *option, bool with_bounds);

struct help_markup {
    void (*add_escaped)(struct buffer *to, struct span text);
    const char *before_flag;
    const char *after_flag;
};

/* Sets off the flags that the text mentions. */
void help_add_prose(struct buffer *to, const struct help_markup *markup, struct span text);
