#include "pipeline/engine/edition.h"

#include "base/clock.h"
#include "pipeline/format/avro/schema.h"

#include <xxhash.h>

#define WITHIN_MICRO ((UINT64_C(1) << STCK_MICRO_SHIFT) - 1)

uint64_t edition_name(const struct position *after)
{
    const struct phrase name = position_text(after);

    return XXH3_64bits(name.text, strlen(name.text));
}

void edition_advance(struct engine_setup *setup, const struct position *done)
{
    for (; setup->later != NULL && position_compare(&setup->later->after, done) <= 0;
         setup->later = setup->later->next) {
        setup->conf = setup->later->conf;
        setup->edition_clock = setup->later->after.clock;
        setup->edition = edition_name(&setup->later->after);
    }
}

bool edition_keeps_schemas(const struct engine_conf *before, const struct engine_conf *after)
{
    struct arena arena = {0};
    struct error unused;
    const char *const *const old = avro_schemas(&arena, before, &unused);
    const char *const *const new = avro_schemas(&arena, after, &unused);
    bool same = old != NULL && new != NULL && before->description_count == after->description_count;

    for (size_t i = 0; same && i < before->description_count; i++)
        same = strcmp(old[i], new[i]) == 0;
    arena_free(&arena);
    return same;
}

struct position edition_earliest(const struct checkpoint *c)
{
    struct position earliest = position_later(c->done, c->newest);

    if (!position_is_zero(&earliest))
        earliest.index = UINT32_MAX;
    return earliest;
}

struct phrase edition_moment_text(const struct position *moment, const struct engine_conf *conf)
{
    const struct position end_of_micro = position_after_clock(moment->clock | WITHIN_MICRO);

    if (position_compare(moment, &end_of_micro) != 0)
        return position_text(moment);
    return clock_to_iso8601(
        stck_to_unix_micros(stck_from_ordered(moment->clock), conf->options.clock_ahead_micros));
}

/* Parts the unit at fault from all before it: by the microsecond before, if none shares its own. */
static struct position moment_before(const struct script_job *job, const struct position *earliest)
{
    const struct position *const fault = &job->misfit->first;
    const struct position by_time = position_after_clock((fault->clock & ~WITHIN_MICRO) - 1);
    const struct position *previous = earliest;

    for (const struct unit *u = block_first_unit(job->block); u != job->misfit; u = unit_next(u))
        if (position_compare(&u->first, previous) > 0)
            previous = &u->first;
    if (position_compare(previous, &by_time) <= 0)
        return by_time;
    return (struct position){fault->clock, fault->member, fault->lsn - 1, UINT32_MAX};
}

void edition_advise(const struct engine_setup *setup, const struct checkpoint *c,
                    const struct script_job *job, struct error *err)
{
    if (job->misfit == NULL || setup->modify_command == NULL)
        return;

    const struct position earliest = edition_earliest(c);
    const struct position moment = moment_before(job, &earliest);

    /* No version can begin inside a load, or inside a unit that is partly delivered. */
    if ((job->misfit->flags & UNIT_ROWS) != 0 || position_compare(&moment, &earliest) < 0)
        error_hint(err, "Unmount, and add the right --dbd and --copybook, or --script, to: %s %s",
                   setup->modify_command, "--correct");
    else
        error_hint(err,
                   "If the database has changed here, or its DBD was only generated again, unmount "
                   "and run this, with --dbd, --copybook or --script for any new files: "
                   "%s --effective=%s",
                   setup->modify_command, edition_moment_text(&moment, setup->conf).text);
}
