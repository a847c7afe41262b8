/* board.h - what the readers, the merge and the capture's owner tell each other.
 *
 * Each source has an inlet. The owner posts orders; the inlet's reader obeys them and reports; the
 * merge looks at all inlets, and says what it did with what it saw.
 *
 * Threads:   any; one lock guards it all, and is taken about once a block.
 * Invariant: every change to an inlet raises the board's version. So the capture is idle exactly
 *            when no reader can go on and the merge has done all it can with the newest version.
 */
#pragma once

#include "base/depth.h"
#include "base/stopwatch.h"
#include "pipeline/capture/capture.h"

#include <pthread.h>

#define INLET_PARCELS_MAX DEPTH(2, 1) /* On their way to the merge. */

enum inlet_state {
    INLET_BUSY,
    INLET_DRY, /* All that is there has been read; more may come. */
    INLET_OUT, /* Stopped: the merge does not wait for it. */
    INLET_ENDED,
    INLET_FAILED,
};

struct orders {
    uint64_t serial;
    bool closing;
    bool stopped;
    bool vouched; /* It was stopped since the last orders, however briefly. */
};

struct inlet_view {
    enum inlet_state state;
    bool stopped;
    /* It has no more units before this: since it failed, or is a batch source that is dry. */
    uint64_t horizon;
    uint64_t unread_clock; /* Or 0. It has logs up to here that wait for the other members. */
};

/* How far the merge has come, for the batch sources that keep pace with it. */
struct pace {
    uint64_t clock; /* Every other member has been read up to this. */
    uint64_t released_clock;
};

struct inlet {
    struct orders orders;
    uint64_t obeyed_serial;
    struct inlet_view view;
    struct error error;
    struct source_status status;
    struct stopwatch idle;
    uint64_t queued_parcels;
    bool holds_merge;
    bool is_paced;
    uint64_t paced_clock; /* The pace that its reader has kept. */
    struct bell bell;     /* Rung for new orders, and when the merge has taken a parcel. */
    int wake_fd;          /* Made readable for new orders, for a reader that sleeps in poll(). */
};

struct board {
    pthread_mutex_t lock;
    struct bell *events;
    struct bell merge_bell;
    uint64_t version;
    uint64_t merged_version;
    uint64_t held_units;
    uint64_t awaited_clock; /* Inlets that hold the merge must pass it to release the next unit. */
    struct pace pace;
    bool paused;
    bool closing;
    bool ended;
    bool was_idle;
    struct error error;
    size_t inlet_count;
    struct inlet inlets[MEMBERS_MAX];
};

MUST_USE bool board_init(struct board *b, const struct capture_conf *conf, struct error *err);
void board_destroy(struct board *b); /* Also after a failed board_init(). */

/* For the owner. */
void board_status(struct board *b, struct capture_status *status);
void board_pause(struct board *b, bool paused);
void board_stop_inlet(struct board *b, size_t inlet, bool stopped);
void board_close(struct board *b);

/* For readers. The first two wait while the capture is paused. */
struct orders board_orders(struct board *b, size_t inlet);
/* Waits for room for one more parcel, and counts it. False once the board is closed. */
MUST_USE bool board_admit_parcel(struct board *b, size_t inlet, uint64_t unit_count);
void board_parcel_sent(struct board *b);
void board_report(struct board *b, size_t inlet, enum inlet_state state, uint64_t obeyed_serial,
                  const struct source_status *status);
uint64_t board_awaited_clock(struct board *b, size_t inlet); /* 0 unless it holds the merge. */
struct pace board_pace(struct board *b);
void board_keep_pace(struct board *b, size_t inlet, uint64_t pace_clock, uint64_t horizon,
                     uint64_t unread_clock);
void board_fail(struct board *b, size_t inlet, uint64_t clock, const struct error *err);

/* For the merge. The first gives the version of what it saw, or 0 once the board is closed. */
uint64_t board_look(struct board *b, struct inlet_view *views);
void board_parcel_taken(struct board *b, size_t inlet);
/* True if that wakes a reader, whose report is then to come. */
bool board_set_pace(struct board *b, struct pace pace);
void board_merged(struct board *b, uint64_t version, uint64_t released_units, uint32_t holder_bits,
                  uint64_t awaited_clock);
/* With the inlet's own error if it has one, else with `err`, which may be NULL. */
void board_end(struct board *b, const struct inlet *failed, const struct error *err);
