/* open_units.h - the units of recovery that are open in one member's log, by token and by age.
 *
 * Ownership: a closed unit is kept, with its memory, for the next that opens.
 */
#pragma once

#include "pipeline/capture/store.h"
#include "pipeline/capture/trail.h"
#include "pipeline/ims/call.h"

#define OPEN_UNITS_MAX 1000000

/* What makes a unit a hole if it commits. */
enum flaw {
    FLAW_NONE,
    FLAW_ERROR_LOG,
    FLAW_LOST_PIECE,
    FLAW_UNREADABLE,
    FLAW_UNKNOWN_SAVEPOINT,
};

/* How far a unit has come: what a SETS keeps and a ROLS brings back. */
struct unit_state {
    uint64_t change_count;
    enum flaw flaw;
    uint64_t flaw_lsn;
};

struct savepoint {
    uint32_t token;
    uint64_t bytes;
    struct unit_state state;
};

struct open_unit {
    uint8_t token[TOKEN_BYTES];
    uint64_t hash;
    struct open_unit *next; /* In its bucket, or among the spares. */
    TAILQ_ENTRY(open_unit) by_age;
    bool is_partial; /* Its first call was not seen. */
    struct log_point begin;
    struct unit_state state;
    bool has_calls;
    bool inside_call;
    bool is_prepared;
    bool outlived_run;
    struct holding changes;
    LIST(struct savepoint) savepoints;
    struct call_pieces pieces;
    uint64_t call_stck; /* Of the first piece. */
};

struct open_units {
    struct open_unit **buckets;
    unsigned shift; /* From a hash to a bucket. */
    size_t count;
    TAILQ_HEAD(, open_unit) by_age;
    struct open_unit *spares;
    struct store *store;
};

void open_units_init(struct open_units *all, struct store *store);
void open_units_destroy(struct open_units *all);
COLD void open_units_add_spare(struct open_units *all);

/* Its high bits are the good ones. */
static inline uint64_t token_hash(const uint8_t *token)
{
    uint64_t halves[2];

    memcpy(halves, token, sizeof halves);
    return (halves[0] ^ halves[1] ^ halves[1] >> 32) * 0x9E3779B97F4A7C15;
}

/* The link to the unit with this token, which is NULL if there is none. */
static inline struct open_unit **open_units_link(const struct open_units *all, const uint8_t *token)
{
    struct open_unit **link = &all->buckets[token_hash(token) >> all->shift];

    while (*link != NULL && memcmp((*link)->token, token, TOKEN_BYTES) != 0)
        link = &(*link)->next;
    return link;
}

static inline struct open_unit *open_units_oldest(const struct open_units *all)
{
    return TAILQ_FIRST(&all->by_age);
}

/* No unit with this token is open. The caller sets `begin`. */
static inline struct open_unit *open_units_add(struct open_units *all, const uint8_t *token)
{
    if (UNLIKELY(all->spares == NULL))
        open_units_add_spare(all);

    struct open_unit *const u = all->spares;
    u->hash = token_hash(token);

    struct open_unit **const bucket = &all->buckets[u->hash >> all->shift];
    all->spares = u->next;
    memcpy(u->token, token, TOKEN_BYTES);
    u->next = *bucket;
    *bucket = u;
    TAILQ_INSERT_TAIL(&all->by_age, u, by_age);
    all->count++;

    u->state = (struct unit_state){0};
    u->has_calls = u->inside_call = u->is_partial = false;
    u->is_prepared = u->outlived_run = false;
    u->savepoints.count = 0;
    return u;
}

static inline void open_units_remove(struct open_units *all, struct open_unit *u)
{
    struct open_unit **link = &all->buckets[u->hash >> all->shift];

    while (*link != u)
        link = &(*link)->next;
    *link = u->next;
    TAILQ_REMOVE(&all->by_age, u, by_age);
    all->count--;
    holding_clear(all->store, &u->changes);
    u->next = all->spares;
    all->spares = u;
}
