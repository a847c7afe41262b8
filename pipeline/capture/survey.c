#include "pipeline/capture/survey.h"

#include <inttypes.h>
#include <stdlib.h>

#define FORERUNNERS_MAX 8            /* Files tried as the one before another. */
#define HINT_REACH_BYTES (256 * KIB) /* A hint may name a block, and none is larger. */
#define TAIL_BYTES (UINT16_MAX + 1)
#define TAIL_BYTES_USUAL (4 * KIB)

/* What reading through a file showed. */
struct passage {
    bool found;
    struct record_place place; /* Of the record that was sought. */
    struct log_id last;        /* Before that one, or in the file. */
    uint64_t newest_clock;
    bool ends_run;  /* It ends with a closing record, or has a cold start in it. */
    bool opens_run; /* It begins with the record that IMS writes first at a cold start. */
    bool has_cold_start;
    bool is_cut;
    uint64_t run_clock; /* Of the record after the last cold start. */
};

/* A reading of a file, as far as its trail would go. Damage ends it too: that is for the trail to
 * report, in its turn. */
struct walk {
    struct catalog *catalog;
    struct log_file *file;
    struct records records;
    struct log_id last;
    bool is_after_padding;
    bool is_cut;
    struct error why;
};

/* A pipe, and a file that has gone, have no records. */
static bool walk_from(struct walk *w, struct catalog *c, struct log_file *f, uint64_t start,
                      struct error *err)
{
    *w = (struct walk){c, f};
    return f->pipe != NULL ||
           catalog_open(c, f, (struct record_place){start, start, start}, &w->records, err);
}

static bool walk_on(struct walk *w, struct span *record)
{
    struct records *const r = &w->records;
    const enum record_result result =
        file_is_open(&r->file) ? records_next(r, record, &w->why) : RECORD_NONE;

    w->is_cut = result > RECORD_NONE;
    if (result != RECORD_READY ||
        !catalog_is_unwritten(w->catalog, r, w->last, *record, &w->is_cut, &w->why) || w->is_cut)
        return false;

    if (records_start_block(r, *record, w->is_after_padding) &&
        log_file_is_left_over(w->file, r, w->last, *record))
        return false;
    w->last = log_record_id(*record);
    w->is_after_padding = record->data[LOG_CODE_AT] == LOG_PADDING;
    return true;
}

static bool walk_end(struct walk *w, struct error *err)
{
    records_close(&w->records);
    if (w->why.kind == ERROR_SYSTEM)
        *err = w->why;
    return w->why.kind != ERROR_SYSTEM;
}

/* Reads from `start` until the record is found, or to `end_offset`. */
static bool pass_through(struct catalog *c, struct log_file *f, uint64_t start, uint64_t end_offset,
                         struct log_id sought, struct passage *p, struct error *err)
{
    struct walk w;
    struct span record;

    *p = (struct passage){0};
    if (!walk_from(&w, c, f, start, err))
        return false;
    while (walk_on(&w, &record)) {
        const struct log_id id = w.last;
        const uint8_t code = record.data[LOG_CODE_AT];

        p->place = records_place(&w.records);
        p->place.offset -= record.size;
        p->found = log_id_equal(id, sought);
        p->opens_run |= log_id_is_zero(p->last) && log_id_starts_run(id) && code == LOG_ACCOUNTING;
        if (id.lsn <= p->last.lsn && !log_id_is_zero(p->last)) {
            p->has_cold_start = true;
            p->run_clock = log_id_clock(id);
        }
        if (p->found || p->place.offset >= end_offset)
            break;
        p->last = id;
        p->newest_clock = MAX(p->newest_clock, log_id_clock(id));
        p->ends_run =
            p->has_cold_start || code == LOG_ACCOUNTING || (code == LOG_PADDING && p->ends_run);
    }
    p->is_cut = w.is_cut;
    return walk_end(&w, err);
}

static bool seek_in(struct catalog *c, struct log_file *f, struct log_id sought, struct passage *p,
                    struct error *err)
{
    return pass_through(c, f, 0, UINT64_MAX, sought, p, err);
}

bool survey_each(struct catalog *c, struct log_file *f,
                 bool (*visit)(void *context, struct span record), void *context, struct error *err)
{
    struct walk w;
    struct span record;

    if (!walk_from(&w, c, f, 0, err))
        return false;
    for (bool more = true; more;)
        more = walk_on(&w, &record) && visit(context, record);
    return walk_end(&w, err);
}

/* IMS starts a run at the start of an OLDS, and never uses one twice in a row. An earlier run may
 * have any LSNs, though. */
bool survey_tail(struct catalog *c, struct log_file *f, struct log_id head, struct error *err)
{
    struct walk w = {c, f};
    struct span record;

    if (!catalog_open(c, f, f->place, &w.records, err))
        return false;
    f->is_joined = log_id_starts_run(head);
    while (!f->is_joined && head.lsn < f->first.lsn && file_is_open(&w.records.file) &&
           records_next(&w.records, &record, &w.why) == RECORD_READY)
        f->is_joined = log_record_id(record).lsn + 1 == f->first.lsn;
    return walk_end(&w, err);
}

bool survey_may_be_of_run(struct catalog *c, struct log_file *f, uint64_t floor_clock, bool *may,
                          struct error *err)
{
    struct passage p;
    const bool ok = seek_in(c, f, (struct log_id){0}, &p, err);

    *may = !p.has_cold_start && (floor_clock == 0 ? !p.ends_run : p.newest_clock >= floor_clock);
    return ok;
}

/* ---- The first file ---- */

/* Of the untried files that start with a lower LSN than this one, the one where it is highest. */
static struct log_file *highest_below(struct catalog *c, const struct log_file *f,
                                      const struct log_file *const *tried, size_t tried_count)
{
    struct log_file *best = NULL;
    struct log_file *other;

    for (size_t n = 0; (other = catalog_pending(c, n)) != NULL; n++) {
        bool eligible = other->first.lsn < f->first.lsn;

        if (log_id_clock(other->first) > log_id_clock(f->first) + STEP_BACK_MAX)
            break;
        for (size_t i = 0; i < tried_count; i++)
            eligible &= other != tried[i];
        if (eligible && (best == NULL || other->first.lsn > best->first.lsn))
            best = other;
    }
    return best;
}

/* A file with lower LSNs and a later clock is of a later run, unless the clock stepped back. Then
 * it runs into this file, or ends just before it, or starts within this one's time. */
static bool find_forerunner(struct catalog *c, struct log_file *f, struct log_file **found,
                            struct passage *p, struct error *err)
{
    const struct log_file *tried[FORERUNNERS_MAX];
    struct passage own;

    for (size_t i = 0; i < FORERUNNERS_MAX && (*found = highest_below(c, f, tried, i)); i++) {
        if ((i == 0 && !seek_in(c, f, (struct log_id){0}, &own, err)) ||
            !seek_in(c, *found, f->first, p, err))
            return false;

        const bool ends_below = !log_id_is_zero(p->last) && p->last.lsn < f->first.lsn;
        if (p->found || (ends_below && !p->has_cold_start && p->last.lsn + 1 == f->first.lsn) ||
            (ends_below && !own.ends_run && log_id_clock((*found)->first) <= own.newest_clock))
            return true;
        tried[i] = *found;
    }
    *found = NULL;
    return true;
}

COLD static void refuse_order(const struct log_file *start, const struct log_file *older,
                              struct error *err)
{
    error_fill(
        err, ERROR_INPUT, where_file(start->path),
        "If IMS was cold started after the other log, give the logs from before that first, "
        "by themselves. If the clock was set back within one run, join the logs from this one "
        "to the other with cat, and give that file in their place.",
        "the order of the logs is ambiguous: this cold start is later by the clock than "
        "%s, yet by its LSNs it could lead up to that log's LSN %" PRIu64,
        older->path, older->first.lsn);
}

struct log_file *survey_first(struct catalog *c, struct error *err)
{
    struct log_file *first = catalog_pending(c, 0);
    const struct log_file *overtaken = NULL; /* By a later file, on the word of LSNs alone. */

    for (;;) {
        struct log_file *earlier;
        struct passage p;

        if (!find_forerunner(c, first, &earlier, &p, err))
            return NULL;
        if (earlier == NULL)
            return first;
        if (!p.found && log_id_clock(earlier->first) > log_id_clock(first->first))
            overtaken = first;
        if (overtaken != NULL && p.opens_run &&
            log_id_clock(earlier->first) > log_id_clock(overtaken->first)) {
            refuse_order(earlier, overtaken, err);
            return NULL;
        }
        first = earlier;
    }
}

/* ---- The file with the restart point ---- */

/* The latest first, since that is nearly always the one. A file that starts with a higher LSN can
 * have the record only after a cold start, so those come last. */
static bool locate(struct catalog *c, const struct member_restart *needed, struct resumption *found,
                   struct error *err)
{
    enum { BY_HINT, BY_LSN, BY_ANY, PASS_COUNT };
    const struct log_id sought = log_mark_id(needed->begin);
    const uint64_t hint = needed->begin_offset;
    struct passage p = {0};

    for (int pass = BY_HINT; pass < PASS_COUNT; pass++) {
        for (size_t n = c->pending.count; n-- > 0;) {
            struct log_file *const f = catalog_pending(c, n);
            const bool is_lower = f->first.lsn <= sought.lsn;

            if (log_id_clock(f->first) > needed->begin.clock ||
                (pass == BY_HINT ? hint >= f->size : is_lower != (pass == BY_LSN)))
                continue;
            if (pass == BY_HINT
                    ? !pass_through(c, f, hint, hint + HINT_REACH_BYTES, sought, &p, err)
                    : !seek_in(c, f, sought, &p, err))
                return false;
            if (p.found) {
                found->file = f;
                *LIST_ADD(&found->copies) = (struct copy){f, p.place, p.last};
                return true;
            }
        }
    }
    return true;
}

/* ---- The files before it ---- */

struct extent {
    struct log_file *file;
    struct log_id first;
    struct log_id last;
    bool has_begin;
    bool is_stranger;
    bool leads_in; /* Its records run on, through other files, into the resumption's. */
    bool leads_on; /* And the other way. */
};

/* Whether a length word in the tail reaches exactly to its end. */
static bool ends_with_record(enum framing framing, struct span tail)
{
    for (size_t size = LOG_RECORD_BYTES_MIN; size <= tail.size; size++)
        if (framing_record_bytes(framing, tail.data + tail.size - size) == size)
            return true;
    return false;
}

/* The last record, from the file's last bytes; zero if those are no whole record. */
static bool read_tail(struct catalog *c, struct log_file *f, struct log_id *last, struct error *err)
{
    struct records r;
    bool ok = catalog_open(c, f, (struct record_place){0}, &r, err);

    *last = (struct log_id){0};
    for (size_t want = TAIL_BYTES_USUAL; ok && file_is_open(&r.file) && want <= TAIL_BYTES;
         want *= 4) {
        const size_t size = (size_t)MIN((uint64_t)want, f->size);
        uint8_t *const tail = buffer_reserve(&r.window, size);
        size_t got;

        ok = records_read_at(&r, f->size - size, tail, size, &got, err);
        if (ok && got == size && ends_with_record(f->framing, span_of(tail, size))) {
            *last = log_record_id(span_of(tail, size));
            break;
        }
    }
    records_close(&r);
    return ok;
}

bool survey_last(struct catalog *c, struct log_file *f, struct log_id *last, struct error *err)
{
    struct passage p;

    *last = (struct log_id){0};
    if (f->pipe != NULL || !read_tail(c, f, last, err))
        return f->pipe != NULL;
    f->is_cut = false;
    /* Each record has at least its suffix, which bounds the LSNs that an unfiltered file spans. One
     * with an earlier clock may be left over. */
    if (last->lsn >= f->first.lsn && !log_id_is_zero(*last) &&
        log_id_clock(*last) >= log_id_clock(f->first) &&
        last->lsn - f->first.lsn <= (c->source->filtered ? UINT32_MAX : f->size))
        return true;
    if (!seek_in(c, f, (struct log_id){0}, &p, err))
        return false;
    *last = p.last;
    f->is_cut = p.is_cut;
    return true;
}

bool survey_leads_to(struct catalog *c, struct log_file *f, uint64_t lsn, uint64_t floor_clock,
                     bool *leads, struct error *err)
{
    struct log_id last = {0};
    struct log_file *next;

    if (!survey_last(c, f, &last, err))
        return false;
    for (size_t n = 0; last.lsn + 1 < lsn && (next = catalog_pending(c, n)) != NULL; n++)
        if (next->first.lsn == last.lsn + 1 && !survey_last(c, next, &last, err))
            return false;
    *leads = last.lsn + 1 == lsn && log_id_clock(last) >= floor_clock;
    return true;
}

static int compare_first_lsns(const void *a, const void *b)
{
    return compare_numbers(((const struct extent *)a)->first.lsn,
                           ((const struct extent *)b)->first.lsn);
}

/* Whether `b` takes up where `a` ends, or inside it. */
static bool links(const struct extent *a, const struct extent *b, bool filtered)
{
    if (b->first.lsn == a->last.lsn + 1)
        return true;
    if (b->first.lsn > a->last.lsn)
        return filtered && log_id_clock(b->first) >= log_id_clock(a->last);
    return log_id_clock(b->first) <= MAX(log_id_clock(a->first), log_id_clock(a->last)) &&
           log_id_clock(a->first) <= MAX(log_id_clock(b->first), log_id_clock(b->last));
}

/* The files that start by the restart point's clock, in the order of their first LSNs. */
struct extents {
    struct extent *all;
    size_t count;
    const struct extent *own; /* The resumption's. */
    struct log_mark begin;
    uint64_t run_clock;
    uint64_t horizon;
    bool run_has_start; /* The first record of the run is in one of them. */
};

/* Follows the links both ways, and gives the earliest clock that leads in. */
static uint64_t trace_run(const struct extents *x, bool filtered, bool starts_in_own)
{
    const struct extent *earliest = x->own;
    const struct extent *latest = x->own;

    for (size_t i = (size_t)(x->own - x->all); i-- > 0 && !starts_in_own;) {
        struct extent *const e = &x->all[i];
        /* After a clock was set back, a new run's first file may end at just the right LSN. */
        const bool is_later_run =
            log_id_starts_run(e->first) && log_id_clock(e->first) > x->run_clock;

        e->leads_in = !is_later_run && e->last.lsn >= e->first.lsn &&
                      e->first.lsn < earliest->first.lsn && links(e, earliest, filtered);
        earliest = e->leads_in ? e : earliest;
    }
    for (size_t i = 0; i < x->count; i++) {
        struct extent *const e = &x->all[i];

        e->leads_on = (e->last.lsn > latest->last.lsn || e->first.lsn > latest->last.lsn) &&
                      links(latest, e, filtered);
        latest = e->leads_on ? e : latest;
    }
    return log_id_clock(earliest->first);
}

/* The run may have started inside the resumption's file. Finding out takes a reading of it, which
 * is worth while only if another file starts in its time, or it plainly has a cold start. */
static bool find_run(struct catalog *c, const struct extents *x, struct resumption *found,
                     struct error *err)
{
    const uint64_t own_clock = log_id_clock(x->own->first);
    bool matters = x->own->first.lsn > x->begin.lsn;
    struct passage p = {0};

    for (size_t i = 0; i < x->count; i++)
        matters |= &x->all[i] != x->own && (log_id_clock(x->all[i].first) >= own_clock ||
                                            log_id_clock(x->all[i].last) > own_clock);
    if (matters && !seek_in(c, found->file, log_mark_id(x->begin), &p, err))
        return false;

    const uint64_t linked_clock = trace_run(x, c->source->filtered, p.has_cold_start);
    found->run.known_clock = p.has_cold_start ? p.run_clock : own_clock;
    found->run.floor_clock = p.has_cold_start ? p.run_clock : MIN(linked_clock, own_clock);
    return true;
}

/* Other copies of the record, in files that may go on further than the resumption's. */
static bool find_copies(struct catalog *c, const struct extents *x, struct resumption *found,
                        struct error *err)
{
    for (size_t i = 0; i < x->count; i++) {
        struct extent *const e = &x->all[i];
        const bool spans_lsn = e->last.lsn >= x->begin.lsn &&
                               (e->first.lsn <= x->begin.lsn || e->last.lsn < e->first.lsn);
        struct passage p;

        if (e == x->own || (!spans_lsn && log_id_clock(e->last) < stck_to_ordered(x->begin.stck)))
            continue;
        if (!seek_in(c, e->file, log_mark_id(x->begin), &p, err))
            return false;
        e->has_begin = p.found;
        if (p.found)
            *LIST_ADD(&found->copies) = (struct copy){e->file, p.place, p.last};
    }
    return true;
}

/* A file that starts another run, before the restart point by the clock because that was set back,
 * makes all later ones doubtful. */
static void find_horizon(struct extents *x, const struct run *run)
{
    x->horizon = UINT64_MAX;
    x->run_has_start = run->known_clock != log_id_clock(x->own->first);
    for (size_t i = 0; i < x->count && log_id_starts_run(x->all[i].first); i++) {
        const struct extent *const e = &x->all[i];
        const uint64_t clock = log_id_clock(e->first);

        if (clock == run->floor_clock)
            x->run_has_start = true;
        else if (clock > run->floor_clock && e != x->own && !e->leads_in && !e->has_begin)
            x->horizon = MIN(x->horizon, clock);
    }
}

/* Files that came while capture was down, or that stopped it: those from before the first record
 * ever read, and those that contradict the resumption's own. */
static bool find_strangers(struct catalog *c, const struct extents *x, struct log_mark origin,
                           struct resumption *found, struct error *err)
{
    for (size_t i = 0; i < x->count; i++) {
        struct extent *const e = &x->all[i];
        struct passage p = {.found = true};

        if (e != x->own && !e->has_begin && !c->source->filtered &&
            e->first.lsn >= x->own->first.lsn && e->first.lsn <= x->begin.lsn &&
            log_id_clock(e->first) >= found->run.known_clock &&
            log_id_clock(e->first) < x->horizon && !seek_in(c, found->file, e->first, &p, err))
            return false;
        e->is_stranger = !p.found || log_id_precedes(e->first, origin);
        if (e->is_stranger)
            *(p.found ? &found->forerunner : &found->stranger) = e->file;
    }
    return true;
}

static void find_passed(const struct extents *x, const struct member_restart *needed,
                        struct resumption *found)
{
    const uint64_t floor_clock = MIN(found->run.floor_clock, stck_to_ordered(x->begin.stck));

    for (size_t i = 0; i < x->count; i++) {
        const struct extent *const e = &x->all[i];
        const uint64_t last_clock = log_id_clock(e->last);
        const bool is_lower = e->last.lsn < x->begin.lsn;
        /* Higher LSNs at an earlier time: an earlier run, if it is sure that there was one. */
        const bool is_earlier_run =
            last_clock < floor_clock && (x->run_has_start || e->first.lsn <= x->begin.lsn ||
                                         last_clock + STEP_BACK_MAX < x->begin.clock);

        if (e == x->own || e->has_begin || e->is_stranger || log_id_is_zero(e->last) ||
            last_clock > x->begin.clock)
            continue;
        if (!(e->leads_in && is_lower) &&
            (e->leads_on || log_id_clock(e->first) >= x->horizon || !(is_lower || is_earlier_run)))
            continue;
        if (!is_lower && needed->run_clock == needed->origin.clock &&
            last_clock < needed->origin.clock)
            found->forerunner = e->file; /* No earlier run has been read. */
        else
            *LIST_ADD(&found->passed) = e->file;
    }
}

bool survey_resumption(struct catalog *c, const struct member_restart *needed, uint64_t run_clock,
                       struct resumption *found, struct error *err)
{
    struct extents x = {NEW_ARRAY(struct extent, c->pending.count), .begin = needed->begin,
                        .run_clock = run_clock};
    struct log_file *f;

    *found = (struct resumption){0};
    bool ok = locate(c, needed, found, err);
    while (ok && found->file != NULL && (f = catalog_pending(c, x.count)) != NULL &&
           log_id_clock(f->first) <= needed->begin.clock) {
        x.all[x.count] = (struct extent){f, f->first};
        ok = survey_last(c, f, &x.all[x.count++].last, err);
    }
    if (ok && found->file != NULL) {
        qsort(x.all, x.count, sizeof *x.all, compare_first_lsns);
        for (x.own = x.all; x.own->file != found->file;)
            x.own++;
        ok = find_run(c, &x, found, err) && find_copies(c, &x, found, err);
        find_horizon(&x, &found->run);
        ok = ok && find_strangers(c, &x, needed->origin, found, err);
        find_passed(&x, needed, found);
    }
    free(x.all);
    return ok;
}

void resumption_free(struct resumption *r)
{
    free(r->copies.items);
    free(r->passed.items);
}
