#include "pipeline/engine/reload.h"

const struct reload *reload_next(const struct reloads *all, const struct reload_progress *p)
{
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].number > p->number ||
            (all->items[i].number == p->number && p->phase != RELOAD_OVER))
            return &all->items[i];
    return NULL;
}

bool reload_end_if_replaced(const struct reloads *all, struct reload_progress *p)
{
    const struct reload *const next = reload_next(all, p);

    if (p->phase == RELOAD_OVER || (next != NULL && next->number == p->number))
        return false;
    *p = (struct reload_progress){.number = p->number};
    return true;
}

void reload_begin(struct reload_progress *p, const struct reload *r, struct position anchor)
{
    *p = (struct reload_progress){.number = r->number, .phase = RELOAD_ROWS, .placed = anchor};
}

void reload_end_phase(struct reload_progress *p, const struct reload *r, const struct restart *logs)
{
    if (p->phase == RELOAD_CHANGES || position_compare(&r->cutoff.after, &logs->released) >= 0) {
        *p = (struct reload_progress){.number = p->number};
        return;
    }
    p->phase = RELOAD_CHANGES;
    p->done = r->cutoff.after;
    /* That may lie inside a unit, whose rest needs a fraction of its own. */
    p->placed.fraction += p->placed.fraction < UINT32_MAX;
}

const struct sieve *reload_sieve(const struct reloads *all, const struct reload_progress *p,
                                 struct sieve *room)
{
    *room = p->phase != RELOAD_OVER ? (struct sieve){&reload_next(all, p)->cutoff, 1, true}
                                    : (struct sieve){all->cutoffs, all->count, false};
    return room->count > 0 ? room : NULL;
}

bool reload_place(struct reload_placer *placer, struct block *b, struct error *err)
{
    for (size_t at = 0; at < b->size_bytes;) {
        struct unit *const u = (void *)(b->entries + at);
        const int order = position_compare_units(&u->first, &placer->unit);

        if (order > 0 && placer->placed.fraction == UINT32_MAX)
            return error_set(err, ERROR_INPUT, NOWHERE, "Add a new engine for the load.",
                             "the reload is over the limit of 4,294,967,295 roots and units");
        if (order > 0) {
            placer->unit = u->first;
            placer->placed.fraction++;
        }
        placer->placed.index = u->first.index;
        u->first = order >= 0 ? placer->placed : (struct position){0};
        u->flags |= UNIT_RELOADED;
        at += u->size_bytes;
    }
    return true;
}

struct position reload_done(const struct reload_progress *p)
{
    struct position done = p->placed;

    done.index = p->done.index;
    return done;
}

bool reload_end_block(struct reload_progress *p, const struct block *b)
{
    if (p->phase == RELOAD_CHANGES &&
        position_compare(&b->restart.released, &p->restart.released) >= 0)
        p->restart = b->restart;
    if (b->size_bytes == 0 || position_compare(&b->restart.released, &p->done) <= 0)
        return false;
    p->done = b->restart.released;
    for (const struct unit *u = block_first_unit(b); u != block_end(b); u = unit_next(u))
        p->placed.fraction = MAX(p->placed.fraction, u->first.fraction);
    return true;
}
