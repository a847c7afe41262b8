/* counter.h - one reader's counts, on their way to the totals.
 *
 * Threads: the source's reader.
 */
#pragma once

#include "base/map.h"
#include "pipeline/capture/open_units.h"

#define COUNTER_RECENT_BITS 10

struct counter {
    struct totals *totals;     /* NULL if this capture counts nothing, or nothing more. */
    const struct trail *trail; /* That is being read. A batch source has one for each job. */
    const struct trail *filer; /* That the latest file is of, if that is known. */
    struct store *store;
    struct running_totals running;
    struct log_mark resumed; /* An earlier capture has counted up to here. */
    struct map rows;         /* From a database and segment to the number of its row. */
    struct arena numbers;
    uint16_t recent_rows[1 << COUNTER_RECENT_BITS]; /* The same by hash, to be checked. */
};

void counter_init(struct counter *c, const struct trail *trail, struct store *store);
void counter_destroy(struct counter *c);

/* Call it before any unit that was counted is sent. */
void counter_post(struct counter *c);
/* What is read from now on will be read again, in earnest. */
void counter_close(struct counter *c);
/* Call it for every record that may be the first taken from a file, with the one before. */
void counter_note_file(struct counter *c, struct log_mark previous);

/* Whether what happens at the last record read has yet to be counted. */
static inline bool counter_is_due(const struct counter *c)
{
    return c->totals != NULL && log_mark_compare(c->trail->mark, c->resumed) > 0;
}

/* The same for what one of the source's skips does there, which may be newer than the record. */
bool counter_admit_skip(struct counter *c, size_t skip);

void counter_add_unit(struct counter *c, const struct open_unit *u, enum ending ending);
/* The changes since a savepoint, which are aborted. */
void counter_add_rollback(struct counter *c, const struct open_unit *u, const struct savepoint *to);
