/* simulate.h - what a simulation is asked for, and what it has done. */
#pragma once

#include "conf/engine.h"
#include "pipeline/change/block.h"
#include "pipeline/ims/framing.h"
#include "server/tools/simulate_image.h"

#define SIMULATE_LEAD_MICROS 10000 /* From the start of the logs to the first call. */
#define OPERATION_KINDS (OPERATION_DELETE + 1)

enum clock_habit { CLOCK_STEADY = 1, CLOCK_TIES, CLOCK_STEPS_BACK };

/* Unloads of every database, taken once so many changes have committed. */
struct snapshot {
    uint64_t changes;
    const char *folder;
};

struct simulate_conf {
    const struct engine_conf *engine;
    const struct description *only; /* The one segment type that is logged; or NULL for all. */
    struct image_conf values;

    uint64_t changes;         /* Committed ones. */
    uint64_t unit_changes[2]; /* Fewest and most. */
    uint64_t mix[OPERATION_KINDS];
    uint64_t abort_percent;
    uint64_t savepoint_percent;
    uint64_t fast_path_percent;
    uint64_t compress_percent;
    uint64_t split_percent;
    uint64_t other_percent;
    bool batch;

    uint64_t members;
    uint64_t regions; /* Of each member. */
    enum clock_habit clock;
    int64_t start_micros;
    uint64_t duration_micros; /* On the log's clock. */
    uint64_t rate;            /* Changes a second, on the real clock; or 0. */

    const char *to;
    bool to_folder;
    enum framing framing;
    uint64_t file_bytes; /* Or 0, for one file. */
    const char *unload;  /* Or NULL. */
    uint64_t unload_roots;
    LIST(struct snapshot) snapshots; /* In order. */
    const char *extract;             /* Or NULL. */
};

/* A script may describe a segment more than once. The first description is the one simulated. */
static inline bool is_simulated(const struct engine_conf *engine, const struct description *type)
{
    for (const struct description *d = engine->descriptions; d < type; d++)
        if (d->segment == type->segment)
            return false;
    return !type->segment->is_virtual;
}

struct simulate_counts {
    uint64_t committed_units;
    uint64_t committed_changes;
    uint64_t aborted_units;
    uint64_t aborted_changes; /* Those undone by ROLS too. */
    uint64_t unloaded_rows;
    uint64_t files;
    uint64_t records;
    uint64_t bytes;
};
