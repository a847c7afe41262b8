#include "base/clock.h"

#include <stdio.h>
#include <time.h>

uint64_t stck_from_unix_micros(int64_t unix_micros, int64_t ahead_micros)
{
    const int64_t last = (int64_t)(UINT64_MAX >> STCK_MICRO_SHIFT);
    const int64_t micros = unix_micros + ahead_micros - ORDERED_EPOCH_MICROS;

    return stck_from_ordered((uint64_t)MIN(MAX(micros, 0), last) << STCK_MICRO_SHIFT);
}

struct phrase clock_to_iso8601(int64_t unix_micros)
{
    const int64_t fraction =
        (unix_micros % MICROS_PER_SECOND + MICROS_PER_SECOND) % MICROS_PER_SECOND;
    const time_t seconds = (unix_micros - fraction) / MICROS_PER_SECOND;
    struct phrase p;
    struct tm utc;

    const size_t length = strftime(p.text, sizeof p.text, "%FT%T", gmtime_r(&seconds, &utc));
    snprintf(p.text + length, sizeof p.text - length, ".%06dZ", (int)fraction);
    return p;
}

/* Moves past the text's next character if it is one of `choices`. */
static bool accept(const char **text, const char *choices)
{
    const bool found = **text != '\0' && strchr(choices, **text) != NULL;

    *text += found;
    return found;
}

static bool take_digits(const char **text, size_t count, int most, int *value)
{
    uint64_t number;

    if (strnlen(*text, count) < count || !text_to_number(span_of(*text, count), 10, &number))
        return false;
    *text += count;
    *value = (int)number;
    return *value <= most;
}

bool clock_parse_zone(const char *text, int64_t *ahead_micros)
{
    const int64_t sign = text[0] == '-' ? -1 : 1;
    int hours = 0;
    int minutes = 0;

    if (!accept(&text, "Zz")) {
        if (!accept(&text, "+-") || !take_digits(&text, 2, 23, &hours))
            return false;
        if ((accept(&text, ":") || *text != '\0') && !take_digits(&text, 2, 59, &minutes))
            return false;
    }
    *ahead_micros = sign * (hours * 60 + minutes) * 60 * MICROS_PER_SECOND;
    return *text == '\0';
}

static bool take_time_of_day(const char **text, struct tm *t, int64_t *fraction_micros)
{
    if (!take_digits(text, 2, 23, &t->tm_hour) || !accept(text, ":") ||
        !take_digits(text, 2, 59, &t->tm_min))
        return false;
    if (!accept(text, ":"))
        return true;
    if (!take_digits(text, 2, 59, &t->tm_sec))
        return false;
    if (!accept(text, ".,"))
        return true;

    const char *const first = *text;
    for (int64_t weight = MICROS_PER_SECOND / 10; accept(text, "0123456789"); weight /= 10)
        *fraction_micros += weight * ((*text)[-1] - '0');
    return *text > first;
}

bool clock_from_iso8601(const char *text, int64_t *unix_micros)
{
    struct tm t = {0};
    int64_t fraction_micros = 0;
    int64_t ahead_micros = 0;

    if (!take_digits(&text, 4, 9999, &t.tm_year) || !accept(&text, "-") ||
        !take_digits(&text, 2, 12, &t.tm_mon) || !accept(&text, "-") ||
        !take_digits(&text, 2, 31, &t.tm_mday))
        return false;
    if (accept(&text, "Tt ") && !take_time_of_day(&text, &t, &fraction_micros))
        return false;
    if (*text != '\0' && !clock_parse_zone(text, &ahead_micros))
        return false;
    t.tm_year -= 1900;

    const int month = --t.tm_mon;
    *unix_micros = timegm(&t) * MICROS_PER_SECOND + fraction_micros - ahead_micros;
    return t.tm_mon == month; /* timegm() turns the 30th of February into March. */
}

static int64_t read_micros(clockid_t clock)
{
    struct timespec now;
    const int result = clock_gettime(clock, &now);

    ASSERT(result == 0);
    return now.tv_sec * MICROS_PER_SECOND + now.tv_nsec / 1000;
}

int64_t clock_unix_micros(void)
{
    return read_micros(CLOCK_REALTIME);
}

int64_t clock_steady_micros(void)
{
    return read_micros(CLOCK_MONOTONIC);
}

int64_t clock_thread_cpu_micros(void)
{
    return read_micros(CLOCK_THREAD_CPUTIME_ID);
}

int64_t clock_process_cpu_micros(void)
{
    return read_micros(CLOCK_PROCESS_CPUTIME_ID);
}
