/* The verbs that a running server carries out: start, stop, pause and the like. */
#include "pipeline/receiver/shelf.h"
#include "pipeline/receiver/user_exit.h"
#include "server/agent/control.h"
#include "server/agent/standby.h"
#include "server/cli/command.h"

struct verb_flags {
    const char *engine;
    const char *source;
    bool unmount;
    bool flush;
    struct agent_settings agent;
};

static const struct option engine_option[] = {
    {"engine", "NAME", OPTION_TEXT, offsetof(struct verb_flags, engine),
     .help = "Only this engine."},
    {0},
};

static const struct option source_option[] = {
    {"source", "NAME", OPTION_TEXT, offsetof(struct verb_flags, source),
     .help = "Only this member's part in the merge. That is remembered, and can be changed while "
             "the server is down."},
    {0},
};

static const struct option stop_options[] = {
    {"unmount", NULL, OPTION_FLAG, offsetof(struct verb_flags, unmount),
     .help = "End the server too."},
    {"flush", NULL, OPTION_FLAG, offsetof(struct verb_flags, flush),
     .help = "Accepted as in SQData, with no effect: a stop always delivers what it can first."},
    {0},
};

static bool send_request(struct site *site, const struct verb_flags *flags, enum verb verb,
                         struct error *err)
{
    struct request request = {flags->unmount ? VERB_UNMOUNT : verb, -1, -1};

    if ((flags->engine != NULL) + (flags->source != NULL) + flags->unmount > 1)
        return error_set(err, ERROR_USAGE, NOWHERE, NULL,
                         "--engine, --source and --unmount exclude each other");
    if ((verb == VERB_CHANGE_RECEIVER || verb == VERB_SWITCH) && getenv(USER_EXIT_VARIABLE) != NULL)
        return control_refuse_from_exit(err);
    if ((flags->engine != NULL &&
         (request.engine = site_find_engine(site, flags->engine, err)) < 0) ||
        (flags->source != NULL &&
         (request.source = site_find_source(site, flags->source, err)) < 0))
        return false;

    json_t *result = NULL;
    const enum control_outcome outcome = control_call(site, &request, &result, err);
    const bool handed_over = json_is_true(result);

    json_decref(result);
    if (handed_over)
        return standby_await_takeover(site, err);
    if (outcome != CONTROL_DOWN)
        return outcome == CONTROL_DONE;
    if (request.source >= 0)
        return site_lock(site, err) &&
               site_stop_source(site, site->cab.sources.items[request.source].name,
                                verb == VERB_STOP, err);
    error_fill(err, ERROR_INPUT, where_file(site->given_path), NULL,
               "the cab is not mounted: no server is running");
    if (verb == VERB_STOP || verb == VERB_UNMOUNT)
        error_hint(err, "There is nothing to stop. weir display shows how the last run ended.");
    else
        error_hint(err, "Start one with: weir run %s", site->given_path);
    return false;
}

static bool carry_out(enum verb verb, const struct verb_flags *flags,
                      const struct arguments *arguments, struct error *err)
{
    struct site site = {0};
    const bool ok = site_open(&site, &arguments->operands, flags->agent.state, err) &&
                    send_request(&site, flags, verb, err);

    site_close(&site);
    return ok;
}

#define VERB_COMMAND(id, verb, ...)                                                                \
    static bool run_##id(void *flags, const struct arguments *arguments, struct error *err)        \
    {                                                                                              \
        return carry_out(verb, flags, arguments, err);                                             \
    }                                                                                              \
    const struct command id##_command = {                                                          \
        .settings_bytes = sizeof(struct verb_flags), .run = run_##id, __VA_ARGS__}

#define VERB_OPTIONS(...)                                                                          \
    (const struct option_group[])                                                                  \
    {                                                                                              \
        __VA_ARGS__ OPTION_GROUP(state_options, offsetof(struct verb_flags, agent)),               \
            OPTION_GROUP(NULL, 0)                                                                  \
    }

VERB_COMMAND(start, VERB_START, .name = "start", .summary = "Start capture, an engine or a source",
             .usage = "CAB [--engine=NAME | --source=NAME]",
             .details = "An engine goes on from its checkpoint. A source is put back in the merge.",
             .options = VERB_OPTIONS({engine_option, 0}, {source_option, 0}, ));

VERB_COMMAND(stop, VERB_STOP, .name = "stop", .summary = "Stop capture, an engine or a source",
             .usage = "CAB [--unmount | --engine=NAME | --source=NAME]",
             .details = "Engines checkpoint and detach their receivers; the server stays mounted.\n"
                        "A source is taken out of the merge once its logs are read, so that the "
                        "other members no longer wait for it. After a cold start of IMS, this also "
                        "says that no log of the earlier run is still to come.",
             .options = VERB_OPTIONS({engine_option, 0}, {source_option, 0}, {stop_options, 0}, ));

VERB_COMMAND(pause, VERB_PAUSE, .name = "pause", .summary = "Suspend capture or an engine",
             .usage = "CAB [--engine=NAME]",
             .details = "The backlog of a paused engine is offloaded, so that the others go on.",
             .options = VERB_OPTIONS({engine_option, 0}, ));

VERB_COMMAND(resume, VERB_RESUME, .name = "resume", .summary = "Go on after a pause",
             .usage = "CAB [--engine=NAME]", .details = "An engine catches up from its backlog.",
             .options = VERB_OPTIONS({engine_option, 0}, ));

VERB_COMMAND(unmount, VERB_UNMOUNT, .name = "unmount", .summary = "Stop the server cleanly",
             .usage = "CAB", .details = "The same as weir stop --unmount, or SIGTERM.",
             .options = VERB_OPTIONS());

VERB_COMMAND(switch, VERB_SWITCH, .name = "switch",
             .summary = "Change the receivers, and hand over to the standby",
             .usage = "CAB [--engine=NAME]",
             .details = "The server ends, and the verb returns once the standby has taken over and "
                        "answers. With no standby, or with --engine, it only changes receivers.",
             .options = VERB_OPTIONS({engine_option, 0}, ));

VERB_COMMAND(change_receiver, VERB_CHANGE_RECEIVER, .name = "change-receiver",
             .summary = "Detach the receivers now", .usage = "CAB [--engine=NAME]",
             .details = "The change comes at the next end of a unit. An empty receiver stays.",
             .options = VERB_OPTIONS({engine_option, 0}, ));

VERB_COMMAND(attach_receiver, VERB_ATTACH_RECEIVER, .name = "attach-receiver",
             .summary = "From a pre-change exit, make its change now",
             .usage = "CAB [--engine=NAME]",
             .details = "Returns once the receiver that the exit was called for is detached. Weir "
                        "then makes no second change, whatever the exit's status, and runs the "
                        "post-change exit when this one has ended.",
             .options = VERB_OPTIONS({engine_option, 0}, ));

static bool run_mark_saved(void *flags UNUSED, const struct arguments *arguments, struct error *err)
{
    const word_list *const receivers = &arguments->operands;

    for (size_t i = 0; i < receivers->count; i++)
        if (!receiver_mark_saved(receivers->items[i], err))
            return false;
    return receivers->count > 0 || error_set(err, ERROR_USAGE, NOWHERE, NULL, "no receiver given");
}

const struct command mark_saved_command = {
    .name = "mark-saved",
    .summary = "Note that receivers have been saved",
    .usage = "RECEIVER...",
    .details = "With --keep-unsaved, a receiver is deleted only after this. Call it from the "
               "post-change exit or from a backup job; the server need not be running.",
    .options = (const struct option_group[]){{0}},
    .run = run_mark_saved,
};
