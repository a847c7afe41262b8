#include "server/agent/borrow.h"

#include "base/place.h"
#include "server/agent/versions.h"

#include <errno.h>
#include <unistd.h>

const struct option borrow_options[] = {
    {"cab", "FILE", OPTION_TEXT, offsetof(struct borrow_flags, cab),
     .help = "Take every version of an engine's descriptions from this cab."},
    {"engine", "NAME", OPTION_TEXT, offsetof(struct borrow_flags, engine), .help = "That engine."},
    {0},
};

const struct edition *borrow_editions(struct site *s, const struct borrow_flags *flags,
                                      struct error *err)
{
    const char *cab = flags->cab;

    if (cab == NULL || flags->engine == NULL) {
        error_fill(err, ERROR_USAGE, NOWHERE, "Give both.", "--cab and --engine go together");
        return NULL;
    }
    if (!site_enter(s, &(word_list){&cab, 1}, err) || !site_read(s, NULL, err))
        return NULL;
    if (chdir(s->from_folder) != 0) {
        error_fill_errno(err, errno, s->from_folder, "go back to the folder");
        return NULL;
    }
    place_start_from(NULL, NULL);

    const ssize_t index = site_find_engine(s, flags->engine, err);
    return index >= 0 ? versions_compile(s, &s->cab.engines.items[index], err) : NULL;
}

static bool lay_flags_over(struct cab *cab, struct cab_entry *engine,
                           const struct arguments *arguments, struct error *err)
{
    static const struct option_group output[] = {{output_options, 0}, {0}};
    const struct span everything = span_of_text("");

    cab_unset(engine, "to", everything);
    if (!arguments_have(arguments, "to"))
        cab_append(cab, engine, "to", "-");
    if (arguments_have(arguments, "format"))
        cab_unset(engine, "with-schema", everything);
    for (size_t i = 0; i < arguments->uses.count; i++) {
        const struct option_use *const use = &arguments->uses.items[i];
        const char *const name = use->option->name;

        if (version_has_setting(name))
            return error_set(err, ERROR_USAGE, NOWHERE, "The descriptions come from the cab.",
                             "--%s cannot be given with --cab", name);
        if (options_find(output, name) != NULL) {
            cab_unset(engine, name, everything);
            cab_append(cab, engine, name, use->text != NULL ? use->text : "yes");
        }
    }
    return true;
}

static bool is_written_by(const struct site *s, const struct engine_conf *engine,
                          const struct datastore *target)
{
    char *const folder = path_folder(target->location);
    bool found = false;

    for (size_t i = 0; i < engine->target_count; i++) {
        const char *const location = engine->targets[i].location;
        char *const path = path_join(s->cab_folder, location);

        found |= target->kind == TARGET_KAFKA ? strcmp(location, target->location) == 0
                                              : path_same(path, target->location);
        found |= path_kind(target->location) == PATH_FILE && path_same(path, folder);
        free(path);
    }
    free(folder);
    return found;
}

/* With --cab, convert reads none of these, so its own check of its inputs would miss them. */
static bool is_cab_or_copied(const struct site *s, const struct cab_entry *version,
                             const char *target)
{
    bool found = path_same(s->given_path, target);

    for (size_t i = 0; i < version->copies.count; i++) {
        char *const path = path_join(s->cab_folder, version->copies.items[i].path);

        found |= path_same(path, target);
        free(path);
    }
    for (size_t i = 0; i < version->versions.count; i++)
        found |= is_cab_or_copied(s, &version->versions.items[i], target);
    return found;
}

static bool check_targets_differ(const struct site *s, const struct edition *own,
                                 const struct edition *replay, struct error *err)
{
    for (; own != NULL; own = own->next, replay = replay->next)
        for (size_t i = 0; i < replay->conf->target_count; i++)
            if (is_written_by(s, own->conf, &replay->conf->targets[i]))
                return error_set(err, ERROR_INPUT, where_file(replay->conf->targets[i].location),
                                 "Give another --to. For a script's store of rejects, run it "
                                 "from another folder.",
                                 "the engine itself delivers there");
    return true;
}

const struct edition *borrow_for_replay(struct site *s, const struct borrow_flags *flags,
                                        const struct arguments *arguments, struct error *err)
{
    const struct edition *const own = borrow_editions(s, flags, err);

    if (own == NULL)
        return NULL;

    struct cab_entry *const engine = cab_find(&s->cab.engines, flags->engine);
    for (size_t i = 0; i < arguments->uses.count; i++) {
        const struct option_use *const use = &arguments->uses.items[i];

        if (strcmp(use->option->name, "to") == 0 && is_cab_or_copied(s, engine, use->text)) {
            error_fill(err, ERROR_INPUT, where_file(use->text), "Write the output somewhere else.",
                       "the target is the cab, or one of the engine's descriptions");
            return NULL;
        }
    }

    const struct edition *const replay =
        lay_flags_over(&s->cab, engine, arguments, err) ? versions_compile(s, engine, err) : NULL;
    return replay != NULL && check_targets_differ(s, own, replay, err) ? replay : NULL;
}
