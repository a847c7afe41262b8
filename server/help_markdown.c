/* The reference of the manual, docs/commands.md, as GitHub's Markdown. */
#include "server/agent/settings.h"
#include "server/help.h"

#include <stdlib.h>

#define REPEATED_HELP_MAX 60

static void add_escaping(struct buffer *to, struct span text, const char *special)
{
    for (size_t i = 0; i < text.size; i++) {
        if (strchr(special, text.data[i]) != NULL)
            buffer_add_byte(to, '\\');
        buffer_add_byte(to, text.data[i]);
    }
}

static void add_escaped(struct buffer *to, struct span text)
{
    add_escaping(to, text, "\\|*<");
}

static const struct help_markup markup = {add_escaped, "`", "`"};

static void add_paragraphs(struct buffer *to, const char *text)
{
    struct span paragraph;

    while (help_next_line(&text, &paragraph)) {
        buffer_add_byte(to, '\n');
        help_add_prose(to, &markup, paragraph);
        buffer_add_byte(to, '\n');
    }
}

static void end_row(struct buffer *to, const char *last_cell)
{
    buffer_add_text(to, " | ");
    help_add_prose(to, &markup, span_of_text(last_cell));
    buffer_add_text(to, " |\n");
}

static void add_option(struct buffer *to, const struct option *o)
{
    char *const meaning = help_meaning(o, true);

    buffer_printf(to, "| `--%s", o->name);
    if (o->value != NULL) {
        buffer_add_byte(to, '=');
        add_escaping(to, span_of_text(o->value), "|"); /* It ends a cell even inside code. */
    }
    buffer_add_byte(to, '`');
    end_row(to, meaning);
    free(meaning);
}

static void add_names(struct buffer *to, const struct option *table, const char *prefix)
{
    for (const struct option *o = table; o->name != NULL; o++)
        buffer_printf(to, "%s`%s%s`", o == table ? "" : ", ", prefix, o->name);
}

static const struct command *first_to_take(const struct option *table)
{
    for (const struct command *const *c = commands; *c != NULL; c++)
        for (const struct option_group *g = (*c)->options; g->table != NULL; g++)
            if (g->table == table)
                return *c;
    return NULL;
}

static bool is_long(const struct option *table)
{
    return table[0].name != NULL &&
           (table[1].name != NULL || strlen(table[0].help) > REPEATED_HELP_MAX);
}

/* Among the other commands, a long table that they share is spelt out only once. */
static void add_table(struct buffer *to, const struct command *command, const struct option *table,
                      bool is_alone)
{
    const struct command *const first = first_to_take(table);

    if (is_alone || first == command || !is_long(table)) {
        for (const struct option *o = table; o->name != NULL; o++)
            add_option(to, o);
        return;
    }
    buffer_add_text(to, "| ");
    add_names(to, table, "--");
    buffer_printf(to, " | As for [%s](#%s). |\n", first->name, first->name);
}

static void add_verb(struct buffer *to, const struct command *command, bool is_alone)
{
    struct span form;

    buffer_printf(to, "## %s\n\n```\n", command->name);
    for (const char *rest = command->usage; help_next_line(&rest, &form);)
        buffer_printf(to, "weir %s %.*s\n", command->name, SPAN_ARGS(form));
    buffer_add_text(to, "```\n");
    add_paragraphs(to, command->details);
    if (command->options->table != NULL)
        buffer_add_text(to, "\n| Flag | Meaning |\n|---|---|\n");
    for (const struct option_group *g = command->options; g->table != NULL; g++)
        add_table(to, command, g->table, is_alone);
}

static void add_cab_section(struct buffer *to, const char *place, const char *verb,
                            const struct option_group *groups)
{
    buffer_printf(to, "| %s | [%s](#%s) | ", place, verb, verb);
    for (const struct option_group *g = groups; g->table != NULL; g++) {
        buffer_add_text(to, g == groups ? "" : ", ");
        add_names(to, g->table, "");
    }
    buffer_add_text(to, " |\n");
}

static void add_cab(struct buffer *to)
{
    buffer_add_text(to, "## Settings in a cab\n\n"
                        "A setting has the name, the value and the default of its flag. "
                        "[Stored formats](formats.md#the-cab-version-1) gives the syntax, and the "
                        "settings that have no flag.\n\n"
                        "| Where | Set by | Settings |\n|---|---|---|\n");
    add_cab_section(to, "At the top", "create", agent_entry_groups);
    add_cab_section(to, "`source 'NAME'`", "create", source_entry_groups);
    add_cab_section(to, "`engine 'NAME'`", "add", engine_entry_groups);
}

static void add_reference(struct buffer *to)
{
    buffer_add_text(to, "<!-- Written by `make reference`, from the tables in server/. -->\n"
                        "# Commands\n\n```\nweir " HELP_USAGE "\n"
                        "weir [COMMAND] --help[=man|markdown]\nweir --version\n```\n");
    add_paragraphs(to, HELP_SYNTAX "\n" HELP_STATUS);
    buffer_add_text(to, "\n| Command | Does |\n|---|---|\n");
    for (const struct command *const *c = commands; *c != NULL; c++) {
        buffer_printf(to, "| [%s](#%s)", (*c)->name, (*c)->name);
        end_row(to, (*c)->summary);
    }
    for (const struct command *const *c = commands; *c != NULL; c++) {
        buffer_add_byte(to, '\n');
        add_verb(to, *c, false);
    }
    buffer_add_byte(to, '\n');
    add_cab(to);
}

void help_markdown(const struct command *command, struct buffer *to)
{
    if (command != NULL)
        add_verb(to, command, true);
    else
        add_reference(to);
}
