#include "server/cli/option.h"

#include "base/clock.h"
#include "base/suggest.h"

#include <stdlib.h>
#include <strings.h>

static const char *const expected[] = {
    [OPTION_FLAG] = "no value, or yes or no",
    [OPTION_NUMBER] = "a whole number",
    [OPTION_LIMIT] = "a whole number",
    [OPTION_SIZE] = "a size, such as 4096, 64K, 256M or 2G",
    [OPTION_DURATION] = "a duration, such as 10ms, 30s, 15m, 1h or 7d",
    [OPTION_ZONE] = "an offset from UTC, such as +02:00",
};

static bool parse_amount(enum option_type type, const char *text, uint64_t *amount)
{
    if (type == OPTION_SIZE)
        return text_to_size(text, amount);
    if (type == OPTION_DURATION)
        return text_to_duration(text, amount);
    return text_to_number(span_of_text(text), 10, amount);
}

static uint64_t bound(const struct option *o, const char *text, uint64_t otherwise)
{
    uint64_t amount = otherwise;

    ASSERT(text == NULL || parse_amount(o->type, text, &amount));
    return amount;
}

static bool parse_choice(const char *choices, const char *text, int *choice)
{
    for (*choice = 1; *choices != '\0'; ++*choice) {
        const size_t length = strcspn(choices, "|");

        if (strlen(text) == length && strncasecmp(text, choices, length) == 0)
            return true;
        choices += length + (choices[length] == '|');
    }
    return false;
}

static bool parse_flag(const char *text, bool *flag)
{
    int choice = 1;
    const bool ok = text == NULL || parse_choice("yes|no|true|false", text, &choice);

    *flag = choice % 2 == 1;
    return ok;
}

static bool parse_value(const struct option *o, const char *text, void *setting)
{
    switch (o->type) {
    case OPTION_FLAG:
        return parse_flag(text, setting);
    case OPTION_TEXT:
        *(const char **)setting = text;
        return true;
    case OPTION_LIST:
        *LIST_ADD((word_list *)setting) = text;
        return true;
    case OPTION_ZONE:
        return clock_parse_zone(text, setting);
    case OPTION_CHOICE:
        return parse_choice(o->value, text, setting);
    case OPTION_NUMBER:
    case OPTION_LIMIT:
    case OPTION_SIZE:
    case OPTION_DURATION:
        break;
    }
    return parse_amount(o->type, text, setting);
}

static bool apply(const struct option *o, const char *text, void *setting, struct error *err)
{
    if (o->type != OPTION_FLAG && (text == NULL || text[0] == '\0')) {
        error_fill(err, ERROR_USAGE, NOWHERE, NULL, "--%s needs a value", o->name);
        error_hint(err, "Write it as --%s=%s.", o->name, o->value);
        return false;
    }
    if (!parse_value(o, text, setting)) {
        error_fill(err, ERROR_USAGE, NOWHERE, NULL, "--%s takes %s, not '%s'", o->name,
                   o->type == OPTION_CHOICE ? o->value : expected[o->type], text);
        if (o->type == OPTION_CHOICE)
            suggest_among(err, text, o->value);
        return false;
    }
    if (o->min != NULL && *(uint64_t *)setting < bound(o, o->min, 0))
        return error_set(err, ERROR_USAGE, NOWHERE, NULL, "--%s must be at least %s, not %s",
                         o->name, o->min, text);
    if (o->max != NULL && *(uint64_t *)setting > bound(o, o->max, UINT64_MAX))
        return error_set(err, ERROR_USAGE, NOWHERE, NULL, "--%s must be at most %s, not %s",
                         o->name, o->max, text);
    return true;
}

static void *setting_of(const struct option_group *g, const struct option *o, void *settings)
{
    return (uint8_t *)settings + g->offset + o->offset;
}

static void preset(const struct option *o, void *setting)
{
    struct error err;

    if (o->type == OPTION_LIMIT)
        *(uint64_t *)setting = UINT64_MAX;
    ASSERT(o->preset == NULL || apply(o, o->preset, setting, &err));
}

void options_preset(const struct option_group *groups, void *settings)
{
    for (const struct option_group *g = groups; g->table != NULL; g++)
        for (const struct option *o = g->table; o->name != NULL; o++)
            preset(o, setting_of(g, o, settings));
}

static const struct option *find(const struct option_group *groups, struct span name,
                                 const struct option_group **group)
{
    for (*group = groups; (*group)->table != NULL; ++*group)
        for (const struct option *o = (*group)->table; o->name != NULL; o++)
            if (span_equal(name, span_of_text(o->name)))
                return o;
    return NULL;
}

const struct option *options_find(const struct option_group *groups, const char *name)
{
    const struct option_group *group;

    return find(groups, span_of_text(name), &group);
}

void options_offer(const struct option_group *groups, struct nearest *near)
{
    for (const struct option_group *g = groups; g->table != NULL; g++)
        for (const struct option *o = g->table; o->name != NULL; o++)
            nearest_offer(near, o->name);
}

static bool refuse_unknown(const struct option_group *groups, struct span dashes, struct span name,
                           struct error *err)
{
    char *const word = memory_printf("%.*s", SPAN_ARGS(name));
    struct nearest near = {.word = word};

    options_offer(groups, &near);
    if ((strcmp(word, "o") == 0 || text_starts_with(word, "out")) && options_find(groups, "to"))
        near.best = "to";
    error_fill(err, ERROR_USAGE, NOWHERE,
               span_equal(dashes, span_of_text("--")) ? NULL : "Flags start with two dashes.",
               "unknown flag %.*s%s", SPAN_ARGS(dashes), word);
    if (near.best != NULL)
        error_hint(err, "Did you mean --%s?", near.best);
    free(word);
    return false;
}

bool options_set(const struct option_group *groups, void *settings, struct span name,
                 const char *text, struct arguments *arguments, struct error *err)
{
    const struct option_group *group;
    const struct option *const o = find(groups, name, &group);

    if (o == NULL)
        return refuse_unknown(groups, span_of_text("--"), name, err);
    *LIST_ADD(&arguments->uses) = (struct option_use){o, text};
    if (o->given_offset != 0)
        *(bool *)((uint8_t *)settings + group->offset + o->given_offset) = true;
    return apply(o, text, setting_of(group, o, settings), err);
}

/* What a word starts with, if it is a flag. A word processor turns two dashes into a long one. */
static struct span leading_dashes(const char *word)
{
    static const char *const dashes[] = {"--", "-", "\u2013", "\u2014"};

    for (size_t i = 0; i < COUNT_OF(dashes) && strcmp(word, "-") != 0; i++)
        if (text_starts_with(word, dashes[i]))
            return span_of(word, strlen(dashes[i]));
    return span_of(word, 0);
}

/* A shell leaves it alone after an equals sign, and Weir would make a folder named "~". */
static bool check_tilde(const struct option *o, const char *text, struct error *err)
{
    const bool takes_path = o->is_path || strcmp(o->name, "source") == 0;

    return !takes_path || text == NULL || (!text_starts_with(text, "~/") && !strstr(text, "=~/")) ||
           error_set(err, ERROR_USAGE, NOWHERE, "Write $HOME in its place.",
                     "the shell did not expand the ~ in --%s", o->name);
}

bool options_parse(const struct option_group *groups, void *settings, const char *const *words,
                   size_t word_count, struct arguments *arguments, struct error *err)
{
    bool flags_ended = false;

    for (size_t i = 0; i < word_count; i++) {
        const char *const word = words[i];
        const struct span dashes = leading_dashes(word);
        const char *const rest = word + dashes.size;
        const struct span name = span_of(rest, strcspn(rest, "="));

        if (flags_ended || dashes.size == 0) {
            *LIST_ADD(&arguments->operands) = word;
            continue;
        }
        if (!text_starts_with(word, "--"))
            return refuse_unknown(groups, dashes, name, err);
        flags_ended = rest[0] == '\0';
        if (flags_ended)
            continue;

        const char *text = rest[name.size] == '=' ? rest + name.size + 1 : NULL;
        const struct option_group *group;
        const struct option *const o = find(groups, name, &group);

        if (o != NULL && o->type != OPTION_FLAG && text == NULL && i + 1 < word_count &&
            !text_starts_with(words[i + 1], "--"))
            text = words[++i];
        if (!options_set(groups, settings, name, text, arguments, err) ||
            !check_tilde(o, text, err))
            return false;
    }
    return true;
}

void options_free(const struct option_group *groups, void *settings, struct arguments *arguments)
{
    for (const struct option_group *g = groups; g->table != NULL; g++)
        for (const struct option *o = g->table; o->name != NULL; o++)
            if (o->type == OPTION_LIST)
                free(((word_list *)setting_of(g, o, settings))->items);
    free(arguments->uses.items);
    free(arguments->operands.items);
}

bool arguments_have(const struct arguments *arguments, const char *name)
{
    for (size_t i = 0; i < arguments->uses.count; i++)
        if (strcmp(arguments->uses.items[i].option->name, name) == 0)
            return true;
    return false;
}
