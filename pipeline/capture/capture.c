#include "pipeline/capture/capture.h"

#include "pipeline/capture/reader.h"
#include "pipeline/capture/repeats.h"
#include "pipeline/capture/replay.h"
#include "pipeline/capture/roster.h"
#include "pipeline/ims/unload.h"

#include <stdlib.h>

#define TRANSFER_PAUSE_SECONDS_MAX 3600

struct capture {
    struct board board;
    struct budget budget;
    struct replay *replay; /* Instead of the two below. */
    struct merge *merge;
    struct reader *readers[MEMBERS_MAX];
    struct repeats repeats;
};

/* Two extracts may be alike and both be meant, which an unload and its copy cannot. */
static bool check_repeat(struct capture *c, struct row_file *f, const struct file *file,
                         struct error *err)
{
    struct repeat found;

    if (!repeats_add(&c->repeats, f->path, file, &found, err))
        return false;
    if (found.of == NULL)
        return true;
    if (found.is_copy && c->readers[0]->conf->extract_bytes != 0)
        return error_set(err, ERROR_INPUT, where_file(file->path),
                         "Leave one out. If the records are meant twice, join the files with cat.",
                         "the extract has the same bytes as %s", found.of);
    report_warning(where_file(file->path), "it is %s %s, so its rows are delivered only once",
                   found.is_copy ? "a copy of" : "the same file as", found.of);
    f->is_repeat = true;
    return true;
}

static bool add_row_file(struct capture *c, const char *path, struct records *r, struct error *err)
{
    struct reader *const first = c->readers[0];

    if (first->row_files.count == UINT16_MAX)
        return error_set(err, ERROR_INPUT, where_file(r->file.path),
                         "Convert them in several runs.",
                         "there are over 65,535 unloads or extracts");

    struct row_file *const f = LIST_ADD(&first->row_files);
    *f = (struct row_file){.path = memory_text(path), .framing = r->framing};
    if (!check_repeat(c, f, &r->file, err))
        return false;
    if (!r->file.seekable) {
        f->pipe = *r;
        *r = (struct records){0};
    }
    return true;
}

static bool check_is_unload(const struct records *r, const struct recognition *found,
                            struct error *err)
{
    return found->content == CONTENT_UNLOAD ||
           error_set(err, ERROR_INPUT, where_file(r->file.path),
                     "Give --load the output of the HD unload utility, DFSURGU0.",
                     "the file is %s, not an unload",
                     found->content == CONTENT_LOG ? "a log" : "empty");
}

/* Gives a file to the reader that it is for. */
static bool sort_input(struct capture *c, struct reader *own, const char *path, struct records *r,
                       struct error *err)
{
    const struct capture_conf *const conf = own->conf;
    struct recognition found = {.content = CONTENT_UNLOAD};
    uint64_t size = 0;

    if (conf->extract_bytes != 0 ? !rows_check_extract(conf, r, err)
                                 : !records_recognize(r, false, &found, err))
        return false;
    if (r->file.seekable && !file_size(&r->file, &size, err))
        return false;
    if (conf->unloads_only && !check_is_unload(r, &found, err))
        return false;
    if (found.content == CONTENT_NONE) {
        report_warning(where_file(r->file.path), "the file is empty");
        return true;
    }

    struct reader *const reader = found.content == CONTENT_LOG ? own : c->readers[0];
    reader->status.total_bytes += size;
    return found.content == CONTENT_LOG ? catalog_adopt(&own->trail.catalog, path, r, &found, err)
                                        : add_row_file(c, path, r, err);
}

/* For a file that was refused, and was given only as part of its folder. */
static bool pass_over_text(const struct capture_conf *conf, const char *path, struct error *err)
{
    if (conf->extract_bytes != 0 || err->kind != ERROR_INPUT || !recognize_small_text(path))
        return false;
    recognize_warn_of_text(path);
    err->kind = ERROR_NONE;
    return true;
}

/* Every input is looked at before any is read, so that a ruined one is named at once. */
static bool take_stock(struct capture *c, struct reader *reader, struct error *err)
{
    const struct source_conf *const source = reader->trail.source;
    bool ok = true;

    for (size_t i = 0; ok && i < source->path_count; i++) {
        const bool is_folder = path_kind(source->paths[i]) == PATH_FOLDER;
        path_list paths = {0};

        ok = catalog_list(source->paths[i], &paths, err);
        for (size_t n = 0; ok && n < paths.count; n++) {
            struct records r;

            if (is_folder && path_kind(paths.items[n]) == PATH_FOLDER)
                continue;
            ok = records_open(&r, paths.items[n], reader->conf->framing, err) &&
                 (sort_input(c, reader, paths.items[n], &r, err) ||
                  (is_folder && pass_over_text(reader->conf, paths.items[n], err)));
            records_close(&r);
        }
        if (ok && paths.count == 0)
            report_warning(where_file(source->paths[i]), "the folder is empty");
        catalog_warn_if_nested(source->paths[i]);
        path_list_free(&paths);
    }
    return ok;
}

static bool start_readers(struct capture *c, const struct capture_conf *conf, struct stream *stream,
                          struct error *err)
{
    c->budget.limit_bytes = conf->memory_bytes;
    c->budget.store_count = conf->source_count;

    bool ok = (c->merge = merge_create(conf, &c->board, stream, err)) != NULL;
    for (size_t i = 0; ok && i < conf->source_count; i++) {
        c->readers[i] = reader_create(conf, i, &c->board, c->merge, stream, &c->budget);
        ok = conf->follow || take_stock(c, c->readers[i], err);
    }
    repeats_free(&c->repeats);
    for (size_t i = 0; ok && i < conf->source_count; i++)
        ok = reader_start(c->readers[i], err);
    return ok;
}

struct capture *capture_start(const struct capture_conf *conf, struct stream *stream,
                              struct error *err)
{
    struct capture *const c = NEW(struct capture);

    ASSERT(conf->source_count <= MEMBERS_MAX);
    if (board_init(&c->board, conf, err) &&
        (replay_is_wanted(conf) ? (c->replay = replay_start(conf, &c->board, stream, err)) != NULL
                                : start_readers(c, conf, stream, err)))
        return c;
    stream_close(stream);
    capture_destroy(c);
    return NULL;
}

void capture_destroy(struct capture *c)
{
    if (c == NULL)
        return;
    board_close(&c->board);
    for (size_t i = 0; i < MEMBERS_MAX; i++)
        reader_destroy(c->readers[i]);
    merge_destroy(c->merge);
    replay_destroy(c->replay);
    board_destroy(&c->board);
    free(c);
}

void capture_status(struct capture *c, struct capture_status *status)
{
    board_status(&c->board, status);
}

void capture_pause(struct capture *c, bool paused)
{
    board_pause(&c->board, paused);
}

void capture_stop_source(struct capture *c, size_t source, bool stopped)
{
    board_stop_inlet(&c->board, source, stopped);
}

/* An SLDS may go on past the OLDS that have been read, though what has come of it does not. */
static bool is_arriving(const struct log_file *f)
{
    return f->is_cut && clock_unix_micros() / MICROS_PER_SECOND - f->written_seconds <
                            TRANSFER_PAUSE_SECONDS_MAX;
}

/* A log that was leapt over lies before the restart point, but has not been read. */
static bool list_passed(struct catalog *catalog, const struct member_restart *needed,
                        path_list *paths, struct error *err)
{
    struct resumption found = {0};
    struct roll leaps;
    bool ok =
        leaps_open(&leaps, catalog->source, needed->settled, false, err) &&
        survey_resumption(catalog, needed, leaps_run_clock(&leaps, needed->origin), &found, err);

    for (size_t i = 0; ok && i < found.passed.count; i++) {
        struct log_id unseen;

        ok = leaps_find_unseen(&leaps, catalog, found.passed.items[i], &unseen, err);
        if (ok && log_id_is_zero(unseen) && !is_arriving(found.passed.items[i]))
            *LIST_ADD(paths) = memory_text(found.passed.items[i]->path);
    }
    resumption_free(&found);
    roll_close(&leaps);
    return ok;
}

const struct dbd *capture_identify_unload(const struct capture_conf *conf, const char *path,
                                          struct error *err)
{
    const struct dbd *dbd = NULL;
    struct recognition found;
    struct records r;
    struct span header;

    if (records_open(&r, path, conf->framing, err) && records_recognize(&r, false, &found, err) &&
        check_is_unload(&r, &found, err)) {
        /* That is what it was recognised by. */
        ASSERT(records_peek(&r, &header, err) == RECORD_READY && unload_is_header(header));
        dbd = rows_choose_dbd(conf, header, records_where(&r, header), err);
    }
    records_close(&r);
    return dbd;
}

bool capture_oldest_clock(const struct source_conf *source, enum framing framing, uint64_t *clock,
                          struct error *err)
{
    struct catalog catalog;

    catalog_init(&catalog, source, framing, true);

    const bool ok = catalog_refresh(&catalog, err);
    *clock = catalog_oldest_clock(&catalog);
    catalog_destroy(&catalog);
    return ok;
}

bool capture_reach_clock(const struct source_conf *source, enum framing framing, uint64_t *clock,
                         struct error *err)
{
    struct catalog catalog;

    if (!source->batch)
        return capture_oldest_clock(source, framing, clock, err);
    catalog_init(&catalog, source, framing, true);

    const bool ok = catalog_refresh(&catalog, err) && roster_lost_clock(&catalog, clock, err);
    catalog_destroy(&catalog);
    return ok;
}

bool capture_releasable(const struct source_conf *source, enum framing framing,
                        const struct member_restart *needed, path_list *paths, struct error *err)
{
    struct catalog catalog;

    if (needed == NULL || needed->begin.clock == 0)
        return true;
    catalog_init(&catalog, source, framing, true);

    const bool ok = catalog_refresh(&catalog, err) &&
                    (source->batch ? roster_releasable(&catalog, needed->settled, paths, err)
                                   : list_passed(&catalog, needed, paths, err));
    catalog_destroy(&catalog);
    return ok;
}
