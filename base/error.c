#include "base/error.h"

#include "base/place.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

/* Guarded by the lock of stderr, which ThreadSanitizer cannot see. */
static _Atomic bool progress_shown;

static void format_place(char *text, size_t size, struct where at)
{
    if (at.file == NULL)
        text[0] = '\0';
    else if (at.has_offset)
        snprintf(text, size, "%s: byte %" PRIu64, at.file, at.offset);
    else if (at.column > 0)
        snprintf(text, size, "%s:%" PRIu32 ":%" PRIu32, at.file, at.line, at.column);
    else if (at.line > 0)
        snprintf(text, size, "%s:%" PRIu32, at.file, at.line);
    else
        snprintf(text, size, "%s", at.file);
}

void error_fill(struct error *err, enum error_kind kind, struct where at, const char *hint,
                const char *cause, ...)
{
    struct error filled = {.kind = kind}; /* Aside, so that the arguments may point into `err`. */
    va_list args;

    format_place(filled.place, sizeof filled.place, at);
    snprintf(filled.hint, sizeof filled.hint, "%s", hint != NULL ? hint : "");
    va_start(args, cause);
    vsnprintf(filled.cause, sizeof filled.cause, cause, args);
    va_end(args);
    *err = filled;
}

static const char *hint_for_errno(int code)
{
    switch (code) {
    case ENOENT:
        return "Check the path, and that each folder in it exists.";
    case ENOTDIR:
        return "Check the path: a part of it is a file, not a folder.";
    case ELOOP:
    case ENAMETOOLONG:
        return "Check the path.";
    case EEXIST:
        return "Move away what has that name, or choose another.";
    case EISDIR:
        return "Name a file, not a folder.";
    case EACCES:
    case EPERM:
        return "Check the permissions of the file and of the folders above it.";
    case EROFS:
        return "Choose a folder that can be written. Under systemd, add it to ReadWritePaths=.";
    case EIO:
        return "Check the disk and the system's log, then start again.";
    case ENOMEM:
    case EAGAIN:
        return "Check the limits on memory and threads (ulimit -a), then start again.";
    case ENOSPC:
    case EDQUOT:
        return "Free some space on that disk, then start again.";
    case EFBIG:
        return "Raise the limit on file size (ulimit -f), then start again.";
    case EMFILE:
    case ENFILE:
        return "Raise the limit on open files (ulimit -n), then start again.";
    default:
        return "Mend the cause, then start again.";
    }
}

void error_fill_errno(struct error *err, int code, const char *path, const char *action)
{
    char reason[128];

    error_fill(err, ERROR_SYSTEM, where_file(path), hint_for_errno(code), "could not %s: %s",
               action, strerror_r(code, reason, sizeof reason));
    err->system_code = code;
}

void error_hint(struct error *err, const char *hint, ...)
{
    va_list args;

    va_start(args, hint);
    vsnprintf(err->hint, sizeof err->hint, hint, args);
    va_end(args);
}

/* systemd.exec(5): the variable is inherited, so it counts only if it names this very stream. */
static bool stderr_is_journal(void)
{
    const char *const announced = getenv("JOURNAL_STREAM");
    struct stat status;
    char actual[48];

    if (announced == NULL || fstat(STDERR_FILENO, &status) != 0)
        return false;
    snprintf(actual, sizeof actual, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(announced, actual) == 0;
}

static void emit(const char *priority, const char *label, const char *place, const char *text)
{
    const struct shown_place shown = place_shown(place);
    char line[1536];

    snprintf(line, sizeof line, "%s%.*s%s%s%s", label, SHOWN_ARGS(shown),
             place[0] != '\0' ? ": " : "", text);
    /* Names come from users' files, and must not forge a line or drive the terminal. */
    for (char *c = line; *c != '\0'; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';

    flockfile(stderr);
    fprintf(stderr, "%s%s%s\n", progress_shown ? CLEAR_LINE : "",
            stderr_is_journal() ? priority : "weir: ", line);
    progress_shown = false;
    funlockfile(stderr);
}

void report_error(const struct error *err)
{
    flockfile(stderr);
    emit(SD_ERR, "error: ", err->place, err->cause);
    if (err->hint[0] != '\0')
        emit(SD_ERR, "hint: ", "", err->hint);
    funlockfile(stderr);
}

void report_warning(struct where at, const char *format, ...)
{
    char place[512];
    char text[1024];
    va_list args;

    format_place(place, sizeof place, at);
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    emit(SD_WARNING, "warning: ", place, text);
}

void report_info(const char *format, ...)
{
    char text[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    emit(SD_INFO, "", "", text);
}

void report_progress(const char *text)
{
    if (!isatty(STDERR_FILENO))
        return;
    flockfile(stderr);
    if (progress_shown || text[0] != '\0')
        fprintf(stderr, CLEAR_LINE "%s", text);
    progress_shown = text[0] != '\0';
    funlockfile(stderr);
}

REPLACEABLE void assertion_failed(const char *condition, const char *file, int line)
{
    struct error err;

    error_fill(&err, ERROR_SYSTEM, NOWHERE,
               "This is a fault in Weir. Please report it with this message.",
               "%s:%d: assertion failed: %s", file, line, condition);
    report_error(&err);
    abort();
}
