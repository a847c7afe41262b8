#include "server/agent/edit.h"

#include "base/place.h"
#include "server/agent/continuity.h"
#include "server/agent/reloads.h"
#include "server/agent/vet.h"

#define EVERYTHING span_of_text("")

static const char *rebased_text(struct site *site, const struct option_use *use)
{
    const char *const text = use->text != NULL ? use->text : "yes";
    const char *const equals = strchr(text, '=');

    if (!use->option->is_path || strstr(text, "://") != NULL || strcmp(text, "-") == 0)
        return text;
    if (equals == NULL || strchr(use->option->value, '=') == NULL)
        return site_rebase(site, text);
    return arena_printf(&site->cab.arena, "%.*s=%s", (int)(equals - text), text,
                        site_rebase(site, equals + 1));
}

/* A flag replaces its whole setting, but NAME=VALUE in a list replaces only that NAME. */
static struct span replaced_prefix(const struct option *option, const char *text)
{
    if (option->type != OPTION_LIST || strchr(option->value, '=') == NULL ||
        strchr(text, '=') == NULL)
        return EVERYTHING;
    return span_of(text, strcspn(text, "=") + 1);
}

/* An engine's descriptions belong to one of its versions. */
static struct cab_entry *home_of(struct edit *e, struct cab_entry *entry, const char *name)
{
    return entry == e->engine && version_has_setting(name) ? e->revision.version : entry;
}

static bool is_for_reload(const struct edit *e, const char *flag)
{
    return e->reloads && (strcmp(flag, "load") == 0 || strcmp(flag, "from") == 0);
}

/* Gives an entry those of the flags that are among its own, but not among `others`. */
static void apply_flags(struct edit *e, struct cab_entry *entry, const struct option_group *own,
                        const struct option_group *others)
{
    const struct option_use *const uses = e->arguments->uses.items;

    for (size_t i = 0; i < e->flags->unset.count; i++)
        if (others == NULL || options_find(others, e->flags->unset.items[i]) == NULL)
            cab_unset(home_of(e, entry, e->flags->unset.items[i]), e->flags->unset.items[i],
                      EVERYTHING);
    for (int pass = 0; pass < 2; pass++) {
        for (const struct option_use *use = uses; use < uses + e->arguments->uses.count; use++) {
            const char *const name = use->option->name;

            if (options_find(own, name) != use->option || is_for_reload(e, name) ||
                (others != NULL && options_find(others, name) != NULL))
                continue;
            if (pass == 0 || use->option->type != OPTION_LIST)
                cab_unset(home_of(e, entry, name), name, replaced_prefix(use->option, use->text));
            if (pass == 1)
                cab_append(&e->site.cab, home_of(e, entry, name), name,
                           rebased_text(&e->site, use));
        }
    }
}

/* A name with no path may be one that the cab has, mistyped. Returns false. */
static bool suggest_source(const struct cab *cab, const char *word, struct error *err)
{
    struct nearest near = {.word = word};

    for (size_t i = 0; i < cab->sources.count; i++)
        nearest_offer(&near, cab->sources.items[i].name);
    if (near.best != NULL && strchr(word, '=') == NULL)
        error_hint(err,
                   "Did you mean --source=%s? A new source needs its folder, as in "
                   "--source=%s=logs/.",
                   near.best, word);
    return false;
}

static bool apply_sources(struct edit *e, struct error *err)
{
    struct cab *const cab = &e->site.cab;
    const word_list *const named = &e->flags->sources;

    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < named->count; i++) {
            struct cab_entry *source = cab_find(&cab->sources, named->items[i]);
            struct member_name name;
            const char *path = NULL;

            if (source == NULL && !inputs_parse_source(named->items[i], &name, &path, err))
                return suggest_source(cab, named->items[i], err);
            if (source == NULL)
                source = cab_find(&cab->sources, member_name_text(&name).text);
            if (source == NULL)
                source = cab_add(cab, &cab->sources, member_name_text(&name).text);
            if (path != NULL && pass == 0)
                cab_unset(source, "path", EVERYTHING);
            else if (path != NULL)
                cab_append(cab, source, "path", site_rebase(&e->site, path));
            apply_flags(e, source, source_entry_groups, NULL);
        }
    }
    for (size_t i = 0; named->count == 0 && i < cab->sources.count; i++)
        apply_flags(e, &cab->sources.items[i], source_entry_groups, NULL);
    return true;
}

static bool names_descriptions(const struct edit *e)
{
    return arguments_have(e->arguments, "dbd") || arguments_have(e->arguments, "copybook") ||
           arguments_have(e->arguments, "script");
}

static bool begin_revision(struct edit *e, struct error *err)
{
    bool describes = e->arguments->operands.count > 1;

    for (size_t i = 0; i < e->arguments->uses.count; i++)
        describes |= version_has_setting(e->arguments->uses.items[i].option->name);
    for (size_t i = 0; i < e->flags->unset.count; i++)
        describes |= version_has_setting(e->flags->unset.items[i]);
    e->revision = (struct revision){.site = &e->site,
                                    .engine = e->engine,
                                    .flags = &e->flags->revision,
                                    .describes = describes,
                                    .names_files = names_descriptions(e)};
    return revision_begin(&e->revision, err);
}

static bool apply_engine(struct edit *e, struct error *err)
{
    const word_list *const operands = &e->arguments->operands;
    struct cab_entry *const version = e->revision.version;

    if (e->engine != NULL && arguments_have(e->arguments, "script")) {
        cab_unset(version, "dbd", EVERYTHING);
        cab_unset(version, "copybook", EVERYTHING);
    }
    if (e->engine != NULL)
        apply_flags(e, e->engine, engine_entry_groups, NULL);
    for (size_t i = 1; i < operands->count; i++) {
        const char *const word = operands->items[i];

        if (e->engine == NULL || cab_get(version, "script") == NULL || !strchr(word, '='))
            return error_set(err, ERROR_USAGE, NOWHERE,
                             "Only a script's NAME=value may follow the cab. Logs come from its "
                             "sources.",
                             "unexpected '%s'", word);
        cab_unset(version, "parameter", span_of(word, strcspn(word, "=") + 1));
        cab_append(&e->site.cab, version, "parameter", word);
    }
    return true;
}

static bool refuse_unset(const char *name, struct error *err)
{
    struct nearest near = {.word = name + strspn(name, "-")};

    options_offer(agent_entry_groups, &near);
    options_offer(source_entry_groups, &near);
    options_offer(engine_entry_groups, &near);
    error_fill(err, ERROR_USAGE, NOWHERE, NULL, "there is no setting '%s'", name);
    if (near.best != NULL && strcmp(near.best, name) != 0)
        error_hint(err, "Did you mean --unset=%s?", near.best);
    return false;
}

static bool check_flags_have_a_home(const struct edit *e, struct error *err)
{
    static const struct option_group chain_group[] = {{chain_options, 0}, {0}};
    const bool retains =
        arguments_have(e->arguments, "retpd") || cab_get(&e->site.cab.agent, "retpd") != NULL;

    for (size_t i = 0; i < e->arguments->uses.count; i++) {
        const struct option_use *const use = &e->arguments->uses.items[i];
        const bool unsets = strcmp(use->option->name, "unset") == 0;
        const char *const name = unsets ? use->text : use->option->name;
        const struct option *const of_engine = options_find(engine_entry_groups, name);
        const bool of_others = options_find(agent_entry_groups, name) != NULL ||
                               options_find(source_entry_groups, name) != NULL;

        if (unsets && !of_others &&
            (of_engine == NULL || strcmp(name, "id") == 0 || strcmp(name, "reload") == 0))
            return refuse_unset(name, err);
        if (options_find(chain_group, name) != NULL && !unsets && e->engine == NULL && !retains)
            return error_set(err, ERROR_USAGE, NOWHERE,
                             "Say which, with --engine=NAME; or give the logstream receivers of "
                             "its own, with --retpd=DAYS.",
                             "--%s is a setting of an engine, or of retention", name);
        if (of_engine != NULL && !of_others && e->engine == NULL)
            return error_set(err, ERROR_USAGE, NOWHERE, "Say which, with --engine=NAME.",
                             "--%s is a setting of an engine", name);
    }
    return true;
}

static bool finish_engine(struct edit *e, struct error *err)
{
    const struct engine_settings *const given = &e->flags->engine_settings;
    const size_t index = (size_t)(e->engine - e->site.cab.engines.items);

    return (!e->reloads || reloads_add(&e->site, index, &given->loads, given->from, err)) &&
           vet_engine(&e->site, index, err);
}

static const char *engines_folder(struct site *site)
{
    return arena_printf(&site->cab.arena, "%s/engines", site_stored_state(site));
}

/* Without their checkpoints, the engines would deliver everything again. */
static bool check_state_has_moved(struct site *site, const char *engines_before, struct error *err)
{
    const struct shown_place before = place_of_path(engines_before);
    const struct shown_place now = place_of_path(site_stored_state(site));

    return path_kind(engines_before) != PATH_FOLDER ||
           path_kind(engines_folder(site)) == PATH_FOLDER ||
           error_set(err, ERROR_INPUT, where_file(site->given_path),
                     "Unmount the cab, and move what its state folder holds to the new one first.",
                     "the checkpoints are in %.*s%s, and %.*s%s has none", SHOWN_ARGS(before),
                     SHOWN_ARGS(now));
}

static bool store_if_continuous(struct edit *e, struct error *err)
{
    struct site *const site = &e->site;
    const struct revision_flags *const ways = &e->flags->revision;
    const bool has_moment = ways->effective != NULL || ways->withdraw != NULL;
    const struct edited_engine engine = {
        .index = e->engine != NULL ? (size_t)(e->engine - site->cab.engines.items) : 0,
        .is_redescribed = e->revision.describes || has_moment || ways->correct,
        .has_moment = has_moment,
        .accepts_repeats = e->flags->accept_repeats};

    if (engine.accepts_repeats && e->engine == NULL)
        return error_set(err, ERROR_USAGE, NOWHERE, "Say which, with --engine=NAME.",
                         "--accept-repeats is for an engine");
    return continuity_check_edit(site, e->engine != NULL ? &engine : NULL, err) &&
           cab_store(&site->cab, site->name, err) &&
           (!engine.accepts_repeats || continuity_accept_repeats(site, engine.index, err)) &&
           continuity_accept_cab(site, err);
}

bool edit_apply_and_store(struct edit *e, struct error *err)
{
    struct site *const site = &e->site;
    const char *const engines_before = engines_folder(site);

    if (!check_flags_have_a_home(e, err) || !apply_sources(e, err) || !begin_revision(e, err) ||
        !apply_engine(e, err))
        return false;
    apply_flags(e, &site->cab.agent, agent_entry_groups,
                e->engine != NULL ? engine_entry_groups : NULL);
    return (site->cab.engines.count == 0 || check_state_has_moved(site, engines_before, err)) &&
           site_interpret(site, err) && vet_sources(site, err) &&
           (!site_retains(site) || rules_check(&site->retention.rules, err)) &&
           revision_end(&e->revision, err) && (e->engine == NULL || finish_engine(e, err)) &&
           (file_is_open(&site->lock) || site_lock(site, err)) && store_if_continuous(e, err);
}
