#include "pipeline/retention/holdings.h"

#include "pipeline/engine/checkpoint.h"
#include "pipeline/receiver/retained.h"

#include <errno.h>

/* To pass over a file that is there would make a new engine start late, without a word. */
static bool can_pass_over(const struct error *why, struct error *err)
{
    if (why->system_code == ENOENT)
        return true;
    *err = *why;
    return false;
}

/* Leaves `after` as it is if there is none. */
static bool find_oldest(const char *folder, struct position *after, struct error *err)
{
    enum retained_result result = RETAINED_END;
    path_list paths = {0};
    struct error why;
    bool ok = retained_list(folder, &paths, &why) || can_pass_over(&why, err);

    for (size_t i = 0; ok && i < paths.count && result != RETAINED_FOUND; i++) {
        struct retained_file f;

        if ((result = retained_open(&f, paths.items[i], &why)) == RETAINED_FOUND)
            *after = f.head.after;
        ok = result != RETAINED_FAILED || can_pass_over(&why, err);
        retained_close(&f);
    }
    path_list_free(&paths);
    return ok;
}

bool holdings_load(const struct retention_conf *conf, struct holdings *h, struct error *err)
{
    struct checkpoint c = {0};
    bool ok = checkpoint_load(conf->state_folder, RETENTION_IDENTITY, &c, err);

    *h = (struct holdings){0};
    if (ok && c.loaded) {
        *h = (struct holdings){true, c.done, c.done, c.restart};
        ok = find_oldest(conf->receiver_folder, &h->after, err);
        h->after = position_later(h->after, c.newest);
    }
    if (!ok)
        *h = (struct holdings){0};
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
    return position_later(*from, restart->released);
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
