#include "pipeline/ims/spool.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

#define SCAN_BYTES (256 * KIB) /* More than any record. */
#define HEADER_TRIES 20        /* A read that meets a write may get part of it. */
#define HEADER_PATIENCE_MICROS 5000

enum {
    VERSION_AT = 6,
    MAGIC_AT = 8,
    CHANGE_BYTES_AT = 16,
    OLD_MARK_AT = 24,

    SLOT_KIND_AT = 8, /* After the checksum. */
    SLOT_BASE_AT = 16,
    SLOT_END_AT = 40,
    SLOT_TAIL_AT = 64,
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

static bool is_sound(const uint8_t *record, size_t size)
{
    /* Slots have checksums of their own, and the fixed part ends with a copy of the suffix. */
    if (size == SPOOL_HEADER_BYTES && record[LOG_CODE_AT] == SPOOL_CODE) {
        if (memcmp(record + SPOOL_PREFIX_BYTES, record + SPOOL_SUFFIX_AT, LOG_SUFFIX_BYTES) != 0)
            return false;
        size = SPOOL_FIXED_BYTES;
    }
    return load_be64(record + SPOOL_CHECKSUM_AT) == checksum(record, size);
}

size_t spool_sound_bytes(struct span records)
{
    size_t sound = 0;

    while (records.size - sound >= SPOOL_RECORD_BYTES_MIN) {
        const uint8_t *const record = records.data + sound;
        const size_t size = load_be16(record);

        if (size < SPOOL_RECORD_BYTES_MIN || size > records.size - sound || !is_sound(record, size))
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

bool spool_read(const struct file *f, const struct spool_tail *tail, uint64_t offset, void *data,
                size_t size, size_t *got, struct error *err)
{
    if (!file_read(f, offset, data, size, got, err))
        return false;

    const uint64_t from = MAX(offset, tail->offset);
    const uint64_t to = MIN(offset + *got, tail->offset + tail->size);
    if (from < to)
        memcpy((uint8_t *)data + (from - offset), tail->bytes + (from - tail->offset),
               (size_t)(to - from));
    return true;
}

bool spool_has_tail(const struct file *f, const struct spool_tail *tail, bool *has,
                    struct error *err)
{
    uint8_t stored[SECTOR_BYTES];
    size_t got;

    if (!file_read(f, tail->offset, stored, tail->size, &got, err))
        return false;
    *has = span_equal(span_of(stored, got), span_of(tail->bytes, tail->size));
    return true;
}

/* ---- The header ---- */

static void store_mark(uint8_t *to, struct spool_mark mark)
{
    store_be64(to, mark.offset);
    store_be64(to + 8, mark.lsn);
    store_be64(to + 16, mark.stck);
}

static struct spool_mark load_mark(const uint8_t *from)
{
    return (struct spool_mark){load_be64(from), load_be64(from + 8), load_be64(from + 16)};
}

static bool marks_equal(struct spool_mark a, struct spool_mark b)
{
    return a.offset == b.offset && a.lsn == b.lsn && a.stck == b.stck;
}

static uint64_t slot_offset(unsigned slot)
{
    return SECTOR_BYTES + (uint64_t)slot * SPOOL_SLOT_BYTES;
}

static uint64_t slot_checksum(const uint8_t *stored, const struct spool_slot *s)
{
    return XXH3_64bits(stored + SLOT_KIND_AT, SLOT_TAIL_AT - SLOT_KIND_AT + s->tail.size);
}

bool spool_write_header(const struct file *f, const struct spool_header *h, struct error *err)
{
    uint8_t fixed[SPOOL_FIXED_BYTES] = {
        [LOG_CODE_AT] = SPOOL_CODE, [LOG_SUBCODE_AT] = SPOOL_HEADER};
    uint8_t *const suffix = fixed + SPOOL_PREFIX_BYTES;

    store_be16(fixed, (uint16_t)h->first.offset);
    store_be16(fixed + VERSION_AT, h->version);
    memcpy(fixed + MAGIC_AT, magic, sizeof magic);
    store_be64(fixed + CHANGE_BYTES_AT, h->change_bytes);
    if (h->version == 1)
        store_mark(fixed + OLD_MARK_AT, h->durable);
    store_be64(suffix, h->first.stck);
    store_be64(suffix + sizeof h->first.stck, h->first.lsn);
    store_be64(fixed + SPOOL_CHECKSUM_AT, checksum(fixed, sizeof fixed));
    return file_write(f, 0, span_of(fixed, sizeof fixed), err) &&
           (h->version == 1 ||
            file_write(f, SPOOL_SUFFIX_AT, span_of(suffix, LOG_SUFFIX_BYTES), err));
}

bool spool_write_slot(const struct file *f, const struct spool_header *h, unsigned slot,
                      struct error *err)
{
    const struct spool_slot *const s = &h->slots[slot];
    uint8_t stored[SLOT_TAIL_AT + SECTOR_BYTES];

    store_be64(stored + SLOT_KIND_AT, s->kind);
    store_mark(stored + SLOT_BASE_AT, s->base);
    store_mark(stored + SLOT_END_AT, s->end);
    memcpy(stored + SLOT_TAIL_AT, s->tail.bytes, s->tail.size);
    store_be64(stored, slot_checksum(stored, s));
    return file_write(f, slot_offset(slot), span_of(stored, SLOT_TAIL_AT + s->tail.size), err);
}

static bool read_slot(const struct file *f, unsigned slot, struct spool_slot *s, struct error *err)
{
    uint8_t stored[SLOT_TAIL_AT + SECTOR_BYTES] = {0};
    size_t got;

    if (!file_read(f, slot_offset(slot), stored, sizeof stored, &got, err))
        return false;
    s->kind = load_be64(stored + SLOT_KIND_AT) == SLOT_COMMIT ? SLOT_COMMIT : SLOT_NOTICE;
    s->base = load_mark(stored + SLOT_BASE_AT);
    s->end = load_mark(stored + SLOT_END_AT);
    s->tail.size = s->end.offset % SECTOR_BYTES;
    s->tail.offset = s->end.offset - s->tail.size;
    memcpy(s->tail.bytes, stored + SLOT_TAIL_AT, s->tail.size);
    if (load_be64(stored) != slot_checksum(stored, s) || s->base.offset < SPOOL_HEADER_BYTES ||
        (s->kind == SLOT_COMMIT && s->end.offset < s->base.offset))
        s->kind = SLOT_TORN;
    return true;
}

/* The anchor is the commit that the other slot builds on, or the only slot that is whole. Then it
 * takes the lock to be sure of its end: a reader may have met two different writes. */
static bool find_anchor(struct spool_header *h)
{
    for (unsigned i = 0; i < COUNT_OF(h->slots); i++) {
        const struct spool_slot *const own = &h->slots[i];
        const struct spool_slot *const other = &h->slots[!i];

        if (own->kind == SLOT_COMMIT &&
            (other->kind == SLOT_TORN || marks_equal(other->base, own->end))) {
            h->anchor = i;
            h->durable = other->kind == SLOT_TORN ? own->base : own->end;
            return true;
        }
    }
    return false;
}

static bool try_header(const struct file *f, struct spool_header *h, bool *is_usable,
                       struct error *err)
{
    uint8_t fixed[SPOOL_FIXED_BYTES];
    size_t got;

    *is_usable = false;
    if (!file_read(f, 0, fixed, sizeof fixed, &got, err))
        return false;
    if (got < sizeof fixed || !spool_starts(span_of(fixed, got)))
        return true;
    h->version = load_be16(fixed + VERSION_AT);
    if (h->version > SPOOL_VERSION)
        return error_set(err, ERROR_INPUT, where_file(f->path), "Use a later release of Weir.",
                         "the spool file has version %u, and this Weir knows %d", h->version,
                         SPOOL_VERSION);
    h->first = (struct spool_mark){load_be16(fixed), load_be64(fixed + SPOOL_PREFIX_BYTES + 8),
                                   load_be64(fixed + SPOOL_PREFIX_BYTES)};
    h->change_bytes = load_be64(fixed + CHANGE_BYTES_AT);
    if (!is_sound(fixed, sizeof fixed) ||
        h->first.offset != (h->version == 1 ? SPOOL_FIXED_BYTES : SPOOL_HEADER_BYTES))
        return true;
    if (h->version == 1) {
        h->durable = load_mark(fixed + OLD_MARK_AT);
        h->anchor = 0;
        memset(h->slots, 0, sizeof h->slots);
    } else if (!read_slot(f, 0, &h->slots[0], err) || !read_slot(f, 1, &h->slots[1], err)) {
        return false;
    }
    *is_usable = h->version == 1 || find_anchor(h);
    return true;
}

static bool has_torn_slot(const struct spool_header *h)
{
    return h->version > 1 && h->slots[!h->anchor].kind == SLOT_TORN;
}

bool spool_read_header(const struct file *f, bool has_lock, struct spool_header *h,
                       struct error *err)
{
    bool is_usable;

    for (int tries = has_lock ? 1 : HEADER_TRIES;; (void)usleep(HEADER_PATIENCE_MICROS)) {
        if (!try_header(f, h, &is_usable, err))
            return false;
        if (--tries == 0 || (is_usable && !has_torn_slot(h)))
            break;
    }
    return is_usable ||
           error_set(err, ERROR_INPUT, where_file(f->path), "Put back a copy of the file.",
                     "the header of the spool file is damaged");
}

/* ---- Interrupted commits ---- */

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

/* Moves the mark past the whole units that follow it, up to `end` at most. */
static bool scan(const struct file *f, const struct spool_tail *tail, uint64_t end,
                 struct spool_mark *mark, struct error *err)
{
    uint8_t *const window = memory_resize(NULL, SCAN_BYTES, 1);
    struct spool_mark at = *mark;
    uint64_t offset;
    size_t got;
    bool ok;

    do {
        offset = at.offset;
        ok = spool_read(f, tail, offset, window, (size_t)MIN(end - offset, (uint64_t)SCAN_BYTES),
                        &got, err);
        if (ok)
            follow(span_of(window, spool_sound_bytes(span_of(window, got))), &at, mark);
    } while (ok && at.offset > offset);
    free(window);
    return ok;
}

bool spool_recover(const struct file *f, struct spool_header *h, struct error *err)
{
    const struct spool_tail *const tail = spool_tail_of(h);
    const struct spool_slot *const next = &h->slots[!h->anchor];
    bool keeps_tail = true;

    if (h->version == 1)
        return scan(f, tail, UINT64_MAX, &h->durable, err);
    h->durable = h->slots[h->anchor].end;
    if (next->kind != SLOT_COMMIT)
        return true;

    /* A commit that filled the old tail's sector has no copy of it, so it must have arrived. */
    struct spool_mark reached = h->durable;
    if (!scan(f, &next->tail, next->end.offset, &reached, err) ||
        (next->tail.offset > tail->offset && !spool_has_tail(f, tail, &keeps_tail, err)))
        return false;
    if (keeps_tail && marks_equal(reached, next->end)) {
        h->anchor = !h->anchor;
        h->durable = reached;
    }
    return true;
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

bool spool_find_end(const struct file *f, struct spool_header *h, struct error *err)
{
    char *const folder = path_folder(f->path);
    struct file lock = {0};
    uint64_t size;
    bool ok = spool_read_header(f, false, h, err) && file_size(f, &size, err) &&
              (size <= h->durable.offset || spool_lock(folder, false, &lock, err));

    if (file_is_open(&lock)) {
        ok = spool_read_header(f, true, h, err);

        const uint64_t published = h->durable.offset;
        ok =
            ok && spool_recover(f, h, err) && (h->durable.offset == published || file_sync(f, err));
    }
    file_close(&lock);
    free(folder);
    return ok;
}
