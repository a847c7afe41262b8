/* weir simulate: its flags, their checks, and its closing summary. */
#include "base/clock.h"
#include "base/file.h"
#include "pipeline/ims/unload_write.h"
#include "server/cli/command.h"
#include "server/cli/describe.h"
#include "server/tools/simulate_run.h"

#include <stdlib.h>
#include <strings.h>

#define DEFAULT_START "2026-01-05T09:00:00Z"
#define DEFAULT_CHANGES 1000
#define UNIT_CHANGES_MAX UINT32_MAX
#define MIX_WEIGHT_MAX 1000000

struct settings {
    struct shorthand described;
    struct simulate_conf conf;
    const char *unit_size;
    const char *mix;
    const char *segment;
    const char *start;
    word_list snapshots;
};

#define AT(member) .offset = offsetof(struct settings, member)

static const struct option simulate_options[] = {
    {"to", "FILE|DIR/", OPTION_TEXT, AT(conf.to),
     .help = "The log, a folder for its files, or - for standard output."},
    {"seed", "N", OPTION_NUMBER, AT(conf.values.seed), "1",
     .help = "The same seed and flags give the same bytes."},
    {"changes", "N", OPTION_NUMBER, AT(conf.changes),
     .help = "How many changes commit. Default: 1000, or with --rate no end."},
    {"unit-size", "N|MIN-MAX", OPTION_TEXT, AT(unit_size), "1-6",
     .help = "Changes in a unit of recovery."},
    {"mix", "I:U:D", OPTION_TEXT, AT(mix), "50:40:10",
     .help = "The weights of inserts, updates and deletes."},
    {"segment", "[DATABASE.]NAME", OPTION_TEXT, AT(segment), .help = "Log only this segment type."},
    {"aborts", "PERCENT", OPTION_NUMBER, AT(conf.abort_percent), "5", .max = "99",
     .help = "Units that abort."},
    {"savepoints", "PERCENT", OPTION_NUMBER, AT(conf.savepoint_percent), "5", .max = "100",
     .help = "Units that set a savepoint and roll back to it."},
    {"fast-path", "PERCENT", OPTION_NUMBER, AT(conf.fast_path_percent), "10", .max = "100",
     .help = "Units that end with a Fast Path record. Those of a DEDB always do."},
    {"compress", "PERCENT", OPTION_NUMBER, AT(conf.compress_percent), "30", .max = "100",
     .help = "Calls whose data is run-length compressed."},
    {"split", "PERCENT", OPTION_NUMBER, AT(conf.split_percent), "5", .max = "100",
     .help = "Calls that span records although they would fit one."},
    {"other", "PERCENT", OPTION_NUMBER, AT(conf.other_percent), "60", .max = "99",
     .help = "The share of the log's bytes that capture has no use for."},
    {"invalid", "PERCENT", OPTION_NUMBER, AT(conf.values.invalid_percent), "0", .max = "100",
     .help = "Zoned and packed values that are not valid. Keys and counts always are."},
    {"accents", "PERCENT", OPTION_NUMBER, AT(conf.values.accent_percent), "5", .max = "100",
     .help = "Names and phrases with letters beyond ASCII."},
    {"batch", NULL, OPTION_FLAG, AT(conf.batch),
     .help = "The log of a DL/I batch job: one program, which commits by checkpoints."},
    {"members", "N", OPTION_NUMBER, AT(conf.members), "1", "1", "32",
     .help = "Members of a data-sharing group. Several get a folder each: IMS1, IMS2 and so on."},
    {"regions", "N", OPTION_NUMBER, AT(conf.regions), "4", "1", "999",
     .help = "Units that each member has open at once."},
    {"framing", "rdw|bdw|len4", OPTION_CHOICE, AT(conf.framing), "rdw",
     .help = "How records are delimited, in the logs and the unload."},
    {"file-size", "SIZE", OPTION_SIZE, AT(conf.file_bytes), .min = "256",
     .help = "Write a folder, and start another file in it at this size."},
    {"clock", "steady|ties|back", OPTION_CHOICE, AT(conf.clock), "steady",
     .help = "A clock that always rises, often stands still, or now and then steps back."},
    {"start", "TIME", OPTION_TEXT, AT(start),
     .help = "When the logs start. Default: " DEFAULT_START ", or with --rate now."},
    {"duration", "DURATION", OPTION_DURATION, AT(conf.duration_micros), .max = "3650d",
     .help = "About how long the logs last, by their own clock. Default: 1ms a change."},
    {"rate", "N", OPTION_NUMBER, AT(conf.rate), .min = "1", .max = "1000000000",
     .help = "Write so many changes a second, in real time, until interrupted."},
    {"unload", "FILE", OPTION_TEXT, AT(conf.unload),
     .help = "Start from a database that has rows, and write its HD unload here."},
    {"roots", "N", OPTION_NUMBER, AT(conf.unload_roots), "100", .max = "100000000",
     .help = "Root segments in the unload."},
    {"snapshot", "N=DIR", OPTION_LIST, AT(snapshots),
     .help = "Once N changes have committed, write an HD unload of each database, as "
             "DIR/NAME.unload, and say when that was. Repeats."},
    {"extract", "FILE", OPTION_TEXT, AT(conf.extract),
     .help = "Also write each committed change's segment here, as a fixed-length record."},
    {0},
};

static const struct option_group option_groups[] = {
    {description_options, offsetof(struct settings, described)},
    {simulate_options, 0},
    {0},
};

static bool refuse(struct error *err, const char *cause, const char *hint)
{
    return error_set(err, ERROR_USAGE, NOWHERE, hint, "%s", cause);
}

/* Up to `limit` numbers with a separator between them. Returns how many, or 0 for other text. */
static size_t parse_numbers(const char *text, const char *separator, uint64_t *numbers,
                            size_t limit)
{
    for (size_t count = 0; count < limit; text++) {
        const size_t length = strcspn(text, separator);

        if (!text_to_number(span_of(text, length), 10, &numbers[count++]))
            break;
        text += length;
        if (*text == '\0')
            return count;
    }
    return 0;
}

static bool settle_workload(struct settings *s, struct error *err)
{
    uint64_t *const size = s->conf.unit_changes;
    uint64_t *const mix = s->conf.mix;
    const size_t sizes = parse_numbers(s->unit_size, "-", size, 2);

    if (sizes == 1)
        size[1] = size[0];
    if (sizes == 0 || size[0] == 0 || size[0] > size[1] || size[1] > UNIT_CHANGES_MAX)
        return error_set(err, ERROR_USAGE, NOWHERE, NULL,
                         "--unit-size takes a number or a range within 1-%u, such as 1-6, not '%s'",
                         UNIT_CHANGES_MAX, s->unit_size);
    if (parse_numbers(s->mix, ":", mix, OPERATION_KINDS) != OPERATION_KINDS ||
        MAX(MAX(mix[0], mix[1]), mix[2]) > MIX_WEIGHT_MAX || mix[0] + mix[1] + mix[2] == 0)
        return error_set(err, ERROR_USAGE, NOWHERE, NULL,
                         "--mix takes three weights, such as 50:40:10, not '%s'", s->mix);
    return true;
}

static bool settle_time(struct settings *s, const struct arguments *arguments, struct error *err)
{
    struct simulate_conf *const conf = &s->conf;
    const char *const start = s->start != NULL ? s->start : DEFAULT_START;

    if (!arguments_have(arguments, "changes"))
        conf->changes = conf->rate > 0 ? UINT64_MAX : DEFAULT_CHANGES;
    if (conf->duration_micros > 0 && conf->rate > 0)
        return refuse(err, "--duration and --rate both set the log's clock",
                      "To end a run at a rate, give --changes or interrupt it.");
    if (conf->duration_micros == 0 && conf->rate == 0)
        conf->duration_micros = MIN(conf->changes, (uint64_t)UINT32_MAX) * MICROS_PER_MS;
    if (s->start == NULL && conf->rate > 0) {
        conf->start_micros = clock_unix_micros();
        return true;
    }
    if (!clock_from_iso8601(start, &conf->start_micros) ||
        stck_to_unix_micros(stck_from_unix_micros(conf->start_micros, 0), 0) != conf->start_micros)
        return error_set(err, ERROR_USAGE, NOWHERE, NULL,
                         "--start takes a time from 1972 to 2113, such as %s, not '%s'",
                         DEFAULT_START, start);
    return true;
}

static bool settle_logs(struct settings *s, const struct arguments *arguments, struct error *err)
{
    struct simulate_conf *const conf = &s->conf;

    if (conf->to == NULL)
        return refuse(err, "--to is missing", "Name a file for the log, such as --to bank.log.");
    conf->to_folder = conf->members > 1 || conf->file_bytes > 0 || text_ends_with(conf->to, "/") ||
                      path_kind(conf->to) == PATH_FOLDER;
    if (conf->to_folder && strcmp(conf->to, "-") == 0)
        return refuse(err, "several logs cannot go to standard output", "Give --to a folder.");
    if (conf->unload == NULL && arguments_have(arguments, "roots"))
        return refuse(err, "--roots has no effect without --unload", "Add --unload FILE.");
    if (!conf->batch)
        return true;
    if (conf->members > 1 || (conf->regions > 1 && arguments_have(arguments, "regions")) ||
        (conf->abort_percent > 0 && arguments_have(arguments, "aborts")))
        return refuse(err, "a batch job is one program, and runs to its end",
                      "Leave out --members, --regions and --aborts.");
    conf->regions = 1;
    conf->abort_percent = 0;
    return true;
}

static bool settle_snapshots(struct settings *s, struct error *err)
{
    struct simulate_conf *const conf = &s->conf;
    uint64_t least = 0;

    if (s->snapshots.count > 0 && conf->batch)
        return refuse(err, "a batch job cannot stop for a snapshot", "Leave out --batch.");
    for (size_t i = 0; i < s->snapshots.count; i++) {
        const char *const text = s->snapshots.items[i];
        const size_t digits = strcspn(text, "=");
        uint64_t changes;

        if (!text_to_number(span_of(text, digits), 10, &changes) || strlen(text) <= digits + 1 ||
            changes < least || changes > conf->changes)
            return error_set(
                err, ERROR_USAGE, NOWHERE, "Give them in order, and none past --changes.",
                "--snapshot takes a number of changes and a folder, such as 500=noon, not '%s'",
                text);
        *LIST_ADD(&conf->snapshots) = (struct snapshot){changes, text + digits + 1};
        least = changes;
    }
    return true;
}

static bool is_named(const struct description *type, const char *name)
{
    const char *const dot = strchr(name, '.');
    const size_t length = strlen(type->dbd->name);

    if (dot != NULL && (dot != name + length || strncasecmp(name, type->dbd->name, length) != 0))
        return false;
    return strcasecmp(dot != NULL ? dot + 1 : name, type->segment->name) == 0;
}

static bool find_segment(struct simulate_conf *conf, const char *name, struct error *err)
{
    struct nearest near = {.word = name};

    for (size_t i = 0; i < conf->engine->description_count; i++) {
        const struct description *const type = &conf->engine->descriptions[i];

        if (!is_simulated(conf->engine, type))
            continue;
        nearest_offer(&near, type->segment->name);
        if (is_named(type, name) && conf->only != NULL)
            return error_set(err, ERROR_USAGE, NOWHERE, "Write it as DATABASE.SEGMENT.",
                             "several databases have a segment %s", name);
        if (is_named(type, name))
            conf->only = type;
    }
    if (conf->only != NULL)
        return true;
    error_fill(err, ERROR_USAGE, NOWHERE, NULL, "no DBD has a segment %s that holds data", name);
    if (near.best != NULL)
        error_hint(err, "Did you mean %s?", near.best);
    return false;
}

static bool check_segments(const struct engine_conf *engine, struct error *err)
{
    for (size_t i = 0; i < engine->dbd_count; i++) {
        const struct dbd *const dbd = engine->dbds[i];

        if (dbd->segment_count == 0 || dbd->segments[0].is_virtual)
            return error_set(err, ERROR_INPUT, dbd->where, "Name the DBD of a physical database.",
                             "%s has no segment that holds data", dbd->name);
        for (const struct segment *s = dbd->segments; s < dbd->segments + dbd->segment_count; s++)
            if (s->max_bytes > UNLOAD_DATA_BYTES_MAX)
                return error_set(err, ERROR_INPUT, s->where, "Check its BYTES=.",
                                 "segment %s has %u bytes, and at most %u can be simulated",
                                 s->name, s->max_bytes, UNLOAD_DATA_BYTES_MAX);
    }
    return true;
}

static bool settle_descriptions(struct settings *s, struct bundle *bundle, struct error *err)
{
    struct simulate_conf *const conf = &s->conf;
    const bool has_source = s->described.script != NULL || s->described.dbds.count > 0;

    conf->engine = has_source ? shorthand_engine(&s->described, bundle, err) : NULL;
    if (has_source && conf->engine == NULL)
        return false;
    if (!has_source || conf->engine->dbd_count == 0)
        return refuse(err, "there is no database to simulate", "Name its DBD with --dbd FILE.");
    if (!check_segments(conf->engine, err) ||
        (s->segment != NULL && !find_segment(conf, s->segment, err)))
        return false;
    if (conf->unload != NULL && conf->only == NULL && conf->engine->dbd_count > 1)
        return refuse(err, "an unload holds one database", "Give just one --dbd.");
    if (conf->extract != NULL && conf->only == NULL && conf->engine->description_count > 1)
        return refuse(err, "an extract holds one segment type", "Choose it with --segment NAME.");
    return true;
}

static bool check_outputs(const struct simulate_conf *conf, const struct bundle *bundle,
                          struct error *err)
{
    const char *const paths[] = {conf->to, conf->unload, conf->extract};

    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (paths[i] == NULL || path_kind(paths[i]) == PATH_OTHER)
            continue;
        bool is_taken = map_get(&bundle->by_path, span_of_text(paths[i])) != NULL;

        for (size_t earlier = 0; earlier < i; earlier++)
            is_taken |= paths[earlier] != NULL && strcmp(paths[earlier], paths[i]) == 0;
        if (is_taken)
            return error_set(err, ERROR_USAGE, NOWHERE, "Give each output a name of its own.",
                             "%s is named twice, and would be overwritten", paths[i]);
    }
    return true;
}

static void report_summary(const struct simulate_conf *conf, const struct simulate_counts *n)
{
    if (conf->unload != NULL)
        report_info("unloaded %s; the logs go on from there, with --from %s",
                    text_count(n->unloaded_rows, "row").text,
                    clock_to_iso8601(conf->start_micros).text);
    report_info("wrote %s in %s, %s", text_count(n->records, "log record").text,
                text_count(n->files, "file").text, text_size(n->bytes).text);
    report_info("committed %s in %s; undid %s, by ROLS and in %s",
                text_count(n->committed_changes, "change").text,
                text_count(n->committed_units, "unit").text,
                text_count(n->aborted_changes, "change").text,
                text_count(n->aborted_units, "aborted unit").text);
}

static bool run_simulate(void *settings, const struct arguments *arguments, struct error *err)
{
    struct settings *const s = settings;
    struct simulate_counts counts = {0};
    struct bundle bundle = {0};
    word_list others = {0};
    bool ok = true;

    describe_split_operands(&s->described, &arguments->operands, &others);
    if (others.count > 0)
        ok = error_set(err, ERROR_USAGE, NOWHERE, "The log's name goes after --to.",
                       "unexpected operand '%s'", others.items[0]);
    ok = ok && settle_workload(s, err) && settle_time(s, arguments, err) &&
         settle_logs(s, arguments, err) && settle_snapshots(s, err) &&
         settle_descriptions(s, &bundle, err) && check_outputs(&s->conf, &bundle, err) &&
         simulate_run(&s->conf, &counts, err);
    if (ok)
        report_summary(&s->conf, &counts);
    free(s->conf.snapshots.items);
    free(others.items);
    free(s->described.parameters.items);
    bundle_free(&bundle);
    return ok;
}

const struct command simulate_command = {
    .name = "simulate",
    .summary = "Write realistic IMS logs of a database, for trials and tests",
    .usage = "--dbd FILE... [--copybook SEGMENT=FILE]... --to FILE|DIR/ [FLAG]...",
    .details = "Programs insert, update and delete rows whose values suit the copybooks, and each "
               "segment is logged as its EXIT= asks. Updates and deletes are of rows that exist.\n"
               "Offsets that no real log has confirmed vary with the seed. Seed 0 gives the layout "
               "that Weir thinks likeliest.",
    .options = option_groups,
    .settings_bytes = sizeof(struct settings),
    .run = run_simulate,
};
