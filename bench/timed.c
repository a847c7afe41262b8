/* Runs a command, and ends its standard error with a line of what it used: elapsed and CPU
 * microseconds, and peak memory in KiB.
 *
 * Linux counts a parent's memory in the peak of its child, so the harness cannot ask for itself.
 */
#include "base/clock.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int64_t micros(struct timeval time)
{
    return time.tv_sec * MICROS_PER_SECOND + time.tv_usec;
}

int main(int argc, char **argv)
{
    const int64_t start = clock_steady_micros();
    struct rusage used;
    pid_t child;
    int status;

    if (argc < 2 || posix_spawnp(&child, argv[1], NULL, NULL, argv + 1, environ) != 0 ||
        wait4(child, &status, 0, &used) < 0) {
        fputs("timed: could not run the command\n", stderr);
        return EXIT_FAILURE;
    }
    fprintf(stderr, "\n%jd %jd %ld\n", (intmax_t)(clock_steady_micros() - start),
            (intmax_t)(micros(used.ru_utime) + micros(used.ru_stime)), used.ru_maxrss);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}
