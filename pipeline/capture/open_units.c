#include "pipeline/capture/open_units.h"

#include <stdlib.h>

#define HASH_BITS 64
#define BUCKET_BITS_LEAST 10

static size_t bucket_count(const struct open_units *all)
{
    return (size_t)1 << (HASH_BITS - all->shift);
}

void open_units_init(struct open_units *all, struct store *store)
{
    *all = (struct open_units){.shift = HASH_BITS - BUCKET_BITS_LEAST, .store = store};
    all->buckets = NEW_ARRAY(struct open_unit *, bucket_count(all));
    TAILQ_INIT(&all->by_age);
}

void open_units_destroy(struct open_units *all)
{
    struct open_unit *u;

    TAILQ_FOREACH (u, &all->by_age, by_age) {
        u->next = all->spares;
        all->spares = u;
    }
    while ((u = all->spares) != NULL) {
        all->spares = u->next;
        holding_free(all->store, &u->changes);
        buffer_free(&u->pieces.elements);
        free(u->savepoints.items);
        free(u);
    }
    free(all->buckets);
}

/* With no spares the count is at its highest yet, so this is also when the table may be full. */
void open_units_add_spare(struct open_units *all)
{
    struct open_unit *u;

    all->spares = NEW(struct open_unit);
    if (2 * all->count < bucket_count(all))
        return;
    all->shift--;
    free(all->buckets);
    all->buckets = NEW_ARRAY(struct open_unit *, bucket_count(all));
    TAILQ_FOREACH (u, &all->by_age, by_age) {
        u->next = NULL;
        *open_units_link(all, u->token) = u;
    }
}
