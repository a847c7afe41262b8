#include "pipeline/capture/probe.h"

#include "pipeline/capture/preview.h"
#include "pipeline/capture/reader.h"

#include <stdlib.h>

struct probe {
    const struct skip *wanted;
    struct finding *found;
    struct reader *reader;
    const struct tracker *tracker; /* That stopped. */
    /* For the calls that the tracker does not decode, of the latest unit with the wanted token. */
    struct log_mark unit_begin;
    struct call_reader calls;
    struct call_pieces pieces;
    bool is_spoilt; /* The call at hand. */
};

static void add_loss(struct finding *f, struct ims_name database, struct ims_name segment)
{
    struct loss *loss = f->losses.items;
    size_t left = f->losses.count;

    for (; left > 0; left--, loss++)
        if (ims_name_equal(loss->database, database) && ims_name_equal(loss->segment, segment))
            break;
    if (left == 0)
        *(loss = LIST_ADD(&f->losses)) = (struct loss){database, segment};
    loss->changes++;
}

/* A token can come again. */
static void attend_to(struct probe *p, const struct open_unit *u)
{
    if (log_mark_compare(u->begin.mark, p->unit_begin) == 0)
        return;
    p->unit_begin = u->begin.mark;
    p->found->losses.count = p->found->unreadable_calls = 0;
    p->is_spoilt = true;
}

static void witness_call(void *context, const struct open_unit *u, struct span record)
{
    struct probe *const p = context;
    const uint8_t flags = record.data[CALL_FLAGS_AT];
    struct span elements;

    if (p->wanted->kind != SKIP_UNIT || memcmp(u->token, p->wanted->token, TOKEN_BYTES) != 0)
        return;
    attend_to(p, u);
    if (flags & CALL_FIRST_RECORD) {
        p->pieces.elements.size = p->pieces.whole_bytes = 0;
        p->is_spoilt = false;
    }
    p->is_spoilt = p->is_spoilt || call_find_elements(&p->calls, record, &elements) != NULL ||
                   call_join(&p->pieces, elements) != NULL;
    if (!(flags & CALL_LAST_RECORD))
        return;
    if (p->is_spoilt || call_decode(&p->calls, buffer_span(&p->pieces.elements)) != NULL)
        p->found->unreadable_calls++;
    else
        for (size_t i = 0; i < p->calls.changes.count; i++)
            add_loss(p->found, p->calls.changes.items[i].database,
                     p->calls.changes.items[i].segment);
    p->is_spoilt = true;
}

static bool add_unit(struct probe *p, const struct open_unit *u, struct error *err)
{
    p->found->units += u->has_calls;
    if (p->found->oldest_stck == 0)
        p->found->oldest_stck = u->begin.mark.stck;
    for (size_t i = 0; i < holding_chunk_count(&u->changes); i++) {
        struct span chunk;

        if (!holding_read(&p->reader->store, &u->changes, i, &chunk, err))
            return false;
        for (size_t at = 0; at < chunk.size; at += change_ahead(chunk, at)->size_bytes)
            add_loss(p->found, change_ahead(chunk, at)->database, change_ahead(chunk, at)->segment);
    }
    return true;
}

static bool judge_gap(struct probe *p, struct error *err)
{
    const struct skip *const gap = &p->tracker->trail->gap;
    const struct open_unit *u;

    p->found->skip = *gap;
    p->found->found = gap->at.clock != 0 && gap->first_lsn == p->wanted->first_lsn &&
                      gap->at.lsn == p->wanted->at.lsn;
    TAILQ_FOREACH (u, &p->tracker->open.by_age, by_age)
        if (!add_unit(p, u, err))
            return false;
    return true;
}

static bool judge_unit(struct probe *p, enum trail_step step, struct error *err)
{
    const struct tracker *const t = p->tracker;
    const struct open_unit *const u = *open_units_link(&t->open, p->wanted->token);
    struct finding *const f = p->found;

    f->is_open = step == TRAIL_DRY && u != NULL;
    f->skip = f->is_open ? tracker_skip_here(t, u->token) : t->stopper;
    f->found = f->skip.at.clock != 0 && memcmp(f->skip.token, p->wanted->token, TOKEN_BYTES) == 0;
    f->lacks_beginning = tracker_has_hole(t) || (u != NULL && u->is_partial);
    if (tracker_has_hole(t) || u == NULL)
        return true;
    attend_to(p, u);
    f->unreadable_calls += u->state.flaw == FLAW_UNREADABLE && !f->is_open;
    return add_unit(p, u, err);
}

static enum trail_step read_jobs(struct reader *r, struct error *err)
{
    const struct records *records;
    enum trail_step step = TRAIL_BREATH;

    if (!jobs_begin_round(r->jobs, (struct pace){.clock = UINT64_MAX}, err))
        return TRAIL_FAILED;
    while (step == TRAIL_BREATH)
        step = jobs_read(r->jobs, &records, err);
    if (step == TRAIL_DRY)
        *err = r->trail.obstacle;
    return step;
}

static enum trail_step read_all(struct reader *r, struct error *err)
{
    enum trail_step step;

    if (r->jobs != NULL)
        return read_jobs(r, err);
    if (!catalog_refresh(&r->trail.catalog, err) || !trail_recall(&r->trail, false, err) ||
        (r->packer.restart.begin.clock != 0 && !trail_resume(&r->trail, &r->packer.restart, err)))
        return TRAIL_FAILED;
    do
        step = tracker_read(&r->tracker, err);
    while (step == TRAIL_BREATH && !tracker_has_hole(&r->tracker));
    if (tracker_has_hole(&r->tracker))
        *err = r->tracker.partial_hole;
    else if (step == TRAIL_DRY)
        *err = r->trail.obstacle;
    return step;
}

bool capture_probe(const struct capture_conf *conf, size_t source, const struct skip *wanted,
                   struct finding *found, struct error *err)
{
    struct budget budget = {.limit_bytes = conf->memory_bytes, .store_count = 1};
    struct stream *const stream = stream_create(&STREAM_PRIVATE, err);

    free(found->losses.items);
    *found = (struct finding){0};
    if (stream == NULL)
        return false;

    struct probe p = {wanted, found, reader_create(conf, source, NULL, NULL, stream, &budget)};
    p.reader->counter.totals = NULL;
    p.reader->tracker.witness = witness_call;
    p.reader->tracker.witness_context = &p;

    const enum trail_step step = read_all(p.reader, &found->obstacle);
    p.tracker = p.reader->jobs != NULL ? jobs_foremost(p.reader->jobs) : &p.reader->tracker;

    const struct error *const denial = catalog_denial(&p.reader->trail.catalog);
    if (denial != NULL) {
        found->obstacle = *denial;
        error_hint(&found->obstacle,
                   "Nothing can be skipped while this file might fill the hole. %s", denial->hint);
    }
    if (found->obstacle.kind == ERROR_SYSTEM)
        *err = found->obstacle;

    const bool ok = found->obstacle.kind != ERROR_SYSTEM &&
                    (wanted->kind == SKIP_GAP ? judge_gap(&p, err) : judge_unit(&p, step, err));
    call_reader_free(&p.calls);
    buffer_free(&p.pieces.elements);
    reader_destroy(p.reader);
    stream_destroy(stream);
    return ok;
}
