/* Man pages, in the macros of man(7). */
#include "server/help.h"

#include <ctype.h>
#include <stdlib.h>

/* Left alone, these would be typeset as hyphens and curly quotes, which cannot be pasted. */
static void add_escaped(struct buffer *to, struct span text)
{
    static const char *const escapes[UINT8_MAX + 1] = {
        ['\\'] = "\\e", ['-'] = "\\-", ['\''] = "\\(aq", ['`'] = "\\(ga", ['"'] = "\\(dq",
    };

    for (size_t i = 0; i < text.size; i++)
        if (escapes[text.data[i]] != NULL)
            buffer_add_text(to, escapes[text.data[i]]);
        else
            buffer_add_byte(to, text.data[i]);
}

static const struct help_markup markup = {add_escaped, "\\fB", "\\fR"};

static void add_line(struct buffer *to, struct span text)
{
    if (text.size > 0 && text.data[0] == '.') /* It would be taken for a request. */
        buffer_add_text(to, "\\&");
    help_add_prose(to, &markup, text);
    buffer_add_byte(to, '\n');
}

static void add_paragraphs(struct buffer *to, const char *heading, const char *text)
{
    struct span paragraph;

    buffer_printf(to, ".SH %s\n", heading);
    while (help_next_line(&text, &paragraph)) {
        add_line(to, paragraph);
        buffer_add_text(to, *text != '\0' ? ".PP\n" : "");
    }
}

static void add_named(struct buffer *to, const char *before, const char *name, const char *after)
{
    buffer_add_text(to, before);
    add_escaped(to, span_of_text(name));
    buffer_add_text(to, after);
}

static void add_title(struct buffer *to, const char *page, const char *summary)
{
    buffer_add_text(to, ".TH ");
    for (const char *c = page; *c != '\0'; c++)
        buffer_add_byte(to, (uint8_t)toupper((uint8_t)*c));
    buffer_add_text(to,
                    " 1 \"\" \"Weir " WEIR_VERSION "\" \"Weir Manual\"\n.nr HY 0\n.nh\n.ad l\n");
    add_named(to, ".SH NAME\n", page, " \\- ");
    add_named(to, "", summary, "\n");
}

static void add_option(struct buffer *to, const struct option *o)
{
    char *const meaning = help_meaning(o, true);

    add_named(to, ".TP\n\\fB\\-\\-", o->name, "\\fR");
    if (o->value != NULL)
        add_named(to, "=\\fI", o->value, "\\fR");
    buffer_add_byte(to, '\n');
    add_line(to, span_of_text(meaning));
    free(meaning);
}

static void add_verb(struct buffer *to, const struct command *command)
{
    char *const page = memory_printf("weir-%s", command->name);
    struct span form;

    add_title(to, page, command->summary);
    free(page);
    buffer_add_text(to, ".SH SYNOPSIS\n");
    for (const char *rest = command->usage; help_next_line(&rest, &form);) {
        add_named(to, ".SY \"weir ", command->name, "\"\n");
        add_line(to, form);
        buffer_add_text(to, ".YS\n");
    }
    add_paragraphs(to, "DESCRIPTION", command->details);
    if (command->options->table != NULL)
        buffer_add_text(to, ".SH OPTIONS\n");
    for (const struct option_group *g = command->options; g->table != NULL; g++)
        for (const struct option *o = g->table; o->name != NULL; o++)
            add_option(to, o);
    buffer_add_text(to, ".SH SEE ALSO\n.BR weir (1)\n");
}

static void add_overview(struct buffer *to)
{
    add_title(to, "weir", "change data capture for IBM IMS");
    add_paragraphs(to, "SYNOPSIS", "weir " HELP_USAGE "\nweir [COMMAND] --help\nweir --version");
    add_paragraphs(to, "DESCRIPTION", HELP_PURPOSE "\n" HELP_SYNTAX);
    buffer_add_text(to, ".SH COMMANDS\n");
    for (const struct command *const *c = commands; *c != NULL; c++) {
        add_named(to, ".TP\n.BR weir\\-", (*c)->name, " (1)\n");
        add_line(to, span_of_text((*c)->summary));
    }
    add_paragraphs(to, "EXIT STATUS", HELP_STATUS);
    /* `make install` puts its own folder in the place of this one. */
    add_paragraphs(to, "SEE ALSO",
                   "The manual and the examples are in /usr/share/doc/weir. Start with "
                   "docs/tutorial.md.");
}

void help_man(const struct command *command, struct buffer *to)
{
    if (command != NULL)
        add_verb(to, command);
    else
        add_overview(to);
}
