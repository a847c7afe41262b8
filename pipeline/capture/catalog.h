/* catalog.h - the log files of one source, and how far each has been read.
 *
 * A file is known by its inode, so a rename changes nothing, and by its first record, so one that
 * is overwritten becomes a new file. In a followed source the catalog notices changes by inotify,
 * and by a slow rescan where that says nothing, as on a network mount.
 *
 * Ownership: an entry lives until the next catalog_refresh().
 */
#pragma once

#include "base/clock.h"
#include "base/map.h"
#include "pipeline/capture/capture.h"
#include "pipeline/ims/recognize.h"

/* How often a source is looked at again because a file moved meanwhile. It bounds only the wait
 * for one whose files never rest. */
#define CATALOG_LOOKS_MAX 8

struct file_identity {
    uint64_t device;
    uint64_t inode;
};

enum log_state {
    LOG_EMPTY,   /* It has no whole record yet. */
    LOG_TEXT,    /* It is plainly no log, and is passed over. */
    LOG_REFUSED, /* It is no log that can be read. */
    LOG_PENDING, /* It has a record to be read: `head`. */
    LOG_READ,    /* To its end, as that is now; or it is being read. */
};

struct log_file {
    char *path;
    struct file_identity identity;
    uint64_t size;
    struct timespec changed;
    int64_t written_seconds;
    struct records *pipe; /* Open since it was recognised, as it cannot be opened twice. */
    uint64_t scan;        /* The last that found it. */

    enum log_state state;
    struct error *refusal;
    enum framing framing;
    bool like_rlds;
    struct log_id first;
    struct log_id last; /* The record before `place`; zero at the start. */
    struct log_id head; /* The record at `place`. */
    struct record_place place;

    uint64_t examined_offset; /* The place where it was last made sure to end. */
    bool stalled;             /* Reading stopped at its head, which did not follow. */
    bool predates_restart;    /* It started before the restart point, and was there then. */
    bool has_stale_tail;
    bool is_joined; /* What seemed a stale tail is an older log that was appended. */
    bool is_cut;    /* Inside a record, as survey_last() found it. */

    bool is_vetted;     /* Since it last changed: against the leaps, or to find `tail`. */
    struct log_id tail; /* Its last record. This and the rest are for a batch source. */
    struct log_id job;
    struct log_file *next_of_job; /* By their clocks, as last sorted. */
};

typedef LIST(struct log_file *) log_file_list;

struct catalog {
    const struct source_conf *source;
    enum framing framing;
    bool follow;
    log_file_list files;
    struct map by_identity;
    log_file_list pending; /* By the clocks of their heads, the earliest last. */
    bool is_sorted;
    size_t refused_count;
    uint64_t change_count; /* Rises when a file is found to be new, changed or gone. */
    bool is_stale; /* Since the last scan began, a path has ceased to name the file that it did. */

    int inotify_fd;
    int *watches; /* By the source's paths. */
    uint64_t scan_count;
    int64_t scan_due_micros;
};

/* Zero is no mark or record at all. */
static inline bool log_id_is_zero(struct log_id id)
{
    return id.lsn == 0 && id.stck == 0;
}

static inline uint64_t log_id_clock(struct log_id id)
{
    return stck_to_ordered(id.stck);
}

void catalog_init(struct catalog *c, const struct source_conf *source, enum framing framing,
                  bool follow);
void catalog_destroy(struct catalog *c);

/* Appends the files that a path of a source stands for: itself, or those in the folder. */
MUST_USE bool catalog_list(const char *path, path_list *files, struct error *err);
/* Warns of a folder that has only folders in it, as that of several members' logs does. */
void catalog_warn_if_nested(const char *path);
/* For a source that is read once: adds a log that was just recognised, and takes its reader. */
MUST_USE bool catalog_adopt(struct catalog *c, const char *path, struct records *r,
                            const struct recognition *found, struct error *err);
/* For a source that is read once: adds another catalog's file, and takes its reader. */
void catalog_share(struct catalog *c, struct log_file *f);

/* For a followed source. */
MUST_USE bool catalog_watch(struct catalog *c, struct error *err);
MUST_USE bool catalog_refresh(struct catalog *c, struct error *err);
/* Looks at one file again, whatever inotify has said. */
MUST_USE bool catalog_examine(struct catalog *c, struct log_file *f, struct error *err);
/* Sleeps until catalog_refresh() may find something, `wake_fd` is readable, or it is time. */
void catalog_wait(const struct catalog *c, int wake_fd, int64_t due_micros);

struct log_file *catalog_find(const struct catalog *c, struct file_identity identity);
void catalog_set_state(struct catalog *c, struct log_file *f, enum log_state state);
/* The pending file with the nth earliest head, or NULL. */
struct log_file *catalog_pending(struct catalog *c, size_t n);
const struct log_file *catalog_refused(const struct catalog *c); /* Any one, or NULL. */
uint64_t catalog_oldest_clock(const struct catalog *c);          /* Of any file's first record. */
/* Why some file may not be opened, or NULL. While there is one, no record is known to be lost. */
const struct error *catalog_denial(const struct catalog *c);
/* Explains the stop for a file that is older than the source's rolls, and gives false. */
COLD bool catalog_refuse_forgotten(const struct log_file *f, struct error *err);

/* Opens a reader at a place in the file. In a followed source, a file that has gone or been
 * replaced leaves the reader closed, and is no error. */
MUST_USE bool catalog_open(struct catalog *c, struct log_file *f, struct record_place place,
                           struct records *r, struct error *err);
/* Whether the file still has `last` just before `place`. */
MUST_USE bool log_file_is_intact(const struct log_file *f, const struct records *r, bool *intact,
                                 struct error *err);

/* For a record that starts a block, and comes after `before` in its file: whether it is left from
 * an earlier use of an OLDS, as is then the rest of the file. */
bool log_file_is_left_over(const struct log_file *f, const struct records *r, struct log_id before,
                           struct span record);
/* Some copying programs make a file its full size first, so zeros are what has yet to come. Sets
 * `*unwritten` if they start before the end of this record, which was read from `r`. */
MUST_USE bool catalog_is_unwritten(const struct catalog *c, const struct records *r,
                                   struct log_id before, struct span record, bool *unwritten,
                                   struct error *err);

/* For catalog_watch.c. A file is noticed in each scan; after one, those that were not are
 * forgotten. */
MUST_USE bool catalog_notice(struct catalog *c, const char *path, bool surely_changed,
                             struct error *err);
void catalog_forget_missing(struct catalog *c);
