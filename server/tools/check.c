/* weir check: layouts, capture settings, and how well data fits them. */
#include "server/cli/command.h"
#include "server/cli/describe.h"
#include "server/cli/inputs.h"
#include "server/tools/check_data.h"
#include "server/tools/check_exits.h"
#include "server/tools/check_report.h"
#include "server/tools/check_versions.h"

#include <stdlib.h>

struct check_settings {
    struct shorthand flags;
    struct input_flags input;
    struct comparison_flags comparison;
    bool json;
};

static const struct option check_options[] = {
    {"json", NULL, OPTION_FLAG, offsetof(struct check_settings, json),
     .help = "Print the report as JSON."},
    {0},
};

static void check_sizes(const struct engine_conf *engine, struct findings *findings)
{
    for (size_t i = 0; i < engine->description_count; i++) {
        const struct description *const d = &engine->descriptions[i];
        const char *const shortfall = describe_shortfall(d, &findings->arena);

        if (shortfall == NULL)
            continue;
        findings_add(findings, SEVERITY_WARNING, "short_copybook", d, d->layout->root->where, "%s",
                     shortfall)
            ->hint = "The rest is not delivered. If a field is too short, all after it are wrong: "
                     "given data, weir check looks for the place.";
    }
}

static bool check_engine(const struct check_settings *s, const struct engine_conf *engine,
                         const word_list *inputs, struct findings *findings, struct error *err)
{
    const bool has_data = inputs->count + s->input.sources.count > 0;
    uint64_t *const counts = ARENA_ARRAY(&findings->arena, uint64_t, engine->description_count);
    const struct check_report report = {engine, findings, has_data ? counts : NULL};
    struct capture_conf capture;
    struct error stop = {0};

    if (has_data &&
        !inputs_capture_conf(&s->input, inputs, engine, &findings->arena, &capture, err))
        return false;
    exits_check(engine, findings);
    check_sizes(engine, findings);

    const bool fits = !has_data || data_check(engine, &capture, counts, findings, &stop);
    if (!fits && s->json) /* A person reads it on standard error, just after the report. */
        findings_add(findings, SEVERITY_ERROR, "stop", NULL, NOWHERE, "%s%s%s", stop.place,
                     stop.place[0] != '\0' ? ": " : "", stop.cause)
            ->hint = stop.hint[0] != '\0' ? stop.hint : NULL;
    if (!(s->json ? report_as_json(&report, err) : report_as_text(&report, fits, err)))
        return false;
    *err = stop;
    return fits;
}

static bool compare(const struct check_settings *s, const word_list *inputs, struct bundle *bundle,
                    struct error *err)
{
    const struct engine_conf *proposed = NULL;

    if (inputs->count + s->input.sources.count > 0)
        return error_set(err, ERROR_USAGE, NOWHERE, "Check the data in a command of its own.",
                         "a comparison of versions reads no input");
    if ((s->flags.script != NULL || s->flags.dbds.count + s->flags.copybooks.count > 0) &&
        (proposed = shorthand_engine(&s->flags, bundle, err)) == NULL)
        return false;
    return comparison_check(&s->comparison, proposed, s->json, err);
}

static bool check(const struct check_settings *s, const word_list *inputs, struct bundle *bundle,
                  struct findings *findings, struct error *err)
{
    if (borrow_is_asked(&s->comparison.borrow) || s->comparison.effective != NULL)
        return compare(s, inputs, bundle, err);

    const struct engine_conf *const engine = shorthand_engine(&s->flags, bundle, err);
    return engine != NULL && check_engine(s, engine, inputs, findings, err);
}

static bool run(void *settings, const struct arguments *arguments, struct error *err)
{
    struct check_settings *const s = settings;
    struct bundle bundle = {0};
    struct findings findings = {0};
    word_list inputs = {0};

    describe_split_operands(&s->flags, &arguments->operands, &inputs);

    const bool ok = check(s, &inputs, &bundle, &findings, err);
    findings_free(&findings);
    bundle_free(&bundle);
    free(s->flags.parameters.items);
    free(inputs.items);
    return ok;
}

const struct command check_command = {
    .name = "check",
    .summary = "Show layouts and capture settings, and how well data fits them",
    .usage = "--dbd FILE... [--copybook SEGMENT=FILE]... [--json] [INPUT...]\n"
             "--copybook FILE [--json] [INPUT...]\n"
             "--script FILE [NAME=value]... [--json] [INPUT...]\n"
             "--cab FILE --engine NAME [--effective TIME] [DESCRIPTIONS] [--json]",
    .details = "Prints each layout as a table, with each segment's EXIT= settings, and warns of "
               "those that lose changes.\n"
               "Given logs, unloads or flat extracts, it counts each field's invalid values, shows "
               "a few of them in hex, and names the likely cause. The status is 1 only where weir "
               "convert would stop.\n"
               "With --cab, it compares two versions: what moved, and whether Avro schemas stay "
               "compatible.",
    .options =
        (const struct option_group[]){
            {description_options, offsetof(struct check_settings, flags)},
            {check_options, 0},
            {borrow_options, offsetof(struct check_settings, comparison.borrow)},
            {comparison_options, offsetof(struct check_settings, comparison)},
            INPUT_OPTION_GROUPS(offsetof(struct check_settings, input)),
            {0},
        },
    .settings_bytes = sizeof(struct check_settings),
    .run = run,
};
