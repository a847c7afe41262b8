/* Parses and checks the settings that a cab keeps as text. */
#include "base/place.h"
#include "server/agent/reloads.h"
#include "server/agent/site.h"

bool site_blame_cab(const struct site *s, const struct cab_entry *entry, struct error *err)
{
    const struct shown_place shown = place_shown(err->place);

    return error_set(err, ERROR_INPUT, where_file(s->given_path),
                     err->hint[0] != '\0' ? err->hint : "Mend it with weir modify, or in the cab.",
                     "%s%s%.*s%s%s%s", entry->name != NULL ? entry->name : "",
                     entry->name != NULL ? ": " : "", SHOWN_ARGS(shown),
                     err->place[0] != '\0' ? ": " : "", err->cause);
}

bool site_parse_entry(const struct site *s, const struct cab_entry *entry,
                      const struct option_group *groups, void *settings, struct error *err)
{
    struct arguments uses = {0};
    bool ok = true;

    options_preset(groups, settings);
    for (size_t i = 0; ok && i < entry->settings.count; i++)
        ok = options_set(groups, settings, span_of_text(entry->settings.items[i].name),
                         entry->settings.items[i].text, &uses, err);
    free(uses.uses.items);
    return ok || site_blame_cab(s, entry, err);
}

static bool interpret_source(struct site *s, const struct cab_entry *entry, struct error *err)
{
    struct source_settings *const settings = &s->source_settings[s->source_count];
    struct source_conf *const source = &s->sources[s->source_count++];

    if (!site_parse_entry(s, entry, source_entry_groups, settings, err))
        return false;
    *source = inputs_source_conf(&settings->reading);
    source->state_folder = s->state_folder;
    source->paths = settings->paths.items;
    source->path_count = settings->paths.count;
    if (!member_name_parse(span_of_text(entry->name), &source->name) || source->path_count == 0)
        return error_set(err, ERROR_INPUT, where_file(s->given_path), "Mend it in the cab.",
                         "source '%s' needs a path, and a name of 1 to 16 letters and digits",
                         entry->name);
    return true;
}

/* It becomes part of file names. */
static bool is_engine_name(const char *name)
{
    const size_t length =
        strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-.@#$");

    return length > 0 && length <= 64 && name[length] == '\0' && name[0] != '.' && name[0] != '-';
}

static bool interpret_engine(struct site *s, const struct cab_entry *entry, struct error *err)
{
    struct site_engine *const engine = &s->engines[s->engine_count++];

    engine->entry = entry;
    engine->state_folder = site_engine_folder(s, entry);
    if (!is_engine_name(entry->name))
        return error_set(err, ERROR_INPUT, NOWHERE,
                         "Use up to 64 letters, digits, '_', '-' and '.', starting with a letter.",
                         "'%s' cannot be the name of an engine", entry->name);
    if (!site_parse_entry(s, entry, engine_entry_groups, &engine->settings, err) ||
        !reloads_read(s, engine, err))
        return false;
    return engine->settings.id != NULL ||
           error_set(err, ERROR_INPUT, where_file(s->given_path), "Add engines with weir add.",
                     "engine %s has no id", entry->name);
}

static void interpret_retention(struct site *s)
{
    const uint64_t days = s->settings.retention_days;
    struct chain_rules rules = s->settings.chain;

    rules.keep_days = rules.keep_days == RULE_UNSET ? days : MAX(rules.keep_days, days);
    s->retention = (struct retention_conf){site_state_path(s, "receivers"),
                                           site_state_path(s, "retention"), rules};
}

bool site_interpret(struct site *s, struct error *err)
{
    const struct cab *const cab = &s->cab;

    if (cab->sources.count > MEMBERS_MAX || cab->engines.count > ENGINES_MAX)
        return error_set(err, ERROR_INPUT, where_file(s->given_path), "Use a second cab.",
                         "a cab can have at most %d sources and %d engines", MEMBERS_MAX,
                         ENGINES_MAX);
    if (!site_parse_entry(s, &cab->agent, agent_entry_groups, &s->settings, err) ||
        !endpoint_parse(s->settings.metrics, &s->metrics, err))
        return false;
    if (s->settings.low_percent >= s->settings.high_percent)
        return error_set(err, ERROR_USAGE, NOWHERE, "Give both, with --lowoffload the lower.",
                         "--lowoffload, %u, must be below --highoffload, %u",
                         (unsigned)s->settings.low_percent, (unsigned)s->settings.high_percent);
    interpret_retention(s);
    for (size_t i = 0; i < cab->sources.count; i++)
        if (!interpret_source(s, &cab->sources.items[i], err))
            return false;
    s->engines = NEW_ARRAY(struct site_engine, cab->engines.count);
    for (size_t i = 0; i < cab->engines.count; i++)
        if (!interpret_engine(s, &cab->engines.items[i], err))
            return false;
    return true;
}
