/* A cab as text, in libConfuse's syntax. docs/formats.md describes it. */
#include "base/file.h"
#include "base/suggest.h"
#include "conf/cab.h"

#include <confuse.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#define FORMAT_VERSION 1
#define CAB_BYTES_MAX (256 * MIB)
#define SECTION_FLAGS (CFGF_MULTI | CFGF_TITLE | CFGF_NO_TITLE_DUPES)
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* In single quotes, where libConfuse expands no variables. */
static void add_quoted(struct buffer *to, struct span text)
{
    buffer_add_byte(to, '\'');
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\'' || text.data[i] == '\\')
            buffer_add_byte(to, '\\');
        buffer_add_byte(to, text.data[i]);
    }
    buffer_add_byte(to, '\'');
}

static void add_settings(struct buffer *to, const struct cab_entry *entry, const char *indent)
{
    for (size_t i = 0; i < entry->settings.count; i++) {
        const struct cab_setting *const s = &entry->settings.items[i];
        const bool repeats = cab_get(entry, s->name) != s->text;

        buffer_printf(to, "%s%s %s", indent, s->name, repeats ? "+= {" : "= ");
        add_quoted(to, span_of_text(s->text));
        buffer_add_text(to, repeats ? "}\n" : "\n");
    }
}

static void open_section(struct buffer *to, const char *kind, const char *title)
{
    buffer_printf(to, "\n%s ", kind);
    add_quoted(to, span_of_text(title));
    buffer_add_text(to, " {\n");
}

static void add_entries(struct buffer *to, const char *kind, const cab_entries *entries)
{
    for (size_t i = 0; i < entries->count; i++) {
        open_section(to, kind, entries->items[i].name);
        add_settings(to, &entries->items[i], "    ");
        buffer_add_text(to, "}\n");
    }
}

/* Anything else might not survive an editor. */
static bool is_plain_text(struct span bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.data[i] > '~' || (bytes.data[i] < ' ' && !strchr("\t\r\n", bytes.data[i])) ||
            bytes.data[i] == '\0')
            return false;
    return true;
}

static void add_copies(struct buffer *to, const struct cab_entry *engine)
{
    for (size_t i = 0; i < engine->copies.count; i++) {
        const struct bundle_file *const file = &engine->copies.items[i];

        open_section(to, "file", file->path);
        if (is_plain_text(file->bytes)) {
            buffer_add_text(to, "text =\n");
            add_quoted(to, file->bytes);
        } else {
            buffer_add_text(to, "hex = ");
            buffer_add_hex(to, file->bytes);
        }
        buffer_add_text(to, "\n}\n");
    }
}

static void add_descriptions(struct buffer *to, const struct cab_entry *engine)
{
    open_section(to, "descriptions", engine->name);
    add_copies(to, engine);
    for (size_t i = 0; i < engine->versions.count; i++) {
        open_section(to, "effective", engine->versions.items[i].name);
        add_settings(to, &engine->versions.items[i], "    ");
        add_copies(to, &engine->versions.items[i]);
        buffer_add_text(to, "}\n");
    }
    buffer_add_text(to, "}\n");
}

char *cab_real_path(const char *path)
{
    struct stat status;
    const bool is_link = lstat(path, &status) == 0 && S_ISLNK(status.st_mode);

    return (is_link ? realpath(path, NULL) : NULL) ?: memory_text(path);
}

bool cab_store(const struct cab *cab, const char *path, struct error *err)
{
    struct buffer text = {0};

    buffer_printf(&text,
                  "# A Weir capture agent. Change it with weir add, modify and remove.\n"
                  "# Paths are relative to this file.\n"
                  "version = %d\n",
                  FORMAT_VERSION);
    add_settings(&text, &cab->agent, "");
    add_entries(&text, "source", &cab->sources);
    add_entries(&text, "engine", &cab->engines);
    if (cab->engines.count > 0)
        buffer_add_text(&text, "\n# Engines run on these copies, not on the files themselves.");
    for (size_t i = 0; i < cab->engines.count; i++)
        add_descriptions(&text, &cab->engines.items[i]);

    char *const real_path = cab_real_path(path);
    const bool ok =
        text.size <= CAB_BYTES_MAX
            ? file_replace(real_path, buffer_span(&text), err)
            : error_set(err, ERROR_INPUT, where_file(path),
                        "Each engine stores its own descriptions. Put some engines in another cab.",
                        "the cab would be over the limit of %s, so it was not changed",
                        text_size(CAB_BYTES_MAX).text);
    free(real_path);
    buffer_free(&text);
    return ok;
}

/* libConfuse gives its error function no context. Its lexer serves one thread at a time anyway. */
static struct {
    const char *path;
    struct error *err;
} parsing;

static PRINTF(2, 0) void note_error(cfg_t *cfg, const char *format, va_list args)
{
    char cause[256];
    char word[64];
    struct nearest nearest = {.word = word};

    vsnprintf(cause, sizeof cause, format, args);
    error_fill(parsing.err, ERROR_INPUT, where_line(parsing.path, (uint32_t)cfg->line, 0),
               "Mend that line, or make the cab again with weir create and weir add.", "%s", cause);
    if (sscanf(cause, "no such option '%63[^']", word) != 1)
        return;
    for (const cfg_opt_t *o = cfg->opts; o->name != NULL; o++)
        nearest_offer(&nearest, o->name);
    if (!suggest_nearest(parsing.err, &nearest))
        error_hint(parsing.err,
                   "Take it out, or set it with weir modify, which knows its section.");
}

/* An option for each name, then room for `more` and the end. */
static cfg_opt_t *declare(struct arena *arena, const word_list *names, size_t more)
{
    cfg_opt_t *const options = ARENA_ARRAY(arena, cfg_opt_t, names->count + more + 1);

    for (size_t i = 0; i < names->count; i++)
        options[i] = (cfg_opt_t)CFG_STR_LIST(names->items[i], NULL, CFGF_NODEFAULT);
    return options;
}

static cfg_t *create_parser(struct arena *arena, const struct cab_vocabulary *vocabulary)
{
    cfg_opt_t file[] = {CFG_STR("text", NULL, 0), CFG_STR("hex", NULL, 0), CFG_END()};
    cfg_opt_t *const version = declare(arena, &vocabulary->engine, 1);
    cfg_opt_t descriptions[] = {CFG_SEC("file", file, SECTION_FLAGS),
                                CFG_SEC("effective", version, SECTION_FLAGS), CFG_END()};
    const cfg_opt_t sections[] = {
        CFG_INT("version", 0, 0),
        CFG_SEC("source", declare(arena, &vocabulary->source, 0), SECTION_FLAGS),
        CFG_SEC("engine", declare(arena, &vocabulary->engine, 0), SECTION_FLAGS),
        CFG_SEC("descriptions", descriptions, SECTION_FLAGS),
    };
    cfg_opt_t *const top = declare(arena, &vocabulary->agent, COUNT_OF(sections));

    version[vocabulary->engine.count] = descriptions[0];
    memcpy(top + vocabulary->agent.count, sections, sizeof sections);

    cfg_t *const cfg = cfg_init(top, CFGF_NONE); /* Copies the options. */
    if (cfg == NULL)
        memory_exhausted();
    cfg_set_error_function(cfg, note_error);
    return cfg;
}

static void take_settings(struct cab *cab, struct cab_entry *entry, cfg_t *section,
                          const word_list *names)
{
    for (size_t i = 0; i < names->count; i++)
        for (unsigned j = 0; j < cfg_size(section, names->items[i]); j++)
            cab_append(cab, entry, names->items[i], cfg_getnstr(section, names->items[i], j));
}

static void take_entries(struct cab *cab, cab_entries *entries, cfg_t *cfg, const char *kind,
                         const word_list *names)
{
    for (unsigned i = 0; i < cfg_size(cfg, kind); i++) {
        cfg_t *const section = cfg_getnsec(cfg, kind, i);

        take_settings(cab, cab_add(cab, entries, cfg_title(section)), section, names);
    }
}

static bool take_copy(struct cab *cab, struct cab_entry *engine, cfg_t *file, struct error *err)
{
    const char *const text = cfg_getstr(file, "text");
    const char *const hex = cfg_getstr(file, "hex");
    struct buffer bytes = {0};
    bool ok = (text != NULL) != (hex != NULL);

    if (text != NULL)
        buffer_add_text(&bytes, text);
    else if (ok)
        ok = sodium_hex2bin(buffer_extend(&bytes, strlen(hex) / 2), strlen(hex) / 2, hex,
                            strlen(hex), NULL, NULL, NULL) == 0;
    cab_add_copy(cab, engine, cfg_title(file), buffer_span(&bytes));
    buffer_free(&bytes);
    return ok || error_set(err, ERROR_INPUT, where_file(parsing.path),
                           "Remove its descriptions section, then give them with weir modify.",
                           "engine %s's copy of %s is damaged", engine->name, cfg_title(file));
}

static bool take_descriptions(struct cab *cab, struct cab_entry *entry, cfg_t *section,
                              struct error *err)
{
    for (unsigned i = 0; i < cfg_size(section, "file"); i++)
        if (!take_copy(cab, entry, cfg_getnsec(section, "file", i), err))
            return false;
    for (unsigned i = 0; i < entry->versions.count; i++)
        if (!take_descriptions(cab, &entry->versions.items[i], cfg_getnsec(section, "effective", i),
                               err))
            return false;
    return true;
}

static bool take_cab(struct cab *cab, cfg_t *cfg, const struct cab_vocabulary *vocabulary,
                     struct error *err)
{
    take_settings(cab, &cab->agent, cfg, &vocabulary->agent);
    take_entries(cab, &cab->sources, cfg, "source", &vocabulary->source);
    take_entries(cab, &cab->engines, cfg, "engine", &vocabulary->engine);
    for (size_t i = 0; i < cab->engines.count; i++) {
        cfg_t *const copies = cfg_gettsec(cfg, "descriptions", cab->engines.items[i].name);

        if (copies == NULL)
            continue;
        take_entries(cab, &cab->engines.items[i].versions, copies, "effective",
                     &vocabulary->engine);
        if (!take_descriptions(cab, &cab->engines.items[i], copies, err))
            return false;
    }
    return true;
}

/* Of the comment that starts here, or 0. Within a bare word, such as a URL, slashes start none. */
static size_t comment_bytes(const char *c, bool is_in_word)
{
    if (*c == '#' || (!is_in_word && text_starts_with(c, "//")))
        return strcspn(c, "\n");

    const char *const end = !is_in_word && text_starts_with(c, "/*") ? strstr(c + 2, "*/") : c;
    if (end == NULL)
        return strlen(c);
    return end != c ? (size_t)(end - c) + strlen("*/") : 0;
}

/* libConfuse miscounts the lines of comments, so it is shown none. */
static void blank_comments(char *text)
{
    bool is_in_word = false;
    char quote = '\0';

    for (char *c = text; *c != '\0'; c++) {
        const size_t size = quote == '\0' ? comment_bytes(c, is_in_word) : 0;

        for (size_t i = 0; i < size; i++)
            c[i] = (char)(c[i] == '\n' ? '\n' : ' ');
        if (quote != '\0' && *c == '\\' && c[1] != '\0')
            c++;
        else if (quote != '\0')
            quote = (char)(*c == quote ? '\0' : quote);
        else if (*c == '\'' || *c == '"')
            quote = *c;
        is_in_word = strchr(" \t\r\n'\"={}()+,*", *c) == NULL;
    }
}

static bool parse(cfg_t *cfg, struct buffer *file, struct error *err)
{
    const char *const text = buffer_text(file);
    const size_t skipped = text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

    error_fill(err, ERROR_INPUT, where_file(parsing.path),
               "Make one with weir create. SQData's own cab files cannot be read.",
               "this is not a Weir cab");
    if (strlen(text) != file->size || strstr(text, "version") == NULL)
        return false;
    blank_comments((char *)file->data + skipped);

    /* The version comes first, so it is known even if a later setting is not. */
    const bool parsed = cfg_parse_buf(cfg, text + skipped) == CFG_SUCCESS;
    const long version = cfg_getint(cfg, "version");
    if (version > FORMAT_VERSION)
        return error_set(err, ERROR_INPUT, where_file(parsing.path), "Run the Weir that wrote it.",
                         "the cab has format %ld, but this Weir reads only format %d", version,
                         FORMAT_VERSION);
    return parsed && version == FORMAT_VERSION;
}

bool cab_load(struct cab *cab, const char *path, const struct cab_vocabulary *vocabulary,
              struct error *err)
{
    cfg_t *const cfg = create_parser(&cab->arena, vocabulary);
    struct buffer file = {0};
    struct error found;

    parsing.path = path;
    parsing.err = &found;
    const bool ok = file_load(path, CAB_BYTES_MAX, &file, &found) && parse(cfg, &file, &found) &&
                    take_cab(cab, cfg, vocabulary, &found);
    if (!ok)
        *err = found;
    parsing.err = NULL;
    buffer_free(&file);
    cfg_free(cfg);
    return ok;
}
