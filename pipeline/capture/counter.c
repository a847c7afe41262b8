#include "pipeline/capture/counter.h"

#include <stdio.h>
#include <stdlib.h>

#define NAMES_BYTES (2 * sizeof(struct ims_name))

static_assert(offsetof(struct change, segment) - offsetof(struct change, database) ==
                      sizeof(struct ims_name) &&
                  offsetof(struct segment_totals, segment) == sizeof(struct ims_name),
              "the two names are compared as one");

static const uint8_t no_names[NAMES_BYTES];

static void index_row(struct counter *c, size_t row)
{
    uint16_t *const number = ARENA_NEW(&c->numbers, uint16_t);

    *number = (uint16_t)row;
    *map_slot(&c->rows, span_of(&c->running.segments.items[row], NAMES_BYTES)) = number;
}

/* Row 0 has no name, and takes the changes for which no other can be had. */
COLD static uint16_t find_row(struct counter *c, const uint8_t *names)
{
    const uint16_t *const known = map_get(&c->rows, span_of(names, NAMES_BYTES));
    const size_t row = c->running.segments.count;

    if (known != NULL || row == TOTALS_SEGMENTS_MAX)
        return known != NULL ? *known : 0;
    *LIST_ADD(&c->running.segments) = (struct segment_totals){0};
    memcpy(&c->running.segments.items[row], names, NAMES_BYTES);
    index_row(c, row);
    return (uint16_t)row;
}

void counter_init(struct counter *c, const struct trail *trail, struct store *store)
{
    *c = (struct counter){.totals = trail->conf->totals, .trail = trail, .store = store};
    if (c->totals == NULL)
        return;
    totals_resume(c->totals, &trail->source->name, &c->running);
    c->resumed = c->running.counted;
    c->running.clock_ahead_micros = trail->conf->clock_ahead_micros;
    for (size_t row = 0; row < c->running.segments.count; row++)
        index_row(c, row);
    find_row(c, no_names);
}

void counter_destroy(struct counter *c)
{
    free(c->running.segments.items);
    map_free(&c->rows);
    arena_free(&c->numbers);
}

static void post_up_to(struct counter *c, struct log_mark last)
{
    struct running_totals *const r = &c->running;

    if ((c->filer == NULL || c->filer == c->trail) && r->file.first.clock != 0 && last.stck != 0 &&
        log_mark_compare(last, r->file.last) > 0) {
        r->file.last = last;
        r->serial++;
    }
    totals_post(c->totals, &c->trail->source->name, r);
}

void counter_post(struct counter *c)
{
    if (c->totals != NULL)
        post_up_to(c, c->trail->mark);
}

void counter_close(struct counter *c)
{
    counter_post(c);
    c->totals = NULL;
}

void counter_note_file(struct counter *c, struct log_mark previous)
{
    const struct log_file *const f = c->trail->file;
    const struct log_mark mark = c->trail->mark;
    struct file_totals *const latest = &c->running.file;

    if (c->totals == NULL || log_mark_compare(mark, latest->last) <= 0 ||
        (f->first.stck == latest->file_stck && f->first.lsn == latest->file_lsn))
        return;
    post_up_to(c, previous);
    c->filer = c->trail;
    *latest = (struct file_totals){
        .file_lsn = f->first.lsn, .file_stck = f->first.stck, .first = mark, .last = mark};
    snprintf(latest->name, sizeof latest->name, "%s", path_base(f->path));
    c->running.serial++;
}

bool counter_admit_skip(struct counter *c, size_t skip)
{
    const bool is_new = c->totals != NULL && skip >= c->running.skip_count;

    c->running.skip_count = MAX(c->running.skip_count, skip + 1);
    return is_new || counter_is_due(c);
}

/* Gives their number. */
ALWAYS_INLINE uint64_t count_by_segment(struct counter *c, struct span changes, enum ending ending)
{
    uint64_t count = 0;

    for (size_t at = 0; at < changes.size; count++) {
        const struct change *const change = (const void *)(changes.data + at);
        const uint8_t *const names = changes.data + at + offsetof(struct change, database);
        uint16_t *const row = &c->recent_rows[token_hash(names) >> (64 - COUNTER_RECENT_BITS)];

        if (UNLIKELY(memcmp(&c->running.segments.items[*row], names, NAMES_BYTES) != 0))
            *row = find_row(c, names);
        c->running.segments.items[*row].changes[ending]++;
        at += change->size_bytes;
    }
    return count;
}

/* A spill that does not read back is a fault only for a unit that commits, and is reported then. */
COLD static void count_chunks(struct counter *c, const struct holding *h, uint64_t from_byte,
                              uint64_t count, enum ending ending)
{
    for (size_t i = 0; i < holding_chunk_count(h); i++) {
        const size_t size = i < h->chunks.count ? h->chunks.items[i].changes.size : h->tail.size;
        struct error ignored;
        struct span chunk;

        if (from_byte < size && holding_read(c->store, h, i, &chunk, &ignored))
            count -= count_by_segment(c, span_from(chunk, (size_t)from_byte), ending);
        from_byte -= MIN(from_byte, (uint64_t)size);
    }
    c->running.segments.items[0].changes[ending] += count;
}

ALWAYS_INLINE void count_changes(struct counter *c, const struct holding *h, uint64_t from_byte,
                                 uint64_t count, enum ending ending)
{
    struct running_totals *const r = &c->running;
    const struct log_mark *const mark = &c->trail->mark;

    if (LIKELY(h->chunks.count == 0))
        count_by_segment(c, span_from(buffer_span(&h->tail), (size_t)from_byte), ending);
    else
        count_chunks(c, h, from_byte, count, ending);
    r->file.changes[ending] += count;
    r->serial++;
    if (LIKELY(log_mark_compare(*mark, r->counted) > 0))
        r->counted = (struct log_mark){mark->clock, mark->lsn};
}

void counter_add_unit(struct counter *c, const struct open_unit *u, enum ending ending)
{
    struct running_totals *const r = &c->running;

    count_changes(c, &u->changes, 0, u->state.change_count, ending);
    r->file.units[ending]++;
    if (ending != ENDING_COMMITTED)
        return;
    r->newest_commit_clock = r->counted.clock;
    if (UNLIKELY(r->oldest_commit_clock == 0))
        r->oldest_commit_clock = r->counted.clock;
}

void counter_add_rollback(struct counter *c, const struct open_unit *u, const struct savepoint *to)
{
    count_changes(c, &u->changes, to->bytes, u->state.change_count - to->state.change_count,
                  ENDING_ABORTED);
}
