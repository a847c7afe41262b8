#include "pipeline/capture/catalog.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define OLDS_BLOCK_BYTES_MIN (6 * KIB)
#define OLDS_BLOCK_BYTES_MAX (30 * KIB)

void catalog_init(struct catalog *c, const struct source_conf *source, enum framing framing,
                  bool follow)
{
    *c = (struct catalog){.source = source, .framing = framing, .follow = follow, .inotify_fd = -1};
}

static void free_file(struct log_file *f)
{
    if (f->pipe != NULL)
        records_close(f->pipe);
    free(f->pipe);
    free(f->refusal);
    free(f->path);
    free(f);
}

void catalog_destroy(struct catalog *c)
{
    for (size_t i = 0; i < c->files.count; i++)
        free_file(c->files.items[i]);
    if (c->inotify_fd >= 0)
        close(c->inotify_fd);
    free(c->files.items);
    free(c->pending.items);
    free(c->watches);
    map_free(&c->by_identity);
}

struct log_file *catalog_find(const struct catalog *c, struct file_identity identity)
{
    return map_get(&c->by_identity, span_of(&identity, sizeof identity));
}

static struct file_identity identity_of(const struct stat *status)
{
    return (struct file_identity){status->st_dev, status->st_ino};
}

static void index_file(struct catalog *c, struct log_file *f)
{
    *map_slot(&c->by_identity, span_of(&f->identity, sizeof f->identity)) = f;
}

static struct log_file *add_file(struct catalog *c, const char *path, const struct stat *status)
{
    struct log_file *const f = NEW(struct log_file);

    f->path = memory_text(path);
    f->identity = identity_of(status);
    *LIST_ADD(&c->files) = f;
    index_file(c, f);
    return f;
}

/* ---- The order of pending files ---- */

static int compare_later_first(const void *left, const void *right)
{
    const struct log_file *const a = *(struct log_file *const *)left;
    const struct log_file *const b = *(struct log_file *const *)right;
    const int clocks =
        compare_numbers(stck_to_ordered(b->head.stck), stck_to_ordered(a->head.stck));

    if (clocks != 0 || a->head.lsn != b->head.lsn)
        return clocks != 0 ? clocks : compare_numbers(b->head.lsn, a->head.lsn);
    return a->size != b->size ? compare_numbers(a->size, b->size) : strcmp(b->path, a->path);
}

struct log_file *catalog_pending(struct catalog *c, size_t n)
{
    if (n >= c->pending.count)
        return NULL;
    if (!c->is_sorted)
        qsort(c->pending.items, c->pending.count, sizeof *c->pending.items, compare_later_first);
    c->is_sorted = true;
    return c->pending.items[c->pending.count - 1 - n];
}

const struct log_file *catalog_refused(const struct catalog *c)
{
    for (size_t i = 0; c->refused_count > 0 && i < c->files.count; i++)
        if (c->files.items[i]->state == LOG_REFUSED)
            return c->files.items[i];
    return NULL;
}

const struct error *catalog_denial(const struct catalog *c)
{
    for (size_t i = 0; c->refused_count > 0 && i < c->files.count; i++) {
        const struct log_file *const f = c->files.items[i];

        if (f->state == LOG_REFUSED && f->refusal->system_code == EACCES)
            return f->refusal;
    }
    return NULL;
}

uint64_t catalog_oldest_clock(const struct catalog *c)
{
    uint64_t clock = UINT64_MAX;

    for (size_t i = 0; i < c->files.count; i++)
        if (!log_id_is_zero(c->files.items[i]->first))
            clock = MIN(clock, stck_to_ordered(c->files.items[i]->first.stck));
    return clock;
}

bool catalog_refuse_forgotten(const struct log_file *f, struct error *err)
{
    return error_set(err, ERROR_INPUT, where_file(f->path),
                     "Take it out of the source. If it has not been delivered, do that with `weir "
                     "convert`.",
                     "the log is so old that it is no longer known whether it has been read");
}

void catalog_set_state(struct catalog *c, struct log_file *f, enum log_state state)
{
    if (f->state == LOG_PENDING) {
        size_t i = c->pending.count - 1;

        while (c->pending.items[i] != f)
            i--;
        memmove(&c->pending.items[i], &c->pending.items[i + 1],
                (--c->pending.count - i) * sizeof *c->pending.items);
    }
    if (state == LOG_PENDING) {
        struct log_file *const *const added = LIST_ADD(&c->pending);

        c->pending.items[c->pending.count - 1] = f;
        c->is_sorted &= c->pending.count == 1 || compare_later_first(added - 1, added) < 0;
    }
    c->refused_count += (size_t)(state == LOG_REFUSED) - (size_t)(f->state == LOG_REFUSED);
    f->state = state;
}

/* ---- Looking into files ---- */

static void start_over(struct catalog *c, struct log_file *f, enum framing framing,
                       const struct recognition *found)
{
    f->framing = framing;
    f->like_rlds = found->like_rlds;
    f->first = f->head = found->first;
    f->last = (struct log_id){0};
    f->place = (struct record_place){0};
    f->stalled = f->predates_restart = f->has_stale_tail = f->is_joined = false;
    catalog_set_state(c, f, log_id_is_zero(found->first) ? LOG_EMPTY : LOG_PENDING);
}

static bool status_of(const struct records *r, struct stat *status, struct error *err)
{
    const int result = io->status(r->file.fd, status);

    return result >= 0 || error_errno(err, -result, r->file.path, "find the length");
}

bool catalog_adopt(struct catalog *c, const char *path, struct records *r,
                   const struct recognition *found, struct error *err)
{
    struct stat status;
    const bool ok = status_of(r, &status, err);

    if (ok && catalog_find(c, identity_of(&status)) == NULL) {
        struct log_file *const f = add_file(c, path, &status);

        f->size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
        start_over(c, f, r->framing, found);
        if (!r->file.seekable) {
            f->pipe = NEW(struct records);
            *f->pipe = *r;
            *r = (struct records){0};
        }
    }
    records_close(r);
    return ok;
}

void catalog_share(struct catalog *c, struct log_file *f)
{
    struct log_file *const copy = add_file(
        c, f->path, &(struct stat){.st_dev = f->identity.device, .st_ino = f->identity.inode});

    copy->size = f->size;
    copy->pipe = f->pipe;
    f->pipe = NULL;
    start_over(c, copy, f->framing,
               &(struct recognition){.first = f->first, .like_rlds = f->like_rlds});
}

/* Leaves the reader closed if the path no longer names the file. */
static bool open_same(struct catalog *c, const struct log_file *f, enum framing framing,
                      struct records *r, struct error *err)
{
    struct stat status;
    bool ok = records_open(r, f->path, framing, err) && status_of(r, &status, err) &&
              (c->follow || records_reach_end(r, err));

    if (ok && catalog_find(c, identity_of(&status)) == f)
        return true;
    records_close(r);
    if (ok)
        error_fill(err, ERROR_INPUT, where_file(f->path), "Start again once it is in place.",
                   "the file was replaced while Weir ran");
    if (!c->follow || (!ok && err->system_code != ENOENT))
        return false;
    err->kind = ERROR_NONE;
    c->is_stale = true;
    c->scan_due_micros = 0;
    return true;
}

bool catalog_open(struct catalog *c, struct log_file *f, struct record_place place,
                  struct records *r, struct error *err)
{
    if (f->pipe != NULL) {
        *r = *f->pipe;
        *f->pipe = (struct records){0};
        return true;
    }
    if (!open_same(c, f, f->framing, r, err))
        return false;
    if (file_is_open(&r->file)) {
        r->least_bytes = LOG_RECORD_BYTES_MIN;
        records_seek(r, place);
    }
    return true;
}

bool log_file_is_intact(const struct log_file *f, const struct records *r, bool *intact,
                        struct error *err)
{
    const bool after_bdw =
        f->framing == FRAMING_BDW && f->place.offset == f->place.block_offset + RDW_BYTES;
    const uint64_t end = after_bdw ? f->place.block_offset : f->place.offset;
    uint8_t suffix[LOG_SUFFIX_BYTES];
    size_t got = 0;

    if (end >= sizeof suffix &&
        !records_read_at(r, end - sizeof suffix, suffix, sizeof suffix, &got, err))
        return false;
    *intact = got == sizeof suffix && log_id_equal(log_record_id(span_of(suffix, got)), f->last);
    return true;
}

/* An OLDS has only full blocks, all of one size. */
static bool follows_olds_blocks(enum framing framing, uint64_t offset)
{
    for (uint64_t size = OLDS_BLOCK_BYTES_MIN; size <= OLDS_BLOCK_BYTES_MAX; size += 2 * KIB)
        if (framing == FRAMING_BDW ? offset % size == RDW_BYTES : offset % (size - RDW_BYTES) == 0)
            return true;
    return false;
}

/* The LSNs there are higher if they are of an earlier run. But so they are in logs that were joined
 * in the wrong order, and in a filtered log whose clock was set back. */
bool log_file_is_left_over(const struct log_file *f, const struct records *r, struct log_id before,
                           struct span record)
{
    const struct log_id id = log_record_id(record);

    if (log_id_is_zero(before) || log_id_clock(id) >= log_id_clock(f->first) || f->is_joined)
        return false;
    return id.lsn < f->first.lsn ||
           (id.lsn > before.lsn + 1 &&
            follows_olds_blocks(r->framing, records_offset(r, record.data)));
}

bool catalog_is_unwritten(const struct catalog *c, const struct records *r, struct log_id before,
                          struct span record, bool *unwritten, struct error *err)
{
    const struct span suffix = span_from(record, record.size - LOG_SUFFIX_BYTES);
    const uint64_t lsn = log_record_id(record).lsn;
    uint8_t now[LOG_SUFFIX_BYTES + RDW_BYTES] = {0};
    size_t got;

    *unwritten = false;
    if (!c->follow || r->is_spool || (uint8_t)lsn != 0 || lsn == before.lsn + 1)
        return true;
    /* Only the next record's length shows that an LSN is meant to end in a zero. The suffix is read
     * with it, since both may have been written just now. */
    if (!records_read_at(r, records_offset(r, suffix.data), now, sizeof now, &got, err))
        return false;
    *unwritten = memcmp(now, suffix.data, suffix.size) != 0 ||
                 (got > suffix.size ? load_be32(now + suffix.size) == 0 : lsn <= before.lsn);
    return true;
}

static void refuse(struct catalog *c, struct log_file *f, const struct error *why)
{
    if (f->state != LOG_REFUSED && c->watches != NULL)
        report_warning(where_file(f->path), "%s. %s", why->cause, why->hint);
    if (f->refusal == NULL)
        f->refusal = NEW(struct error);
    *f->refusal = *why;
    f->last = (struct log_id){0};
    catalog_set_state(c, f, LOG_REFUSED);
}

static void pass_over(struct catalog *c, struct log_file *f)
{
    if (f->state != LOG_TEXT && c->watches != NULL)
        recognize_warn_of_text(f->path);
    start_over(c, f, f->framing, &(struct recognition){0});
    catalog_set_state(c, f, LOG_TEXT);
}

static bool recognize(struct catalog *c, struct log_file *f, struct records *r, struct error *err)
{
    const bool predated_restart = f->predates_restart;
    const struct log_id first = f->first;
    struct recognition found;
    struct span record;
    struct error why;
    bool unwritten = false;
    bool ok = records_recognize(r, true, &found, &why);

    if (ok && found.content == CONTENT_UNLOAD)
        ok = error_set(&why, ERROR_INPUT, where_file(f->path),
                       "Move it out of the source, and name it with --load.",
                       "the file is an unload, not a log");
    if (ok && found.content == CONTENT_LOG && records_peek(r, &record, &why) == RECORD_READY)
        ok = catalog_is_unwritten(c, r, (struct log_id){0}, record, &unwritten, &why);
    if (!ok && why.kind == ERROR_SYSTEM) {
        *err = why;
        return false;
    }
    if (unwritten)
        found = (struct recognition){0};
    if (ok)
        start_over(c, f, r->framing, &found);
    else if (recognize_small_text(f->path))
        pass_over(c, f);
    else
        refuse(c, f, &why);
    f->predates_restart = predated_restart && log_id_equal(first, f->first);
    return true;
}

/* Damage is left for the reading to report, in its turn. */
static bool find_head(struct catalog *c, struct log_file *f, struct records *r, struct error *err)
{
    struct span record;
    struct error why;
    bool has_ended;

    r->framing = f->framing;
    r->least_bytes = LOG_RECORD_BYTES_MIN;
    records_seek(r, f->place);

    const enum record_result result = records_next(r, &record, &why);
    if (result == RECORD_BAD && why.kind == ERROR_SYSTEM) {
        *err = why;
        return false;
    }
    f->head = result == RECORD_READY ? log_record_id(record) : f->last;
    f->stalled = false;
    has_ended = result != RECORD_BAD;
    if (result == RECORD_READY && !catalog_is_unwritten(c, r, f->last, record, &has_ended, err))
        return false;
    has_ended |=
        result == RECORD_READY && f->has_stale_tail && log_file_is_left_over(f, r, f->last, record);
    catalog_set_state(c, f, has_ended ? LOG_READ : LOG_PENDING);
    return true;
}

bool catalog_examine(struct catalog *c, struct log_file *f, struct error *err)
{
    struct records r;
    bool intact = false;

    f->is_vetted = false;
    c->change_count++;
    if (!open_same(c, f, c->framing, &r, err)) {
        if (err->system_code != EACCES) /* Some transfers set the permissions last. */
            return false;
        error_hint(err, "Let the user that runs Weir read it, or move it away if it is no log.");
        refuse(c, f, err);
        err->kind = ERROR_NONE;
    }
    if (!file_is_open(&r.file))
        return true;

    const bool ok = (log_id_is_zero(f->last) || log_file_is_intact(f, &r, &intact, err)) &&
                    (intact ? find_head(c, f, &r, err) : recognize(c, f, &r, err));
    records_close(&r);
    return ok;
}

/* ---- Noticing changes ---- */

bool catalog_list(const char *path, path_list *files, struct error *err)
{
    path_list names = {0};

    if (strcmp(path, "-") == 0 || path_kind(path) != PATH_FOLDER) {
        *LIST_ADD(files) = memory_text(path);
        return true;
    }

    const bool ok = folder_list(path, &names, err);
    for (size_t i = 0; i < names.count; i++)
        *LIST_ADD(files) = path_join(path, names.items[i]);
    path_list_free(&names);
    return ok;
}

void catalog_warn_if_nested(const char *path)
{
    path_list inside = {0};
    struct error ignored;
    size_t folders = 0;

    if (path_kind(path) == PATH_FOLDER && catalog_list(path, &inside, &ignored))
        while (folders < inside.count && path_kind(inside.items[folders]) == PATH_FOLDER)
            folders++;
    if (folders > 0 && folders == inside.count)
        report_warning(where_file(path),
                       "the folder has only subfolders, such as %s, and those are not read; name "
                       "each member's own folder",
                       path_base(inside.items[0]));
    path_list_free(&inside);
}

/* Writes that do not lengthen a file may leave no trace, where times are coarse or it is mapped. */
static bool may_fill_unseen(const struct log_file *f)
{
    return f->state == LOG_READ ? !log_id_is_zero(f->last) && f->place.offset < f->size
                                : f->state != LOG_PENDING && f->state != LOG_TEXT && f->size > 0;
}

bool catalog_notice(struct catalog *c, const char *path, bool surely_changed, struct error *err)
{
    struct stat status;

    if (stat(path, &status) != 0) {
        if (errno != ENOENT)
            return error_errno(err, errno, path, "look at the file");
        c->is_stale |= lstat(path, &status) != 0; /* Else it is a link that leads nowhere. */
        return true;
    }
    if (!S_ISREG(status.st_mode))
        return true;

    struct log_file *f = catalog_find(c, identity_of(&status));
    if (f == NULL)
        f = add_file(c, path, &status);
    if (strcmp(f->path, path) != 0) {
        free(f->path);
        f->path = memory_text(path);
        surely_changed = true;
    }
    f->scan = c->scan_count;
    if (!surely_changed && !may_fill_unseen(f) && f->size == (uint64_t)status.st_size &&
        memcmp(&f->changed, &status.st_ctim, sizeof f->changed) == 0)
        return true;
    f->size = (uint64_t)status.st_size;
    f->changed = status.st_ctim;
    f->written_seconds = status.st_mtime;
    return catalog_examine(c, f, err);
}

void catalog_forget_missing(struct catalog *c)
{
    size_t kept = 0;

    map_free(&c->by_identity);
    for (size_t i = 0; i < c->files.count; i++) {
        struct log_file *const f = c->files.items[i];

        if (f->scan == c->scan_count) {
            c->files.items[kept++] = f;
            index_file(c, f);
        } else {
            catalog_set_state(c, f, LOG_EMPTY);
            free_file(f);
            c->change_count++;
        }
    }
    c->files.count = kept;
}
