/* Learns of changes to a source's files: from inotify at once, and from rescans in any case. */
#include "base/clock.h"
#include "pipeline/capture/catalog.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

/* Rescans are spaced so that they take a tiny share of a core, however many files there are. */
#define RESCAN_MICROS_LEAST MICROS_PER_SECOND
#define RESCAN_MICROS_MOST (60 * MICROS_PER_SECOND)
#define RESCAN_REST_FACTOR 2000
#define WATCHED_EVENTS                                                                             \
    (IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_MOVED_TO | IN_DELETE_SELF | IN_MOVE_SELF)

static bool rescan(struct catalog *c, struct error *err)
{
    const int64_t start_micros = clock_thread_cpu_micros();
    path_list paths = {0};
    bool ok = true;

    c->scan_count++;
    c->is_stale = false;
    for (size_t i = 0; ok && i < c->source->path_count; i++) {
        /* Watched before it is listed, so that nothing falls between; and each time, since the
         * folder may have been made anew. If it cannot be watched, rescans still serve. */
        if (c->inotify_fd >= 0)
            c->watches[i] = inotify_add_watch(c->inotify_fd, c->source->paths[i], WATCHED_EVENTS);
        ok = catalog_list(c->source->paths[i], &paths, err);
    }
    for (size_t i = 0; ok && i < paths.count; i++)
        ok = catalog_notice(c, paths.items[i], false, err);
    if (ok)
        catalog_forget_missing(c);
    path_list_free(&paths);

    const int64_t rest_micros = (clock_thread_cpu_micros() - start_micros) * RESCAN_REST_FACTOR;
    c->scan_due_micros =
        clock_steady_micros() + MIN(MAX(rest_micros, RESCAN_MICROS_LEAST), RESCAN_MICROS_MOST);
    return ok;
}

static bool notice_event(struct catalog *c, const struct inotify_event *event, struct error *err)
{
    bool ok = true;

    if (event->mask & (IN_Q_OVERFLOW | IN_DELETE_SELF | IN_MOVE_SELF))
        c->scan_due_micros = 0;
    for (size_t i = 0; ok && i < c->source->path_count; i++) {
        if (c->watches[i] != event->wd || (event->len > 0 && event->name[0] == '.'))
            continue;

        const char *const watched = c->source->paths[i];
        char *const path = event->len > 0 ? path_join(watched, event->name) : memory_text(watched);
        ok = catalog_notice(c, path, true, err);
        free(path);
    }
    return ok;
}

/* Takes a bounded number of events, so that a busy writer cannot keep the reader here. */
static bool take_events(struct catalog *c, struct error *err)
{
    _Alignas(struct inotify_event) char events[16 * KIB];
    const ssize_t size = read(c->inotify_fd, events, sizeof events);

    if (size > (ssize_t)(sizeof events - sizeof(struct inotify_event) - NAME_MAX - 1))
        c->scan_due_micros = 0; /* There may be more. */
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *const event = (const void *)(events + at);

        if (!notice_event(c, event, err))
            return false;
        at += (ssize_t)(sizeof *event + event->len);
    }
    return true;
}

bool catalog_watch(struct catalog *c, struct error *err)
{
    for (size_t i = 0; i < c->source->path_count; i++)
        if (path_kind(c->source->paths[i]) == PATH_MISSING)
            return error_errno(err, ENOENT, c->source->paths[i], "read the source");
    c->inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    c->watches = NEW_ARRAY(int, c->source->path_count);
    return true;
}

bool catalog_refresh(struct catalog *c, struct error *err)
{
    if (c->inotify_fd >= 0 && !take_events(c, err))
        return false;
    if (clock_steady_micros() < c->scan_due_micros)
        return true;

    unsigned looks = 0;
    do {
        if (!rescan(c, err))
            return false;
    } while (c->is_stale && ++looks < CATALOG_LOOKS_MAX);
    return true;
}

void catalog_wait(const struct catalog *c, int wake_fd, int64_t due_micros)
{
    struct pollfd watched[] = {{wake_fd, POLLIN, 0}, {c->inotify_fd, POLLIN, 0}};
    const int64_t left_micros = MAX(MIN(c->scan_due_micros, due_micros) - clock_steady_micros(), 0);

    (void)poll(watched, COUNT_OF(watched), (int)(left_micros / MICROS_PER_MS) + 1);
}
