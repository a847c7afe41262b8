/* totals.h - what became of every logged change, by source file and by segment type.
 *
 * The shared capture's readers post their counts before they send the units counted, and each
 * engine stores all that is posted in its checkpoints. So the newest stored counts are never behind
 * a restart point, and since they say how far they reach, nothing read again is counted again.
 *
 * Threads: any, for the totals_ functions; one lock guards it all, and is taken about once a block.
 */
#pragma once

#include "base/memory.h"
#include "pipeline/change/block.h"

#include <pthread.h>

#define TOTALS_FILES_MAX 100     /* Of one member. Older ones are folded into the remainder. */
#define TOTALS_SEGMENTS_MAX 4096 /* Likewise; further types share one row, with no name. */

enum ending { ENDING_COMMITTED, ENDING_ABORTED, ENDING_SKIPPED, ENDING_COUNT };

/* Of the units that ended in a stretch of one file. */
struct file_totals {
    char name[128];
    uint64_t file_lsn; /* Of the file's own first record, since a name or an inode may change. */
    uint64_t file_stck;
    struct log_mark first; /* The records taken from it. */
    struct log_mark last;
    uint64_t units[ENDING_COUNT];
    uint64_t changes[ENDING_COUNT];
};

struct segment_totals {
    struct ims_name database;
    struct ims_name segment;
    uint64_t changes[ENDING_COUNT];
};

/* What a reader counts on from. */
struct running_totals {
    uint64_t serial;         /* Rises with every count, so the newer of two copies is known. */
    struct log_mark counted; /* All that happened up to this record is counted. */
    uint64_t skip_count;     /* And what so many of the source's skips did. */
    uint64_t oldest_commit_clock;
    uint64_t newest_commit_clock;
    int64_t clock_ahead_micros;
    struct file_totals file; /* The latest; zero before any. */
    LIST(struct segment_totals) segments;
};

struct member_totals {
    struct member_name name;
    struct running_totals running;
    LIST(struct file_totals) earlier; /* The files before the latest, oldest first. */
    struct file_totals remainder;     /* Those before them. */
    uint64_t remainder_count;
    struct buffer held; /* What is saved in place of all this, unless it is empty. */
};

struct totals {
    pthread_mutex_t lock;
    LIST(struct member_totals) members;
};

struct totals *totals_create(void);
void totals_destroy(struct totals *t); /* Accepts NULL. */

/* Both copy the list of segments: `to` and `from` own theirs. */
void totals_resume(struct totals *t, const struct member_name *name, struct running_totals *to);
void totals_post(struct totals *t, const struct member_name *name,
                 const struct running_totals *from);

void totals_save(struct totals *t, struct buffer *to);
/* While a member is held, it is saved as it was when the hold began. Send nothing meanwhile. */
void totals_hold(struct totals *t, const struct member_name *name, bool hold);
/* Takes the members that are further on in what was saved. */
void totals_absorb(struct totals *t, struct span saved);

/* Of a member's newest record, in microseconds of Unix time; 0 before any. */
int64_t totals_newest_micros(struct totals *t, const struct member_name *name);
/* The clocks of the oldest and the newest commit read, of any member; 0 before any. */
void totals_commit_clocks(struct totals *t, uint64_t *oldest, uint64_t *newest);

/* The records from `first` up to, but not including, `end`. */
struct file_range {
    struct log_mark first; /* Zero for the remainder. */
    struct log_mark end;
};

/* Of the file that a record was taken from. */
struct file_range totals_find_file(struct totals *t, const struct member_name *name,
                                   struct log_mark mark);
