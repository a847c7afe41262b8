#include "server/mistake.h"

#include "base/text.h"

#include <stdlib.h>
#include <strings.h>

/* What other programs call it. Some are a slip away from a command that does something else. */
static const struct {
    const char *word;
    const char *meant;
} synonyms[] = {
    {"status", "display"}, {"show", "display"}, {"list", "display"},      {"init", "create"},
    {"delete", "remove"},  {"serve", "run"},    {"version", "--version"}, {"-v", "--version"},
};

static const char *command_meant(const char *word)
{
    struct nearest near = {.word = word};

    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (strcasecmp(word, synonyms[i].word) == 0)
            return synonyms[i].meant;
    for (const struct command *const *c = commands; *c != NULL; c++)
        nearest_offer(&near, (*c)->name);
    return near.best;
}

static const char *command_among(const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (const struct command *const *c = commands; *c != NULL; c++)
            if (strcmp(words[i], (*c)->name) == 0)
                return words[i];
    return NULL;
}

void mistake_of_command(const char *const *words, size_t count, struct error *err)
{
    const char *const meant = command_meant(words[0]);
    const char *const later = command_among(words, count);

    error_fill(err, ERROR_USAGE, NOWHERE, "'weir --help' lists the commands.",
               "unknown command '%s'", words[0]);
    if (strcasecmp(words[0], "restart") == 0)
        error_hint(err, "Use 'weir stop', then 'weir start'.");
    else if (meant != NULL)
        error_hint(err, "Did you mean 'weir %s'?", meant);
    else if (later != NULL)
        error_hint(err, "The command comes first, as in 'weir %s %s ...'.", later, words[0]);
}

static bool check_flag(const struct command *command, const char *name, struct error *err)
{
    struct buffer owners = {0};

    if (options_find(command->options, name) != NULL)
        return true;
    for (const struct command *const *c = commands; *c != NULL; c++)
        if (options_find((*c)->options, name) != NULL)
            buffer_printf(&owners, "%s%s", owners.size > 0 ? ", " : "", (*c)->name);

    const bool ok = owners.size == 0;
    if (!ok) {
        error_fill(err, ERROR_USAGE, NOWHERE, NULL, "unknown flag --%s for weir %s", name,
                   command->name);
        error_hint(err, "It is a flag of: %s. See 'weir %s --help'.", buffer_text(&owners),
                   command->name);
    }
    buffer_free(&owners);
    return ok;
}

bool mistake_check_flags(const struct command *command, const char *const *words, size_t count,
                         struct error *err)
{
    bool ok = true;

    for (size_t i = 0; ok && i < count && strcmp(words[i], "--") != 0; i++) {
        if (!text_starts_with(words[i], "--"))
            continue;

        char *const name = memory_printf("%.*s", (int)strcspn(words[i] + 2, "="), words[i] + 2);
        ok = check_flag(command, name, err);
        free(name);
    }
    return ok;
}
