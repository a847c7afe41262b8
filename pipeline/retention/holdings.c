#include "pipeline/retention/holdings.h"

#include "pipeline/engine/checkpoint.h"
#include "pipeline/receiver/retained.h"

/* Leaves `after` as it is if there is none. A damaged one is left for a replay to complain of. */
static void find_oldest(const char *folder, struct position *after)
{
    enum retained_result result = RETAINED_END;
    path_list paths = {0};
    struct error ignored;

    if (retained_list(folder, &paths, &ignored)) {
        for (size_t i = 0; i < paths.count && result != RETAINED_FOUND; i++) {
            struct retained_file f;

            if ((result = retained_open(&f, paths.items[i], &ignored)) == RETAINED_FOUND)
                *after = f.head.after;
            retained_close(&f);
        }
    }
    path_list_free(&paths);
}

bool holdings_load(const struct retention_conf *conf, struct holdings *h, struct error *err)
{
    struct checkpoint c = {0};
    const bool ok = checkpoint_load(conf->state_folder, RETENTION_IDENTITY, &c, err);

    *h = (struct holdings){0};
    if (ok && c.loaded) {
        *h = (struct holdings){true, c.done, c.done, c.restart};
        find_oldest(conf->receiver_folder, &h->after);
        if (position_compare(&h->after, &c.newest) < 0)
            h->after = c.newest;
    }
    checkpoint_free(&c);
    return ok;
}

bool holdings_lapse(const struct retention_conf *conf, struct error *err)
{
    struct checkpoint_store store = {0};
    struct checkpoint c = {0};

    if (path_kind(conf->state_folder) == PATH_MISSING)
        return true;

    bool ok = checkpoint_store_open(&store, conf->state_folder, RETENTION_IDENTITY, &c, err);
    if (ok && c.loaded) {
        c.loaded = false;
        ok = checkpoint_store_write(&store, &c, err);
    }
    checkpoint_store_close(&store);
    checkpoint_free(&c);
    return ok;
}

struct position holdings_need(const struct position *from, const struct restart *restart)
{
    return position_compare(from, &restart->released) > 0 ? *from : restart->released;
}

bool holdings_serve(const struct holdings *h, const struct position *need,
                    const struct position *newest, const struct position *limit)
{
    if (!h->in_force)
        return false;
    if (!position_is_zero(need) || position_is_zero(&h->after))
        return position_compare(need, &h->after) >= 0;
    return position_compare(position_is_zero(newest) ? limit : newest, &h->after) > 0;
}
