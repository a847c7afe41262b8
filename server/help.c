#include "server/help.h"

#define LINE_COLUMNS 80
#define OPTION_COLUMNS 28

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
    struct buffer help = {0};
    const size_t start = to->size;

    buffer_printf(to, "  --%s", o->name);
    if (o->value != NULL)
        buffer_printf(to, "=%s", o->value);
    if (to->size - start + 2 > OPTION_COLUMNS)
        buffer_printf(to, "\n%*s", OPTION_COLUMNS, "");
    else
        buffer_printf(to, "%*s", (int)(OPTION_COLUMNS - (to->size - start)), "");

    buffer_add_text(&help, o->help);
    if (o->preset != NULL)
        buffer_printf(&help, " Default: %s.", o->preset);
    add_wrapped(to, buffer_text(&help), OPTION_COLUMNS, OPTION_COLUMNS);
    buffer_free(&help);
}

void help_overview(struct buffer *to)
{
    buffer_add_text(to, "Weir delivers the committed changes in IMS logs, exactly once and in "
                        "order.\n\nUsage: weir COMMAND [FLAG]... [OPERAND]...\n\n");
    for (const struct command *const *c = commands; *c != NULL; c++)
        buffer_printf(to, "  %-16s %s\n", (*c)->name, (*c)->summary);
    buffer_add_text(to, "\n'weir COMMAND --help' tells more. The exit status is 0 when done, 1 for "
                        "bad\ninput, a refusal or a system fault, and 2 for wrong usage.\n");
}

void help_command(const struct command *command, struct buffer *to)
{
    const char *lead = "Usage:";

    for (const char *form = command->usage; *form != '\0'; lead = "   or:") {
        const size_t length = strcspn(form, "\n");

        buffer_printf(to, "%s weir %s %.*s\n", lead, command->name, (int)length, form);
        form += length + (form[length] == '\n');
    }
    buffer_add_byte(to, '\n');
    add_wrapped(to, command->details, 0, 0);
    for (const struct option_group *g = command->options; g->table != NULL; g++) {
        buffer_add_byte(to, '\n');
        for (const struct option *o = g->table; o->name != NULL; o++)
            add_option(to, o);
    }
}
