#include "pipeline/capture/late.h"

#include "pipeline/capture/trail.h"

#include <inttypes.h>
#include <stdio.h>

#define NUMBER_DIGITS 8

/* In the order of their first units. */
struct admitted {
    uint64_t first_clock;
    uint64_t first_lsn;
    uint64_t clock;
    uint64_t number; /* Rises over all sources. */
};

static bool check_remembered(const struct roll *roll, const struct restart *start,
                             const struct member_name *name, struct error *err)
{
    const struct member_restart *const member = start != NULL ? restart_member(start, name) : NULL;

    return roll->forgotten_clock == 0 || member == NULL ||
           roll_count_through(roll, member->settled.clock) > 0 ||
           error_set(err, ERROR_INPUT, where_file(roll->path),
                     "Remove the engine, and add it again with --from.",
                     "the engine is so far behind that the positions of the late units that it "
                     "needs are no longer known");
}

bool admissions_open(struct admissions *a, const struct capture_conf *conf, struct error *err)
{
    for (size_t i = 0; i < conf->source_count; i++)
        if (!roll_open(&a->rolls[i], &conf->sources[i], "late", sizeof(struct admitted), err) ||
            !check_remembered(&a->rolls[i], conf->start, &conf->sources[i].name, err))
            return false;
    return true;
}

void admissions_close(struct admissions *a)
{
    for (size_t i = 0; i < MEMBERS_MAX; i++)
        roll_close(&a->rolls[i]);
}

static struct admitted latest_of(const struct roll *roll, size_t count)
{
    return count > 0 ? *(const struct admitted *)roll_row(roll, count - 1) : (struct admitted){0};
}

uint64_t admissions_reach(const struct admissions *a, size_t source)
{
    return latest_of(&a->rolls[source], roll_count(&a->rolls[source])).clock;
}

/* How many start at or before the record. */
static size_t count_through(const struct roll *roll, uint64_t clock, uint64_t lsn)
{
    size_t count = roll_count_through(roll, clock);

    while (count > 0 && latest_of(roll, count).first_clock == clock &&
           latest_of(roll, count).first_lsn > lsn)
        count--;
    return count;
}

void admissions_place(const struct admissions *a, size_t source, struct log_mark commit,
                      struct unit *u)
{
    const struct roll *const roll = &a->rolls[source];
    const struct admitted by = latest_of(roll, count_through(roll, commit.clock, commit.lsn));

    if (commit.clock > by.clock)
        return;
    if (!(u->flags & UNIT_LATE))
        u->flags |= unit_late_flags(commit.clock);
    u->first.clock = by.clock;
    u->first.member = (struct member_name){0};
    snprintf(u->first.member.text, MEMBER_NAME_BYTES, "%c%0*" PRIX32, POSITION_LATE_SIGN,
             NUMBER_DIGITS, (uint32_t)by.number);
    /* The LSN alone would fall at every change of job. Where even this does, the unit is late
     * once more, and gets an admission of its own. */
    u->first.lsn = commit.clock - by.first_clock + commit.lsn;
}

void late_add_origin(struct block *b, const struct unit *u, struct member_name member,
                     struct log_mark commit)
{
    const struct origin origin = {member, commit.clock, commit.lsn};
    struct unit *const last = (void *)(b->entries + b->size_bytes - u->size_bytes);

    memcpy(b->entries + b->size_bytes, &origin, sizeof origin);
    b->size_bytes += sizeof origin;
    last->size_bytes += sizeof origin;
    last->flags |= UNIT_HAS_ORIGIN;
}

static uint64_t highest_number(const struct admissions *a, const struct position *released)
{
    uint64_t number = 0;

    /* Its source may have been removed since. */
    if (!position_is_late(released) ||
        !text_to_number(span_of(released->member.text + 1, NUMBER_DIGITS), 16, &number))
        number = 0;
    for (const struct roll *roll = a->rolls; roll < a->rolls + MEMBERS_MAX; roll++)
        number = MAX(number, latest_of(roll, roll_count(roll)).number);
    return number;
}

bool admissions_add(struct admissions *a, size_t source, struct log_mark commit,
                    const struct position *released, struct error *err)
{
    struct roll *const roll = &a->rolls[source];
    const struct admitted admitted = {commit.clock, commit.lsn, released->clock,
                                      highest_number(a, released) + 1};

    /* Any for this unit or later ones came to nothing, or the merge would not be past them. */
    roll_cut(roll, count_through(roll, commit.clock, commit.lsn - 1));
    roll_add(roll, &admitted);
    roll_forget(roll, UINT64_MAX);
    return roll_store(roll, err);
}

bool late_refuse(const struct capture_conf *conf, const struct source_conf *source,
                 const char *log_path, uint64_t commit_clock, uint64_t passed_clock,
                 struct error *err)
{
    const struct phrase name = member_name_text(&source->name);

    error_fill(err, ERROR_INPUT, where_file(log_path), NULL,
               "source %s has a late unit: it committed at %s, and the log came after capture had "
               "gone on to %s",
               name.text, capture_time_text(conf, stck_from_ordered(commit_clock)).text,
               capture_time_text(conf, stck_from_ordered(passed_clock)).text);
    error_hint(err,
               "To deliver its changes now, marked as late, start again after: weir modify %s "
               "--source=%s --accept-late",
               conf->cab, name.text);
    return false;
}
