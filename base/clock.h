/* clock.h - the mainframe's store clock (STCK), and this machine's clocks.
 *
 * A store clock counts 4096ths of a microsecond from 1900 and wraps in 2042. A value with its top
 * bit clear is read as being after the wrap, which covers 1971 to 2114. An "ordered" clock is the
 * same value with that bit flipped, so that it compares as a plain integer across the wrap.
 */
#pragma once

#include "base/text.h"

#define MICROS_PER_MS INT64_C(1000)
#define MICROS_PER_SECOND INT64_C(1000000)
#define STCK_MICRO_SHIFT 12
#define STCK_TOP_BIT (UINT64_C(1) << 63)
/* Ordered clock 0, 1971-05-11, in microseconds of Unix time. */
#define ORDERED_EPOCH_MICROS ((INT64_C(1) << 51) - INT64_C(2208988800) * MICROS_PER_SECOND)

static inline uint64_t stck_to_ordered(uint64_t stck)
{
    return stck ^ STCK_TOP_BIT;
}

static inline uint64_t stck_from_ordered(uint64_t ordered)
{
    return ordered ^ STCK_TOP_BIT;
}

/* `ahead_micros` is how far the site's clock runs ahead of UTC: its zone plus leap seconds. */
static inline int64_t stck_to_unix_micros(uint64_t stck, int64_t ahead_micros)
{
    return (int64_t)(stck_to_ordered(stck) >> STCK_MICRO_SHIFT) + ORDERED_EPOCH_MICROS -
           ahead_micros;
}

/* Times outside 1971 to 2114 give the nearest end of that range. */
uint64_t stck_from_unix_micros(int64_t unix_micros, int64_t ahead_micros);

struct phrase clock_to_iso8601(int64_t unix_micros); /* 2023-10-27T04:12:52.000123Z */
/* A date, with an optional time, fraction and zone; without a zone it is UTC. */
MUST_USE bool clock_from_iso8601(const char *text, int64_t *unix_micros);
MUST_USE bool clock_parse_zone(const char *text, int64_t *ahead_micros); /* Z, +02:00, -0530 */

int64_t clock_unix_micros(void);
int64_t clock_steady_micros(void);     /* Never steps; for deadlines and rates. */
int64_t clock_thread_cpu_micros(void); /* Of the calling thread. */
int64_t clock_process_cpu_micros(void);
