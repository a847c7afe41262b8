#include "server/help.h"

#include <ctype.h>
#include <stdlib.h>

#define LINE_COLUMNS 80
#define OPTION_COLUMNS 28

bool help_next_line(const char **text, struct span *line)
{
    if (**text == '\0')
        return false;
    *line = span_of(*text, strcspn(*text, "\n"));
    *text += line->size + ((*text)[line->size] == '\n');
    return true;
}

char *help_meaning(const struct option *option, bool with_bounds)
{
    struct buffer text = {0};

    buffer_add_text(&text, option->help);
    if (with_bounds && option->min != NULL && option->max != NULL)
        buffer_printf(&text, " From %s to %s.", option->min, option->max);
    else if (with_bounds && option->min != NULL)
        buffer_printf(&text, " At least %s.", option->min);
    else if (with_bounds && option->max != NULL)
        buffer_printf(&text, " At most %s.", option->max);
    if (option->preset != NULL)
        buffer_printf(&text, " Default: %s.", option->preset);
    return buffer_text(&text);
}

/* Of the flag that the text starts with, or 0. */
static size_t flag_length(const uint8_t *text, size_t size)
{
    size_t length = 0;

    if (size >= 2 && memcmp(text, "--", 2) == 0)
        while (length < size && (text[length] == '-' || isalnum(text[length])))
            length++;
    return length;
}

void help_add_prose(struct buffer *to, const struct help_markup *markup, struct span text)
{
    for (size_t at = 0; at < text.size;) {
        const size_t length = flag_length(text.data + at, text.size - at);
        const struct span piece = span_of(text.data + at, MAX(length, (size_t)1));

        buffer_add_text(to, length > 0 ? markup->before_flag : "");
        markup->add_escaped(to, piece);
        buffer_add_text(to, length > 0 ? markup->after_flag : "");
        at += piece.size;
    }
}

/* Continues a line that has reached `column`, wrapping to `indent`. */
static void add_wrapped(struct buffer *to, const char *text, size_t column, size_t indent)
{
    while (*text != '\0') {
        const size_t length = strcspn(text, " \n");

        if (column > indent && column + 1 + length > LINE_COLUMNS) {
            buffer_printf(to, "\n%*s", (int)indent, "");
            column = indent;
        } else if (column > indent) {
            buffer_add_byte(to, ' ');
            column++;
        }
        buffer_add(to, span_of(text, length));
        column += length;
        text += length;
        if (*text == '\n') {
            buffer_add_text(to, "\n\n");
            column = 0;
        }
        text += *text != '\0';
    }
    buffer_add_byte(to, '\n');
}

static void add_option(struct buffer *to, const struct option *o)
{
    char *const meaning = help_meaning(o, false);
    const size_t start = to->size;

    buffer_printf(to, "  --%s", o->name);
    if (o->value != NULL)
        buffer_printf(to, "=%s", o->value);
    if (to->size - start + 2 > OPTION_COLUMNS)
        buffer_printf(to, "\n%*s", OPTION_COLUMNS, "");
    else
        buffer_printf(to, "%*s", (int)(OPTION_COLUMNS - (to->size - start)), "");
    add_wrapped(to, meaning, OPTION_COLUMNS, OPTION_COLUMNS);
    free(meaning);
}

static void add_overview(struct buffer *to)
{
    buffer_add_text(to, HELP_PURPOSE "\n\nUsage: weir " HELP_USAGE "\n\n");
    for (const struct command *const *c = commands; *c != NULL; c++)
        buffer_printf(to, "  %-16s %s\n", (*c)->name, (*c)->summary);
    buffer_add_byte(to, '\n');
    add_wrapped(to, "'weir COMMAND --help' tells more. " HELP_STATUS, 0, 0);
}

/* server/completion.bash reads the commands and flags from this layout. */
void help_text(const struct command *command, struct buffer *to)
{
    if (command == NULL) {
        add_overview(to);
        return;
    }

    const char *lead = "Usage:";
    struct span form;

    for (const char *rest = command->usage; help_next_line(&rest, &form); lead = "   or:")
        buffer_printf(to, "%s weir %s %.*s\n", lead, command->name, SPAN_ARGS(form));
    buffer_add_byte(to, '\n');
    add_wrapped(to, command->details, 0, 0);
    for (const struct option_group *g = command->options; g->table != NULL; g++) {
        buffer_add_byte(to, '\n');
        for (const struct option *o = g->table; o->name != NULL; o++)
            add_option(to, o);
    }
}
