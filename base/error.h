/* error.h - what went wrong, where, and what to do; and the one sink that messages leave by.
 *
 * The code that sees a fault fills in the error, callers pass it up, and it is reported once.
 * A cause is a lower-case fact with the values found; a hint is a sentence saying what to do.
 * Neither holds the value of a user's field, unless the user asked for that.
 *
 * Ownership: an error holds copies, so it may outlive its file and cross threads.
 * Threads:   any thread may report; lines do not interleave.
 */
#pragma once

#include "base/compiler.h"

enum error_kind {
    ERROR_NONE,
    ERROR_INPUT,  /* The data or a description is at fault, or Weir refuses to go on. */
    ERROR_SYSTEM, /* The machine or a service is. */
    ERROR_USAGE,  /* The command line is. */
};

/* A place in the user's input: a file, with a line and column (from 1) or a byte offset. */
struct where {
    const char *file;
    uint32_t line;
    uint32_t column;
    uint64_t offset;
    bool has_offset;
};

#define NOWHERE ((struct where){0})

static inline struct where where_file(const char *file)
{
    return (struct where){.file = file};
}

static inline struct where where_line(const char *file, uint32_t line, uint32_t column)
{
    return (struct where){.file = file, .line = line, .column = column};
}

static inline struct where where_byte(const char *file, uint64_t offset)
{
    return (struct where){.file = file, .offset = offset, .has_offset = true};
}

struct error {
    enum error_kind kind;
    int system_code; /* The errno behind an ERROR_SYSTEM, or 0. */
    char place[512];
    char cause[768];
    char hint[512];
};

COLD void error_fill(struct error *err, enum error_kind kind, struct where at, const char *hint,
                     const char *cause, ...) PRINTF(5, 6);
/* "could not ACTION: REASON", with the hint that suits the errno. */
COLD void error_fill_errno(struct error *err, int code, const char *path, const char *action);
/* Replaces the hint, for one that holds values. */
COLD void error_hint(struct error *err, const char *hint, ...) PRINTF(2, 3);

/* The same as expressions that are false, for `return error_set(...)`. */
#define error_set(...) (error_fill(__VA_ARGS__), false)
#define error_errno(...) (error_fill_errno(__VA_ARGS__), false)

/* Messages go to standard error, marked with their priority when that is the systemd journal. */
void report_error(const struct error *err);
void report_warning(struct where at, const char *format, ...) PRINTF(2, 3);
void report_info(const char *format, ...) PRINTF(1, 2);
/* A line that the next message overwrites. Shown only on a terminal; "" clears it. */
void report_progress(const char *text);
