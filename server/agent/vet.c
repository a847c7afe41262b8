#include "server/agent/vet.h"

#include "conf/clash.h"
#include "pipeline/capture/catalog.h"
#include "pipeline/engine/edition.h"
#include "server/agent/reloads.h"
#include "server/cli/idle.h"

#include <errno.h>
#include <unistd.h>

static bool is_denied(const char *path)
{
    return access(path, R_OK) != 0 && errno == EACCES;
}

static bool vet_source_path(const char *path, struct error *err)
{
    if (is_denied(path))
        report_warning(where_file(path),
                       "this user may not read the source; check its permissions, "
                       "and those of the folders above it");
    else if (strcmp(path, "-") == 0 || path_kind(path) == PATH_OTHER)
        return error_set(err, ERROR_INPUT, where_file(path),
                         "Name the folder that the logs arrive in.",
                         "a source must be a folder or a file that can be read again");
    else if (path_kind(path) == PATH_MISSING)
        report_warning(where_file(path),
                       "the source does not exist yet; check the path, or make the folder");
    else
        catalog_warn_if_nested(path);
    return true;
}

bool vet_sources(const struct site *s, struct error *err)
{
    for (size_t i = 0; i < s->source_count; i++)
        for (size_t j = 0; j < s->sources[i].path_count; j++)
            if (!vet_source_path(s->sources[i].paths[j], err))
                return false;
    return true;
}

bool vet_new_source(const struct site *s, struct error *err)
{
    bool ok = true;

    for (const struct site_engine *e = s->engines; ok && e < s->engines + s->engine_count; e++) {
        struct checkpoint c = {0};

        ok = checkpoint_load(e->state_folder, e->settings.id, &c, err);
        if (ok && checkpoint_is_behind_kafka(&c)) {
            ok = error_set(err, ERROR_INPUT, where_file(s->given_path), NULL,
                           "engine %s did not stop cleanly, so Kafka may be ahead of its "
                           "checkpoint, and older units of a new source would be taken as sent",
                           e->entry->name);
            error_hint(err, "First let it catch up, with: weir run --until-idle %s", s->given_path);
        }
        checkpoint_free(&c);
    }
    return ok;
}

static bool is_source_folder(const struct site *s, const char *folder)
{
    for (size_t i = 0; i < s->source_count; i++)
        for (size_t j = 0; j < s->sources[i].path_count; j++)
            if (path_same(s->sources[i].paths[j], folder))
                return true;
    return false;
}

static bool vet_target(const struct site *s, const struct datastore *target, struct error *err)
{
    if (target->kind == TARGET_KAFKA)
        return true;
    if (strcmp(target->location, "-") == 0)
        return error_set(err, ERROR_USAGE, NOWHERE, "Name one, as in --to=out/.",
                         "an engine of a server needs a target other than standard output");

    char *const folder = target->kind == TARGET_CHAIN ? memory_text(target->location)
                                                      : path_folder(target->location);
    const bool clashes = is_source_folder(s, folder);
    free(folder);
    return !clashes || error_set(err, ERROR_INPUT, where_file(target->location),
                                 "Give the target a folder of its own.",
                                 "the target is in the folder of a source");
}

static bool vet_loads(const struct site_engine *e, struct error *err)
{
    const struct engine_settings *const settings = &e->settings;
    struct checkpoint c = {0};

    if (settings->loads.count == 0)
        return true;
    if (settings->from == NULL)
        return error_set(err, ERROR_USAGE, NOWHERE,
                         "Give the time at which the unload was taken, so that the changes after "
                         "it follow.",
                         "--load needs --from");

    bool ok = checkpoint_load(e->state_folder, settings->id, &c, err);
    if (ok && !c.loaded && c.seen.member_count > 0)
        ok = error_set(
            err, ERROR_INPUT, NOWHERE, "Take it out of the cab, and give --load to weir modify.",
            "engine %s has begun on the logs, and a load must come first", e->entry->name);
    for (size_t i = 0; ok && !c.loaded && i < settings->loads.count; i++)
        if (is_denied(settings->loads.items[i]))
            ok = error_errno(err, EACCES, settings->loads.items[i], "read the unload");
        else if (path_kind(settings->loads.items[i]) != PATH_FILE)
            ok = error_errno(err, ENOENT, settings->loads.items[i], "find the unload");
    checkpoint_free(&c);
    return ok;
}

static bool vet_edition(const struct site *s, const struct engine_conf *compiled, struct error *err)
{
    if (compiled->dbd_count == 0)
        return error_set(err, ERROR_USAGE, NOWHERE, "Give --dbd. Flat extracts are for convert.",
                         "an engine of a server needs a DBD");
    for (size_t i = 0; i < compiled->target_count; i++)
        if (!vet_target(s, &compiled->targets[i], err))
            return false;

    struct script *const script = script_compile(compiled, err);
    const bool ok = script != NULL;
    script_free(script);
    return ok;
}

static void warn_of_idle_flags(const struct cab_entry *entry, const struct engine_setup *setup)
{
    struct arguments stored = {0};

    for (size_t i = 0; i < entry->settings.count; i++)
        LIST_ADD(&stored.uses)->option =
            options_find(engine_entry_groups, entry->settings.items[i].name);
    idle_warn_of_engine(setup, &stored);
    free(stored.uses.items);
}

/* An engine that cannot be compiled has a fault of its own, which must not block this edit. */
static bool vet_apart_from_others(struct site *s, const struct subscriber_conf *conf, size_t engine,
                                  struct error *err)
{
    for (size_t i = 0; i < s->engine_count; i++) {
        struct subscriber_conf other;
        struct error ignored;

        if (i != engine && site_compile_engine(s, i, &other, &ignored) &&
            !vet_files_apart(&other, 1, conf, err))
            return false;
    }
    return true;
}

bool vet_engine(struct site *s, size_t engine, struct error *err)
{
    struct subscriber_conf conf;

    if (!site_compile_engine(s, engine, &conf, err) || !vet_edition(s, conf.engine.conf, err))
        return false;
    for (const struct edition *later = conf.engine.later; later != NULL; later = later->next)
        if (!vet_edition(s, later->conf, err))
            return false;
    if (!vet_apart_from_others(s, &conf, engine, err))
        return false;
    warn_of_idle_flags(s->engines[engine].entry, &conf.engine);
    return rules_check(&conf.engine.targets.chain, err) && vet_loads(&s->engines[engine], err) &&
           reloads_vet(s, &conf, err);
}

static bool clashes_with(const struct engine_conf *conf, const struct datastore *target)
{
    for (size_t i = 0; i < conf->target_count; i++)
        if (clash_of_targets(&conf->targets[i], target, false))
            return true;
    return false;
}

bool vet_files_apart(const struct subscriber_conf *others, size_t other_count,
                     const struct subscriber_conf *engine, struct error *err)
{
    const struct engine_conf *const conf = engine->engine.conf;

    for (const struct datastore *t = conf->targets; t < conf->targets + conf->target_count; t++)
        for (size_t i = 0; i < other_count; i++)
            if (clashes_with(others[i].engine.conf, t))
                return error_set(err, ERROR_INPUT, where_file(t->location),
                                 "Give one of them another --to.",
                                 "engines %s and %s would overwrite each other in this file",
                                 others[i].engine.name, engine->engine.name);
    return true;
}

bool vet_warn_if_started(const struct site *s, size_t engine, struct error *err)
{
    const struct site_engine *const e = &s->engines[engine];
    struct checkpoint c = {0};
    const bool ok = checkpoint_load(e->state_folder, e->settings.id, &c, err);

    if (ok && checkpoint_has_begun(&c))
        report_warning(NOWHERE,
                       "engine %s has begun, so --from can only skip ahead; to deliver anything "
                       "again, add a new engine, or reload a database with --load",
                       e->entry->name);
    checkpoint_free(&c);
    return ok;
}
