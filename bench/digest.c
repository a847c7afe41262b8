/* Sums up standard input, faster than the harness could. Prints a line with its counts of bytes and
 * of lines and its hash, and then its first bytes.
 */
#include "base/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#define CHUNK_BYTES (256 * KIB)
#define HEAD_BYTES (256 * KIB)

static uint64_t count_lines(const uint8_t *at, const uint8_t *end)
{
    uint64_t count = 0;

    for (; (at = memchr(at, '\n', (size_t)(end - at))) != NULL; at++)
        count++;
    return count;
}

int main(void)
{
    static uint8_t chunk[CHUNK_BYTES];
    static uint8_t head[HEAD_BYTES];
    XXH3_state_t *const hash = XXH3_createState();
    uint64_t bytes = 0;
    uint64_t lines = 0;
    ssize_t got;

    XXH3_64bits_reset(hash);
    for (; (got = read(STDIN_FILENO, chunk, sizeof chunk)) > 0; bytes += (size_t)got) {
        if (bytes < HEAD_BYTES)
            memcpy(head + bytes, chunk, MIN((size_t)got, HEAD_BYTES - bytes));
        XXH3_64bits_update(hash, chunk, (size_t)got);
        lines += count_lines(chunk, chunk + got);
    }
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", bytes, lines, XXH3_64bits_digest(hash));
    fwrite(head, 1, MIN(bytes, HEAD_BYTES), stdout);
    XXH3_freeState(hash);
    return got == 0 && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
