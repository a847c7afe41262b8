/* weir schema: the Avro schemas that an engine writes. */
#include "pipeline/format/avro/schema.h"
#include "base/suggest.h"
#include "server/cli/command.h"
#include "server/cli/describe.h"
#include "server/cli/print.h"

#include <stdlib.h>
#include <strings.h>

struct schema_settings {
    struct shorthand flags;
    const char *segment;
};

static const struct option schema_options[] = {
    {"segment", "NAME", OPTION_TEXT, offsetof(struct schema_settings, segment),
     .help = "Print only the schema of this segment, or of the description with this alias."},
    {0},
};

static bool is_written(const struct engine_conf *engine, const struct description *d)
{
    for (size_t i = 0; i < engine->target_count; i++)
        if (engine->targets[i].receives[d->index])
            return true;
    return false;
}

static bool add_schemas(const struct engine_conf *engine, const char *const *schemas,
                        const char *wanted, struct buffer *text, struct error *err)
{
    struct nearest nearest = {.word = wanted};

    for (size_t i = 0; i < engine->description_count; i++) {
        const struct description *const d = &engine->descriptions[i];
        const char *const name = d->segment != NULL ? d->segment->name : d->alias;

        if (!is_written(engine, d))
            continue;
        if (wanted == NULL || strcasecmp(wanted, name) == 0 || strcasecmp(wanted, d->alias) == 0)
            buffer_printf(text, "%s\n", schemas[i]);
        else
            nearest_offer(&nearest, name);
    }
    if (wanted == NULL || text->size > 0)
        return true;
    error_fill(err, ERROR_USAGE, where_file("--segment"), "Leave it out to see every schema.",
               "no segment or description named %.60s is delivered", wanted);
    suggest_nearest(err, &nearest);
    return false;
}

static bool print_schemas(const struct schema_settings *s, struct bundle *bundle, struct error *err)
{
    const struct engine_conf *const engine = shorthand_engine(&s->flags, bundle, err);
    const char *const *const schemas =
        engine != NULL ? avro_schemas(&bundle->arena, engine, err) : NULL;
    struct buffer text = {0};
    const bool ok = schemas != NULL && add_schemas(engine, schemas, s->segment, &text, err) &&
                    print_text(&text, err);

    buffer_free(&text);
    return ok;
}

static bool run(void *settings, const struct arguments *arguments, struct error *err)
{
    struct schema_settings *const s = settings;
    struct bundle bundle = {0};
    word_list inputs = {0};

    describe_split_operands(&s->flags, &arguments->operands, &inputs);

    const bool ok = inputs.count == 0 ? print_schemas(s, &bundle, err)
                                      : error_set(err, ERROR_USAGE, where_file(inputs.items[0]),
                                                  "A schema comes from the descriptions alone.",
                                                  "weir schema takes no input");
    bundle_free(&bundle);
    free(s->flags.parameters.items);
    free(inputs.items);
    return ok;
}

const struct command schema_command = {
    .name = "schema",
    .summary = "Print the Avro schema of each segment's changes",
    .usage = "--dbd FILE... [--copybook SEGMENT=FILE]... [--segment NAME]\n"
             "--copybook FILE\n"
             "--script FILE [NAME=value]... [--segment NAME]",
    .details = "Prints one schema a line, as JSON: the very text that goes into Avro files and to "
               "a schema registry.",
    .options =
        (const struct option_group[]){
            {description_options, offsetof(struct schema_settings, flags)},
            {output_options, offsetof(struct schema_settings, flags)},
            {schema_options, 0},
            {0},
        },
    .settings_bytes = sizeof(struct schema_settings),
    .run = run,
};
