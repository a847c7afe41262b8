/* roll.h - a small table in the state folder, of what capture decided about one source.
 *
 * Output is a pure function of the logs, but not of when they arrive. Whatever depends on that is
 * written to a roll before it has any effect, and every later reading goes by the roll.
 *
 * A row is a struct of uint64_t alone. Its first is an ordered clock, by which it is forgotten.
 *
 * Threads: a roll belongs to one thread. Only the capture that leads stores it, atomically, so
 *          others may load it at any time.
 */
#pragma once

#include "pipeline/capture/capture.h"

#define ROLL_ROWS_KEPT 8192 /* However old they are. */
#define ROLL_ANY_ROWS 0 /* As the size of a row, for a roll that is opened only to be checked. */

/* Zero is closed. */
struct roll {
    char *path; /* NULL for a source with no state: the rows are then only in memory. */
    size_t row_bytes;
    struct buffer rows;
    uint64_t forgotten_clock; /* Rows up to this one may have been dropped. */
};

/* Whether it is the capture that meets logs first, and not one that reads them again. */
static inline bool capture_leads(const struct capture_conf *conf)
{
    return conf->follow && conf->end == NULL;
}

/* One that was never stored is empty. Close it either way. */
MUST_USE bool roll_open(struct roll *r, const struct source_conf *source, const char *kind,
                        size_t row_bytes, struct error *err);
void roll_close(struct roll *r);
MUST_USE bool roll_store(const struct roll *r, struct error *err);

static inline size_t roll_count(const struct roll *r)
{
    return r->rows.size > 0 ? r->rows.size / r->row_bytes : 0;
}

/* Valid until a row is added or removed. */
static inline void *roll_row(const struct roll *r, size_t n)
{
    return r->rows.data + n * r->row_bytes;
}

static inline void roll_add(struct roll *r, const void *row)
{
    buffer_add(&r->rows, span_of(row, r->row_bytes));
}

static inline void roll_cut(struct roll *r, size_t count)
{
    r->rows.size = count * r->row_bytes;
}

/* For rows in the order of their clocks: how many have one up to this. */
size_t roll_count_through(const struct roll *r, uint64_t clock);
/* Once there are twice as many as are kept, drops the old rows from before the clock. */
void roll_forget(struct roll *r, uint64_t before_clock);
