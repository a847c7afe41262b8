/* weir create, add, modify and remove. */
#include "pipeline/engine/checkpoint.h"
#include "server/agent/continuity.h"
#include "server/agent/edit.h"
#include "server/agent/reloads.h"
#include "server/agent/vet.h"
#include "server/cli/command.h"

#include <errno.h>
#include <sys/random.h>

static const struct option engine_name[] = {
    {"engine", "NAME", OPTION_TEXT, offsetof(struct edit_flags, engine), .help = "The engine."},
    {0},
};

static const struct option source_paths[] = {
    {"source", "NAME=DIR", OPTION_LIST, offsetof(struct edit_flags, sources),
     .help = "A data-sharing member, and a folder that its logs arrive or grow in. Repeats. The "
             "four flags below are settings of the sources named, or else of all."},
    {0},
};

static const struct option source_names[] = {
    {"source", "NAME", OPTION_LIST, offsetof(struct edit_flags, sources), .help = "The source."},
    {0},
};

static const struct option modify_options[] = {
    {"unset", "FLAG", OPTION_LIST, offsetof(struct edit_flags, unset),
     .help = "Put a setting back to its default. Repeats."},
    {"accept-repeats", NULL, OPTION_FLAG, offsetof(struct edit_flags, accept_repeats),
     .help = "Change a Kafka engine that cannot be stopped cleanly. What it sent after its last "
             "checkpoint may be sent again."},
    {0},
};

static bool open_for_editing(struct edit *e, struct error *err)
{
    return site_enter(&e->site, &e->arguments->operands, err) &&
           site_read_locked(&e->site, e->flags->agent.state, err);
}

static bool create(struct edit *e, struct error *err)
{
    struct site *const site = &e->site;

    if (!site_enter(site, &e->arguments->operands, err))
        return false;
    if (path_kind(site->name) == PATH_FOLDER)
        return error_set(err, ERROR_USAGE, where_file(site->given_path),
                         "Name the cab to make, as in: weir create bank.cab --source=IMS1=logs/",
                         "this is a folder, and a cab is a file");
    if (path_kind(site->name) != PATH_MISSING)
        return error_set(err, ERROR_INPUT, where_file(site->given_path),
                         "Change it with weir modify, or choose another name.",
                         "the cab exists already");
    if (e->flags->sources.count == 0)
        return error_set(err, ERROR_USAGE, NOWHERE, "Name one, as in --source=IMS1=logs/.",
                         "a cab needs a source");
    site_place_state(site, e->flags->agent.state);
    return edit_apply_and_store(e, err);
}

static bool add(struct edit *e, struct error *err)
{
    struct cab *const cab = &e->site.cab;
    uint8_t id[8];

    if (e->flags->engine == NULL)
        return error_set(err, ERROR_USAGE, NOWHERE, "Name it with --engine=NAME.",
                         "the engine needs a name");
    if (!open_for_editing(e, err))
        return false;
    if (cab_find(&cab->engines, e->flags->engine) != NULL)
        return error_set(err, ERROR_INPUT, where_file(e->site.given_path),
                         "Change it with weir modify, or choose another name.",
                         "the cab has an engine '%s' already", e->flags->engine);
    if (getrandom(id, sizeof id, 0) != sizeof id)
        return error_errno(err, errno, NULL, "make an id");
    e->engine = cab_add(cab, &cab->engines, e->flags->engine);
    cab_append(cab, e->engine, "id", text_hex(span_of(id, sizeof id)).text);
    return edit_apply_and_store(e, err);
}

static bool select_engine(struct edit *e, struct error *err)
{
    if (e->flags->engine == NULL)
        return true;

    const ssize_t index = site_find_engine(&e->site, e->flags->engine, err);
    if (index >= 0)
        e->engine = &e->site.cab.engines.items[index];
    return index >= 0;
}

static bool modify(struct edit *e, struct error *err)
{
    if (!open_for_editing(e, err) || !select_engine(e, err) ||
        (e->engine != NULL && arguments_have(e->arguments, "load") &&
         !reloads_engine_has_begun(&e->site, e->engine, &e->reloads, err)))
        return false;
    return edit_apply_and_store(e, err) &&
           (e->engine == NULL || e->reloads || !arguments_have(e->arguments, "from") ||
            vet_warn_if_started(&e->site, (size_t)(e->engine - e->site.cab.engines.items), err));
}

static bool remove_entries(struct edit *e, struct error *err)
{
    struct site *const site = &e->site;

    if (e->flags->engine == NULL && e->flags->sources.count == 0)
        return error_set(err, ERROR_USAGE, NOWHERE, "Give --engine=NAME or --source=NAME.",
                         "nothing to remove");
    if (!open_for_editing(e, err) || !select_engine(e, err))
        return false;
    for (size_t i = 0; i < e->flags->sources.count; i++) {
        const ssize_t index = site_find_source(site, e->flags->sources.items[i], err);

        if (index < 0)
            return false;
        cab_remove(&site->cab.sources, &site->cab.sources.items[index]);
    }

    const char *const folder = e->engine != NULL ? site_engine_folder(site, e->engine) : NULL;
    if (e->engine != NULL)
        cab_remove(&site->cab.engines, e->engine);

    bool ok = site_interpret(site, err) && continuity_check_edit(site, NULL, err) &&
              cab_store(&site->cab, site->name, err) && continuity_accept_cab(site, err) &&
              (folder == NULL || checkpoint_remove(folder, err));
    for (size_t i = 0; ok && i < e->flags->sources.count; i++)
        ok = site_stop_source(site, e->flags->sources.items[i], false, err);
    return ok;
}

#define EDIT_VERB(function)                                                                        \
    static bool run_##function(void *flags, const struct arguments *arguments, struct error *err)  \
    {                                                                                              \
        struct edit e = {.flags = flags, .arguments = arguments};                                  \
        const bool ok = function(&e, err);                                                         \
                                                                                                   \
        site_close(&e.site);                                                                       \
        return ok;                                                                                 \
    }
EDIT_VERB(create)
EDIT_VERB(add)
EDIT_VERB(modify)
EDIT_VERB(remove_entries)

#define AT(member) offsetof(struct edit_flags, member)

const struct command create_command = {
    .name = "create",
    .summary = "Make a cab: the file that describes a server",
    .usage = "CAB --source=NAME=DIR... [FLAG]...",
    .details = "A cab names the folders that IMS logs arrive in, the size of the logstream that "
               "holds their committed changes, and the engines that weir add gives it. The "
               "flags from --change-size on are for the receivers of --retpd.",
    .options = (const struct option_group[]){{source_paths, 0},
                                             {source_options, AT(reading)},
                                             AGENT_SETTING_GROUPS(AT(agent)),
                                             LOGSTREAM_CHAIN_GROUP(AT(agent)),
                                             {0}},
    .settings_bytes = sizeof(struct edit_flags),
    .run = run_create,
};

const struct command add_command = {
    .name = "add",
    .summary = "Add an engine to a cab",
    .usage = "CAB --engine=NAME --dbd FILE... [--copybook SEGMENT=FILE]... --to=TARGET [FLAG]...\n"
             "CAB --engine=NAME --script=FILE [NAME=value]... [FLAG]...",
    .details = "An engine feeds one consumer, with its own descriptions, target and pace. The "
               "descriptions are checked now and copied into the cab, so a file that is edited "
               "later changes nothing until weir modify names it.",
    .options = (const struct option_group[]){{engine_name, 0},
                                             ENGINE_SETTING_GROUPS(AT(engine_settings)),
                                             {source_paths, 0},
                                             {source_options, AT(reading)},
                                             {capture_options, AT(agent.capture)},
                                             {state_options, AT(agent)},
                                             {0}},
    .settings_bytes = sizeof(struct edit_flags),
    .run = run_add,
};

const struct command modify_command = {
    .name = "modify",
    .summary = "Change the settings of a cab, a source or an engine",
    .usage = "CAB [FLAG]...\nCAB --source=NAME[=DIR] [FLAG]...\nCAB --engine=NAME [FLAG]...",
    .details = "Takes the flags of create and add. A flag replaces its setting; --source and "
               "--copybook replace only the name that they give. With --dbd, --copybook or "
               "--script, all of the engine's descriptions are read and copied again. Once an "
               "engine has begun, a new layout needs --effective or --correct.",
    .options = (const struct option_group[]){{engine_name, 0},
                                             {modify_options, 0},
                                             {revision_options, AT(revision)},
                                             {source_paths, 0},
                                             {source_options, AT(reading)},
                                             AGENT_SETTING_GROUPS(AT(agent)),
                                             ENGINE_SETTING_GROUPS(AT(engine_settings)),
                                             {0}},
    .settings_bytes = sizeof(struct edit_flags),
    .run = run_modify,
};

const struct command remove_command = {
    .name = "remove",
    .summary = "Remove an engine or a source from a cab",
    .usage = "CAB --engine=NAME\nCAB --source=NAME",
    .details = "Removing an engine removes its checkpoint too. What it delivered stays.",
    .options =
        (const struct option_group[]){
            {engine_name, 0}, {source_names, 0}, {state_options, AT(agent)}, {0}},
    .settings_bytes = sizeof(struct edit_flags),
    .run = run_remove_entries,
};
