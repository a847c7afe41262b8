#include "server/cli/inputs.h"

#include "base/clock.h"
#include "server/cli/idle.h"

#include <sodium.h>
#include <stdlib.h>

#define BARE_MEMBER "IMS" /* The member that inputs without --source belong to. */
#define STCK_DIGITS 16

const struct option source_options[] = {
    {"batch", NULL, OPTION_FLAG, offsetof(struct source_flags, batch),
     .help = "The logs are those of a DL/I batch job, which commits at its checkpoints and end."},
    {"filtered", NULL, OPTION_FLAG, offsetof(struct source_flags, filtered),
     .help = "The logs are an extract of some record types, so gaps in the LSNs are expected."},
    {"skip-partial", NULL, OPTION_FLAG, offsetof(struct source_flags, skip_partial),
     .help = "Drop units that began before the first log, instead of stopping."},
    {"accept-late", NULL, OPTION_FLAG, offsetof(struct source_flags, accept_late),
     .help = "In the server, deliver the units of a log that comes after later ones have gone out, "
             "marked as late, instead of stopping."},
    {0},
};

const struct option capture_options[] = {
    {"framing", "rdw|bdw|len4|fixed", OPTION_CHOICE, offsetof(struct capture_flags, framing),
     .help = "How records are delimited. Default: recognised from the bytes; fixed for a flat "
             "extract."},
    {"memory", "SIZE", OPTION_SIZE, offsetof(struct capture_flags, memory_bytes), .preset = "64M",
     .min = "64K", .max = "1T",
     .help = "What open units may hold before the largest spill to disk."},
    {0},
};

#define AT(member) .offset = offsetof(struct input_flags, member)

const struct option input_options[] = {
    {"source", "NAME=PATH", OPTION_LIST, AT(sources),
     .help = "A file or folder of one data-sharing member. Repeats."},
    {"from", "TIME", OPTION_TEXT, AT(from),
     .help = "Only units committed after this ISO 8601 time, store clock or position."},
    {"until", "TIME", OPTION_TEXT, AT(until), .help = "Only units committed up to this one."},
    {0},
};

struct source_conf inputs_source_conf(const struct source_flags *reading)
{
    return (struct source_conf){.batch = reading->batch,
                                .filtered = reading->filtered,
                                .skip_partial = reading->skip_partial,
                                .accept_late = reading->accept_late};
}

bool inputs_parse_source(const char *text, struct member_name *name, const char **path,
                         struct error *err)
{
    const struct span name_text = span_of(text, strcspn(text, "="));

    if (text[name_text.size] == '\0' || text[name_text.size + 1] == '\0')
        return error_set(err, ERROR_USAGE, NOWHERE, "Write it as in --source=IMS1=logs/.",
                         "--source takes NAME=PATH, not '%s'", text);
    *path = text + name_text.size + 1;
    return member_name_parse(name_text, name) ||
           error_set(err, ERROR_USAGE, NOWHERE,
                     "The name comes first, as in --source=IMS1=logs/. Use 1 to 16 letters, "
                     "digits, '_', '.' or '@'.",
                     "'%.*s' cannot be the name of a source", SPAN_ARGS(name_text));
}

bool inputs_parse_token(const char *text, uint8_t token[static TOKEN_BYTES])
{
    size_t size;

    return sodium_hex2bin(token, TOKEN_BYTES, text, strlen(text), NULL, &size, NULL) == 0 &&
           size == TOKEN_BYTES;
}

/* Decimal digits from a 1 or a 2 on are Unix microseconds, or a date as IMS writes it. As a store
 * clock they would be past 2050, and every change would be passed over. */
static bool parse_store_clock(const char *text, uint64_t *stck)
{
    const bool is_decimal = strspn(text, "0123456789") == STCK_DIGITS && strchr("12", text[0]);

    return strlen(text) == STCK_DIGITS && !is_decimal &&
           text_to_number(span_of_text(text), 16, stck);
}

bool inputs_parse_moment(const char *flag, const char *text, int64_t clock_ahead_micros,
                         struct position *position, struct error *err)
{
    const uint64_t within_micro = (UINT64_C(1) << STCK_MICRO_SHIFT) - 1;
    int64_t unix_micros;
    uint64_t stck;

    if (position_parse(text, position))
        return true;
    if (clock_from_iso8601(text, &unix_micros))
        stck = stck_from_unix_micros(unix_micros, clock_ahead_micros) | within_micro;
    else if (!parse_store_clock(text, &stck))
        return error_set(err, ERROR_USAGE, NOWHERE,
                         "Give a time such as 2026-03-01T14:30:00Z, a store clock as 16 hex "
                         "digits, or the position of a change.",
                         "--%s cannot be '%s'", flag, text);
    *position = position_after_clock(stck_to_ordered(stck));
    return true;
}

struct source_list {
    struct source_conf *items;
    const char **paths[MEMBERS_MAX]; /* Each with room for `most_paths`. */
    size_t count;
    size_t most_paths;
};

static bool add_path(struct source_list *sources, struct member_name name, const char *path,
                     const struct source_flags *reading, struct arena *arena, struct error *err)
{
    size_t i = 0;

    while (i < sources->count && memcmp(&sources->items[i].name, &name, sizeof name) != 0)
        i++;
    if (i == MEMBERS_MAX)
        return error_set(err, ERROR_USAGE, NOWHERE, "Give the logs of one member the same name.",
                         "there are more than %d sources", MEMBERS_MAX);
    if (i == sources->count) {
        sources->paths[sources->count++] = ARENA_ARRAY(arena, const char *, sources->most_paths);
        sources->items[i] = inputs_source_conf(reading);
        sources->items[i].name = name;
        sources->items[i].paths = sources->paths[i];
    }
    sources->paths[i][sources->items[i].path_count++] = path;
    return true;
}

static bool gather_sources(const struct input_flags *flags, const word_list *bare,
                           struct arena *arena, struct capture_conf *conf, struct error *err)
{
    struct source_list sources = {.items = ARENA_ARRAY(arena, struct source_conf, MEMBERS_MAX),
                                  .most_paths = flags->sources.count + bare->count};

    for (size_t i = 0; i < sources.most_paths; i++) {
        struct member_name name = {BARE_MEMBER};
        const char *path = i < bare->count ? bare->items[i] : NULL;

        if ((path == NULL &&
             !inputs_parse_source(flags->sources.items[i - bare->count], &name, &path, err)) ||
            !add_path(&sources, name, path, &flags->reading, arena, err))
            return false;
    }
    conf->sources = sources.items;
    conf->source_count = sources.count;
    return sources.count > 0 ||
           error_set(err, ERROR_USAGE, NOWHERE,
                     "Name a log, unload or extract, or '-' for standard input.", "no input given");
}

static void warn_of_idle_flags(const struct source_flags *reading, bool is_extract)
{
    static const char no_log[] = "a flat extract is no log";

    if (reading->accept_late)
        idle_warn("accept-late", "only a server meets late logs");
    if (is_extract && reading->batch)
        idle_warn("batch", no_log);
    if (is_extract && reading->filtered)
        idle_warn("filtered", no_log);
    if (is_extract && reading->skip_partial)
        idle_warn("skip-partial", no_log);
}

/* Rows have the clock of --from and no member, so they sort before any --from but a row's. */
static bool is_period(const struct position *from, const struct position *until)
{
    return position_compare(from, until) <= 0 ||
           (until->clock == from->clock && until->member.text[0] == '\0' &&
            from->member.text[0] != '\0');
}

bool inputs_capture_conf(const struct input_flags *flags, const word_list *bare,
                         const struct engine_conf *engine, struct arena *arena,
                         struct capture_conf *conf, struct error *err)
{
    const char *const temporary = getenv("TMPDIR");
    const int64_t ahead = engine->options.clock_ahead_micros;

    *conf = (struct capture_conf){
        .framing = flags->capture.framing,
        .dbds = engine->dbds,
        .dbd_count = engine->dbd_count,
        .extract_bytes = engine->dbd_count == 0 ? engine->descriptions[0].layout->size_bytes : 0,
        .clock_ahead_micros = ahead,
        .memory_bytes = flags->capture.memory_bytes,
        /* Not /tmp, which is often memory. */
        .spill_folder = temporary != NULL && temporary[0] != '\0' ? temporary : "/var/tmp",
    };
    if (!gather_sources(flags, bare, arena, conf, err) ||
        (flags->from != NULL &&
         !inputs_parse_moment("from", flags->from, ahead, &conf->from, err)) ||
        (flags->until != NULL &&
         !inputs_parse_moment("until", flags->until, ahead, &conf->until, err)))
        return false;
    warn_of_idle_flags(&flags->reading, engine->dbd_count == 0);
    conf->reach_clock = conf->from.clock;
    return flags->until == NULL || is_period(&conf->from, &conf->until) ||
           error_set(err, ERROR_USAGE, NOWHERE, NULL, "--until is earlier than --from");
}
