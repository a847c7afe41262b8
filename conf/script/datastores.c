/* datastores.c - the DATASTORE command: the source, and the targets. */
#include "conf/script/parser.h"

#include "base/file.h"
#include "conf/clash.h"

#include <ctype.h>
#include <strings.h>

#define SOURCE_HINT "The source is cdc://host/publisher/engine OF IMSCDC; INPUT takes its place."
#define PLACE_HINT "Name a file, a folder, or kafka://HOST:PORT/TOPIC."
#define TARGET_HINT "A target is a file, a folder or a kafka:// URL, OF JSON, AVRO or DEBEZIUM."

static const char *const format_names[] = {
    [FORMAT_JSON] = "JSON", [FORMAT_AVRO] = "AVRO", [FORMAT_DEBEZIUM] = "DEBEZIUM"};

static bool find_format(const char *name, enum output_format *format)
{
    for (*format = 0; *format < COUNT_OF(format_names); (*format)++)
        if (parser_same_name(name, format_names[*format]))
            return true;
    return false;
}

/* What follows the prefix, or NULL. */
static const char *after_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* As in USER:PASSWORD@HOST/PATH. Any message about that path would show it. */
static bool has_password(const char *path)
{
    const char *const colon = path + strcspn(path, ":/");

    return *colon == ':' && strchr(colon, '@') != NULL;
}

static const char *path_of(struct parser *p, struct token url)
{
    const char *const file = after_prefix(url.text, "file://");
    const char *const dd = after_prefix(url.text, "DD:");
    size_t scheme = 0;

    if (dd != NULL) {
        const char *const given = lexer_parameter(&p->lexer, span_of_text(dd));

        return given != NULL ? given : dd;
    }
    while (isalnum((unsigned char)url.text[scheme]))
        scheme++;
    if (file == NULL && text_starts_with(url.text + scheme, "://"))
        parser_fail(p, url.where, PLACE_HINT, "%.*s:// targets are not supported", (int)scheme,
                    url.text);
    else if (after_prefix(url.text, "kafka:") != NULL)
        parser_fail(p, url.where, PLACE_HINT, "the target starts with kafka: but not kafka://");
    if (file != NULL && has_password(file))
        parser_fail(p, url.where, PLACE_HINT, "a file:// URL cannot hold credentials");
    return file != NULL ? file : url.text;
}

/* The bundle remembers a folder by an empty file in it, so that once sealed it answers the same. */
static bool is_folder(struct parser *p, const char *path)
{
    struct bundle *const bundle = p->lexer.bundle;
    const char *const marked = arena_printf(p->arena, "%s/(folder)", path);

    if (text_ends_with(path, "/") || bundle_has(bundle, marked))
        return true;
    if (bundle->sealed || strcmp(path, "-") == 0 || path_kind(path) != PATH_FOLDER)
        return false;
    bundle_add(bundle, marked, span_of_text(""));
    return true;
}

static void set_location(struct parser *p, struct datastore *target, struct token url)
{
    const char *const kafka = after_prefix(url.text, "kafka://");

    if (kafka != NULL) {
        target->kind = TARGET_KAFKA;
        target->location = arena_printf(p->arena, "kafka://%s", kafka);
        if (!parser_failed(p))
            lexer_check(&p->lexer,
                        kafka_url_parse(kafka, url.where, p->arena, &target->kafka, p->lexer.err));
        return;
    }

    const char *const path = path_of(p, url);
    if (path[0] == '\0')
        parser_fail(p, url.where, PLACE_HINT, "the target's path is empty");
    target->kind = is_folder(p, path) ? TARGET_CHAIN : TARGET_FILE;
    target->location = path;
}

/* False for a segment's fields in its DBD, which a script cannot list. */
static bool list_description(struct parser *p, struct declared *d, uint64_t bit)
{
    if (d->is_from_dbd)
        return false;
    if (bit == 0)
        *LIST_ADD(&p->source.described_by) = d;
    d->listed_by |= bit;
    if (d->described.layout == NULL)
        d->database->listed_by |= bit;
    return true;
}

/* Takes an alias or a group. The bit is the target's, or 0 for the source. */
static void parse_listed(struct parser *p, uint64_t bit)
{
    const bool is_group = parser_accept(p, "GROUP");
    const struct token name = parser_word(p, is_group ? "a group" : "a description's alias");
    struct nearest nearest = {.word = name.text};
    bool found = false;

    for (struct declared *d = is_group ? NULL : description_named(p, name.text);
         d != NULL && parser_spend(p, name.where, 1); d = d->next_namesake)
        found |= list_description(p, d, bit);
    for (size_t i = 0; is_group && i < p->declared.count && parser_spend(p, name.where, 1); i++)
        if (parser_same_name(p->declared.items[i]->group, name.text))
            found |= list_description(p, p->declared.items[i], bit);
    for (size_t i = 0; i < p->declared.count && !found; i++) {
        const struct declared *const d = p->declared.items[i];

        if (!d->is_from_dbd && (!is_group || d->group != NULL))
            nearest_offer(&nearest, is_group ? d->group : d->alias);
    }
    if (!found && !is_group)
        nearest_offer(&nearest, "ACCEPT");
    if (!found)
        parser_unknown(p, name.where, is_group ? "group" : "description", &nearest,
                       "A DESCRIPTION comes before the DATASTORE that uses it.");
}

static bool at_clause(const struct parser *p)
{
    static const char *const ends[] = {";", "ACCEPT", "FOR", "EXCEPTION", "DATASTORE", "PROCESS"};

    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (parser_at(p, ends[i]))
            return true;
    return p->lexer.token.kind == TOKEN_END;
}

static void parse_clauses(struct parser *p, uint64_t bit, bool *takes_all, struct token *exception)
{
    parser_expect(p, "DESCRIBED BY");
    if (bit != 0 && parser_accept(p, "DUMMY")) {
        *takes_all = true;
    } else {
        do
            parse_listed(p, bit);
        while (parser_accept(p, ",") || !at_clause(p));
    }
    for (;;) {
        if (parser_accept(p, "ACCEPT")) {
            parser_expect(p, "ALL");
            *takes_all = true;
        } else if (parser_accept(p, "FOR")) {
            /* Either way a change is appended, and says what its operation was. */
            if (!parser_accept(p, "INSERT") && !parser_accept(p, "CHANGE"))
                parser_unexpected(p, "INSERT or CHANGE");
        } else if (parser_accept(p, "EXCEPTION")) {
            *exception = parser_word(p, "a datastore's alias");
        } else {
            return;
        }
    }
}

static const char *parse_alias(struct parser *p)
{
    parser_expect(p, "AS");

    const struct token alias = parser_word(p, "an alias");
    bool taken = parser_same_name(alias.text, p->source.alias);
    for (size_t i = 0; i < p->conf->target_count; i++)
        taken |= parser_same_name(alias.text, p->targets[i].alias);
    if (taken)
        parser_fail(p, alias.where, "Give each its own.",
                    "the alias %s is already that of a datastore", alias.text);
    return alias.text;
}

static void parse_source(struct parser *p, struct token url, struct token type)
{
    p->source.is_flat = parser_same_name(type.text, "BINARY");
    if (!p->source.is_flat && !parser_same_name(type.text, "IMSCDC"))
        parser_refuse_type(p, type, "IMSCDC BINARY",
                           "Weir reads OF IMSCDC, and flat extracts OF BINARY.", "sources OF");
    if (p->source.alias != NULL)
        parser_fail(p, url.where, "Give each source an engine of its own.",
                    "a second source, after %s", p->source.alias);
    p->source.where = url.where;
    p->source.alias = parse_alias(p);
    parse_clauses(p, 0, &p->source.accepts_all, &p->source.exception);
}

static void parse_avro_format(struct parser *p, struct datastore *target)
{
    if (parser_accept(p, "CONFLUENT")) {
        target->avro_framing = AVRO_CONFLUENT;
        target->tombstones = parser_accept(p, "TOMBSTONE");
    } else if (parser_accept(p, "PLAIN")) {
        target->avro_framing = AVRO_PLAIN;
    } else if (!parser_accept(p, "CONTAINER")) {
        parser_unexpected(p, "CONFLUENT, CONTAINER or PLAIN");
    }
}

static void parse_debezium_format(struct parser *p, struct datastore *target,
                                  struct target_notes *notes)
{
    for (;;) {
        if (parser_accept(p, "WITH")) {
            parser_expect(p, "SCHEMA");
            target->has_schema = true;
        } else if (parser_accept(p, "WITHOUT")) {
            parser_expect(p, "TOMBSTONES");
            notes->declines_tombstones = true;
        } else {
            return;
        }
    }
}

static bool has_room(struct parser *p, struct where at)
{
    if (p->conf->target_count == DATASTORES_MAX)
        parser_fail(p, at, "For a topic a segment, put * in the URL and TOPIC on each description.",
                    "more than %d targets, counting each URL of a SETURL", DATASTORES_MAX);
    return !parser_failed(p);
}

static void parse_target(struct parser *p, struct token url, struct token type)
{
    const size_t index = p->conf->target_count;
    enum output_format format;

    if (!find_format(type.text, &format))
        parser_refuse_type(p, type, "JSON AVRO DEBEZIUM",
                           p->source.alias == NULL ? SOURCE_HINT " " TARGET_HINT : TARGET_HINT,
                           "files or targets OF");
    if (!has_room(p, url.where))
        return;

    struct datastore *const target = &p->targets[index];
    struct target_notes *const notes = &p->notes[index];
    *target = (struct datastore){.where = url.where, .format = format};
    notes->origin = (uint8_t)index;
    notes->has_avro_format = format == FORMAT_AVRO && parser_accept(p, "FORMAT");
    if (notes->has_avro_format)
        parse_avro_format(p, target);
    if (format == FORMAT_DEBEZIUM)
        parse_debezium_format(p, target, notes);
    set_location(p, target, url);
    target->alias = parse_alias(p);
    p->conf->target_count++;
    parse_clauses(p, target_bit(index), &notes->takes_all, &notes->exception);
}

void datastore_parse(struct parser *p)
{
    const struct token url = parser_location(p, "a URL or a path");

    parser_expect(p, "OF");

    const struct token type = parser_word(p, "a datastore's type");
    if (after_prefix(url.text, "cdc://") != NULL)
        parse_source(p, url, type);
    else
        parse_target(p, url, type);
}

void datastore_expect_source(struct parser *p, struct token name)
{
    const struct nearest nearest = {.word = name.text, .best = p->source.alias};

    if (!parser_same_name(name.text, p->source.alias))
        parser_unknown(p, name.where, "source", &nearest, SOURCE_HINT);
}

uint8_t datastore_find_target(struct parser *p, struct token name)
{
    struct nearest nearest = {.word = name.text};

    for (size_t i = 0; i < p->conf->target_count; i++) {
        if (parser_same_name(name.text, p->targets[i].alias))
            return (uint8_t)i;
        nearest_offer(&nearest, p->targets[i].alias);
    }
    parser_unknown(p, name.where, "target", &nearest, "Declare it with DATASTORE.");
    return 0;
}

static void link_rejects(struct parser *p, size_t index)
{
    const struct token own = p->notes[index].exception;
    const struct token name = own.text != NULL ? own : p->source.exception;

    if (name.text == NULL)
        return;

    const uint8_t store = datastore_find_target(p, name);
    if (p->notes[store].is_processed)
        parser_fail(p, name.where, "Declare another datastore for them.",
                    "%s cannot hold rejects, since PROCESS writes to it", name.text);
    p->targets[store].holds_rejects = true;
    if (p->notes[index].is_processed)
        p->targets[index].rejects = &p->targets[store];
}

static bool refuse_flag(struct parser *p, const char *flag, const char *hint, const char *cause)
{
    return lexer_check(&p->lexer,
                       error_set(p->lexer.err, ERROR_USAGE, where_file(flag), hint, "%s", cause));
}

static bool override_target(struct parser *p)
{
    const struct shorthand *const flags = p->flags;
    size_t chosen = 0;
    size_t count = 0;

    for (size_t i = 0; i < p->conf->target_count; i++) {
        chosen = p->targets[i].holds_rejects ? chosen : i;
        count += !p->targets[i].holds_rejects;
    }
    if (count != 1)
        return refuse_flag(p, flags->to != NULL ? "--to" : "--format",
                           "Change the targets in the script, or through its parameters.",
                           "the script has more than one target");

    struct datastore *const target = &p->targets[chosen];
    const struct datastore before = *target;
    if (flags->format != NULL && !find_format(flags->format, &target->format))
        return refuse_flag(p, "--format", "Choose json, avro or debezium.", "unknown format");
    if (flags->to != NULL)
        set_location(p, target, (struct token){TOKEN_STRING, flags->to, where_file("--to")});
    if (parser_failed(p))
        p->lexer.err->kind = ERROR_USAGE;
    if (target->format != before.format ||
        (target->kind == TARGET_KAFKA) != (before.kind == TARGET_KAFKA))
        p->notes[chosen].has_avro_format = target->tombstones = false;
    return !parser_failed(p);
}

static void settle_target(struct parser *p, size_t index)
{
    struct datastore *const target = &p->targets[index];
    const bool has_registry = p->conf->options.registry_url != NULL;
    const bool is_kafka = target->kind == TARGET_KAFKA;

    target->receives = p->notes[index].receives = ARENA_ARRAY(p->arena, bool, p->declared.count);
    if (target->format == FORMAT_DEBEZIUM)
        target->tombstones = is_kafka && !p->notes[index].declines_tombstones;
    target->has_schema |= p->flags->with_schema;
    if (!p->notes[index].has_avro_format)
        target->avro_framing = !is_kafka      ? AVRO_CONTAINER
                               : has_registry ? AVRO_CONFLUENT
                                              : AVRO_PLAIN;
    if (target->avro_framing == AVRO_CONFLUENT && !has_registry)
        parser_fail(p, target->where, "Add CONFLUENT REPOSITORY url to OPTIONS.",
                    "FORMAT CONFLUENT needs a schema registry");
    if (target->tombstones && !is_kafka)
        parser_fail(p, target->where, "Take TOMBSTONE out.", "only Kafka has tombstones");
    if (target->avro_framing == AVRO_CONTAINER && is_kafka)
        parser_fail(p, target->where, "Choose FORMAT CONFLUENT or PLAIN.",
                    "FORMAT CONTAINER is for files");
    if (p->hash_key_path != NULL && path_kind(target->location) == PATH_FILE &&
        path_same(target->location, p->hash_key_path))
        parser_fail(p, target->where, "Write the output somewhere else.",
                    "the target is the hash key's file");
    for (size_t i = 0; i < index && !is_kafka; i++)
        if (strcmp(p->targets[i].location, target->location) == 0 ||
            (!p->lexer.bundle->sealed && clash_of_targets(&p->targets[i], target, true)))
            parser_fail(p, target->where, "Give each target a file or folder of its own.",
                        "%s is already written by %s", target->location, p->targets[i].alias);
}

void datastores_finish(struct parser *p)
{
    for (size_t i = 0; i < p->conf->target_count; i++)
        link_rejects(p, i);
    if (parser_failed(p) ||
        ((p->flags->to != NULL || p->flags->format != NULL) && !override_target(p)))
        return;
    for (size_t i = 0; i < p->conf->target_count; i++)
        settle_target(p, i);
}

void datastores_check_topics(struct parser *p)
{
    for (const struct datastore *t = p->targets; t < p->targets + p->conf->target_count; t++) {
        for (size_t i = 0; t->kind == TARGET_KAFKA && i < p->conf->description_count; i++) {
            const struct description *const d = &p->conf->descriptions[i];
            struct kafka_topic_name name;

            if (t->receives[i] && !kafka_url_topic(&t->kafka, description_topic(d), &name))
                parser_fail(p, t->where, KAFKA_TOPIC_HINT " Give the description such a TOPIC.",
                            "%.60s makes no valid topic for %s", description_topic(d), d->alias);
        }
    }
    /* Later errors must not name a line of a script that the user never saw. */
    for (size_t i = 0; p->flags->script == NULL && i < p->conf->target_count; i++)
        p->targets[i].where = where_file("--to");
}

uint8_t datastore_route(struct parser *p, uint8_t origin, struct token url)
{
    const size_t index = p->conf->target_count;
    struct datastore routed = p->targets[origin];

    if (p->flags->to != NULL)
        return origin;
    set_location(p, &routed, url);
    for (size_t i = 0; i < index; i++)
        if (p->notes[i].origin == origin && strcmp(p->targets[i].location, routed.location) == 0)
            return (uint8_t)i;
    if (!has_room(p, url.where))
        return origin;

    routed.alias = arena_printf(p->arena, "%s.%zu", routed.alias, index);
    routed.location = arena_copy(p->arena, span_of_text(routed.location));
    routed.where = url.where;
    p->targets[index] = routed;
    p->notes[index] = p->notes[origin];
    p->conf->target_count++;
    settle_target(p, index);
    return (uint8_t)index;
}
