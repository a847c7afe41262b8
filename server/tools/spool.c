/* weir spool: makes the folder that the data capture exit writes to. */
#include "pipeline/ims/spool_rules.h"
#include "pipeline/ims/spool_write.h"
#include "server/cli/command.h"
#include "server/cli/print.h"
#include "server/tools/check_exits.h"

#include <ctype.h>
#include <stdlib.h>

struct spool_settings {
    word_list dbd_paths;
    const char *exit_name;
    uint64_t change_bytes;
    uint64_t source_ccsid;
};

typedef LIST(const struct dbd *) dbd_list;

static const struct option spool_options[] = {
    {"dbd", "FILE", OPTION_LIST, offsetof(struct spool_settings, dbd_paths), .is_path = true,
     .help = "The DBD source of a database that the exit is called for. Repeats."},
    {"exit", "NAME", OPTION_TEXT, offsetof(struct spool_settings, exit_name),
     .preset = SPOOL_EXIT_NAME, .help = "The exit's name, in EXIT= and as its library was built."},
    {"change-size", "SIZE", OPTION_SIZE, offsetof(struct spool_settings, change_bytes), .min = "1K",
     .help = "Start a new file once one has this size: 64M in a new spool."},
    {"source-ccsid", "N", OPTION_NUMBER, offsetof(struct spool_settings, source_ccsid),
     .max = "65535", .help = "The code page of DBD source that is still in EBCDIC."},
    {0},
};

static bool read_dbd(struct bundle *bundle, const char *path, dbd_list *dbds, struct error *err)
{
    struct source source;
    const struct dbd *const dbd =
        bundle_source(bundle, path, &source, err) ? dbd_parse(bundle, &source, err) : NULL;

    if (dbd == NULL)
        return false;
    for (size_t i = 0; i < dbds->count; i++)
        if (ims_name_equal(dbds->items[i]->ims_name, dbd->ims_name))
            return error_set(err, ERROR_INPUT, dbd->where, "Give each database's DBD once.",
                             "the database %s is already described by %s", dbd->name,
                             dbds->items[i]->where.file);
    *LIST_ADD(dbds) = dbd;
    return true;
}

/* Adds a line for each segment, and counts those that the exit records. */
static bool describe(const struct dbd *dbd, const char *exit_name, struct buffer *text,
                     size_t *covered, struct error *err)
{
    static const char *const verdicts[] = {[COVERAGE_NONE] = "not covered",
                                           [COVERAGE_EXIT] = "recorded",
                                           [COVERAGE_LOG] = "left to the log"};

    for (const struct segment *s = dbd->segments; s < dbd->segments + dbd->segment_count; s++) {
        const struct capture_exit *exit = NULL;
        const enum coverage coverage = spool_coverage(s, exit_name, &exit);

        if (coverage == COVERAGE_TWICE)
            return error_set(err, ERROR_INPUT, exit->where, "Name it once.",
                             "segment %s names the exit %s more than once, which would double its "
                             "changes",
                             s->name, exit_name);
        if (coverage == COVERAGE_LOG)
            report_warning(exit->where,
                           "segment %s has LOG, so the exit leaves its changes to the log. If "
                           "nothing writes one, code NOLOG",
                           s->name);
        *covered += coverage == COVERAGE_EXIT;
        buffer_printf(text, "%-8s  %-8s  %-15s  EXIT=", dbd->name, s->name, verdicts[coverage]);
        exits_describe(s, text);
        buffer_add_byte(text, '\n');
    }
    return true;
}

static void warn_of_mode(const char *folder)
{
    struct stat status;

    if (stat(folder, &status) != 0)
        return;
    if (status.st_mode & S_IWOTH)
        report_warning(where_file(folder),
                       "anyone may write to the folder, and so forge changes, yet its files are "
                       "only for its group; give it mode 2770");
    if (status.st_mode & S_ISVTX)
        report_warning(where_file(folder),
                       "the folder is sticky, so one user cannot recover a commit that was "
                       "interrupted in another's file; take that off with chmod -t");
}

/* Among logs, a spool's files would pass for a cold start; and another exit's calls would fail. */
static bool check_folder(const char *folder, const char *exit_name, struct error *err)
{
    struct spool_rules rules = {0};
    struct error ignored;
    path_list names = {0};
    bool ok = folder_create(folder, err) && folder_list(folder, &names, err);

    for (size_t i = 0; ok && i < names.count; i++)
        if (!text_ends_with(names.items[i], SPOOL_NAME_SUFFIX))
            ok =
                error_set(err, ERROR_INPUT, where_file(folder), "Give a spool a folder of its own.",
                          "the folder holds %s, which is no spool file", names.items[i]);
    if (ok && spool_rules_load(folder, &rules, &ignored) && strcmp(rules.exit_name, exit_name) != 0)
        ok = error_set(err, ERROR_INPUT, where_file(folder), "Give each exit a spool of its own.",
                       "the spool is for the exit %s", rules.exit_name);
    if (ok)
        warn_of_mode(folder);
    spool_rules_free(&rules);
    path_list_free(&names);
    return ok;
}

static bool make_spool(const struct spool_settings *s, const char *folder, const dbd_list *dbds,
                       struct error *err)
{
    struct spool_writer writer = {.folder = folder};
    struct buffer text = {0};
    struct buffer rules = {0};
    size_t covered = 0;
    bool ok = true;

    for (size_t i = 0; ok && i < dbds->count; i++)
        ok = describe(dbds->items[i], s->exit_name, &text, &covered, err);
    if (ok && covered == 0)
        ok = error_set(err, ERROR_INPUT, dbds->items[0]->where,
                       "Name the exit in EXIT=, without LOG, or say --exit.",
                       "the exit %s would record no segment", s->exit_name);
    spool_rules_encode(s->exit_name, dbds->items, dbds->count, &rules);
    ok = ok && check_folder(folder, s->exit_name, err) &&
         spool_create(&writer, s->change_bytes, err) &&
         spool_install(&writer, SPOOL_RULES_NAME, buffer_span(&rules), err) &&
         print_text(&text, err);
    buffer_free(&rules);
    buffer_free(&text);
    return ok;
}

static bool run(void *settings, const struct arguments *arguments, struct error *err)
{
    struct spool_settings *const s = settings;
    struct bundle bundle = {.source_ccsid = (uint16_t)s->source_ccsid};
    char *const name = arena_copy(&bundle.arena, span_of_text(s->exit_name));
    dbd_list dbds = {0};
    bool ok = (arguments->operands.count == 1 && s->dbd_paths.count > 0) ||
              error_set(err, ERROR_USAGE, NOWHERE, "For example: weir spool spool/ --dbd bank.dbd",
                        "weir spool takes one folder and at least one --dbd");

    for (char *c = name; *c != '\0'; c++)
        *c = (char)toupper((unsigned char)*c);
    s->exit_name = name;
    for (size_t i = 0; ok && i < s->dbd_paths.count; i++)
        ok = read_dbd(&bundle, s->dbd_paths.items[i], &dbds, err);
    ok = ok && make_spool(s, arguments->operands.items[0], &dbds, err);
    free(dbds.items);
    bundle_free(&bundle);
    return ok;
}

const struct command spool_command = {
    .name = "spool",
    .summary = "Make or update a spool for the data capture exit",
    .usage = "DIR --dbd FILE... [--exit NAME] [--change-size SIZE]",
    .details = "Stores in DIR what the DBDs say of the exit, and prints which segments it records. "
               "Programs find the spool through WEIR_SPOOL; the server and convert read it like a "
               "folder of logs.\n"
               "After a DBD has changed, run it again with all the DBDs, and restart the programs. "
               "What was spooled is kept.",
    .options = (const struct option_group[]){{spool_options, 0}, {0}},
    .settings_bytes = sizeof(struct spool_settings),
    .run = run,
};
