/* stopwatch.h - sums the spells that something lasts, and can be read in the middle of one.
 *
 * Threads: its owner's lock guards it.
 */
#pragma once

#include "base/clock.h"

/* Zero is stopped, at nothing. */
struct stopwatch {
    int64_t past_micros;
    int64_t since_micros; /* 0 while it is stopped. */
};

static inline int64_t stopwatch_micros(const struct stopwatch *w)
{
    return w->past_micros + (w->since_micros != 0 ? clock_steady_micros() - w->since_micros : 0);
}

/* Reads the clock only if that is a change. */
static inline void stopwatch_run(struct stopwatch *w, bool running)
{
    if (running != (w->since_micros != 0))
        *w = (struct stopwatch){stopwatch_micros(w), running ? clock_steady_micros() : 0};
}
