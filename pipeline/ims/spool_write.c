#include "pipeline/ims/spool_write.h"

#include "base/clock.h"
#include "pipeline/ims/spool_rules.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#define NAME_DIGITS 10
#define COPY_BYTES (256 * KIB)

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

/* Opens a file that put_in_place() will give this name. */
static bool open_aside(const struct spool_writer *w, const char *name, uint64_t size,
                       struct file *f, struct error *err)
{
    char *const aside = memory_printf("%s/.%s.new", w->folder, name);
    const bool ok = check_size_limit(aside, size, err) && path_remove(aside, err) &&
                    file_open(f, aside, FILE_CREATE, err) && share(w->folder, f, err);

    free(aside);
    return ok;
}

/* Closes the file, and removes it unless it `is_written` and all goes well. */
static bool put_in_place(const struct spool_writer *w, const char *name, bool is_written,
                         struct file *f, struct error *err)
{
    char *const path = path_join(w->folder, name);
    const bool ok = is_written && file_sync(f, err) && path_rename(f->path, path, err);
    struct error ignored;

    if (!ok && file_is_open(f))
        (void)!path_remove(f->path, &ignored);
    file_close(f);
    free(path);
    return ok;
}

bool spool_install(const struct spool_writer *w, const char *name, struct span contents,
                   struct error *err)
{
    struct file f = {0};
    const bool is_written =
        open_aside(w, name, contents.size, &f, err) && file_write(&f, 0, contents, err);

    return (put_in_place(w, name, is_written, &f, err) && folder_sync(w->folder, err)) ||
           spool_explain_denial(w->folder, err);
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

    const bool ok = file_open(&w->file, path, FILE_UPDATE, err) &&
                    spool_read_header(&w->file, file_is_open(&w->lock), &w->header, err);
    free(path);
    return ok;
}

static bool is_full(const struct spool_writer *w)
{
    const struct spool_header *const h = &w->header;

    /* Slots do not count, so an upgrade leaves a file as full as it was. */
    return h->durable.offset - h->first.offset + SPOOL_FIXED_BYTES >= h->change_bytes;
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

static void extend_tail(struct spool_tail *tail, struct span more)
{
    const uint64_t end = tail->offset + tail->size + more.size;
    const size_t added = MIN(more.size, (size_t)(end % SECTOR_BYTES));

    tail->size = end % SECTOR_BYTES;
    tail->offset = end - tail->size;
    memcpy(tail->bytes + tail->size - added, more.data + more.size - added, added);
}

/* The mark needs no sync of its own: if it is lost, recovery finds the same units. */
static bool publish(struct spool_writer *w, struct error *err)
{
    struct spool_header *const h = &w->header;

    if (h->version == 1)
        return spool_write_header(&w->file, h, err);
    h->slots[!h->anchor] = (struct spool_slot){.kind = SLOT_NOTICE, .base = h->durable};
    return spool_write_slot(&w->file, h, !h->anchor, err);
}

/* Leaves the file as its last commit did. A new file's name must be durable before that shows. */
static bool mend(struct spool_writer *w, struct error *err)
{
    const struct spool_tail *const tail = spool_tail_of(&w->header);

    return check_size_limit(w->file.path, w->header.durable.offset, err) &&
           file_write(&w->file, tail->offset, span_of(tail->bytes, tail->size), err) &&
           file_truncate(&w->file, w->header.durable.offset, err) && folder_sync(w->folder, err) &&
           publish(w, err);
}

static bool refuse_cut(const struct spool_writer *w, uint64_t size, struct error *err)
{
    return error_set(err, ERROR_INPUT, where_byte(w->file.path, size),
                     "Put back a copy of the file.",
                     "the spool file is cut: it had %" PRIu64 " bytes", w->header.durable.offset);
}

/* Copies from an offset up to the mark, to where `tail` ends in a file that may be the same. */
static bool copy_units(const struct spool_writer *w, uint64_t offset, const struct file *to,
                       struct spool_tail *tail, struct error *err)
{
    uint8_t *const window = memory_resize(NULL, COPY_BYTES, 1);
    const uint64_t end = w->header.durable.offset;
    bool ok = true;

    for (size_t got = 0; ok && offset < end; offset += got) {
        ok = spool_read(&w->file, spool_tail_of(&w->header), offset, window,
                        (size_t)MIN(end - offset, (uint64_t)COPY_BYTES), &got, err) &&
             (got > 0 || refuse_cut(w, offset, err)) &&
             file_write(to, tail->offset + tail->size, span_of(window, got), err);
        if (ok)
            extend_tail(tail, span_of(window, got));
    }
    free(window);
    return ok;
}

/* Atomically makes the file anew, in the current version, with the units before its mark. Its spare
 * slot starts blank, so readers see no further than `published` until it has been mended. */
static bool rebuild(struct spool_writer *w, struct spool_mark published, struct error *err)
{
    const struct phrase name = file_name(w->number);
    const uint64_t shift = SPOOL_HEADER_BYTES - w->header.first.offset;
    struct spool_header *const h = NEW(struct spool_header);
    struct spool_slot *const s = &h->slots[0];
    struct file f = {0};

    h->version = SPOOL_VERSION;
    h->change_bytes = w->header.change_bytes;
    h->first = w->header.first;
    s->kind = SLOT_COMMIT;
    s->base = published;
    s->end = w->header.durable;
    h->first.offset += shift;
    s->base.offset += shift;
    s->end.offset += shift;
    s->tail.offset = SPOOL_SUFFIX_AT;
    s->tail.size = LOG_SUFFIX_BYTES;
    store_be64(s->tail.bytes, h->first.stck);
    store_be64(s->tail.bytes + sizeof h->first.stck, h->first.lsn);

    const bool is_written =
        open_aside(w, name.text, s->end.offset, &f, err) && spool_write_header(&f, h, err) &&
        copy_units(w, w->header.first.offset, &f, &s->tail, err) && spool_write_slot(&f, h, 0, err);
    free(h);
    return put_in_place(w, name.text, is_written, &f, err) && open_file(w, err) &&
           spool_recover(&w->file, &w->header, err) && mend(w, err);
}

static bool check_settled(const struct spool_writer *w, bool *is_settled, struct error *err)
{
    uint64_t size;

    if (!file_size(&w->file, &size, err))
        return false;
    if (size < w->header.durable.offset)
        return refuse_cut(w, size, err);
    *is_settled = size == w->header.durable.offset && spool_is_published(&w->header);
    return !*is_settled || spool_has_tail(&w->file, spool_tail_of(&w->header), is_settled, err);
}

/* An interrupted commit that is kept must be written again: after a failed sync it may be readable,
 * and yet never reach the disk. But it may as well be one that was acknowledged, and lost only its
 * notice. Writing over that would put it at risk, so the whole file is copied. */
static bool recover(struct spool_writer *w, bool upgrades, struct error *err)
{
    struct spool_header *const h = &w->header;
    bool is_settled = false;

    if (!open_last(w, err) || !check_settled(w, &is_settled, err))
        return false;

    const struct spool_mark published = h->durable;
    const unsigned anchor = h->anchor;
    if (!is_settled && !spool_recover(&w->file, h, err))
        return false;
    if (h->anchor != anchor || (upgrades && h->version < SPOOL_VERSION))
        return rebuild(w, published, err);
    if (h->version == 1 && h->durable.offset > published.offset &&
        !(check_size_limit(w->file.path, h->durable.offset, err) &&
          copy_units(w, published.offset, &w->file,
                     &(struct spool_tail){.offset = published.offset}, err) &&
          file_sync(&w->file, err)))
        return false;
    return is_settled || mend(w, err);
}

/* A header follows from the record before it, so one that a power cut takes comes back the same. */
static bool start_file(struct spool_writer *w, struct error *err)
{
    struct spool_header *const h = &w->header;

    h->durable = (struct spool_mark){SPOOL_HEADER_BYTES, h->durable.lsn + 1, h->durable.stck + 1};
    h->first = h->durable;
    w->number++;
    return rebuild(w, h->first, err);
}

static bool make_room(struct spool_writer *w, struct error *err)
{
    /* The next file is the old exit's to start, which may have died before its name was durable. */
    if (w->header.version == 1)
        return w->header.durable.offset > SPOOL_FIXED_BYTES || folder_sync(w->folder, err);
    /* Nobody will recover a full file again, so its mark and tail must last. They are written anew,
     * since a sync that failed may have left them in the page cache, where no later sync looks. */
    return !is_full(w) || (mend(w, err) && file_sync(&w->file, err) && start_file(w, err));
}

/* The caller is told that the unit failed, so it must not be taken for an interrupted one. */
static bool withdraw(struct spool_writer *w, struct error *err)
{
    struct error ignored;
    const bool is_cut = file_truncate(&w->file, w->header.durable.offset, &ignored);

    if (!publish(w, &ignored) || !file_sync(&w->file, &ignored) || !is_cut)
        error_hint(err, "The unit could not be durably withdrawn either, and may yet be delivered. "
                        "Check the disk.");
    return false;
}

static bool write_unit(struct spool_writer *w, struct span unit, struct spool_mark end,
                       struct error *err)
{
    struct spool_header *const h = &w->header;
    struct spool_slot *const spare = &h->slots[!h->anchor];

    if (!file_write(&w->file, h->durable.offset, unit, err))
        return false;
    if (h->version == 1)
        return true;
    *spare = (struct spool_slot){SLOT_COMMIT, h->durable, end, *spool_tail_of(h)};
    extend_tail(&spare->tail, unit);
    return spool_write_slot(&w->file, h, !h->anchor, err);
}

static bool append(struct spool_writer *w, uint8_t *records, size_t size, uint64_t least_clock,
                   struct error *err)
{
    struct spool_header *const h = &w->header;
    struct error ignored;

    if (!make_room(w, err) || !check_size_limit(w->file.path, h->durable.offset + size, err))
        return false;

    struct spool_mark end = h->durable;
    const uint64_t now = clock_now();
    least_clock = MAX(least_clock, stck_to_ordered(end.stck) + 1);
    end.stck = stck_from_ordered(MAX(now, least_clock));
    while (end.offset < h->durable.offset + size)
        spool_seal(records + (end.offset - h->durable.offset), &end);
    if (!write_unit(w, span_of(records, size), end, err) || !file_sync(&w->file, err))
        return withdraw(w, err);
    h->anchor = !h->anchor;
    h->durable = end;
    (void)publish(w, &ignored); /* The unit is durable, and recovery would publish it. */
    return true;
}

static bool conclude(struct spool_writer *w, bool ok, struct error *err)
{
    spool_release(w);
    return ok || spool_explain_denial(w->folder, err);
}

bool spool_create(struct spool_writer *w, uint64_t change_bytes, struct error *err)
{
    struct spool_header *const h = &w->header;
    bool ok = spool_lock(w->folder, true, &w->lock, err) && find_last(w, err);

    h->durable = (struct spool_mark){.stck = stck_from_ordered(clock_now())};
    h->change_bytes = change_bytes != 0 ? change_bytes : SPOOL_CHANGE_BYTES_DEFAULT;
    ok = ok && (w->number == 0 ? start_file(w, err) : recover(w, true, err));
    if (ok && change_bytes != 0 && change_bytes != h->change_bytes) {
        h->change_bytes = change_bytes;
        ok = rebuild(w, h->durable, err);
    }
    ok = ok && file_sync(&w->file, err);
    return conclude(w, ok, err);
}

bool spool_append(struct spool_writer *w, const struct buffer *records, struct error *err)
{
    const bool ok = spool_lock(w->folder, true, &w->lock, err) && recover(w, true, err) &&
                    append(w, records->data, records->size, 0, err);

    return conclude(w, ok, err);
}

bool spool_settle(struct spool_writer *w, uint64_t *unsettled, struct error *err)
{
    bool is_settled = false;
    bool ok = open_last(w, err) && check_settled(w, &is_settled, err);

    *unsettled = 0;
    if (ok && !is_settled) {
        ok = spool_lock(w->folder, false, &w->lock, err);
        if (file_is_open(&w->lock))
            ok = recover(w, false, err);
        else if (ok)
            *unsettled = w->header.durable.lsn;
    }
    return conclude(w, ok, err);
}

bool spool_tick(struct spool_writer *w, uint64_t clock, struct error *err)
{
    uint8_t tick[SPOOL_RECORD_BYTES_MIN] = {
        [LOG_CODE_AT] = SPOOL_CODE, [LOG_SUBCODE_AT] = SPOOL_TICK};

    store_be16(tick, sizeof tick);

    const bool ok = spool_lock(w->folder, false, &w->lock, err) &&
                    (!file_is_open(&w->lock) ||
                     (recover(w, false, err) && append(w, tick, sizeof tick, clock + 1, err)));
    return conclude(w, ok, err);
}
