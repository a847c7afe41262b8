#include "pipeline/capture/repeats.h"

#include <stdlib.h>
#include <xxhash.h>

#define STEP_BYTES (64 * KIB)

/* Gives the path that had the key before; if none had, it is now this one's. */
static char *claim(struct map *m, struct span key, char *path)
{
    void **const slot = map_slot(m, key);
    char *const earlier = *slot;

    if (earlier == NULL)
        *slot = path;
    return earlier;
}

/* Likewise, by a checksum of `size` and of the file's first `most_bytes`. */
static bool claim_by_sum(struct map *m, char *path, uint64_t size, uint64_t most_bytes,
                         char **earlier, struct error *err)
{
    uint8_t *const bytes = memory_resize(NULL, 1, STEP_BYTES);
    XXH128_hash_t sums[2] = {{.low64 = size}}; /* So far, and of the last step. */
    struct file f;
    bool ok = file_open(&f, path, FILE_READ, err);

    for (uint64_t at = 0; ok && at < MIN(size, most_bytes); at += STEP_BYTES) {
        size_t got;

        ok = file_read(&f, at, bytes, STEP_BYTES, &got, err);
        sums[1] = XXH3_128bits(bytes, got);
        sums[0] = XXH3_128bits(sums, sizeof sums);
    }
    *earlier = claim(m, span_of(sums, sizeof *sums), path);
    file_close(&f);
    free(bytes);
    return ok;
}

static bool find_copy(struct repeats *r, char *path, uint64_t size, char **original,
                      struct error *err)
{
    char *first;

    if (!claim_by_sum(&r->by_start, path, size, STEP_BYTES, &first, err))
        return false;
    if (first == NULL)
        return true;
    return (claim(&r->summed, span_of_text(first), first) != NULL ||
            claim_by_sum(&r->by_contents, first, size, size, original, err)) &&
           claim_by_sum(&r->by_contents, path, size, size, original, err);
}

bool repeats_add(struct repeats *r, char *path, const struct file *f, struct repeat *found,
                 struct error *err)
{
    struct stat status;
    const int result = io->status(f->fd, &status);

    if (result < 0)
        return error_errno(err, -result, f->path, "look at the file");

    const uint64_t inode[] = {status.st_dev, status.st_ino};
    *found = (struct repeat){claim(&r->by_inode, span_of(inode, sizeof inode), path)};
    if (found->of != NULL || !f->seekable || status.st_size == 0)
        return true;
    found->is_copy = true;
    return find_copy(r, path, (uint64_t)status.st_size, &found->of, err);
}

void repeats_free(struct repeats *r)
{
    map_free(&r->by_inode);
    map_free(&r->by_start);
    map_free(&r->by_contents);
    map_free(&r->summed);
}
