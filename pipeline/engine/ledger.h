/* ledger.h - what an engine has learned and counted over all its runs. */
#pragma once

#include "pipeline/engine/checkpoint.h"
#include "pipeline/script/script.h"

struct ledger {
    const struct engine_conf *conf;
    uint64_t edition;      /* Of the descriptions. */
    uint64_t *versions;    /* As in a script_job. */
    struct tally *tallies; /* Likewise. */
    struct file_tallies by_file;
    /* The DBD versions of other editions, one of which comes back if the next is withdrawn; and
     * the tallies of descriptions that this one lacks. */
    struct checkpoint others;
};

/* DBD versions that were learned under another edition of the descriptions do not count. */
void ledger_load(struct ledger *l, const struct engine_conf *conf, uint64_t edition,
                 const struct checkpoint *c);
void ledger_save(const struct ledger *l, struct checkpoint *c);
void ledger_free(struct ledger *l);
uint64_t ledger_edition(const struct checkpoint *c); /* That was in force when it was saved. */

/* False if the job, run in parallel with earlier ones, learned another version than they did. */
bool ledger_agrees(const struct ledger *l, const struct script_job *job);
void ledger_add(struct ledger *l, const struct script_job *job);

/* False if the section is no tally. `segment` is DATABASE.SEGMENT, or empty if it is of none. */
bool ledger_read_tally(const struct section *s, struct span *segment, struct tally *tally);

void tally_add(struct tally *sum, const struct tally *more);
