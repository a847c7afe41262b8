#include "pipeline/capture/keeper.h"

#include "base/clock.h"
#include "pipeline/ims/spool_rules.h"

/* Bounds what ticks write and sync beside a busy member, and what they add to its delay. */
#define TICK_REST_MICROS (20 * MICROS_PER_MS)

static bool tick(struct keeper *k, uint64_t awaited_clock, int64_t now_micros, struct error *err)
{
    if (awaited_clock == 0)
        return true;
    if (now_micros < k->ticked_micros + TICK_REST_MICROS) {
        k->due_micros = k->ticked_micros + TICK_REST_MICROS;
        return true;
    }
    k->ticked_micros = now_micros;
    k->due_micros = now_micros + TICK_REST_MICROS; /* In case the lock is taken. */
    return spool_tick(&k->spool, awaited_clock, err);
}

void keeper_make_round(struct keeper *k, uint64_t awaited_clock)
{
    struct error err = {.kind = ERROR_NONE};

    k->due_micros = NO_DEADLINE;
    for (size_t i = 0; k->spool.folder == NULL && i < k->source->path_count; i++)
        if (spool_exists(k->source->paths[i]))
            k->spool.folder = k->source->paths[i];
    if (k->spool.folder == NULL)
        return;

    const int64_t now_micros = clock_steady_micros();
    if (!spool_settle(&k->spool, &k->unsettled_lsn, &err) ||
        !tick(k, awaited_clock, now_micros, &err)) {
        if (k->error.kind == ERROR_NONE)
            report_warning(where_file(err.place), "%s. The server needs to write to a spool. %s",
                           err.cause, err.hint);
        k->due_micros = NO_DEADLINE;
    } else if (k->unsettled_lsn != 0) { /* Nothing would announce that writer's death. */
        k->due_micros = MIN(k->due_micros, now_micros + TICK_REST_MICROS);
    }
    k->error = err;
}

bool keeper_has_settled(struct keeper *k)
{
    const uint64_t before = k->unsettled_lsn;

    /* Every writer recovers before it moves the mark. */
    keeper_make_round(k, 0);
    return k->unsettled_lsn == 0 || (before != 0 && k->unsettled_lsn > before);
}
