/* weir convert: the pipeline with one engine, fixed inputs and no stored state. */
#include "base/clock.h"
#include "pipeline/engine/witness.h"
#include "pipeline/ims/recognize.h"
#include "server/agent/borrow.h"
#include "server/agent/versions.h"
#include "server/cli/command.h"
#include "server/cli/describe.h"
#include "server/cli/engine_flags.h"
#include "server/cli/idle.h"
#include "server/cli/inputs.h"
#include "server/cli/print.h"
#include "server/cli/summary.h"

#include <errno.h>

#define PROGRESS_MICROS (250 * MICROS_PER_MS)

struct convert_settings {
    struct shorthand description;
    struct input_flags input;
    struct engine_flags engine;
    struct borrow_flags borrow;
    bool print_script;
};

static const struct option convert_options[] = {
    {"print-script", NULL, OPTION_FLAG, offsetof(struct convert_settings, print_script),
     .help = "Print the engine script that the flags stand for, and read no input."},
    {0},
};

/* Whether writing there would destroy an input, or add to a folder of them. */
static bool is_among_inputs(const struct datastore *target, const struct capture_conf *capture,
                            const struct bundle *bundle)
{
    char *const folder = target->kind == TARGET_CHAIN ? memory_text(target->location)
                                                      : path_folder(target->location);
    struct stat status;
    bool found = false;

    for (size_t i = 0; i < capture->source_count; i++)
        for (size_t j = 0; j < capture->sources[i].path_count; j++)
            found |= path_is_input(target->location, capture->sources[i].paths[j]) ||
                     path_is_input(folder, capture->sources[i].paths[j]);
    for (size_t i = 0; i < bundle->files.count; i++)
        found |= path_is_input(target->location, bundle->files.items[i]->path);
    free(folder);
    return found && !(stat(target->location, &status) == 0 && S_ISCHR(status.st_mode));
}

static bool check_targets(const struct engine_conf *engine, const struct capture_conf *capture,
                          const struct bundle *bundle, struct error *err)
{
    for (size_t i = 0; i < engine->target_count; i++) {
        const struct datastore *const target = &engine->targets[i];

        if (target->kind == TARGET_KAFKA || strcmp(target->location, "-") == 0)
            continue;
        if (is_among_inputs(target, capture, bundle))
            return error_set(err, ERROR_INPUT, where_file(target->location),
                             "Write the output somewhere else.",
                             "the target is one of the inputs, or in a folder of them");
        if (recognize_ims_file(target->location))
            return error_set(err, ERROR_INPUT, where_file(target->location),
                             "--to names the output, and inputs take no flag. Name another file.",
                             "the target is an IMS log or unload, which would be overwritten");
        if (witness_is_on(target->location))
            return error_set(
                err, ERROR_INPUT, where_file(target->location),
                "Name another file; or, if its engine is gone, delete this one first.",
                "the target is the file of a server's engine, and would be overwritten");
    }
    return true;
}

static void show_progress(const struct capture_conf *conf, const struct capture_status *capture,
                          uint64_t changes, int64_t elapsed_micros)
{
    uint64_t read_bytes = 0;
    uint64_t total_bytes = 0;
    struct buffer line = {0};

    for (size_t i = 0; i < conf->source_count; i++) {
        read_bytes += capture->sources[i].read_bytes;
        total_bytes += capture->sources[i].total_bytes;
    }
    if (total_bytes > 0 && total_bytes >= read_bytes)
        buffer_printf(&line, "%3.0f%%  ", 100.0 * (double)read_bytes / (double)total_bytes);
    buffer_printf(&line, "%s read, %s, %s a second", text_size(read_bytes).text,
                  text_count(changes, "change").text,
                  text_count(changes * MICROS_PER_SECOND / (uint64_t)elapsed_micros, "").text);
    report_progress(buffer_text(&line));
    buffer_free(&line);
}

static void await_end(struct pipeline *pipeline, const struct pipeline_conf *conf,
                      struct pipeline_status *status, struct subscriber_status *engine)
{
    const int64_t start_micros = clock_steady_micros();
    int64_t progress_micros = start_micros + 2 * PROGRESS_MICROS;

    for (;;) {
        const uint32_t seen = bell_listen(conf->capture.events);

        pipeline_advance(pipeline);
        pipeline_status(pipeline, status, engine);
        if (engine->engine.state >= ENGINE_STOPPED)
            break;

        const int64_t now = clock_steady_micros();
        if (now >= progress_micros) {
            show_progress(&conf->capture, &status->capture, engine->engine.changes,
                          now - start_micros);
            progress_micros = now + PROGRESS_MICROS;
        }
        bell_wait(conf->capture.events, seen, progress_micros);
    }
    report_progress("");
}

static bool has_several_outputs(const struct engine_conf *engine)
{
    size_t count = 0;

    for (size_t i = 0; i < engine->target_count; i++)
        count += !engine->targets[i].holds_rejects;
    return count > 1;
}

static bool run_pipeline(const struct pipeline_conf *conf, struct error *err)
{
    struct pipeline *const pipeline = pipeline_start(conf, err);
    struct pipeline_status status;
    struct subscriber_status subscriber;

    if (pipeline == NULL)
        return false;
    await_end(pipeline, conf, &status, &subscriber);
    pipeline_destroy(pipeline);

    /* The engine's fault comes first in the order of the changes. */
    const struct engine_status *const engine = &subscriber.engine;
    *err = engine->state == ENGINE_FAILED ? engine->error : status.capture.error;
    if (err->system_code == EPIPE && has_several_outputs(conf->engines->engine.conf))
        err->system_code = 0; /* No quiet end: the others are cut short too. */
    if (err->kind == ERROR_NONE) {
        summary_report_left_out(&conf->capture, &status.capture);
        summary_report_engine("", &engine->total);
    } else if (err->kind == ERROR_INPUT && engine->changes > 0) {
        summary_report_engine("stopped after ", &engine->total);
    }
    return err->kind == ERROR_NONE;
}

static bool convert(const struct convert_settings *settings, const struct arguments *arguments,
                    const word_list *inputs, const struct edition *first, struct bundle *bundle,
                    struct error *err)
{
    struct bell events = {0};
    struct subscriber_conf subscriber = {
        .engine = {.name = "convert", .folder = ".", .events = &events}};
    struct pipeline_conf conf = {
        .stream = STREAM_PRIVATE, .engines = &subscriber, .engine_count = 1};

    if (!inputs_capture_conf(&settings->input, inputs, first->conf, &bundle->arena, &conf.capture,
                             err))
        return false;
    for (const struct edition *e = first; e != NULL; e = e->next)
        if (!check_targets(e->conf, &conf.capture, bundle, err))
            return false;
    versions_apply(first, &conf.capture.from, &subscriber.engine);
    conf.capture.dbds = subscriber.engine.conf->dbds;
    conf.capture.dbd_count = subscriber.engine.conf->dbd_count;
    conf.capture.events = &events;
    if (!engine_flags_apply(&settings->engine, &subscriber.engine, err))
        return false;
    idle_warn_of_engine(&subscriber.engine, arguments);
    describe_warn_of_shortfalls(subscriber.engine.conf, &bundle->arena);
    /* A formatter has two blocks in hand, and capture need not be much further ahead. */
    stream_conf_hold_to(&conf.stream, 2 * subscriber.engine.thread_count + 4);
    return run_pipeline(&conf, err);
}

static bool describe_and_convert(const struct convert_settings *settings,
                                 const struct arguments *arguments, const word_list *inputs,
                                 struct bundle *bundle, struct error *err)
{
    struct site site = {0};
    struct edition only = {0};
    const struct edition *first = NULL;

    if (borrow_is_asked(&settings->borrow))
        first = borrow_for_replay(&site, &settings->borrow, arguments, err);
    else if ((only.conf = shorthand_engine(&settings->description, bundle, err)) != NULL)
        first = &only;

    const bool ok = first != NULL && convert(settings, arguments, inputs, first, bundle, err);
    site_close(&site);
    return ok;
}

static bool print_script(const struct shorthand *description, struct bundle *bundle,
                         struct error *err)
{
    struct buffer script = {0};
    const bool ok = shorthand_script(description, bundle, &script, err) && print_text(&script, err);

    buffer_free(&script);
    return ok;
}

static bool run_convert(void *context, const struct arguments *arguments, struct error *err)
{
    struct convert_settings *const settings = context;
    struct bundle bundle = {0};
    word_list inputs = {0};

    describe_split_operands(&settings->description, &arguments->operands, &inputs);
    const bool ok = settings->print_script
                        ? print_script(&settings->description, &bundle, err)
                        : describe_and_convert(settings, arguments, &inputs, &bundle, err);
    for (size_t i = 0; !ok && err->system_code == ENOENT && i < inputs.count; i++)
        if (strcmp(err->place, inputs.items[i]) == 0)
            error_hint(err,
                       "Check the path. A word with no flag is an input; --to names the output.");
    free(settings->description.parameters.items);
    free(inputs.items);
    bundle_free(&bundle);
    return ok;
}

const struct command convert_command = {
    .name = "convert",
    .summary = "Turn logs, unloads or a flat extract into committed changes",
    .usage = "--dbd FILE... [--copybook SEGMENT=FILE]... [FLAG]... INPUT...\n"
             "--copybook FILE [FLAG]... INPUT...\n"
             "--script FILE [NAME=value]... [FLAG]... INPUT...\n"
             "--cab FILE --engine NAME [FLAG]... INPUT...",
    .details = "Reads IMS logs, HD unloads or logstream receivers once, and writes every committed "
               "change in commit "
               "order. With a copybook and no DBD, the input is a flat extract.\n"
               "An INPUT is a file, a folder, or '-' for standard input. Logs are ordered by their "
               "content, and overlaps double nothing. At a hole, such as a missing log, Weir stops "
               "with status 1; what it wrote until then is right, and in whole units.",
    .options =
        (const struct option_group[]){
            {description_options, offsetof(struct convert_settings, description)},
            {borrow_options, offsetof(struct convert_settings, borrow)},
            INPUT_OPTION_GROUPS(offsetof(struct convert_settings, input)),
            {output_options, offsetof(struct convert_settings, description)},
            ENGINE_OPTION_GROUPS(offsetof(struct convert_settings, engine)),
            {convert_options, 0},
            {0},
        },
    .settings_bytes = sizeof(struct convert_settings),
    .run = run_convert,
};
