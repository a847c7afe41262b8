#include "server/agent/site.h"

#include "server/agent/reloads.h"
#include "server/agent/versions.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define ROOT_UID 0

bool site_enter(struct site *s, const word_list *operands, struct error *err)
{
    if (operands->count == 0)
        return error_set(
            err, ERROR_USAGE, NOWHERE,
            "Name the file that describes the server, such as bank.cab; weir create makes one.",
            "no cab given");

    char *const folder = path_folder(operands->items[0]);
    s->given_path = operands->items[0];
    s->name = memory_text(path_base(s->given_path));
    const bool ok = ((s->from_folder = getcwd(NULL, 0)) != NULL && chdir(folder) == 0 &&
                     (s->cab_folder = getcwd(NULL, 0)) != NULL) ||
                    error_errno(err, errno, folder, "go to the folder of the cab");
    free(folder);
    return ok;
}

/* The length of the folders that two absolute paths, each ending in a slash, start with. */
static size_t common_folder_bytes(const char *a, const char *b)
{
    size_t common = 0;

    for (size_t i = 0; a[i] != '\0' && a[i] == b[i]; i++)
        if (a[i] == '/')
            common = i + 1;
    return common;
}

const char *site_rebase(struct site *s, const char *path)
{
    if (path[0] == '/' || strcmp(s->from_folder, s->cab_folder) == 0)
        return path;

    char *const target = path_join(s->from_folder, path);
    char *const home = path_join(s->cab_folder, "");
    const size_t common = common_folder_bytes(home, target);
    struct buffer relative = {0};

    for (const char *c = home + common; *c != '\0'; c++)
        if (*c == '/')
            buffer_add_text(&relative, "../");
    buffer_add_text(&relative, target + common);

    const char *const kept =
        relative.size > 0 ? arena_copy(&s->cab.arena, buffer_span(&relative)) : "./";
    buffer_free(&relative);
    free(home);
    free(target);
    return kept;
}

char *site_path_for_user(const struct site *s, const char *path)
{
    if (path[0] == '/' || strcmp(s->from_folder, s->cab_folder) == 0)
        return memory_text(path);

    /* The cab's folder has no links in it, so each step up drops its last name. */
    const char *end = s->cab_folder + strlen(s->cab_folder) - (s->cab_folder[1] == '\0');
    for (; text_starts_with(path, "../"); path += strlen("../"))
        while (end > s->cab_folder && *--end != '/')
            continue;
    return memory_printf("%.*s/%s", (int)(end - s->cab_folder), s->cab_folder, path);
}

void site_place_state(struct site *s, const char *state)
{
    s->state_folder = state != NULL ? site_rebase(s, state) : cab_get(&s->cab.agent, "state");
    if (s->state_folder == NULL)
        s->state_folder = arena_printf(&s->cab.arena, "%s.state", s->name);
}

const char *site_state_path(struct site *s, const char *name)
{
    return arena_printf(&s->cab.arena, "%s/%s", s->state_folder, name);
}

const char *site_engine_folder(struct site *s, const struct cab_entry *engine)
{
    const char *const id = cab_get(engine, "id");

    return arena_printf(&s->cab.arena, "%s/engines/%s.%s", s->state_folder, path_base(engine->name),
                        path_base(id != NULL ? id : ""));
}

static void list_names(const struct option_group *groups, word_list *names)
{
    for (const struct option_group *g = groups; g->table != NULL; g++)
        for (const struct option *o = g->table; o->name != NULL; o++)
            *LIST_ADD(names) = o->name;
}

/* Empty for one that has no account. */
static struct phrase user_name(uid_t user)
{
    struct passwd entry;
    struct passwd *found = NULL;
    struct phrase name = {0};
    char room[1024];

    if (getpwuid_r(user, &entry, room, sizeof room, &found) == 0 && found != NULL)
        snprintf(name.text, sizeof name.text, "%s", found->pw_name);
    return name;
}

bool site_explain_denial(const char *path, struct error *err)
{
    struct stat status;

    if (err->system_code != EACCES || stat(path, &status) != 0 || status.st_uid == geteuid())
        return false;

    const struct phrase owner = user_name(status.st_uid);
    error_hint(err,
               "A cab and its state are private, and this belongs to %s. Run weir as the user "
               "that the server runs as, who must own both.",
               owner.text[0] != '\0' ? owner.text : "another user");
    return false;
}

/* It was opened by its bare name, from its own folder. */
static void explain_unread_cab(struct site *s, struct error *err)
{
    const char *const fuller = arena_printf(&s->cab.arena, "%s.cab", s->name);

    if (text_starts_with(err->place, s->name))
        snprintf(err->place, sizeof err->place, "%s",
                 arena_printf(&s->cab.arena, "%s%s", s->given_path, err->place + strlen(s->name)));
    if (err->system_code == ENOENT && path_kind(fuller) == PATH_FILE)
        error_hint(err, "Did you mean %s.cab?", s->given_path);
    else if (err->system_code == ENOENT)
        error_hint(err, "Check the path, or make the cab with: weir create %s --source=NAME=DIR",
                   s->given_path);
    site_explain_denial(s->name, err);
}

bool site_read(struct site *s, const char *state, struct error *err)
{
    struct cab_vocabulary vocabulary = {0};

    list_names(agent_entry_groups, &vocabulary.agent);
    list_names(source_entry_groups, &vocabulary.source);
    list_names(engine_entry_groups, &vocabulary.engine);
    cab_free(&s->cab);

    const bool ok = cab_load(&s->cab, s->name, &vocabulary, err);
    if (!ok)
        explain_unread_cab(s, err);
    site_place_state(s, state);
    free(vocabulary.agent.items);
    free(vocabulary.source.items);
    free(vocabulary.engine.items);
    return ok;
}

bool site_blame_cab(const struct site *s, const struct cab_entry *entry, struct error *err)
{
    return error_set(err, ERROR_INPUT, where_file(s->given_path),
                     err->hint[0] != '\0' ? err->hint : "Mend it with weir modify, or in the cab.",
                     "%s%s%s%s%s", entry->name != NULL ? entry->name : "",
                     entry->name != NULL ? ": " : "", err->place, err->place[0] != '\0' ? ": " : "",
                     err->cause);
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

bool site_read_locked(struct site *s, const char *state, struct error *err)
{
    return site_read(s, state, err) && site_lock(s, err) && site_read(s, state, err);
}

static bool enter_only_operand(struct site *s, const word_list *operands, struct error *err)
{
    if (operands->count > 1)
        return error_set(err, ERROR_USAGE, NOWHERE, NULL, "one cab is wanted, but '%s' follows it",
                         operands->items[1]);
    return site_enter(s, operands, err);
}

bool site_glance(struct site *s, const word_list *operands, const char *state, struct error *err)
{
    return enter_only_operand(s, operands, err) && site_read(s, state, err);
}

bool site_open(struct site *s, const word_list *operands, const char *state, struct error *err)
{
    return site_glance(s, operands, state, err) && site_interpret(s, err);
}

bool site_open_locked(struct site *s, const word_list *operands, const char *state,
                      struct error *err)
{
    return enter_only_operand(s, operands, err) && site_read_locked(s, state, err) &&
           site_interpret(s, err);
}

void site_close(struct site *s)
{
    for (size_t i = 0; i < s->source_count; i++)
        options_free(source_entry_groups, &s->source_settings[i], &(struct arguments){0});
    for (size_t i = 0; i < s->engine_count; i++)
        options_free(engine_entry_groups, &s->engines[i].settings, &(struct arguments){0});
    for (size_t i = 0; i < s->bundles.count; i++)
        bundle_free(s->bundles.items[i]);
    free(s->bundles.items);
    free(s->engines);
    file_close(&s->lock);
    cab_free(&s->cab);
    free(s->cab_folder);
    free(s->from_folder);
    free(s->name);
    *s = (struct site){0};
}

static uid_t owner_of(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? status.st_uid : ROOT_UID;
}

/* Nothing denies root, but what it wrote would be closed to the site's owner. A cab that is being
 * made is for the owner of its folder, unless that has no account, as with a container's volume. */
static bool check_is_not_root_for_another(const struct site *s, struct error *err)
{
    const bool is_new = path_kind(s->name) == PATH_MISSING;
    const uid_t owner = owner_of(s->state_folder) ?: owner_of(is_new ? "." : s->name);

    if (geteuid() != ROOT_UID || owner == ROOT_UID)
        return true;

    struct phrase name = user_name(owner);
    if (name.text[0] == '\0' && is_new)
        return true;
    if (name.text[0] == '\0')
        snprintf(name.text, sizeof name.text, "'#%ju'", (uintmax_t)owner);
    error_fill(err, ERROR_INPUT, where_file(s->given_path), NULL,
               "the %s belongs to %s, who could not read what root writes there",
               is_new ? "folder" : "site", name.text);
    error_hint(err, "Give the same command as that user: sudo -u %s weir ...", name.text);
    return false;
}

bool site_lock(struct site *s, struct error *err)
{
    const bool is_new = path_kind(s->state_folder) == PATH_MISSING;

    if (!check_is_not_root_for_another(s, err) || !folder_create(s->state_folder, err))
        return false;
    if (is_new && chmod(s->state_folder, S_IRWXU) != 0)
        return error_errno(err, errno, s->state_folder, "make the folder private");
    if (!file_is_open(&s->lock) &&
        !file_open(&s->lock, site_state_path(s, "lock"), FILE_PRIVATE, err))
        return site_explain_denial(s->state_folder, err);
    if (flock(s->lock.fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return error_errno(err, errno, s->lock.path, "lock");
    error_fill(err, ERROR_INPUT, where_file(s->given_path), NULL,
               "the cab is mounted: another weir is running on its state");
    error_hint(err, "End that first, with: weir unmount %s", s->given_path);
    err->system_code = EWOULDBLOCK;
    return false;
}

static ssize_t find_entry(const struct site *s, const cab_entries *entries, const char *kind,
                          const char *name, struct error *err)
{
    const struct cab_entry *const entry = cab_find(entries, name);
    struct nearest near = {.word = name};
    struct buffer names = {0};

    if (entry != NULL)
        return entry - entries->items;
    for (size_t i = 0; i < entries->count; i++) {
        nearest_offer(&near, entries->items[i].name);
        buffer_printf(&names, "%s%s", i > 0 ? ", " : "", entries->items[i].name);
    }
    error_fill(err, ERROR_INPUT, where_file(s->given_path), "Add it with weir add.",
               "the cab has no %s '%s'", kind, name);
    if (near.best != NULL)
        error_hint(err, "Did you mean --%s=%s?", kind, near.best);
    else if (names.size > 0)
        error_hint(err, "Choose among its %ss: %s.", kind, buffer_text(&names));
    buffer_free(&names);
    return -1;
}

ssize_t site_find_engine(const struct site *s, const char *name, struct error *err)
{
    return find_entry(s, &s->cab.engines, "engine", name, err);
}

ssize_t site_find_source(const struct site *s, const char *name, struct error *err)
{
    return find_entry(s, &s->cab.sources, "source", name, err);
}

static char *stop_marker(const struct site *s, size_t source)
{
    return memory_printf("%s/source.%s.stopped", s->state_folder,
                         s->cab.sources.items[source].name);
}

bool site_source_is_stopped(const struct site *s, size_t source)
{
    char *const marker = stop_marker(s, source);
    const bool stopped = path_kind(marker) == PATH_FILE;

    free(marker);
    return stopped;
}

bool site_stop_source(struct site *s, size_t source, bool stopped, struct error *err)
{
    char *const marker = stop_marker(s, source);
    const bool ok = stopped ? file_replace(marker, span_of_text(""), err)
                            : path_remove(marker, err) && folder_sync(s->state_folder, err);

    free(marker);
    return ok;
}

/* As a shell reads it, so that a command in a hint can be pasted. */
static const char *shell_word(struct arena *arena, const char *text)
{
    struct buffer word = {0};

    if (strpbrk(text, " \t\n'\"\\$`#&|;<>()*?[]{}~!") == NULL)
        return text;
    for (const char *c = text; *c != '\0'; c++)
        buffer_add(&word, *c == '\'' ? span_of_text("'\\''") : span_of(c, 1));

    const char *const quoted = arena_printf(arena, "'%s'", buffer_text(&word));
    buffer_free(&word);
    return quoted;
}

bool site_compile_engine(struct site *s, size_t engine, struct subscriber_conf *conf,
                         struct error *err)
{
    struct site_engine *const e = &s->engines[engine];
    const struct engine_settings *const settings = &e->settings;
    const struct edition *const first = versions_compile(s, e->entry, err);
    struct arena *const arena = &s->cab.arena;

    if (first == NULL)
        return false;
    *conf = (struct subscriber_conf){.engine = {.name = e->entry->name,
                                                .folder = ".",
                                                .state_folder = e->state_folder,
                                                .identity = settings->id,
                                                .max_rate = settings->max_rate},
                                     .loads = settings->loads.items,
                                     .load_count = settings->loads.count};
    conf->engine.modify_command =
        arena_printf(arena, "weir modify %s --engine=%s", shell_word(arena, s->given_path),
                     shell_word(arena, e->entry->name));
    if (settings->from != NULL &&
        !inputs_parse_moment("from", settings->from, first->conf->options.clock_ahead_micros,
                             &conf->from, err))
        return false;
    versions_apply(first, &conf->from, &conf->engine);
    return engine_flags_apply(&settings->engine, &conf->engine, err) &&
           reloads_apply(s, e, &conf->engine, err);
}
