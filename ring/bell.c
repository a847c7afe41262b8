#include "ring/bell.h"

#include "base/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SLEEPING 1U

uint32_t bell_listen(struct bell *b)
{
    /* Pairs with the exchange in bell_ring(): what came before a ring is visible after this. */
    return atomic_load(&b->state) & ~SLEEPING;
}

void bell_wait(struct bell *b, uint32_t seen, int64_t deadline_micros)
{
    const struct timespec deadline = {deadline_micros / MICROS_PER_SECOND,
                                      deadline_micros % MICROS_PER_SECOND * 1000};
    uint32_t state = seen;

    if (atomic_compare_exchange_strong(&b->state, &state, seen | SLEEPING) ||
        state == (seen | SLEEPING))
        syscall(SYS_futex, &b->state, FUTEX_WAIT_BITSET_PRIVATE, seen | SLEEPING,
                deadline_micros == NO_DEADLINE ? NULL : &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
}

void bell_ring(struct bell *b)
{
    uint32_t state = atomic_load_explicit(&b->state, memory_order_relaxed);

    while (!atomic_compare_exchange_weak(&b->state, &state, (state | SLEEPING) + 1))
        continue;
    if (state & SLEEPING)
        syscall(SYS_futex, &b->state, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
