#include "server/agent/site.h"

#include "base/clock.h"
#include "base/place.h"
#include "pipeline/ims/recognize.h"
#include "server/agent/reloads.h"
#include "server/agent/versions.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_STATE "%s.state"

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

static bool has_state_beside(const char *cab)
{
    char *const state = memory_printf(DEFAULT_STATE, cab);
    const bool has = path_kind(state) == PATH_FOLDER;

    free(state);
    return has;
}

/* A link is another name for a site, unless it is the site's own place. Free it. */
static char *find_home(const char *cab)
{
    char *const real = cab_real_path(cab);

    if (!has_state_beside(cab) && has_state_beside(real))
        return real;
    free(real);
    return memory_text(cab);
}

bool site_enter(struct site *s, const word_list *operands, struct error *err)
{
    if (operands->count == 0)
        return error_set(
            err, ERROR_USAGE, NOWHERE,
            "Name the file that describes the server, such as bank.cab; weir create makes one.",
            "no cab given");

    char *const home = find_home(operands->items[0]);
    char *const folder = path_folder(home);
    s->given_path = operands->items[0];
    s->name = memory_text(path_base(home));
    const bool ok = ((s->from_folder = getcwd(NULL, 0)) != NULL && chdir(folder) == 0 &&
                     (s->cab_folder = getcwd(NULL, 0)) != NULL) ||
                    error_errno(err, errno, folder, "go to the folder of the cab");
    free(folder);
    free(home);
    if (!ok)
        return false;
    if (strcmp(s->from_folder, s->cab_folder) != 0)
        place_start_from(s->cab_folder, s->given_path);
    s->whole_path = path_join(s->cab_folder, s->name);
    return true;
}

const char *site_cab_word(struct site *s)
{
    return shell_word(&s->cab.arena, s->whole_path);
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

const char *site_stored_state(struct site *s)
{
    return cab_get(&s->cab.agent, "state") ?: arena_printf(&s->cab.arena, DEFAULT_STATE, s->name);
}

void site_place_state(struct site *s, const char *state)
{
    s->state_folder = state != NULL ? site_rebase(s, state) : site_stored_state(s);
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
    free(s->whole_path);
    free(s->cab_folder);
    free(s->from_folder);
    free(s->name);
    *s = (struct site){0};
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

static char *stop_marker(const struct site *s, const char *source)
{
    return memory_printf("%s/source.%s.stopped", s->state_folder, source);
}

bool site_source_is_stopped(const struct site *s, size_t source)
{
    char *const marker = stop_marker(s, s->cab.sources.items[source].name);
    const bool stopped = path_kind(marker) == PATH_FILE;

    free(marker);
    return stopped;
}

/* 0 unless it is a file. */
static int64_t modified_micros(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return 0;
    return status.st_mtim.tv_sec * MICROS_PER_SECOND + status.st_mtim.tv_nsec / 1000;
}

bool site_source_has_unread_logs(const struct site *s, size_t source)
{
    const struct source_conf *const conf = &s->sources[source];
    char *const marker = stop_marker(s, s->cab.sources.items[source].name);
    const int64_t stopped_micros = modified_micros(marker);
    bool found = false;

    for (size_t i = 0; stopped_micros != 0 && !found && i < conf->path_count; i++) {
        path_list names = {0};
        struct error unlisted;
        const bool is_listed = folder_list(conf->paths[i], &names, &unlisted);

        for (size_t j = 0; is_listed && !found && j < names.count; j++) {
            char *const path = path_join(conf->paths[i], names.items[j]);

            found = modified_micros(path) > stopped_micros && !recognize_small_text(path);
            free(path);
        }
        path_list_free(&names);
    }
    free(marker);
    return found;
}

bool site_stop_source(struct site *s, const char *source, bool stopped, struct error *err)
{
    char *const marker = stop_marker(s, source);
    const bool ok = stopped ? file_replace(marker, span_of_text(""), err)
                            : path_remove(marker, err) && folder_sync(s->state_folder, err);

    free(marker);
    return ok;
}

/* Logs are released oldest first, so it is enough that the one at the restart point is there. */
bool site_logs_reach_back(const struct site *s, const struct restart *to)
{
    for (const struct source_conf *source = s->sources; source < s->sources + s->source_count;
         source++) {
        const struct member_restart *const member = restart_member(to, &source->name);
        struct error ignored; /* Capture reports it. */
        uint64_t oldest_clock;

        if (member == NULL ||
            !capture_oldest_clock(source, s->settings.capture.framing, &oldest_clock, &ignored) ||
            oldest_clock > member->begin.clock)
            return false;
    }
    return true;
}

static bool can_read_again(const void *context, const struct restart *from,
                           const struct position *to)
{
    const struct site *const s = context;
    struct error ignored; /* Retention reports it. */
    struct holdings h;

    if (site_retains(s) && holdings_load(&s->retention, &h, &ignored) && h.in_force &&
        position_compare(&h.after, &from->released) <= 0)
        return position_compare(&h.last, to) >= 0 || site_logs_reach_back(s, &h.restart);
    return site_logs_reach_back(s, from);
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
                                                .max_rate = settings->max_rate,
                                                .can_read_again = can_read_again,
                                                .context = s},
                                     .loads = settings->loads.items,
                                     .load_count = settings->loads.count};
    conf->engine.modify_command = arena_printf(arena, "weir modify %s --engine=%s",
                                               site_cab_word(s), shell_word(arena, e->entry->name));
    if (settings->from != NULL &&
        !inputs_parse_moment("from", settings->from, first->conf->options.clock_ahead_micros,
                             &conf->from, err))
        return false;
    versions_apply(first, &conf->from, &conf->engine);
    return engine_flags_apply(&settings->engine, &conf->engine, err) &&
           reloads_apply(s, e, &conf->engine, err);
}
