/* digest FILE... - sums up the files as one, faster than the harness could.
 *
 * Prints a line with the counts of bytes and of lines and the hash, and then the first bytes.
 */
#include "base/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#define CHUNK_BYTES (256 * KIB)
#define HEAD_BYTES (256 * KIB)

struct digest {
    XXH3_state_t *hash;
    uint64_t bytes;
    uint64_t lines;
    uint8_t head[HEAD_BYTES];
};

static void add(struct digest *d, const uint8_t *at, size_t size)
{
    const uint8_t *const end = at + size;

    if (d->bytes < HEAD_BYTES)
        memcpy(d->head + d->bytes, at, MIN(size, HEAD_BYTES - d->bytes));
    d->bytes += size;
    XXH3_64bits_update(d->hash, at, size);
    for (; (at = memchr(at, '\n', (size_t)(end - at))) != NULL; at++)
        d->lines++;
}

static bool add_file(struct digest *d, const char *path, struct error *err)
{
    static uint8_t chunk[CHUNK_BYTES];
    struct file file;
    size_t got;
    bool ok;

    if (!file_open(&file, path, FILE_READ, err))
        return false;
    while ((ok = file_read(&file, IO_CURRENT, chunk, sizeof chunk, &got, err)) && got > 0)
        add(d, chunk, got);
    file_close(&file);
    return ok;
}

int main(int argc, char **argv)
{
    static struct digest d;
    struct error err;

    d.hash = XXH3_createState();
    XXH3_64bits_reset(d.hash);
    for (int i = 1; i < argc; i++) {
        if (!add_file(&d, argv[i], &err)) {
            report_error(&err);
            return EXIT_FAILURE;
        }
    }
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", d.bytes, d.lines, XXH3_64bits_digest(d.hash));
    fwrite(d.head, 1, MIN(d.bytes, HEAD_BYTES), stdout);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
