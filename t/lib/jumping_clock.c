/* Preloaded, it moves one process's wall clock by as many seconds as the file named in CLOCK_JUMP
 * is long, less JUMP_BIAS. A test changes that length in one step, while the process runs. */
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define JUMP_BIAS 1000000000

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    const int result = (int)syscall(SYS_clock_gettime, clock, now);
    const char *const path = getenv("CLOCK_JUMP");
    struct stat status;

    if (clock == CLOCK_REALTIME && path != NULL && stat(path, &status) == 0)
        now->tv_sec += status.st_size - JUMP_BIAS;
    return result;
}
