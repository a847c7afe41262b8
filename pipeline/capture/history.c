#include "pipeline/capture/history.h"

#include "base/clock.h"

#include <stdlib.h>

#define STRETCHES_MAX 4096

void history_rest(struct history *h)
{
    records_close(&h->witness);
    h->witness_id = (struct log_id){0};
}

void history_destroy(struct history *h)
{
    history_rest(h);
    free(h->stretches.items);
}

void history_start_stretch(struct history *h, const struct stretch *s)
{
    if (h->stretches.count == STRETCHES_MAX) {
        struct stretch *const all = h->stretches.items;
        const size_t half = STRETCHES_MAX / 2;

        h->forgotten_clock = all[half - 1].newest_clock;
        memcpy(all, all + half, half * sizeof *all);
        h->stretches.count = half;
        history_rest(h);
    }

    struct stretch *const added = LIST_ADD(&h->stretches);
    *added = *s;
    if (h->stretches.count > 1 && added[-1].last.lsn < s->first.lsn)
        added->lower_count = added[-1].lower_count + 1;
}

void history_extend(struct history *h, struct log_id last, uint64_t clock)
{
    struct stretch *const s = &h->stretches.items[h->stretches.count - 1];

    s->last = last;
    s->newest_clock = clock;
}

/* Closes the witness where its file no longer has what was read from it. */
static bool step_witness(struct history *h, struct error *err)
{
    struct span record;
    struct error why = {.kind = ERROR_NONE};

    if (records_next(&h->witness, &record, &why) == RECORD_READY) {
        h->witness_id = log_record_id(record);
        return true;
    }
    history_rest(h);
    if (why.kind == ERROR_SYSTEM)
        *err = why;
    return why.kind != ERROR_SYSTEM;
}

static bool call_witness(struct history *h, struct catalog *catalog, size_t stretch,
                         struct error *err)
{
    const struct stretch *const s = &h->stretches.items[stretch];
    struct log_file *const f = catalog_find(catalog, s->file);

    history_rest(h);
    h->witness_stretch = stretch;
    if (f == NULL || f->pipe != NULL)
        return true;
    if (!catalog_open(catalog, f, s->place, &h->witness, err) ||
        (file_is_open(&h->witness.file) && !step_witness(h, err)))
        return false;
    if (!log_id_equal(h->witness_id, s->first))
        history_rest(h);
    return true;
}

/* For an LSN strictly inside the stretch. */
static bool ask_witness(struct history *h, struct catalog *catalog, size_t stretch,
                        struct log_id id, bool *seen, struct error *err)
{
    const struct stretch *const s = &h->stretches.items[stretch];

    if ((h->witness_stretch != stretch || h->witness_id.lsn == 0 || h->witness_id.lsn > id.lsn) &&
        !call_witness(h, catalog, stretch, err))
        return false;
    while (file_is_open(&h->witness.file) && h->witness_id.lsn < id.lsn)
        if (!step_witness(h, err))
            return false;

    if (file_is_open(&h->witness.file)) {
        *seen = log_id_equal(h->witness_id, id);
    } else {
        /* The clock may have stepped back inside it, but surely not by a whole stretch. */
        const uint64_t oldest = MIN(stck_to_ordered(s->first.stck), stck_to_ordered(s->last.stck));

        *seen = stck_to_ordered(id.stck) >= oldest - MIN(oldest, s->newest_clock - oldest);
        h->witness_id = id;
    }
    return true;
}

bool history_has(struct history *h, struct catalog *catalog, struct log_id id, bool *seen,
                 struct error *err)
{
    const uint64_t clock = stck_to_ordered(id.stck);

    *seen = false;
    for (size_t i = h->stretches.count; i-- > 0 && !*seen;) {
        const struct stretch *const s = &h->stretches.items[i];

        if (clock > s->newest_clock)
            break;
        if (id.lsn > s->last.lsn) /* As is every waiting file, after a clock was set back. */
            i -= MIN(i, s->lower_count);
        else if (id.lsn <= s->first.lsn || id.lsn == s->last.lsn)
            *seen = log_id_equal(id, s->first) || log_id_equal(id, s->last);
        else if (!ask_witness(h, catalog, i, id, seen, err))
            return false;
    }
    return true;
}
