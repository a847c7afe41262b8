#include "pipeline/capture/leaps.h"

#include "pipeline/capture/survey.h"

struct leap {
    uint64_t to_clock; /* The member's running maximum, as is `from.clock`. */
    uint64_t to_lsn;
    struct log_mark from;
    uint64_t is_cold_start;
};

static struct log_mark landing(const struct leap *l)
{
    return (struct log_mark){.clock = l->to_clock, .lsn = l->to_lsn};
}

bool leaps_open(struct roll *leaps, const struct source_conf *source, struct log_mark settled,
                bool stores, struct error *err)
{
    if (!roll_open(leaps, source, "leaps", sizeof(struct leap), err))
        return false;

    const size_t stored_count = roll_count(leaps);
    size_t count = stored_count;
    while (count > 0 && log_mark_compare(landing(roll_row(leaps, count - 1)), settled) > 0)
        count--;
    roll_cut(leaps, count);
    if (count == 0)
        leaps->forgotten_clock = 0;
    return count == stored_count || !stores || roll_store(leaps, err);
}

bool leaps_add(struct roll *leaps, const struct catalog *c, struct log_mark from, struct log_id to,
               bool cold_start, struct error *err)
{
    const struct leap leap = {MAX(from.clock + cold_start, log_id_clock(to)), to.lsn, from,
                              cold_start};
    const size_t count = roll_count(leaps);

    if (count > 0 && log_mark_compare(landing(&leap), landing(roll_row(leaps, count - 1))) <= 0)
        return true;
    roll_add(leaps, &leap);
    roll_forget(leaps, catalog_oldest_clock(c));
    return roll_store(leaps, err);
}

uint64_t leaps_run_clock(const struct roll *leaps, struct log_mark origin)
{
    if (leaps->path == NULL || origin.clock == 0)
        return UINT64_MAX;
    for (size_t n = roll_count(leaps); n-- > 0;) {
        const struct leap *const leap = roll_row(leaps, n);

        if (leap->is_cold_start)
            return leap->to_clock;
    }
    return MAX(origin.clock, leaps->forgotten_clock);
}

/* Between runs only the clock tells, and one that was set back could mislead. So unless records
 * are filtered out, one must also be where the old run goes on or another starts. */
static bool lies_inside(const struct leap *l, struct log_id id, bool filtered)
{
    const uint64_t clock = log_id_clock(id);

    if (clock < stck_to_ordered(l->from.stck) || clock > l->to_clock)
        return false;
    if (!l->is_cold_start)
        return id.lsn > l->from.lsn && id.lsn < l->to_lsn;
    if (clock == l->to_clock || (clock <= l->from.clock && id.lsn <= l->from.lsn))
        return false;
    return filtered || id.lsn == l->from.lsn + 1 || log_id_starts_run(id);
}

struct search {
    const struct roll *leaps;
    bool filtered;
    struct log_id *unseen;
};

/* The first leap that lands at or after the clock. */
static size_t first_reaching(const struct roll *leaps, uint64_t clock)
{
    return clock > 0 ? roll_count_through(leaps, clock - 1) : 0;
}

bool leaps_show_loss(const struct roll *leaps, struct log_mark from, struct log_id to)
{
    for (size_t n = first_reaching(leaps, from.clock); n < roll_count(leaps); n++) {
        const struct leap *const l = roll_row(leaps, n);

        if (log_mark_compare(landing(l), from) > 0)
            return l->to_clock <= log_id_clock(to) &&
                   (l->to_lsn != to.lsn || !log_id_equal(log_mark_id(l->from), log_mark_id(from)));
    }
    return false;
}

static bool starts_by(const struct roll *leaps, size_t n, uint64_t clock)
{
    return n < roll_count(leaps) &&
           stck_to_ordered(((const struct leap *)roll_row(leaps, n))->from.stck) <= clock;
}

static bool is_seen(void *context, struct span record)
{
    const struct search *const s = context;
    const struct log_id id = log_record_id(record);
    const uint64_t clock = log_id_clock(id);

    for (size_t n = first_reaching(s->leaps, clock); starts_by(s->leaps, n, clock); n++)
        if (lies_inside(roll_row(s->leaps, n), id, s->filtered))
            *s->unseen = id;
    return log_id_is_zero(*s->unseen);
}

/* Nearly every file lies between two leaps: it starts where one lands, and ends where the next
 * leaves. */
static bool lies_between(const struct roll *leaps, size_t n, struct log_id last)
{
    if (n == roll_count(leaps))
        return true;

    const struct leap *const next = roll_row(leaps, n);
    return !starts_by(leaps, n, log_id_clock(last)) || log_id_equal(last, log_mark_id(next->from));
}

bool leaps_find_unseen(const struct roll *leaps, struct catalog *c, struct log_file *f,
                       struct log_id *unseen, struct error *err)
{
    const uint64_t first_clock = log_id_clock(f->first);
    size_t n = first_reaching(leaps, first_clock);
    struct log_id last;

    *unseen = (struct log_id){0};
    if (first_clock < leaps->forgotten_clock)
        return catalog_refuse_forgotten(f, err);
    if (n < roll_count(leaps) &&
        log_mark_compare(landing(roll_row(leaps, n)),
                         (struct log_mark){.clock = first_clock, .lsn = f->first.lsn}) == 0)
        n++;
    if (n == roll_count(leaps))
        return true;
    if (!survey_last(c, f, &last, err))
        return false;
    return (log_id_clock(last) >= first_clock && lies_between(leaps, n, last)) ||
           survey_each(c, f, is_seen, &(struct search){leaps, c->source->filtered, unseen}, err);
}
