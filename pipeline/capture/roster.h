/* roster.h - sorts the files of a batch source into jobs, and remembers which have been taken up.
 *
 * A file is known by its first record, and a job by that of its first file. A job is read as one
 * stint; if its log grows after it was taken to have ended, the rest is another.
 *
 * Threads:   the source's reader.
 * Invariant: a stint is stored before any of it is read. One that starts behind what the source
 *            has settled has a floor: a later clock, which its records count as having.
 */
#pragma once

#include "pipeline/capture/catalog.h"
#include "pipeline/capture/roll.h"

/* Where `file` is not `job`, the row says only that the file belongs to that job. */
struct stint {
    uint64_t file_clock;
    struct log_id file;
    struct log_id job;
    struct log_id after;  /* Where the stint before it ended, or zero. */
    uint64_t floor_clock; /* Or 0. */
    struct log_mark end;  /* Zero until it has been read to its end. */
};

typedef LIST(struct stint) stint_list;

/* Zero is closed. */
struct roster {
    struct catalog *catalog;
    struct roll roll;
    bool stores;
    bool has_unstored_ends;
    struct map by_file; /* The latest row's number, from 1. */
    uint64_t highest_floor;

    struct error obstacle; /* Why a file could not be sorted yet, if one could not. */
    uint64_t obstacle_clock;
};

/* What new files are judged by. */
struct roster_news {
    const struct capture_conf *conf;
    uint64_t settled_clock;  /* Of the source. */
    uint64_t released_clock; /* Of the merge. */
    bool vouched;            /* The operator says that no missing file is to come. */
};

static inline uint64_t stint_start_clock(const struct stint *s)
{
    return MAX(s->file_clock, s->floor_clock);
}

static inline bool stint_is_done(const struct stint *s, struct log_mark settled)
{
    return s->end.clock != 0 && log_mark_compare(s->end, settled) <= 0;
}

MUST_USE bool roster_open(struct roster *r, struct catalog *catalog, bool stores,
                          struct error *err);
void roster_close(struct roster *r);
/* Appends the stints that reach past the mark. */
void roster_list(const struct roster *r, struct log_mark settled, stint_list *stints);

/* Sets the `job` of each file that has a row. */
void roster_recognize(struct roster *r);
/* Sorts the others, and appends the new stints. A late one is refused unless that is accepted.
 * It takes up nothing if the catalog turns out to be stale. */
MUST_USE bool roster_take_up(struct roster *r, const struct roster_news *news, stint_list *stints,
                             struct error *err);
/* The roll is stored whole, so the ends of many jobs are stored together. */
void roster_end(struct roster *r, const struct stint *s);
MUST_USE bool roster_store_ends(struct roster *r, struct error *err);
/* For one of which nothing was read. If its files come back, they are new. */
MUST_USE bool roster_strike(struct roster *r, const struct stint *s, struct error *err);

/* When the latest job ended whose first file has gone, or 0. */
MUST_USE bool roster_lost_clock(struct catalog *catalog, uint64_t *clock, struct error *err);
/* Appends the paths of the jobs that were read to their end by `settled`. */
MUST_USE bool roster_releasable(struct catalog *catalog, struct log_mark settled, path_list *paths,
                                struct error *err);
