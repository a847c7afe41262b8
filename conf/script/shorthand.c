#include "conf/script/shorthand.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/suggest.h"
#include "conf/binding.h"
#include "conf/mixup.h"
#include "conf/script/script.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

/* The path of the script in errors. It has no folder, so paths start from the working one. */
#define SCRIPT_NAME "the flags"

struct writer {
    const struct shorthand *flags;
    struct bundle *bundle;
    struct buffer *script;
    struct error *err;
    struct binder binder;
    struct map paths;     /* Of the DBDs, by their IMS names. */
    struct map described; /* The segments that have a copybook. */
};

static bool refuse(struct error *err, const char *flag, const char *hint, const char *cause)
{
    return error_set(err, ERROR_USAGE, where_file(flag), hint, "%s", cause);
}

/* Whether the lexer would take a byte for a line end or the start of a parameter, or a person's
 * editor might lose it. */
static bool needs_escape(const char *c)
{
    return iscntrl((unsigned char)*c) || ((*c == '%' || *c == '$') && c[1] == '(');
}

static void add_literal(struct buffer *script, const char *prefix, const char *text)
{
    bool escapes = false;

    for (const char *c = text; *c != '\0'; c++)
        escapes |= needs_escape(c);
    buffer_printf(script, "%s'%s", escapes ? "E" : "", prefix);
    for (const char *c = text; *c != '\0'; c++) {
        if (escapes && (needs_escape(c) || *c == '\\'))
            buffer_printf(script, "\\x%02X", (unsigned char)*c);
        else
            buffer_printf(script, *c == '\'' ? "'%c" : "%c", *c);
    }
    buffer_add_byte(script, '\'');
}

static void add_path(struct buffer *script, const char *path)
{
    add_literal(script, strncasecmp(path, "DD:", strlen("DD:")) == 0 ? "./" : "", path);
}

static void add_options(const struct shorthand *flags, struct buffer *script)
{
    const int64_t minutes = flags->clock_offset_micros / (60 * MICROS_PER_SECOND);

    buffer_add_text(script, "OPTIONS\n"
                            "    CDCOP('I','U','D'),\n"
                            "    PSEUDO NULL = NO,\n"
                            "    USE AVRO COMPATIBLE NAMES,\n"
                            "    STRIP TRAILING SPACES,\n");
    if (flags->strip_nulls)
        buffer_add_text(script, "    STRIP NULLS,\n");
    if (flags->ccsid != 0)
        buffer_printf(script, "    DATA ENCODING SCHEME = %" PRIu64 ",\n", flags->ccsid);
    if (flags->leap_seconds != 0)
        buffer_printf(script, "    LEAP SECONDS %" PRIu64 ",\n", flags->leap_seconds);
    if (minutes != 0)
        buffer_printf(script, "    CLOCK OFFSET '%c%02lld:%02lld',\n", minutes < 0 ? '-' : '+',
                      llabs(minutes) / 60, llabs(minutes) % 60);
    buffer_add_text(script, "    METADATA (database, object_name, change_op, timestamp, uow, seq, "
                            "position);\n\n");
}

/* Has the same error as the script would, but without a line to blame. */
static bool read_source(struct writer *w, const char *flag, const char *path, struct source *source)
{
    if (path[0] == '\0')
        return refuse(w->err, flag, "Name a file.", "the path is empty");
    return bundle_source(w->bundle, path, source, w->err);
}

/* The parser would take every line of a DBD for a title, and warn of each. */
static bool read_copybook(struct writer *w, const char *path)
{
    struct source source;

    return read_source(w, "--copybook", path, &source) &&
           (mixup_kind(&source) != TEXT_DBD ||
            error_set(w->err, ERROR_INPUT, where_file(path), "Give it with --dbd.",
                      "this is a DBD, not a copybook"));
}

static bool add_dbd(struct writer *w, size_t index)
{
    const char *const path = w->flags->dbds.items[index];
    struct source source;

    if (!read_source(w, "--dbd", path, &source))
        return false;

    const struct dbd *const dbd = dbd_parse(w->bundle, &source, w->err);
    if (dbd == NULL) {
        mixup_explain(&source, TEXT_DBD, w->err);
        return false;
    }

    void **const earlier = map_slot(&w->paths, span_of(&dbd->ims_name, sizeof dbd->ims_name));
    if (*earlier != NULL)
        return error_set(w->err, ERROR_USAGE, where_file("--dbd"), "Give each database's DBD once.",
                         "both %s and %s describe %s", (const char *)*earlier, path, dbd->name);
    *earlier = arena_copy(&w->bundle->arena, span_of_text(path));
    binder_add(&w->binder, dbd);
    buffer_add_text(w->script, "DESCRIPTION IMSDBD ");
    add_path(w->script, path);
    buffer_printf(w->script, " AS %s;\n", dbd->name);
    return true;
}

/* Takes SEGMENT or DATABASE.SEGMENT. */
static bool find_segment(const struct writer *w, const char *name, struct binding *found)
{
    const struct where at = where_file("--copybook");
    const struct dbd *const *const dbds = w->binder.dbds.items;
    const char *const dot = strchr(name, '.');
    struct nearest nearest = {0};

    if (dot == NULL)
        return binding_find(&w->binder, name, at, "Say which, as --copybook DATABASE.SEGMENT=FILE.",
                            found, w->err);
    nearest.word = arena_copy(&w->bundle->arena, span_of(name, (size_t)(dot - name)));
    for (size_t i = 0; i < w->binder.dbds.count; i++) {
        if (strcasecmp(dbds[i]->name, nearest.word) == 0) {
            *found = (struct binding){i, binding_find_in(dbds[i], dot + 1, at, w->err)};
            return found->segment != NULL;
        }
    }
    for (size_t i = 0; i < w->binder.dbds.count; i++)
        nearest_offer(&nearest, dbds[i]->name);
    error_fill(w->err, ERROR_USAGE, at, "Give its DBD with --dbd.", "there is no database %s",
               nearest.word);
    suggest_nearest(w->err, &nearest);
    return false;
}

/* The '=' of SEGMENT=FILE, or NULL. A folder before it makes it part of a path. */
static const char *segment_end(const char *value)
{
    const char *const end = value + strcspn(value, "=/");

    return *end == '=' ? end : NULL;
}

/* --copybook SEGMENT FILE, and --copybook FILE=SEGMENT. */
static void explain_disorder(const struct writer *w, const char *value)
{
    const char *const end = segment_end(value);
    struct binding found;
    struct error ignored;

    if (!binding_find(&w->binder, end != NULL ? end + 1 : value, NOWHERE, "", &found, &ignored))
        return;
    if (end == NULL)
        error_hint(w->err, "Join the two with =, as in --copybook %s=FILE.", value);
    else
        error_hint(w->err, "Put the segment's name first, as in --copybook %s=%.*s.", end + 1,
                   (int)(end - value), value);
}

static bool bind_copybook(struct writer *w, const char *value, struct binding *found)
{
    const struct dbd *const first = w->binder.dbds.items[0];
    const char *const end = segment_end(value);

    *found = (struct binding){0, &first->segments[0]};
    if (end == NULL && first->segment_count == 0)
        return error_set(w->err, ERROR_USAGE, where_file("--copybook"),
                         "Give SEGMENT=FILE. A GSAM file is a flat extract, which takes no --dbd.",
                         "%s has no segment for %s to describe", first->name, value);
    if (end == NULL && (w->flags->dbds.count > 1 || first->segment_count > 1)) {
        error_fill(w->err, ERROR_USAGE, where_file("--copybook"), "",
                   "nothing says which segment %s describes", value);
        error_hint(w->err, "Put the segment's name first, as in --copybook %s=%s.",
                   found->segment->name, value);
        explain_disorder(w, value);
        return false;
    }
    if (end != NULL &&
        !find_segment(w, arena_copy(&w->bundle->arena, span_of(value, (size_t)(end - value))),
                      found)) {
        w->err->kind = ERROR_USAGE;
        explain_disorder(w, value);
        return false;
    }

    void **const seen = map_slot(&w->described, span_of(&found->segment, sizeof found->segment));
    if (*seen != NULL)
        return error_set(w->err, ERROR_USAGE, where_file("--copybook"),
                         "Give it one. Several 01 levels in one copybook are views of it.",
                         "segment %s has two copybooks", found->segment->name);
    *seen = w;
    return true;
}

static bool add_copybook(struct writer *w, const char *value)
{
    const char *const path = segment_end(value) != NULL ? segment_end(value) + 1 : value;
    struct binding found;

    if (!bind_copybook(w, value, &found) || !read_copybook(w, path))
        return false;
    buffer_add_text(w->script, "DESCRIPTION COBOL ");
    add_path(w->script, path);
    buffer_printf(w->script, " AS %s FOR SEGMENT %s IN DATABASE %s;\n",
                  binding_alias(&w->binder, found, &w->bundle->arena), found.segment->name,
                  w->binder.dbds.items[found.dbd]->name);
    return true;
}

static bool add_extract(struct writer *w)
{
    const word_list *const copybooks = &w->flags->copybooks;

    if (copybooks->count == 0)
        return refuse(w->err, NULL,
                      "Give --dbd FILE with --copybook SEGMENT=FILE for logs and unloads, "
                      "--copybook FILE for a flat extract, or --script FILE.",
                      "nothing describes the data");

    const char *const path = copybooks->items[0];
    if (copybooks->count > 1 || (segment_end(path) != NULL && !bundle_has(w->bundle, path)))
        return refuse(w->err, "--copybook",
                      "Add --dbd FILE. A flat extract takes one --copybook FILE, with no segment.",
                      "copybooks of segments need their database's DBD");
    if (!read_copybook(w, path))
        return false;
    buffer_add_text(w->script, "DESCRIPTION COBOL ");
    add_path(w->script, path);
    buffer_add_text(w->script, " AS RECORD;\n");
    return true;
}

static bool add_descriptions(struct writer *w)
{
    bool ok = true;

    buffer_add_text(w->script, "BEGIN GROUP LAYOUTS;\n");
    if (w->flags->dbds.count == 0)
        ok = add_extract(w);
    for (size_t i = 0; ok && i < w->flags->dbds.count; i++)
        ok = add_dbd(w, i);
    for (size_t i = 0; ok && w->flags->dbds.count > 0 && i < w->flags->copybooks.count; i++)
        ok = add_copybook(w, w->flags->copybooks.items[i]);
    buffer_add_text(w->script, "END GROUP;\n\n");
    return ok;
}

static void add_processing(const struct shorthand *flags, struct buffer *script)
{
    const char *const action = flags->strict ? "STOP" : "SETNULL";

    buffer_printf(
        script, "DATASTORE cdc:///weir OF %s AS SOURCE DESCRIBED BY GROUP LAYOUTS%s;\nDATASTORE ",
        flags->dbds.count > 0 ? "IMSCDC" : "BINARY", flags->dbds.count > 0 ? " ACCEPT ALL" : "");
    add_path(script, flags->to != NULL ? flags->to : "-");
    buffer_add_text(script, " OF ");
    for (const char *c = flags->format != NULL ? flags->format : "json"; *c != '\0'; c++)
        buffer_add_byte(script, (uint8_t)toupper((unsigned char)*c));
    if (flags->with_schema)
        buffer_add_text(script, " WITH SCHEMA");
    buffer_printf(script,
                  " AS TARGET DESCRIBED BY GROUP LAYOUTS;\n\n"
                  "INVALID SOURCE.ALLNUM %s;\nINVALID SOURCE.ALLCHAR %s;\n\n"
                  "PROCESS INTO TARGET SELECT { REPLICATE(TARGET) } FROM SOURCE;\n",
                  action, action);
}

static bool check_format(const char *format, struct error *err)
{
    static const char *const formats[] = {"json", "avro", "debezium"};

    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcasecmp(format, formats[i]) == 0)
            return true;
    error_fill(err, ERROR_USAGE, where_file("--format"), "Choose json, avro or debezium.",
               "unknown format %.60s", format);
    suggest_among(err, format, "json avro debezium");
    return false;
}

static bool check_flags(const struct shorthand *flags, struct error *err)
{
    if (flags->script != NULL && flags->dbds.count + flags->copybooks.count > 0)
        return refuse(err, flags->dbds.count > 0 ? "--dbd" : "--copybook",
                      "Add a DESCRIPTION to the script, or leave --script out.",
                      "a script names its own descriptions");
    if (flags->to != NULL && (flags->to[0] == '\0' || strncasecmp(flags->to, "cdc://", 6) == 0))
        return refuse(err, "--to", "Name a file, a folder or a kafka:// URL.",
                      "it names no target");
    if (flags->format != NULL && !check_format(flags->format, err))
        return false;
    if (flags->with_schema && (flags->format == NULL || strcasecmp(flags->format, "debezium") != 0))
        return refuse(err, "--with-schema", "Add --format debezium, or leave it out.",
                      "only Debezium's messages carry a schema");
    if (flags->ccsid != 0 && codepage_get((uint16_t)flags->ccsid, err) == NULL)
        return refuse(err, "--ccsid", err->hint, err->cause);
    for (size_t i = 0; i < flags->parameters.count; i++)
        if (strpbrk(flags->parameters.items[i], "\r\n") != NULL)
            return refuse(err, NULL, "Keep each NAME=value on one line.",
                          "a script's parameter holds a line end");
    return true;
}

/* The DBDs are parsed for their names. Their warnings come when the script is compiled. */
static bool write_script(const struct shorthand *flags, struct bundle *bundle,
                         struct buffer *script, struct error *err)
{
    struct writer w = {flags, bundle, script, err};
    const bool quiet = bundle->quiet;

    bundle->quiet = true;
    add_options(flags, script);

    const bool ok = add_descriptions(&w);
    add_processing(flags, script);
    bundle->quiet = quiet;
    map_free(&w.described);
    map_free(&w.paths);
    binder_free(&w.binder);
    return ok;
}

/* The flags' script is compiled with no overrides, so it gives what its printed text would. */
static const struct engine_conf *compile_flags(const struct shorthand *flags, struct bundle *bundle,
                                               struct buffer *script, struct error *err)
{
    const size_t start = script->size;

    if (!write_script(flags, bundle, script, err))
        return NULL;

    const struct source source =
        bundle_inline(bundle, SCRIPT_NAME, 1, span_from(buffer_span(script), start));
    const struct engine_conf *const conf =
        script_parse(bundle, &source, &(struct shorthand){0}, err);
    if (conf == NULL && text_starts_with(err->place, SCRIPT_NAME ":"))
        refuse(err, NULL, err->hint, err->cause);
    return conf;
}

static bool prepare(const struct shorthand *flags, struct bundle *bundle, struct error *err)
{
    if (flags->source_ccsid != 0)
        bundle->source_ccsid = (uint16_t)flags->source_ccsid;
    return check_flags(flags, err);
}

bool shorthand_script(const struct shorthand *flags, struct bundle *bundle, struct buffer *script,
                      struct error *err)
{
    if (flags->script != NULL)
        return refuse(err, "--print-script", "Give it --dbd and --copybook in place of --script.",
                      "it prints the script that flags stand for, and this is a script already");
    return prepare(flags, bundle, err) && compile_flags(flags, bundle, script, err) != NULL;
}

const struct engine_conf *shorthand_engine(const struct shorthand *flags, struct bundle *bundle,
                                           struct error *err)
{
    const struct engine_conf *conf = NULL;
    struct buffer script = {0};
    struct source source;

    if (!prepare(flags, bundle, err))
        return NULL;
    if (flags->script == NULL)
        conf = compile_flags(flags, bundle, &script, err);
    else if (bundle_source(bundle, flags->script, &source, err) &&
             (conf = script_parse(bundle, &source, flags, err)) == NULL)
        mixup_explain(&source, TEXT_SCRIPT, err);
    buffer_free(&script);
    return conf;
}
