/* bell.h - how a thread sleeps until any of the things it waits for may have happened.
 *
 *     for (;;) {
 *         const uint32_t seen = bell_listen(bell);
 *         if (there is work) break;
 *         bell_wait(bell, seen, deadline);
 *     }
 *
 * A ring between listening and waiting is not lost. Ringing costs no system call unless a thread
 * is asleep. Zero is a ready bell; any thread may ring or wait.
 */
#pragma once

#include "base/compiler.h"

#include <stdatomic.h>

#define NO_DEADLINE INT64_MAX

struct bell {
    _Atomic uint32_t state; /* Twice the number of rings, plus one while a thread sleeps. */
};

uint32_t bell_listen(struct bell *b);
/* The deadline is by clock_steady_micros(). May return early. */
void bell_wait(struct bell *b, uint32_t seen, int64_t deadline_micros);
void bell_ring(struct bell *b);
