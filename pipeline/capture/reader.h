/* reader.h - the thread that reads one source into its inlet of the merge. */
#pragma once

#include "pipeline/capture/jobs.h"
#include "pipeline/capture/keeper.h"
#include "pipeline/capture/rows.h"
#include "pipeline/capture/tracker.h"
#include "ring/thread.h"

struct reader {
    const struct capture_conf *conf;
    struct board *board;
    size_t inlet;
    struct thread thread;
    struct orders orders;
    struct source_status status;
    uint64_t flushed_bytes; /* Log bytes read, and parcels sent, when progress was last checked. */
    uint64_t flushed_count;
    bool has_begun;
    bool has_failed;

    row_file_list row_files; /* Those of all sources, in the first one's reader. */
    struct store store;
    struct counter counter;
    struct packer packer;
    struct trail trail;
    struct tracker tracker;
    struct keeper keeper;
    struct jobs *jobs; /* NULL unless it is a batch source. */
};

struct reader *reader_create(const struct capture_conf *conf, size_t inlet, struct board *board,
                             struct merge *merge, struct stream *stream, struct budget *budget);
MUST_USE bool reader_start(struct reader *r, struct error *err);
/* Close the board and the stream first. Accepts NULL. */
void reader_destroy(struct reader *r);
