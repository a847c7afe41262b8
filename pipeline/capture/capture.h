/* capture.h - turns sources into committed changes, in order, on a logstream.
 *
 * Threads:   one reader a source, and one merge. These functions belong to the thread that
 *            started the capture.
 * Ownership: the configuration, and all that it points to, must outlive the capture.
 * Invariant: whether it ends or fails, what it appended is a correct prefix, in whole units.
 *            Then it calls stream_end() and rings `events`.
 */
#pragma once

#include "base/file.h"
#include "conf/dbd.h"
#include "pipeline/capture/skip.h"
#include "pipeline/change/totals.h"
#include "pipeline/ims/framing.h"
#include "pipeline/stream/stream.h"
#include "ring/bell.h"
#include "ring/pool.h"

struct capture;

/* One member of a data-sharing group. */
struct source_conf {
    struct member_name name;
    const char *const *paths; /* Files or folders; "-" is standard input. */
    size_t path_count;
    bool batch;
    bool filtered;
    bool skip_partial;
    bool accept_late;
    bool stopped;             /* It starts out of the merge. */
    const char *state_folder; /* Where its rolls are; or NULL. */
    const struct skip *skips;
    size_t skip_count;
};

struct capture_conf {
    const struct source_conf *sources;
    size_t source_count;
    enum framing framing;

    /* Sources are folders of logs that go on arriving and growing. Otherwise they are read once,
     * and unloads among them come first, in the order given. */
    bool follow;
    /* When following: a restart with no unit open needs no log that was read before it. */
    bool logs_are_retained;
    bool unloads_only; /* An initial load: a log among the inputs is refused. */
    /* Or NULL. The unloads are all of this database, and a CHANGE_TRUNCATE for each of its segment
     * types comes before their rows. */
    const struct ims_name *reloaded;
    const struct dbd *const *dbds; /* Only to build the keys of an unload's rows. */
    size_t dbd_count;
    uint32_t extract_bytes; /* If not 0, the inputs are a flat extract with records this long. */

    /* Units up to this one's are no holes, and are dropped; zero for none. When following, the
     * whole ones are kept, so that a restart point means the same to every engine. */
    struct position from;
    struct position until;      /* Capture ends after this one's; zero for never. */
    uint64_t reach_clock;       /* Ordered: refuse logs that start later than this; 0 for any. */
    int64_t clock_ahead_micros; /* For times in messages. */
    const char *cab;            /* For commands in messages; NULL if there is none. */

    /* Or NULL. Logstream receivers to replay instead of the sources, as replay.h says. Sources that
     * are read once may be receivers too. */
    const char *receiver_folder;

    const struct restart *start; /* Or NULL. A unit that it lies inside comes again whole. */
    /* Or NULL. To catch up with another capture that started there: each member ends at the
     * record that this has as settled, and one that it lacks is not read. */
    const struct restart *end;

    uint64_t memory_bytes; /* What open units may hold, all members together, before they spill. */
    const char *spill_folder;
    struct totals *totals; /* To count in; NULL for any capture but the shared one of a server. */
    struct pool *pool;     /* For compression and expansion; may be NULL. */
    struct bell *events;   /* Rung when the capture ends, fails or becomes idle. */
};

struct source_status {
    bool stopped;
    bool idle;            /* Everything that is there has been read. */
    bool holds_merge;     /* Other members' units wait for this one. */
    bool can_tick;        /* A spool, whose clock is moved on when they do. */
    char awaited[768];    /* A gap, a cold start or a cut record, in words; or "". */
    bool awaits_gap;      /* Later records are there, but cannot be reached. */
    uint64_t newest_stck; /* Of the last record read. */
    int64_t idle_micros;  /* For which it has had nothing to read. */
    uint64_t read_bytes;
    uint64_t total_bytes; /* 0 if unknown. */
    uint64_t records;
    uint64_t committed_units;
    uint64_t committed_changes;
    uint64_t aborted_units;
    uint64_t aborted_changes; /* Those undone by ROLS too. */
    uint64_t partial_units;   /* Dropped by skip_partial. */
    uint64_t open_units;
    uint64_t oldest_open_stck;
    uint8_t oldest_open_token[TOKEN_BYTES];
    uint64_t spilled_bytes;
};

struct capture_status {
    bool ended;
    /* Every source is idle, and all that the merge can release is on the logstream. */
    bool idle;
    struct error error;  /* ERROR_NONE unless it failed. */
    uint64_t held_units; /* Committed, and waiting in the merge. */
    struct source_status sources[MEMBERS_MAX];
};

struct capture *capture_start(const struct capture_conf *conf, struct stream *stream,
                              struct error *err);
/* Stops at once, wherever it is. Close the stream first. Accepts NULL. */
void capture_destroy(struct capture *c);

void capture_status(struct capture *c, struct capture_status *status);
void capture_pause(struct capture *c, bool paused);
/* Takes a source out of the merge once what is there is read, or puts it back. Taking it out is
 * also the operator's word that no file of the run before a cold start is still to come. */
void capture_stop_source(struct capture *c, size_t source, bool stopped);

/* Which of the DBDs an unload is of. NULL on error. Needs no running capture. */
const struct dbd *capture_identify_unload(const struct capture_conf *conf, const char *path,
                                          struct error *err);

/* When the source's earliest log starts, or UINT64_MAX. Needs no running capture. */
MUST_USE bool capture_oldest_clock(const struct source_conf *source, enum framing framing,
                                   uint64_t *clock, struct error *err);

/* The same, but for a batch source: when the latest job ended whose log has gone, or 0. */
MUST_USE bool capture_reach_clock(const struct source_conf *source, enum framing framing,
                                  uint64_t *clock, struct error *err);

/* Appends the paths of the source's logs that lie wholly before `needed->begin`. Needs no running
 * capture. */
MUST_USE bool capture_releasable(const struct source_conf *source, enum framing framing,
                                 const struct member_restart *needed, path_list *paths,
                                 struct error *err);
