#include "pipeline/ims/spool.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

#define SCAN_BYTES (256 * KIB) /* More than any record. */
#define HEADER_TRIES 20
#define HEADER_PATIENCE_MICROS 5000

enum {
    VERSION_AT = 6,
    MAGIC_AT = 8,
    FULL_BYTES_AT = 16,
    DURABLE_OFFSET_AT = 24,
    DURABLE_LSN_AT = 32,
    DURABLE_STCK_AT = 40,
};

static const uint8_t magic[8] = "WEIRSPOL";

static uint64_t checksum(const uint8_t *record, size_t size)
{
    return XXH3_64bits_withSeed(record + SPOOL_PREFIX_BYTES, size - SPOOL_PREFIX_BYTES,
                                XXH3_64bits(record, SPOOL_CHECKSUM_AT));
}

void spool_seal(uint8_t *record, struct spool_mark *mark)
{
    const size_t size = load_be16(record);

    store_be64(record + size - LOG_SUFFIX_BYTES, mark->stck);
    store_be64(record + size - sizeof mark->lsn, ++mark->lsn);
    store_be64(record + SPOOL_CHECKSUM_AT, checksum(record, size));
    mark->offset += size;
}

/* The mark after a record that starts at this offset. */
static struct spool_mark mark_after(const uint8_t *record, uint64_t offset)
{
    const size_t size = load_be16(record);

    return (struct spool_mark){offset + size, load_be64(record + size - sizeof(uint64_t)),
                               load_be64(record + size - LOG_SUFFIX_BYTES)};
}

size_t spool_sound_bytes(struct span records)
{
    size_t sound = 0;

    while (records.size - sound >= SPOOL_RECORD_BYTES_MIN) {
        const uint8_t *const record = records.data + sound;
        const size_t size = load_be16(record);

        if (size < SPOOL_RECORD_BYTES_MIN || size > records.size - sound ||
            load_be64(record + SPOOL_CHECKSUM_AT) != checksum(record, size))
            break;
        sound += size;
    }
    return sound;
}

bool spool_starts(struct span bytes)
{
    return bytes.size >= MAGIC_AT + sizeof magic && bytes.data[LOG_CODE_AT] == SPOOL_CODE &&
           memcmp(bytes.data + MAGIC_AT, magic, sizeof magic) == 0;
}

void spool_put_header(const struct spool_header *h, uint8_t record[SPOOL_HEADER_BYTES])
{
    memset(record, 0, SPOOL_HEADER_BYTES);
    store_be16(record, SPOOL_HEADER_BYTES);
    record[LOG_CODE_AT] = SPOOL_CODE;
    record[LOG_SUBCODE_AT] = SPOOL_HEADER;
    store_be16(record + VERSION_AT, SPOOL_VERSION);
    memcpy(record + MAGIC_AT, magic, sizeof magic);
    store_be64(record + FULL_BYTES_AT, h->full_bytes);
    store_be64(record + DURABLE_OFFSET_AT, h->durable.offset);
    store_be64(record + DURABLE_LSN_AT, h->durable.lsn);
    store_be64(record + DURABLE_STCK_AT, h->durable.stck);
    spool_seal(record, &(struct spool_mark){0, h->first.lsn - 1, h->first.stck});
}

bool spool_read_header(const struct file *f, struct spool_header *h, struct error *err)
{
    uint8_t record[SPOOL_HEADER_BYTES];
    size_t got;

    /* A read that meets a write may get part of each mark. */
    for (int tries = 0; tries < HEADER_TRIES; tries++) {
        if (!file_read(f, 0, record, sizeof record, &got, err))
            return false;
        if (!spool_starts(span_of(record, got)))
            break;
        if (load_be16(record + VERSION_AT) > SPOOL_VERSION)
            return error_set(err, ERROR_INPUT, where_file(f->path), "Use a later release of Weir.",
                             "the spool file has version %u, and this Weir knows %d",
                             load_be16(record + VERSION_AT), SPOOL_VERSION);
        if (spool_sound_bytes(span_of(record, got)) == sizeof record) {
            h->first = mark_after(record, 0);
            h->durable = (struct spool_mark){load_be64(record + DURABLE_OFFSET_AT),
                                             load_be64(record + DURABLE_LSN_AT),
                                             load_be64(record + DURABLE_STCK_AT)};
            h->full_bytes = load_be64(record + FULL_BYTES_AT);
            return true;
        }
        (void)usleep(HEADER_PATIENCE_MICROS);
    }
    return error_set(err, ERROR_INPUT, where_file(f->path), "Put back a copy of the file.",
                     "the header of the spool file is damaged");
}

/* Moves `at` over records that follow it, and `whole` with it at the end of each unit. */
static void follow(struct span sound, struct spool_mark *at, struct spool_mark *whole)
{
    while (sound.size > 0) {
        const struct spool_mark next = mark_after(sound.data, at->offset);

        /* After a power cut, part of a unit that was cut off may lie among the next one's. */
        if (next.lsn != at->lsn + 1 || (at->offset > whole->offset && next.stck != at->stck))
            return;
        *at = next;
        if (sound.data[LOG_CODE_AT] != LOG_CAPTURE)
            *whole = next;
        sound = span_from(sound, load_be16(sound.data));
    }
}

bool spool_recover(const struct file *f, struct spool_mark *mark, bool rewrites, struct error *err)
{
    uint8_t *const window = memory_resize(NULL, SCAN_BYTES, 1);
    const uint64_t start = mark->offset;
    struct spool_mark at = *mark;
    uint64_t offset;
    size_t got;
    bool ok;

    do {
        offset = at.offset;
        ok = file_read(f, offset, window, SCAN_BYTES, &got, err);
        follow(span_of(window, spool_sound_bytes(span_of(window, got))), &at, mark);
        if (ok && rewrites)
            ok = file_write(f, offset, span_of(window, (size_t)(at.offset - offset)), err);
    } while (ok && at.offset > offset);
    free(window);
    return ok && (mark->offset == start || file_sync(f, err));
}

bool spool_lock(const char *folder, bool waits, struct file *lock, struct error *err)
{
    if (!file_open(lock, folder, FILE_READ, err))
        return false;
    while (flock(lock->fd, waits ? LOCK_EX : LOCK_EX | LOCK_NB) != 0) {
        const int code = errno;

        if (code == EINTR)
            continue;
        file_close(lock);
        return code == EWOULDBLOCK || error_errno(err, code, folder, "lock the spool");
    }
    return true;
}

bool spool_find_end(const struct file *f, uint64_t *end, struct error *err)
{
    char *const folder = path_folder(f->path);
    struct spool_header h = {0};
    struct file lock = {0};
    uint64_t size;
    bool ok = spool_read_header(f, &h, err) && file_size(f, &size, err) &&
              (size <= h.durable.offset || spool_lock(folder, false, &lock, err));

    if (file_is_open(&lock))
        ok = spool_read_header(f, &h, err) && spool_recover(f, &h.durable, false, err);
    *end = h.durable.offset;
    file_close(&lock);
    free(folder);
    return ok;
}
