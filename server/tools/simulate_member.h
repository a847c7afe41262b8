/* simulate_member.h - one IMS system's log: its files, its clock, and the records that have nothing
 * to do with captured data.
 *
 * Time is a store clock that all members share; what a member's own clock shows may differ.
 */
#pragma once

#include "pipeline/ims/log_write.h"
#include "server/tools/simulate.h"
#include "server/tools/simulate_random.h"

/* Zero is a closed member. */
struct member {
    const struct simulate_conf *conf;
    struct simulate_counts *counts;
    struct random *random;
    struct phrase name;
    struct log_writer log;
    char *folder; /* Or NULL, for a single file. */
    uint64_t file_count;
    uint64_t closed_bytes; /* In the files before this one. */
    uint64_t other_bytes;
    uint64_t start_stck;
    uint64_t setback; /* How far its clock is behind. */
    uint8_t *noise;
};

/* The caller has set `conf`, `counts`, `random` and `log.dialect`. Logs the start of IMS. */
MUST_USE bool member_open(struct member *m, size_t number, struct error *err);
/* Logs the end of IMS, and flushes. */
MUST_USE bool member_finish(struct member *m, uint64_t now, struct error *err);
void member_close(struct member *m);

/* Whatever a region logs goes between these two. The second moves the time on, adds other records
 * up to their share, and writes out or switches the file when that is due. */
void member_begin_turn(struct member *m, uint64_t now);
MUST_USE bool member_end_turn(struct member *m, const struct log_origin *origin, uint64_t *now,
                              struct error *err);

/* A record that IMS would write here but capture can do without: left out when the log is to have
 * no other records. */
void member_log_extra(struct member *m, const struct log_origin *origin, enum log_code code,
                      uint8_t subcode);
