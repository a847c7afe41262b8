#include "server/cli/describe.h"

#include "base/file.h"

#define AT(member) .offset = offsetof(struct shorthand, member)
#define GIVEN(member) .given_offset = offsetof(struct shorthand, member)

const struct option description_options[] = {
    {"dbd", "FILE", OPTION_LIST, AT(dbds), .is_path = true,
     .help = "The source of a DBD. Repeats."},
    {"copybook", "[SEGMENT=]FILE", OPTION_LIST, AT(copybooks), .is_path = true,
     .help = "The COBOL copybook of a segment, or with no --dbd that of a flat extract. Repeats. "
             "DATABASE.SEGMENT=FILE settles a clash."},
    {"script", "FILE", OPTION_TEXT, AT(script), .is_path = true,
     .help = "An engine script, in place of --dbd and --copybook. Operands of the form NAME=value "
             "fill its %(NAME)."},
    {"ccsid", "N", OPTION_NUMBER, AT(ccsid), .min = "1", .max = "65535",
     .help = "The code page of the data. Default: the DBD's ENCODING, else 1047."},
    {"source-ccsid", "N", OPTION_NUMBER, AT(source_ccsid), .min = "1", .max = "65535",
     .help = "The code page of DBDs, copybooks and scripts that are still in EBCDIC."},
    {0},
};

const struct option output_options[] = {
    {"to", "FILE|DIR/|URL", OPTION_TEXT, AT(to), .is_path = true,
     .help = "A file, a folder of receivers, or kafka://HOST/TOPIC. Default: standard output."},
    {"format", "json|avro|debezium", OPTION_TEXT, AT(format),
     .help = "Default: json, one change a line."},
    {"with-schema", NULL, OPTION_FLAG, AT(with_schema),
     .help = "For debezium: put Kafka Connect's schema in each message, as some sinks need."},
    {"strict", NULL, OPTION_FLAG, AT(strict),
     .help = "Stop at the first invalid field, instead of delivering it as null."},
    {"strip-nulls", NULL, OPTION_FLAG, AT(strip_nulls),
     .help = "Treat X'00' in text as a blank, for consumers that refuse it."},
    {"leap-seconds", "N", OPTION_NUMBER, AT(leap_seconds), GIVEN(has_leap_seconds), .max = "100",
     .help = "The leap seconds that the store clock includes."},
    {"clock-offset", "+HH:MM", OPTION_ZONE, AT(clock_offset_micros), GIVEN(has_clock_offset),
     .help = "How far ahead of UTC a store clock on local time is."},
    {0},
};

void describe_split_operands(struct shorthand *flags, const word_list *operands, word_list *inputs)
{
    for (size_t i = 0; i < operands->count; i++) {
        const char *const word = operands->items[i];
        const bool is_parameter = flags->script != NULL && word[strcspn(word, "=/")] == '=' &&
                                  path_kind(word) == PATH_MISSING;

        *LIST_ADD(is_parameter ? &flags->parameters : inputs) = word;
    }
}

/* Many shops leave a trailing filler out, so this is accepted; but so is a field cut short. */
const char *describe_shortfall(const struct description *d, struct arena *arena)
{
    if (d->segment == NULL || d->layout->size_bytes >= d->segment->max_bytes)
        return NULL;
    return arena_printf(arena, "the copybook describes %s, but segment %s has %s%s",
                        text_count(d->layout->size_bytes, "byte").text, d->segment->name,
                        d->segment->is_variable ? "up to " : "",
                        text_count(d->segment->max_bytes, "").text);
}

void describe_warn_of_shortfalls(const struct engine_conf *engine, struct arena *arena)
{
    for (size_t i = 0; i < engine->description_count; i++) {
        const struct description *const d = &engine->descriptions[i];
        const char *const shortfall = d->is_delivered ? describe_shortfall(d, arena) : NULL;

        if (shortfall != NULL)
            report_warning(d->layout->root->where,
                           "%s; the rest is not delivered. Run weir check with data, or end the "
                           "copybook with a FILLER if that is meant",
                           shortfall);
    }
}
