#include "base/fingerprint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>
#ifdef __x86_64__
#include <xxh_x86dispatch.h> /* The same hash, by the widest vectors that the processor has. */
#endif

#define READ_BYTES (256 * KIB)

void fingerprint_add(struct fingerprint *p, uint64_t offset, struct span bytes)
{
    for (size_t at = 0; at < bytes.size; at += SECTOR_BYTES) {
        const uint64_t hash = XXH3_64bits(bytes.data + at, MIN(bytes.size - at, SECTOR_BYTES));

        p->sum += hash;
        p->weighted_sum += hash * ((offset + at) / SECTOR_BYTES + 1);
    }
}

static bool take(const struct file *f, uint64_t size_bytes, struct fingerprint *p,
                 struct error *err)
{
    uint8_t *const piece = memory_resize(NULL, 1, READ_BYTES);
    bool ok = true;

    for (uint64_t offset = 0; ok && offset < size_bytes; offset += READ_BYTES) {
        size_t got;

        if ((ok = file_read(f, offset, piece, MIN(size_bytes - offset, READ_BYTES), &got, err)))
            fingerprint_add(p, offset, span_of(piece, got));
    }
    free(piece);
    return ok;
}

bool fingerprint_check(struct fingerprint p, const struct file *f, uint64_t size_bytes,
                       const char *hint, struct error *err)
{
    struct fingerprint found = {0};

    if (!take(f, size_bytes, &found, err))
        return false;
    if (found.sum == p.sum && found.weighted_sum == p.weighted_sum)
        return true;
    for (uint64_t at = 0; at < size_bytes; at += SECTOR_BYTES)
        if ((found.sum - p.sum) * (at / SECTOR_BYTES + 1) == found.weighted_sum - p.weighted_sum)
            return error_set(err, ERROR_INPUT, where_byte(f->path, at), hint,
                             "the %" PRIu64 " bytes from here are not those that were delivered",
                             MIN(size_bytes - at, SECTOR_BYTES));
    return error_set(err, ERROR_INPUT, where_file(f->path), hint,
                     "the file's bytes are not those that were delivered, in more than one place");
}

void fingerprint_save(struct fingerprint p, struct buffer *to)
{
    buffer_add_be64(to, p.sum);
    buffer_add_be64(to, p.weighted_sum);
}

struct fingerprint fingerprint_load(struct cursor *from)
{
    const uint64_t sum = cursor_be64(from);

    return (struct fingerprint){sum, cursor_be64(from)};
}
