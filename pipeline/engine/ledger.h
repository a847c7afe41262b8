/* ledger.h - what an engine has learned and counted over all its runs. */
#pragma once

#include "pipeline/engine/checkpoint.h"
#include "pipeline/script/script.h"

struct ledger {
    const struct engine_conf *conf;
    uint64_t edition;      /* Of the descriptions. */
    uint64_t *versions;    /* As in a script_job. */
    struct tally *tallies; /* Likewise. */
    /* The DBD versions of other editions: one comes back if the next is withdrawn. */
    struct checkpoint others;
};

/* DBD versions that were learned under another edition of the descriptions do not count. */
void ledger_load(struct ledger *l, const struct engine_conf *conf, uint64_t edition,
                 const struct checkpoint *c);
void ledger_save(const struct ledger *l, struct checkpoint *c);
void ledger_free(struct ledger *l);

/* False if the job, run in parallel with earlier ones, learned another version than they did. */
bool ledger_agrees(const struct ledger *l, const struct script_job *job);
void ledger_add(struct ledger *l, const struct script_job *job);

void tally_add(struct tally *sum, const struct tally *more);
