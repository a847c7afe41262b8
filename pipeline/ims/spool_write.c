#include "pipeline/ims/spool_write.h"

#include "base/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#define NAME_DIGITS 10

static struct phrase file_name(uint64_t number)
{
    struct phrase name;

    snprintf(name.text, sizeof name.text, "%0*" PRIu64 SPOOL_NAME_SUFFIX, NAME_DIGITS, number);
    return name;
}

static uint64_t clock_now(void)
{
    return stck_to_ordered(stck_from_unix_micros(clock_unix_micros(), 0));
}

void spool_release(struct spool_writer *w)
{
    /* A child that is on its way to exec() may still share the descriptor. */
    if (file_is_open(&w->lock))
        (void)flock(w->lock.fd, LOCK_UN);
    file_close(&w->lock);
    file_close(&w->file);
}

/* Passing the limit raises SIGXFSZ, which would end the program that the exit runs in. */
static bool check_size_limit(const char *path, uint64_t size, struct error *err)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur ||
           error_errno(err, EFBIG, path, "write");
}

/* Programs of several users write to one spool, so a file takes after the folder and not after
 * whoever made it. Only root may give a file away, and a sandbox may forbid even the choice of its
 * group; a set-group-ID folder needs neither. */
static bool share(const char *folder, const struct file *f, struct error *err)
{
    struct stat wanted;
    struct stat own;

    if (stat(folder, &wanted) != 0 || fstat(f->fd, &own) != 0)
        return error_errno(err, errno, f->path, "find the permissions");

    const bool has_group = fchown(f->fd, wanted.st_uid, wanted.st_gid) == 0 ||
                           own.st_gid == wanted.st_gid ||
                           fchown(f->fd, (uid_t)-1, wanted.st_gid) == 0;
    return fchmod(f->fd, wanted.st_mode & (has_group ? 0660 : 0600)) == 0 ||
           error_errno(err, errno, f->path, "set the permissions");
}

bool spool_install(const struct spool_writer *w, const char *name, struct span contents,
                   struct error *err)
{
    char *const aside = memory_printf("%s/.%s.new", w->folder, name);
    char *const path = path_join(w->folder, name);
    struct file f = {0};
    const bool ok = check_size_limit(path, contents.size, err) && path_remove(aside, err) &&
                    file_open(&f, aside, FILE_CREATE, err) && share(w->folder, &f, err) &&
                    file_write(&f, 0, contents, err) && file_sync(&f, err) &&
                    path_rename(aside, path, err) && folder_sync(w->folder, err);

    file_close(&f);
    free(path);
    free(aside);
    return ok;
}

/* ---- Finding the last file ---- */

static bool find_last(struct spool_writer *w, struct error *err)
{
    path_list names = {0};
    const bool ok = folder_list(w->folder, &names, err);

    w->number = 0;
    for (size_t i = 0; i < names.count; i++) {
        const char *const name = names.items[i];
        uint64_t number;

        if (strlen(name) > NAME_DIGITS && strcmp(name + NAME_DIGITS, SPOOL_NAME_SUFFIX) == 0 &&
            text_to_number(span_of(name, NAME_DIGITS), 10, &number))
            w->number = MAX(w->number, number);
    }
    path_list_free(&names);
    return ok;
}

static bool open_file(struct spool_writer *w, struct error *err)
{
    char *const path = path_join(w->folder, file_name(w->number).text);

    file_close(&w->file);

    const bool ok =
        file_open(&w->file, path, FILE_UPDATE, err) && spool_read_header(&w->file, &w->header, err);
    free(path);
    return ok;
}

static bool is_full(const struct spool_writer *w)
{
    return w->header.durable.offset >= w->header.full_bytes;
}

/* Only a full file has a successor, so the folder seldom needs to be listed. */
static bool open_last(struct spool_writer *w, struct error *err)
{
    struct error ignored;

    if (w->number != 0 && open_file(w, &ignored) && !is_full(w))
        return true;
    if (!find_last(w, err))
        return false;
    return w->number != 0 ? open_file(w, err)
                          : error_set(err, ERROR_INPUT, where_file(w->folder),
                                      "Put it back, or start the spool anew with `weir spool`.",
                                      "the spool's last file has gone");
}

/* ---- Under the lock ---- */

/* The mark needs no sync of its own: if it is lost, recovery finds the same units. */
static bool write_header(const struct spool_writer *w, struct error *err)
{
    uint8_t record[SPOOL_HEADER_BYTES];

    spool_put_header(&w->header, record);
    return file_write(&w->file, 0, span_of(record, sizeof record), err);
}

static bool recover(struct spool_writer *w, struct error *err)
{
    struct spool_mark *const durable = &w->header.durable;
    uint64_t size;

    if (!open_last(w, err) || !file_size(&w->file, &size, err) ||
        !check_size_limit(w->file.path, SPOOL_HEADER_BYTES, err))
        return false;
    if (size < durable->offset)
        return error_set(err, ERROR_INPUT, where_byte(w->file.path, size),
                         "Put back a copy of the file.",
                         "the spool file is cut: it had %" PRIu64 " bytes", durable->offset);
    return size == durable->offset ||
           (check_size_limit(w->file.path, size, err) &&
            spool_recover(&w->file, durable, true, err) &&
            file_truncate(&w->file, durable->offset, err) && write_header(w, err));
}

/* A header follows from the record before it, so one that a power cut takes comes back the same. */
static bool start_file(struct spool_writer *w, struct error *err)
{
    struct spool_header *const h = &w->header;
    uint8_t record[SPOOL_HEADER_BYTES];

    h->durable = (struct spool_mark){sizeof record, h->durable.lsn + 1, h->durable.stck + 1};
    h->first = h->durable;
    spool_put_header(h, record);
    return spool_install(w, file_name(++w->number).text, span_of(record, sizeof record), err) &&
           open_file(w, err);
}

static bool make_room(struct spool_writer *w, struct error *err)
{
    /* Nobody will recover this file again, so its mark must last. It is written anew, since a sync
     * that failed may have left it in the page cache, where no later sync would look. */
    if (is_full(w))
        return write_header(w, err) && file_sync(&w->file, err) && start_file(w, err);
    /* Whoever started the file may have died before its name was durable. */
    return w->header.durable.offset > SPOOL_HEADER_BYTES || folder_sync(w->folder, err);
}

/* The caller is told that the unit failed, so it must not be taken for an interrupted one. */
static bool withdraw(const struct spool_writer *w, uint64_t offset, struct error *err)
{
    struct error ignored;

    if (!file_truncate(&w->file, offset, &ignored) || !file_sync(&w->file, &ignored))
        error_hint(err, "The unit could not be durably withdrawn either, and may yet be delivered. "
                        "Check the disk.");
    return false;
}

static bool append(struct spool_writer *w, uint8_t *records, size_t size, uint64_t least_clock,
                   struct error *err)
{
    struct spool_mark *const mark = &w->header.durable;

    if (!recover(w, err) || !make_room(w, err) ||
        !check_size_limit(w->file.path, mark->offset + size, err))
        return false;

    const uint64_t start = mark->offset;
    const uint64_t now = clock_now();
    least_clock = MAX(least_clock, stck_to_ordered(mark->stck) + 1);
    mark->stck = stck_from_ordered(MAX(now, least_clock));
    while (mark->offset < start + size)
        spool_seal(records + (mark->offset - start), mark);
    return (file_write(&w->file, start, span_of(records, size), err) && file_sync(&w->file, err) &&
            write_header(w, err)) ||
           withdraw(w, start, err);
}

bool spool_create(struct spool_writer *w, uint64_t full_bytes, struct error *err)
{
    bool ok = spool_lock(w->folder, true, &w->lock, err) && find_last(w, err);

    w->header = (struct spool_header){.durable.stck = stck_from_ordered(clock_now()),
                                      .full_bytes = SPOOL_FULL_BYTES_DEFAULT};
    ok = ok && (w->number == 0 ? start_file(w, err) : recover(w, err));
    if (ok && full_bytes != 0) {
        w->header.full_bytes = full_bytes;
        ok = write_header(w, err) && file_sync(&w->file, err);
    }
    spool_release(w);
    return ok;
}

bool spool_append(struct spool_writer *w, const struct buffer *records, struct error *err)
{
    const bool ok = spool_lock(w->folder, true, &w->lock, err) &&
                    append(w, records->data, records->size, 0, err);

    spool_release(w);
    return ok;
}

bool spool_settle(struct spool_writer *w, uint64_t *unsettled, struct error *err)
{
    uint64_t size;
    bool ok = open_last(w, err) && file_size(&w->file, &size, err);

    *unsettled = 0;
    if (ok && size > w->header.durable.offset) {
        ok = spool_lock(w->folder, false, &w->lock, err);
        if (file_is_open(&w->lock))
            ok = recover(w, err);
        else if (ok)
            *unsettled = w->header.durable.lsn;
    }
    spool_release(w);
    return ok;
}

bool spool_tick(struct spool_writer *w, uint64_t clock, struct error *err)
{
    uint8_t tick[SPOOL_RECORD_BYTES_MIN] = {
        [LOG_CODE_AT] = SPOOL_CODE, [LOG_SUBCODE_AT] = SPOOL_TICK};

    store_be16(tick, sizeof tick);

    const bool ok = spool_lock(w->folder, false, &w->lock, err) &&
                    (!file_is_open(&w->lock) || append(w, tick, sizeof tick, clock + 1, err));
    spool_release(w);
    return ok;
}
