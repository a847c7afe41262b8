#include "base/writer.h"

#include "base/clock.h"
#include "base/depth.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#define STAGE_BYTES DEPTH(2 * MIB, SECTOR_BYTES)
#define PIPE_BYTES MIB /* The most that Linux gives an ordinary user by default. */
#define RESTORE_IT "Restore the file, or remove the engine and add it again with --from."
#define PUT_IT_BACK "Put the file back: Weir had not finished writing it."
#define READ_BACK_BYTES_MAX (2 * (uint64_t)GIB) /* More would hold up a start for too long. */
#define FENCE_SECONDS 60
#define FENCE_RETRY_MS 2
/* Locks are on bytes that no file reaches, out of other programs' way. A writer holds the first for
 * all its life. The second is for queued writes, which can outlive a killed process: one keeps its
 * open file description alive, and so any lock on that. */
#define OWNER_BYTE (INT64_MAX - 2)
#define FENCE_BYTE (INT64_MAX - 1)

struct writer {
    struct file file;
    struct file direct; /* The same file; stays closed where the file system has no such mode. */
    struct io_queue *queue;
    struct io_write write;
    bool writing;
    bool unsynced;
    bool name_unsynced;

    uint8_t *memory;
    uint8_t *stage; /* Holds the file from `stage_offset` on. */
    uint8_t *other_stage;
    uint64_t stage_offset; /* Always at a sector's start. */
    size_t staged_bytes;
    size_t flushed_bytes;     /* Of those, the ones that the file has. */
    uint64_t sector_checksum; /* Of the sector just before the stage. */
    bool has_fingerprint;
    struct fingerprint fingerprint; /* Of the whole sectors, in the file or the stage. */
};

void file_extent_save(struct file_extent extent, struct buffer *to)
{
    buffer_add_be64(to, extent.size_bytes);
    buffer_add_be64(to, extent.sector_checksum);
    buffer_add(to, extent.tail);
    if (extent.has_fingerprint)
        fingerprint_save(extent.fingerprint, to);
}

struct file_extent file_extent_load(struct cursor *from)
{
    const uint64_t size = cursor_be64(from);
    const uint64_t checksum = cursor_be64(from);
    const struct span tail = cursor_span(from, size % SECTOR_BYTES);
    const bool has_fingerprint = cursor_left(from) > 0;

    return (struct file_extent){size, tail, checksum, has_fingerprint,
                                has_fingerprint ? fingerprint_load(from) : (struct fingerprint){0}};
}

static uint64_t checksum_before(const uint8_t *sector_end)
{
    return XXH3_64bits(sector_end - SECTOR_BYTES, SECTOR_BYTES);
}

/* False only if someone else holds it: a file system without locks keeps nobody out. */
static bool set_lock(int fd, off_t byte, short type)
{
    struct flock lock = {.l_type = type, .l_start = byte, .l_len = 1};

    return fcntl(fd, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

static struct writer *open_writer(const char *path, enum file_mode mode, struct error *err)
{
    struct writer *const w = NEW(struct writer);

    if (!file_open(&w->file, path, mode, err)) {
        free(w);
        return NULL;
    }
    if (!w->file.seekable) {
        (void)fcntl(w->file.fd, F_SETPIPE_SZ, (int)PIPE_BYTES); /* Fewer turns with the reader. */
        return w;
    }
    w->memory = memory_resize(NULL, 1, 2 * STAGE_BYTES + SECTOR_BYTES);
    w->stage = w->memory + (SECTOR_BYTES - (uintptr_t)w->memory % SECTOR_BYTES);
    w->other_stage = w->stage + STAGE_BYTES;
    w->unsynced = w->name_unsynced = true;
    return w;
}

struct writer *writer_create(const char *path, enum file_mode mode, struct error *err)
{
    /* A file that is there is not emptied before it is locked. */
    const bool exists = mode == FILE_OVERWRITE && strcmp(path, "-") != 0 &&
                        path_kind(path) == PATH_FILE && access(path, R_OK) == 0;
    struct writer *const w = open_writer(path, exists ? FILE_UPDATE : mode, err);

    if (w == NULL || !w->file.seekable)
        return w;
    if (!set_lock(w->file.fd, OWNER_BYTE, F_WRLCK))
        error_fill(err, ERROR_INPUT, where_file(path),
                   "Name another file, or stop the other first.",
                   "another writer has the file locked");
    else if (!exists || file_truncate(&w->file, 0, err))
        return w;
    writer_close(w);
    return NULL;
}

void writer_keep_fingerprint(struct writer *w)
{
    w->has_fingerprint = true;
}

static bool await_earlier_writes(const struct writer *w, struct error *err)
{
    const int64_t deadline = clock_steady_micros() + FENCE_SECONDS * MICROS_PER_SECOND;

    while (!set_lock(w->file.fd, OWNER_BYTE, F_WRLCK) ||
           !set_lock(w->file.fd, FENCE_BYTE, F_WRLCK)) {
        if (clock_steady_micros() >= deadline)
            return error_set(err, ERROR_SYSTEM, where_file(w->file.path),
                             "Check the disk, and what has the file open; then start again.",
                             "the file is still locked by an earlier writer after %d seconds",
                             FENCE_SECONDS);
        (void)poll(NULL, 0, FENCE_RETRY_MS);
    }
    return set_lock(w->file.fd, FENCE_BYTE, F_UNLCK);
}

static bool check_last_sector(const struct file *f, uint64_t end, uint64_t checksum,
                              struct error *err)
{
    uint8_t sector[SECTOR_BYTES];
    size_t got;

    const uint64_t offset = end - SECTOR_BYTES;
    return file_read(f, offset, sector, SECTOR_BYTES, &got, err) &&
           ((got == SECTOR_BYTES && checksum_before(sector + got) == checksum) ||
            error_set(err, ERROR_INPUT, where_byte(f->path, offset), RESTORE_IT,
                      "the %d bytes from here are not those that were delivered", SECTOR_BYTES));
}

/* A torn write leaves zeros or noise, in which a ninth of the bytes are control characters. */
static bool looks_torn(struct span sector, struct span tail)
{
    size_t control_count = 0;

    for (size_t i = 0; i < sector.size; i++)
        control_count += sector.data[i] < ' ' && !isspace(sector.data[i]);
    return control_count > sector.size / 32 &&
           memcmp(sector.data, tail.data, MIN(tail.size, sizeof(uint32_t))) != 0;
}

/* With no whole sector, only the tail can tell the file from another. */
static bool check_only_sector(const struct file *f, struct span tail, struct error *err)
{
    uint8_t sector[SECTOR_BYTES];
    size_t got;

    return tail.size == 0 ||
           (file_read(f, 0, sector, SECTOR_BYTES, &got, err) &&
            ((got >= tail.size && (memcmp(sector, tail.data, tail.size) == 0 ||
                                   looks_torn(span_of(sector, got), tail))) ||
             error_set(err, ERROR_INPUT, where_byte(f->path, 0), RESTORE_IT,
                       "the %zu bytes from here are not those that were delivered", tail.size)));
}

static bool check_extent(const struct file *f, struct file_extent extent, uint64_t read_bytes_max,
                         struct error *err)
{
    const uint64_t whole_bytes = extent.size_bytes - extent.tail.size;
    uint64_t size;

    if (!file_size(f, &size, err))
        return false;
    if (size < extent.size_bytes || !f->seekable)
        return error_set(err, ERROR_INPUT, where_byte(f->path, size), RESTORE_IT,
                         "the file ends here, but %" PRIu64 " bytes of it had been delivered",
                         extent.size_bytes);
    if (whole_bytes == 0)
        return check_only_sector(f, extent.tail, err);
    return check_last_sector(f, whole_bytes, extent.sector_checksum, err) &&
           (!extent.has_fingerprint || whole_bytes > read_bytes_max ||
            fingerprint_check(extent.fingerprint, f, whole_bytes, RESTORE_IT, err));
}

bool file_extent_check(struct file_extent extent, const char *path, struct error *err)
{
    struct file f;

    if (!file_open(&f, path, FILE_READ, err)) {
        if (err->system_code == ENOENT)
            error_hint(err, PUT_IT_BACK);
        return false;
    }

    const bool ok = check_extent(&f, extent, UINT64_MAX, err);
    file_close(&f);
    return ok;
}

static bool cut_back(struct writer *w, struct file_extent extent, struct error *err)
{
    w->stage_offset = extent.size_bytes - extent.tail.size;
    w->sector_checksum = extent.sector_checksum;
    w->has_fingerprint = extent.has_fingerprint;
    w->fingerprint = extent.fingerprint;
    return check_extent(&w->file, extent, READ_BACK_BYTES_MAX, err) &&
           file_truncate(&w->file, extent.size_bytes, err) && writer_append(w, extent.tail, err) &&
           writer_sync(w, err);
}

struct writer *writer_resume(const char *path, struct file_extent extent, struct error *err)
{
    struct writer *const w = open_writer(path, FILE_UPDATE, err);

    if (w == NULL && err->system_code == ENOENT)
        error_hint(err, PUT_IT_BACK);
    if (w == NULL || (await_earlier_writes(w, err) && cut_back(w, extent, err)))
        return w;
    writer_close(w);
    return NULL;
}

/* Faults of the way that it was written, which a plain write does not have. */
static bool is_worth_plain_write(ssize_t result)
{
    return result == -EINTR || result == -EAGAIN ||
           result == -EINVAL ||  /* The device wants another alignment. */
           result == -ECANCELED; /* At a limit on tasks, io_uring cannot start its worker. */
}

static bool finish_write(struct writer *w, struct error *err)
{
    if (!w->writing)
        return true;

    const struct io_write *const done = w->queue->complete(w->queue);
    w->writing = false;
    if (done->result < 0 && !is_worth_plain_write(done->result))
        return error_errno(err, (int)-done->result, w->file.path, "write");

    /* A filling disk gives a short write and no error. Writing the rest shows the error. */
    const size_t written = (size_t)MAX(done->result, 0);
    return file_write(&w->file, done->offset + written,
                      span_of(done->data + written, done->size - written), err);
}

void writer_close(struct writer *w)
{
    struct error ignored;

    if (w == NULL)
        return;
    if (w->queue != NULL) {
        (void)!finish_write(w, &ignored); /* The kernel must be done with the buffer. */
        w->queue->destroy(w->queue);
    }
    file_close(&w->direct);
    file_close(&w->file);
    free(w->memory);
    free(w);
}

/* It goes by the name, which a log rotator may have given to another file by now. */
static bool open_direct(struct writer *w, struct error *err)
{
    struct stat ours;
    struct stat named;

    if (!file_open(&w->direct, w->file.path, FILE_DIRECT, err))
        return err->system_code == EINVAL;

    int result = io->status(w->file.fd, &ours);
    if (result < 0 || (result = io->status(w->direct.fd, &named)) < 0)
        return error_errno(err, -result, w->file.path, "open the file for writing");
    return file_status_same(&ours, &named) ||
           error_set(err, ERROR_SYSTEM, where_file(w->file.path), PUT_IT_BACK,
                     "another file has taken its name");
}

static bool submit_stage(struct writer *w, struct error *err)
{
    const size_t start = w->flushed_bytes / SECTOR_BYTES * SECTOR_BYTES;
    uint8_t *const full = w->stage;

    if (w->queue == NULL) { /* Not before now, so that small files cost neither. */
        w->queue = io->create_queue(1);
        if (!open_direct(w, err))
            return false;
    }
    if (!finish_write(w, err))
        return false;
    w->write = (struct io_write){.fd = file_is_open(&w->direct) ? w->direct.fd : w->file.fd,
                                 .data = full + start,
                                 .size = STAGE_BYTES - start,
                                 .offset = w->stage_offset + start};
    (void)set_lock(w->write.fd, FENCE_BYTE, F_WRLCK);
    w->queue->submit(w->queue, &w->write);
    w->writing = true;

    w->sector_checksum = checksum_before(full + STAGE_BYTES);
    w->stage = w->other_stage;
    w->other_stage = full;
    w->stage_offset += STAGE_BYTES;
    w->staged_bytes = w->flushed_bytes = 0;
    return true;
}

/* The sectors that have become whole since the stage held so many bytes. */
static void fingerprint_new_sectors(struct writer *w, size_t earlier_bytes)
{
    const size_t start = earlier_bytes / SECTOR_BYTES * SECTOR_BYTES;
    const size_t end = w->staged_bytes / SECTOR_BYTES * SECTOR_BYTES;

    fingerprint_add(&w->fingerprint, w->stage_offset + start,
                    span_of(w->stage + start, end - start));
}

bool writer_append(struct writer *w, struct span bytes, struct error *err)
{
    if (!w->file.seekable)
        return file_write(&w->file, IO_CURRENT, bytes, err);
    while (bytes.size > 0) {
        const size_t taken = MIN(bytes.size, STAGE_BYTES - w->staged_bytes);

        memcpy(w->stage + w->staged_bytes, bytes.data, taken);
        w->staged_bytes += taken;
        w->unsynced = true;
        if (w->has_fingerprint)
            fingerprint_new_sectors(w, w->staged_bytes - taken);
        bytes = span_from(bytes, taken);
        if (w->staged_bytes == STAGE_BYTES && !submit_stage(w, err))
            return false;
    }
    return true;
}

/* No run could sync a folder that may be written but not read, or one like /dev/fd. */
static bool sync_name(struct writer *w, struct error *err)
{
    char *const folder = path_folder(w->file.path);
    struct error why;
    const bool ok =
        folder_sync(folder, &why) || why.system_code == EACCES || why.system_code == EINVAL;

    free(folder);
    w->name_unsynced = false;
    if (!ok)
        *err = why;
    return ok;
}

/* What goes to a file that has lost its name reaches no consumer, however well it is synced. */
static bool check_name(const struct file *f, struct error *err)
{
    struct stat ours;
    struct stat named;

    return (fstat(f->fd, &ours) == 0 && stat(f->path, &named) == 0 &&
            file_status_same(&ours, &named)) ||
           error_set(err, ERROR_SYSTEM, where_file(f->path), PUT_IT_BACK,
                     "the file was moved or removed while it was being written");
}

bool writer_sync(struct writer *w, struct error *err)
{
    if (w->file.seekable && !check_name(&w->file, err))
        return false;
    if (!w->unsynced)
        return true;

    const struct span rest = span_from(span_of(w->stage, w->staged_bytes), w->flushed_bytes);
    if (!finish_write(w, err) ||
        !file_write(&w->file, w->stage_offset + w->flushed_bytes, rest, err) ||
        !file_sync(&w->file, err))
        return false;
    w->flushed_bytes = w->staged_bytes;
    w->unsynced = false;
    return !w->name_unsynced || sync_name(w, err);
}

struct file_extent writer_extent(const struct writer *w)
{
    const size_t tail_bytes = w->staged_bytes % SECTOR_BYTES;

    if (!w->file.seekable)
        return (struct file_extent){0};

    const uint8_t *const tail = w->stage + w->staged_bytes - tail_bytes;
    return (struct file_extent){w->stage_offset + w->staged_bytes, span_of(tail, tail_bytes),
                                tail > w->stage ? checksum_before(tail) : w->sector_checksum,
                                w->has_fingerprint, w->fingerprint};
}
