/* weir inspect: what is in a log or an unload. */
#include "server/tools/inspect.h"

#include "pipeline/capture/survey.h"
#include "pipeline/receiver/retained.h"
#include "server/cli/command.h"
#include "server/cli/inputs.h"
#include "server/cli/print.h"

#include <stdlib.h>

struct inspect_settings {
    bool json;
    bool report;
    bool batch;
    bool dump;
    enum framing framing;
    const char *numbers;
    const char *lsns;
    const char *code;
    const char *token;
};

#define AT(member) .offset = offsetof(struct inspect_settings, member)

static const struct option inspect_options[] = {
    {"json", NULL, OPTION_FLAG, AT(json), .help = "Print JSON; for a dump, one record a line."},
    {"report", NULL, OPTION_FLAG, AT(report),
     .help = "Print a report of the structure, with no data, keys, names, tokens or times, to send "
             "to Weir's maintainers."},
    {"dump", NULL, OPTION_FLAG, AT(dump),
     .help = "Show records field by field, data included. The next four imply it."},
    {"record", "N[-N]", OPTION_TEXT, AT(numbers),
     .help = "Only records with these numbers, from 1 in each file."},
    {"lsn", "N[-N]", OPTION_TEXT, AT(lsns), .help = "Only these log sequence numbers."},
    {"code", "HEX", OPTION_TEXT, AT(code), .help = "Only this record code, as 99 or 9904."},
    {"token", "HEX", OPTION_TEXT, AT(token),
     .help = "Only records that hold this recovery token: the `uow` of a change."},
    {"batch", NULL, OPTION_FLAG, AT(batch),
     .help = "The logs are those of a DL/I batch job, which commits at its checkpoints and end."},
    {"framing", "rdw|bdw|len4", OPTION_CHOICE, AT(framing),
     .help = "How records are delimited. With this, a file that is not recognised is searched for "
             "log records."},
    {0},
};

/* ---- The choice of records ---- */

static bool parse_number(struct span text, uint64_t *number)
{
    if (text.size > 2 && text.data[0] == '0' && (text.data[1] == 'x' || text.data[1] == 'X'))
        return text_to_number(span_from(text, 2), 16, number);
    return text_to_number(text, 10, number);
}

static bool parse_range(const char *flag, const char *text, struct range *range, struct error *err)
{
    *range = (struct range){0, UINT64_MAX};
    if (text == NULL)
        return true;

    const char *const dash = strchrnul(text, '-');
    const char *const last = *dash == '\0' ? text : dash + 1;
    if (parse_number(span_of(text, (size_t)(dash - text)), &range->first) &&
        (*last == '\0' || parse_number(span_of_text(last), &range->last)) &&
        range->first <= range->last)
        return true;
    return error_set(err, ERROR_USAGE, NOWHERE, "Write it as 35, 35-40, 35- or 0x23.",
                     "--%s takes a number or a rising range, not '%s'", flag, text);
}

static bool parse_code(const char *text, struct range *types, struct error *err)
{
    uint64_t code;

    *types = (struct range){0, UINT16_MAX};
    if (text == NULL)
        return true;

    const size_t digits = strlen(text);
    if ((digits != 2 && digits != 4) || !text_to_number(span_of_text(text), 16, &code))
        return error_set(err, ERROR_USAGE, NOWHERE, "Write it as 99 or 9904.",
                         "--code takes two or four hex digits, not '%s'", text);
    *types = digits == 2 ? (struct range){code << 8, code << 8 | 0xFF} : (struct range){code, code};
    return true;
}

static bool parse_token(const char *text, struct selection *s, struct error *err)
{
    s->has_token = text != NULL;
    return text == NULL || inputs_parse_token(text, s->token) ||
           error_set(err, ERROR_USAGE, NOWHERE, "Copy it from a message, or a change's `uow`.",
                     "--token takes 32 hex digits, not '%s'", text);
}

static bool parse_selection(const struct inspect_settings *s, struct selection *to,
                            struct error *err)
{
    to->is_active =
        s->dump || s->numbers != NULL || s->lsns != NULL || s->code != NULL || s->token != NULL;
    return parse_range("record", s->numbers, &to->numbers, err) &&
           parse_range("lsn", s->lsns, &to->lsns, err) && parse_code(s->code, &to->types, err) &&
           parse_token(s->token, to, err);
}

/* ---- Kinds of input ---- */

static const struct {
    const char *name;
    void (*inspect)(struct inspection *in, struct input_file *files, size_t count);
} kinds[] = {
    [INPUT_UNKNOWN] = {"unknown", NULL},
    [INPUT_UNLOAD] = {"unload", inspect_unloads},
    [INPUT_LOG] = {"log", inspect_logs},
    [INPUT_RECEIVER] = {"receiver", inspect_receivers},
};

static bool recognize(struct inspection *in, struct input_file *f, struct error *err)
{
    struct recognition found;

    if (retained_has_magic(f->path)) {
        f->kind = INPUT_RECEIVER;
        return true;
    }
    if (!records_open(&f->records, f->path, f->framing, err))
        return false;
    in->file = f;

    const bool is_known = records_recognize(&f->records, false, &found, err);
    if (!is_known && err->kind != ERROR_INPUT)
        return false;
    if (!is_known) {
        inspect_problem(in, PROBLEM_DAMAGE,
                        arena_printf(&in->arena, "%s. %s", err->cause, err->hint));
        f->kind = f->framing != FRAMING_DETECT ? INPUT_LOG : INPUT_UNKNOWN;
    } else if (found.content == CONTENT_NONE) {
        inspect_problem(in, PROBLEM_NOTE, "the file is empty");
    } else {
        f->kind = found.content == CONTENT_LOG ? INPUT_LOG : INPUT_UNLOAD;
        f->framing = f->records.framing;
        f->first = found.first;
    }
    if (f->records.file.seekable)
        records_close(&f->records);
    return true;
}

/* By kind; logs by their first records. */
static int compare_files(const void *left, const void *right)
{
    const struct input_file *const a = left;
    const struct input_file *const b = right;

    if (a->kind != b->kind)
        return compare_numbers(a->kind, b->kind);
    if (a->first.stck != b->first.stck)
        return compare_numbers(log_id_clock(a->first), log_id_clock(b->first));
    return a->first.lsn != b->first.lsn ? compare_numbers(a->first.lsn, b->first.lsn)
                                        : compare_numbers(a->number, b->number);
}

static bool find_files(struct inspection *in, const word_list *operands, enum framing framing,
                       struct error *err)
{
    path_list paths = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < operands->count; i++) {
        ok = catalog_list(operands->items[i], &paths, err);
        catalog_warn_if_nested(operands->items[i]);
    }
    for (size_t i = 0; i < paths.count; i++) {
        const struct input_file file = {paths.items[i], in->files.count + 1, .framing = framing};

        if (strcmp(paths.items[i], "-") != 0 && path_kind(paths.items[i]) == PATH_FOLDER)
            free(paths.items[i]);
        else
            *LIST_ADD(&in->files) = file;
    }
    free(paths.items);
    for (size_t i = 0; ok && i < in->files.count; i++)
        ok = recognize(in, &in->files.items[i], err);
    if (ok && in->files.count == 0)
        return error_set(err, ERROR_INPUT, where_file(operands->items[0]),
                         "Name the files, or the folder that holds them.",
                         "the folder has no files");
    return ok;
}

static void read_files(struct inspection *in)
{
    struct input_file *const files = in->files.items;

    qsort(files, in->files.count, sizeof *files, compare_files);
    for (size_t start = 0, end = 0; start < in->files.count; start = end) {
        while (end < in->files.count && files[end].kind == files[start].kind)
            end++;
        if (kinds[files[start].kind].inspect != NULL)
            kinds[files[start].kind].inspect(in, files + start, end - start);
    }
}

/* ---- The summary ---- */

static json_t *describe_file(const struct inspection *in, const struct input_file *f)
{
    static const char *const framings[] = {NULL, "rdw", "bdw", "len4"};

    return json_pack("{so ss ss? so so so}", "file", inspect_file_name(in, f), "kind",
                     kinds[f->kind].name, "framing", framings[f->framing], "bytes",
                     json_count(f->read_bytes), "records", json_count(f->record_count),
                     "skipped_bytes", json_count(f->skipped_bytes));
}

static bool print_summary(struct inspection *in, struct error *err)
{
    const uint64_t *const counts = in->problem_counts;

    for (size_t i = 0; i < in->files.count; i++)
        json_array_append_new(json_object_get(in->summary, "files"),
                              describe_file(in, &in->files.items[i]));
    json_set(in->summary, "problem_count",
             json_count(counts[PROBLEM_DAMAGE] + counts[PROBLEM_HOLE] + counts[PROBLEM_NOTE]));
    json_object_set(in->summary, "problems", in->problems);
    if (in->is_report)
        json_object_set(in->summary, "samples", in->samples);
    if (in->is_json)
        print_add_json_line(&in->text, in->summary, JSON_INDENT(1));
    else
        inspect_render_summary(in->summary, &in->text);
    return print_text(&in->text, err);
}

static bool conclude(struct inspection *in, struct error *err)
{
    const bool is_dump = in->selection.is_active && !in->is_report;

    if (inspect_has_failed(in)) {
        *err = in->failure;
        return false;
    }
    if (!(is_dump ? print_text(&in->text, err) : print_summary(in, err)))
        return false;
    return in->problem_counts[PROBLEM_DAMAGE] == 0 ||
           error_set(err, ERROR_INPUT, NOWHERE,
                     in->is_report ? "The report is complete, and says where."
                     : is_dump     ? "Without a choice of records, weir inspect says where."
                               : "See under problems. If a fresh copy is no better, send Weir's "
                                 "maintainers the output of `weir inspect --report`.",
                     "the input is not valid in %s",
                     text_count(in->problem_counts[PROBLEM_DAMAGE], "place").text);
}

static void inspection_free(struct inspection *in)
{
    for (size_t i = 0; i < in->files.count; i++) {
        records_close(&in->files.items[i].records);
        free(in->files.items[i].path);
    }
    free(in->files.items);
    json_decref(in->summary);
    json_decref(in->problems);
    json_decref(in->samples);
    map_free(&in->tallies);
    arena_free(&in->arena);
    buffer_free(&in->text);
}

static bool run(void *settings, const struct arguments *arguments, struct error *err)
{
    const struct inspect_settings *const s = settings;
    struct inspection in = {.is_json = s->json, .is_report = s->report, .is_batch = s->batch};

    if (arguments->operands.count == 0)
        return error_set(err, ERROR_USAGE, NOWHERE,
                         "Name logs, unloads or their folder, or - for standard input.",
                         "no input was given");
    if (!parse_selection(s, &in.selection, err))
        return false;
    in.summary =
        json_pack("{ss* s[]}", "report_by", s->report ? "weir " WEIR_VERSION : NULL, "files");
    in.problems = json_array();
    in.samples = json_array();

    bool ok = find_files(&in, &arguments->operands, s->framing, err);
    if (ok) {
        read_files(&in);
        ok = conclude(&in, err);
    }
    inspection_free(&in);
    return ok;
}

const struct command inspect_command = {
    .name = "inspect",
    .summary = "Show what is in a log or an unload, even one that does not parse",
    .usage = "[--json] INPUT...\n"
             "[--record N[-N]] [--lsn N[-N]] [--code HEX] [--token HEX] INPUT...\n"
             "--report INPUT...",
    .details = "Summarises logs, HD unloads and logstream receivers, or shows chosen records field "
               "by field. It needs "
               "no DBD. The logs are taken as one member's, in the order of their contents.\n"
               "It goes on past what weir convert stops at, and says what and where that is. The "
               "status is 1 if some bytes could not be read.",
    .options = (const struct option_group[]){{inspect_options, 0}, {0}},
    .settings_bytes = sizeof(struct inspect_settings),
    .run = run,
};
