/* The changes to sources and retention that would starve an engine, or feed it twice. */
#include "pipeline/capture/roster.h"
#include "pipeline/capture/survey.h"
#include "server/agent/continuity_parts.h"
#include "server/agent/vet.h"

/* Of the engine that has come furthest. */
static struct restart leading_restart(const struct site *s)
{
    struct restart lead = {0};

    for (size_t i = 0; i < s->engine_count; i++) {
        struct checkpoint c = checkpoint_of(&s->engines[i]);

        if (restart_is_later(&c.seen, &lead))
            lead = c.seen;
        checkpoint_free(&c);
    }
    return lead;
}

static const struct source_conf *source_named(const struct site *s, const struct member_name *name)
{
    for (size_t i = 0; i < s->source_count; i++)
        if (memcmp(&s->sources[i].name, name, sizeof *name) == 0)
            return &s->sources[i];
    return NULL;
}

static struct log_mark settled_in(const struct restart *r, const struct member_name *name)
{
    const struct member_restart *const member = restart_member(r, name);

    return member != NULL ? member->settled : (struct log_mark){0};
}

static bool has_read_a_commit(const struct site *s, const struct member_name *name)
{
    struct totals *const totals = totals_create();
    struct running_totals counted = {0};

    for (size_t i = 0; i < s->engine_count; i++) {
        struct checkpoint c = checkpoint_of(&s->engines[i]);

        totals_absorb(totals, checkpoint_section(&c, SECTION_TOTALS));
        checkpoint_free(&c);
    }
    totals_resume(totals, name, &counted);
    free(counted.segments.items);
    totals_destroy(totals);
    return counted.newest_commit_clock != 0;
}

/* Whether the receivers have changes that an engine at this point is still to get. */
static bool would_replay(const struct site *s, const struct restart *at, struct position *last)
{
    struct error ignored; /* Retention reports it. */
    struct holdings h;

    if (!site_retains(s) || !holdings_load(&s->retention, &h, &ignored) || !h.in_force)
        return false;
    *last = h.last;
    return position_compare(&h.after, &at->released) <= 0 &&
           position_compare(&at->released, &h.last) < 0;
}

/* A source that is gone, and of which an engine at this point has had less than the leader. */
static const struct member_name *missed_source(const struct site *was, const struct site *s,
                                               const struct restart *at, const struct restart *lead)
{
    struct position retained;

    if (position_compare(&at->released, &lead->released) >= 0 ||
        (would_replay(s, at, &retained) && position_compare(&retained, &lead->released) >= 0))
        return NULL;
    for (size_t i = 0; i < was->source_count; i++) {
        const struct member_name *const name = &was->sources[i].name;

        if (source_named(s, name) == NULL &&
            log_mark_compare(settled_in(at, name), settled_in(lead, name)) < 0)
            return name;
    }
    return NULL;
}

static bool check_supply(const struct site *was, const struct site *s, const struct site_engine *e,
                         const struct restart *lead, struct error *err)
{
    struct checkpoint c = checkpoint_of(e);
    const struct member_name *const missed = missed_source(was, s, &c.restart, lead);
    struct position retained;
    bool ok = !checkpoint_has_begun(&c) || missed == NULL ||
              error_set(err, ERROR_INPUT, where_file(s->given_path), NULL,
                        "engine %s is behind, and would miss changes of source %s", e->entry->name,
                        member_name_text(missed).text);

    if (ok && !site_retains(s) && c.restart.member_count > 0 &&
        would_replay(was, &c.restart, &retained) && !site_logs_reach_back(s, &c.restart))
        ok = error_set(err, ERROR_INPUT, where_file(s->given_path), NULL,
                       "engine %s is behind, and needs retained changes whose logs are gone",
                       e->entry->name);
    if (!ok)
        error_hint(err, "First remove the engine, or let it catch up, with: " CATCH_UP,
                   s->given_path);
    checkpoint_free(&c);
    return ok;
}

static bool has_sources_of(const struct site *a, const struct site *b)
{
    for (size_t i = 0; i < b->source_count; i++)
        if (source_named(a, &b->sources[i].name) == NULL)
            return false;
    return true;
}

static bool check_supplies(const struct site *was, const struct site *s, struct error *err)
{
    if (has_sources_of(s, was) && site_retains(s) >= site_retains(was))
        return true;

    const struct restart lead = leading_restart(was);
    for (size_t i = 0; i < s->engine_count; i++)
        if (!check_supply(was, s, &s->engines[i], &lead, err))
            return false;
    return true;
}

/* Whether all that was read of it was read as jobs. */
static bool has_roster_up_to(const struct source_conf *source, struct log_mark settled)
{
    struct error ignored; /* Capture reports it. */
    struct roll jobs;
    const bool is_readable = roll_open(&jobs, source, "jobs", sizeof(struct stint), &ignored);
    bool reaches = false;

    for (size_t n = 0; is_readable && n < roll_count(&jobs); n++)
        reaches |= log_mark_compare(((struct stint *)roll_row(&jobs, n))->end, settled) >= 0;
    roll_close(&jobs);
    return reaches;
}

/* A batch source takes each log that its roster lacks for a new job. */
static bool check_batch_sources(const struct site *was, const struct site *s, struct error *err)
{
    for (const struct source_conf *now = s->sources; now < s->sources + s->source_count; now++) {
        const struct source_conf *const before = source_named(was, &now->name);

        if (!now->batch || (before != NULL && before->batch) || !has_read_a_commit(was, &now->name))
            continue;

        const struct restart lead = leading_restart(was);
        if (!has_roster_up_to(now, settled_in(&lead, &now->name)))
            return error_set(err, ERROR_INPUT, where_file(s->given_path),
                             "Move the jobs' logs to a folder of their own, and add that with "
                             "--source=JOBS=FOLDER --batch.",
                             "source %s has been read as an online log, and with --batch its "
                             "changes would be delivered again",
                             member_name_text(&now->name).text);
    }
    return true;
}

bool continuity_check_sources(const struct site *was, struct site *s, struct error *err)
{
    return check_supplies(was, s, err) && check_batch_sources(was, s, err) &&
           (has_sources_of(was, s) || vet_new_source(s, err));
}

static bool holds_restart_point(const struct site *s, const struct source_conf *source,
                                const struct member_restart *member)
{
    struct resumption found = {0};
    struct catalog catalog;
    struct error ignored; /* Capture reports it. */

    catalog_init(&catalog, source, s->settings.capture.framing, true);

    const bool holds = catalog_refresh(&catalog, &ignored) &&
                       survey_resumption(&catalog, member, member->run_clock, &found, &ignored) &&
                       found.file != NULL;
    resumption_free(&found);
    catalog_destroy(&catalog);
    return holds;
}

/* Its units would be found late, and to accept them would deliver them twice. */
static bool check_is_not_renamed(const struct site *s, const struct source_conf *source,
                                 const struct restart *lead, struct error *err)
{
    if (settled_in(lead, &source->name).clock != 0)
        return true;
    for (size_t i = 0; i < lead->member_count; i++) {
        const struct member_restart *const former = &lead->members[i];

        if (former->begin.clock != 0 && source_named(s, &former->name) == NULL &&
            has_read_a_commit(s, &former->name) && holds_restart_point(s, source, former))
            return error_set(err, ERROR_INPUT, where_file(source->paths[0]),
                             "Give the source its former name, which is part of every position.",
                             "source %s has the log that was read as source %s",
                             member_name_text(&source->name).text,
                             member_name_text(&former->name).text);
    }
    return true;
}

bool continuity_check_source_names(const struct site *s, struct error *err)
{
    const struct restart lead = leading_restart(s);

    for (size_t i = 0; i < s->source_count; i++)
        if (!check_is_not_renamed(s, &s->sources[i], &lead, err))
            return false;
    return true;
}
