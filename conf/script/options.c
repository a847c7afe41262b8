/* options.c - the OPTIONS command. */
#include "conf/script/parser.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/secret.h"
#include "conf/layout_builder.h"

#include <stdlib.h>

#define HASH_KEY_BYTES_MIN 16
#define HASH_KEY_BYTES_MAX (4 * KIB)
#define LEAP_SECONDS_MAX 100
#define TIME_DIGITS_MAX 6

static const char *const tag_names[] = {
    [TAG_DATABASE] = "database",
    [TAG_OBJECT_NAME] = "object_name",
    [TAG_ALIAS] = "alias",
    [TAG_CHANGE_OP] = "change_op",
    [TAG_TIMESTAMP] = "timestamp",
    [TAG_STCK] = "stck",
    [TAG_UOW] = "uow",
    [TAG_SEQ] = "seq",
    [TAG_POSITION] = "position",
    [TAG_USER_DATA] = "user_data",
};

void script_options_preset(struct parser *p)
{
    static const struct metadata_tag tags[] = {
        {TAG_OBJECT_NAME, "object_name"}, {TAG_ALIAS, "alias"}, {TAG_TIMESTAMP, "timestamp"},
        {TAG_CHANGE_OP, "change_op"},     {TAG_SEQ, "seq"},
    };

    p->conf->options = (struct output_options){
        .operation_names = {"I", "R", "D"},
        .tags = tags,
        .tag_count = COUNT_OF(tags),
        .time_digits = TIME_DIGITS_MAX,
        .ccsid = CCSID_UTF8,
        .pseudo_null = true,
    };
}

static uint64_t parse_setting(struct parser *p, const char *wanted, uint64_t min, uint64_t max)
{
    parser_accept(p, "=");
    return parser_number(p, wanted, min, max);
}

static void parse_cdcop(struct parser *p)
{
    parser_expect(p, "CDCOP (");
    for (size_t i = 0; i < COUNT_OF(p->conf->options.operation_names); i++) {
        parser_expect(p, i > 0 ? "," : "");
        p->conf->options.operation_names[i] = parser_word(p, "an operation's letter").text;
    }
    parser_expect(p, ")");
}

static void parse_avro_names(struct parser *p)
{
    parser_accept(p, "USE");
    parser_expect(p, "AVRO COMPATIBLE NAMES");
    p->conf->options.avro_names = true;
}

static void parse_repository(struct parser *p)
{
    parser_expect(p, "CONFLUENT");
    if (!parser_at(p, "REPOSITORY"))
        parser_unexpected(p, "REPOSITORY");

    const struct token url = parser_location(p, "the schema registry's URL");
    if (parser_failed(p))
        return;
    if (strpbrk(url.text, "@?") != NULL)
        parser_fail(p, url.where,
                    "Put basic.auth.user.info=USER:PASSWORD in the file that --kafka-config names.",
                    "the registry's URL cannot hold credentials or a query");
    else if (strncasecmp(url.text, "http://", 7) != 0 && strncasecmp(url.text, "https://", 8) != 0)
        parser_fail(p, url.where, "Write it as https://HOST:PORT.",
                    "the registry's URL starts with neither http:// nor https://");
    p->conf->options.registry_url = url.text;
}

static void parse_namespace(struct parser *p)
{
    parser_expect(p, "NAMESPACE");
    parser_accept(p, "=");
    p->conf->options.namespace_name = parser_word(p, "the namespace").text;
}

/* Whether two names could be one in the output, where Avro's treatment may apply. */
static bool names_clash(struct parser *p, const char *a, const char *b)
{
    return strcmp(layout_label(p->arena, a), layout_label(p->arena, b)) == 0;
}

static void check_tag(struct parser *p, const struct metadata_tag *tags, size_t last,
                      struct where at)
{
    static const char *const members[] = {"after_image", "before_image", "parent_key", "path",
                                          "cascade",     "late",         "invalid",    "namespace"};
    bool clashes = false;

    for (size_t i = 0; i < COUNT_OF(members); i++)
        clashes |= names_clash(p, members[i], tags[last].name);
    for (size_t i = 0; i < last; i++) {
        if (tags[i].tag == tags[last].tag)
            parser_fail(p, at, "List it once.", "the tag %s is listed twice",
                        tag_names[tags[i].tag]);
        clashes |= names_clash(p, tags[i].name, tags[last].name);
    }
    if (clashes)
        parser_fail(p, at, "Choose another name with AS.",
                    "a record would have two members named %s", tags[last].name);
}

static struct metadata_tag parse_tag(struct parser *p)
{
    struct token word = parser_word(p, "a tag");
    struct nearest nearest = {.word = word.text};

    for (enum tag tag = 0; tag < COUNT_OF(tag_names); tag++) {
        if (parser_same_name(word.text, tag_names[tag])) {
            word.text =
                parser_accept(p, "AS") ? parser_word(p, "the tag's name").text : tag_names[tag];
            if (tag == TAG_USER_DATA)
                syntax_parse_user_data(p, word);
            return (struct metadata_tag){tag, word.text};
        }
        nearest_offer(&nearest, tag_names[tag]);
    }
    parser_unknown(p, word.where, "METADATA tag", &nearest,
                   "The tags are database, object_name, alias, change_op, timestamp, stck, uow, "
                   "seq, position and user_data.");
    return (struct metadata_tag){TAG_ALIAS, ""};
}

static void parse_metadata(struct parser *p)
{
    /* With room for the one that is refused as a repeat. */
    struct metadata_tag *const tags =
        ARENA_ARRAY(p->arena, struct metadata_tag, COUNT_OF(tag_names) + 1);
    size_t count = 0;

    p->user_data = NULL;
    parser_expect(p, "METADATA (");
    do {
        const struct where at = parser_where(p);

        tags[count] = parse_tag(p);
        check_tag(p, tags, count++, at);
    } while (parser_accept(p, ","));
    parser_expect(p, ")");
    p->conf->options.tags = tags;
    p->conf->options.tag_count = count;
}

static void parse_application_encoding(struct parser *p)
{
    const struct where at = parser_where(p);
    struct buffer sample = {0};

    parser_expect(p, "APPLICATION ENCODING SCHEME");
    p->conf->options.ccsid = (uint16_t)parse_setting(p, "the CCSID", 1, UINT16_MAX);
    if (!codepage_from_utf8(p->conf->options.ccsid, span_of_text("{"), &sample))
        parser_fail(p, at, "Name a CCSID such as 1208 (UTF-8), 819, 1252 or 1047.",
                    "%u is not a code page that Weir can write", p->conf->options.ccsid);
    buffer_free(&sample);
}

static void parse_data_encoding(struct parser *p)
{
    const struct where at = parser_where(p);
    struct error err;

    parser_expect(p, "DATA ENCODING SCHEME");
    p->data_ccsid = (uint16_t)parse_setting(p, "the CCSID", 1, UINT16_MAX);
    if (codepage_get(p->data_ccsid, &err) == NULL)
        parser_fail(p, at, err.hint, "%s", err.cause);
}

static void parse_precision(struct parser *p)
{
    parser_expect(p, "ISO8601 PRECISION");
    p->conf->options.time_digits = (uint8_t)parse_setting(p, "the precision", 0, TIME_DIGITS_MAX);
}

static void parse_pseudo_null(struct parser *p)
{
    parser_expect(p, "PSEUDO NULL");
    parser_accept(p, "=");
    p->conf->options.pseudo_null = parser_accept(p, "YES");
    if (!p->conf->options.pseudo_null && !parser_accept(p, "NO"))
        parser_unexpected(p, "YES or NO");
}

static void parse_strip(struct parser *p)
{
    parser_expect(p, "STRIP");
    if (parser_accept(p, "NULLS")) {
        p->conf->options.strip_nulls = true;
        return;
    }
    parser_expect(p, "TRAILING SPACES");
    p->conf->options.strip_trailing_blanks = true;
}

static void parse_image(struct parser *p)
{
    struct output_options *const o = &p->conf->options;

    parser_expect(p, "IMAGE (");
    o->omit_before = o->omit_after = true;
    do {
        if (parser_accept(p, "BEFORE"))
            o->omit_before = false;
        else if (parser_accept(p, "AFTER"))
            o->omit_after = false;
        else
            parser_unexpected(p, "BEFORE or AFTER");
    } while (parser_accept(p, ","));
    parser_expect(p, ")");
}

static void parse_quote_decimals(struct parser *p)
{
    parser_expect(p, "QUOTE DECIMALS");
    p->conf->options.quote_decimals = true;
}

static void parse_leap_seconds(struct parser *p)
{
    parser_expect(p, "LEAP SECONDS");
    p->leap_seconds = parse_setting(p, "the leap seconds", 0, LEAP_SECONDS_MAX);
}

static void parse_clock_offset(struct parser *p)
{
    parser_expect(p, "CLOCK OFFSET");
    parser_accept(p, "=");

    const struct token zone = parser_word(p, "an offset in quotes, such as '+02:00'");
    if (!clock_parse_zone(zone.text, &p->clock_offset_micros))
        parser_fail(p, zone.where, "Write it as '+02:00' or '-05:00'.", "invalid clock offset");
}

/* The key is read past the bundle, which a server stores. Its path is never shown, in case the
 * key itself was written there by mistake. */
static void load_key_file(struct parser *p, struct token path, struct buffer *key)
{
    char *const folder = path_folder(path.where.file);
    char *const beside = path_join(folder, path.text);
    struct error err;

    p->hash_key_path =
        arena_printf(p->arena, "%s", path_kind(beside) != PATH_MISSING ? beside : path.text);
    if (!parser_failed(p) && !file_load(p->hash_key_path, HASH_KEY_BYTES_MAX, key, &err))
        parser_fail(p, path.where, "Check the path. For a server, give an absolute one.",
                    "the hash key's file is unusable: %s", err.cause);
    while (key->size > 0 && (key->data[key->size - 1] == '\n' || key->data[key->size - 1] == '\r'))
        key->size--;
    free(beside);
    free(folder);
}

static void parse_hash_key(struct parser *p)
{
    const struct where at = parser_where(p);
    struct buffer key = {0};

    parser_expect(p, "HASH KEY");
    if (parser_at(p, "FILE")) {
        load_key_file(p, parser_location(p, "the path of the key's file"), &key);
    } else if (parser_accept(p, "ENVIRONMENT")) {
        const char *const value =
            secret_from_environment(parser_word(p, "an environment variable's name").text);

        if (value == NULL)
            parser_fail(p, at, "Set it to the key before Weir starts.",
                        "the hash key's environment variable is not set");
        buffer_add_text(&key, value != NULL ? value : "");
    } else {
        parser_fail(p, at, "Write HASH KEY FILE path, or HASH KEY ENVIRONMENT NAME.",
                    "a hash key comes from a file or the environment, never from the script");
    }
    if (key.size < HASH_KEY_BYTES_MIN)
        parser_fail(p, at, "Make one with: head -c 32 /dev/urandom | base64",
                    "the hash key is shorter than %d bytes", HASH_KEY_BYTES_MIN);
    p->conf->options.hash_key = span_of(arena_copy(p->arena, buffer_span(&key)), key.size);
    buffer_free(&key);
}

static const struct {
    const char *first_word;
    void (*parse)(struct parser *p);
} options[] = {
    {"CDCOP", parse_cdcop},
    {"USE", parse_avro_names},
    {"AVRO", parse_avro_names},
    {"CONFLUENT", parse_repository},
    {"NAMESPACE", parse_namespace},
    {"METADATA", parse_metadata},
    {"APPLICATION", parse_application_encoding},
    {"ISO8601", parse_precision},
    {"PSEUDO", parse_pseudo_null},
    {"STRIP", parse_strip},
    {"IMAGE", parse_image},
    {"DATA", parse_data_encoding},
    {"QUOTE", parse_quote_decimals},
    {"LEAP", parse_leap_seconds},
    {"CLOCK", parse_clock_offset},
    {"HASH", parse_hash_key},
};

static void parse_option(struct parser *p)
{
    struct nearest nearest = {.word = p->lexer.token.text};

    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (parser_at(p, options[i].first_word)) {
            options[i].parse(p);
            return;
        }
        nearest_offer(&nearest, options[i].first_word);
    }
    if (p->lexer.token.kind != TOKEN_WORD)
        parser_unexpected(p, "an option");
    parser_unknown(p, parser_where(p), "option", &nearest,
                   "Take it out; or end OPTIONS with a semicolon, if this is the next command.");
}

void script_options_parse(struct parser *p)
{
    parser_expect(p, "OPTIONS");
    do
        parse_option(p);
    while (parser_accept(p, ",") || p->lexer.token.kind == TOKEN_WORD);
}

/* These flags tell of the site and its data, so they win over what a script says. */
void options_finish(struct parser *p)
{
    const struct shorthand *const flags = p->flags;
    const uint64_t leap_seconds = flags->has_leap_seconds ? flags->leap_seconds : p->leap_seconds;

    if (flags->ccsid != 0)
        p->data_ccsid = (uint16_t)flags->ccsid;
    p->conf->options.strip_nulls |= flags->strip_nulls;
    p->conf->options.clock_ahead_micros =
        (int64_t)leap_seconds * MICROS_PER_SECOND +
        (flags->has_clock_offset ? flags->clock_offset_micros : p->clock_offset_micros);
}
