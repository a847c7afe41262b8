#include "server/agent/continuity.h"

#include "pipeline/capture/roster.h"
#include "pipeline/capture/survey.h"
#include "pipeline/engine/edition.h"
#include "pipeline/engine/ledger.h"
#include "pipeline/engine/succession.h"
#include "server/agent/versions.h"
#include "server/agent/vet.h"

#define CATCH_UP "weir run --until-idle %s"
#define ACCEPTED_CAB "accepted.cab"

static struct checkpoint checkpoint_of(const struct site_engine *e)
{
    struct checkpoint c = {0};
    struct error ignored;

    (void)!checkpoint_load(e->state_folder, e->settings.id, &c, &ignored);
    return c;
}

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

/* ---- An edit of an engine ---- */

static bool keeps_setting(const struct site_engine *was, const struct site_engine *now,
                          const char *name)
{
    return strcmp(cab_get(was->entry, name) ?: "", cab_get(now->entry, name) ?: "") == 0;
}

/* What Kafka has past the checkpoint is skipped only in the partition that it was sent to, which
 * goes by its key. */
static bool keeps_partitions(const struct site_engine *was, const struct site_engine *now)
{
    return keeps_setting(was, now, "format") && keeps_setting(was, now, "with-schema") &&
           keeps_setting(was, now, "strip-nulls") &&
           (keeps_setting(was, now, "to") ||
            succession_keeps_topics(cab_get(was->entry, "to") ?: "",
                                    cab_get(now->entry, "to") ?: ""));
}

static bool refuse_rerouting(const struct site *s, const struct site_engine *e, struct error *err)
{
    error_fill(err, ERROR_INPUT, where_file(s->given_path), NULL,
               "engine %s did not stop cleanly, so Kafka may be ahead of its checkpoint, and this "
               "change could send the same changes again",
               e->entry->name);
    error_hint(err,
               "First let it catch up, with: " CATCH_UP "; or, if it cannot, add --accept-repeats.",
               s->given_path);
    return false;
}

static bool check_is_level(const struct site *s, const struct subscriber_conf *conf,
                           const struct checkpoint *c, struct error *err)
{
    const struct position earliest = edition_earliest(c);

    if (succession_is_level(c))
        return true;
    error_fill(err, ERROR_INPUT, where_file(s->given_path), NULL,
               "engine %s stopped with its targets at different places, so another script could "
               "lose or repeat changes",
               conf->engine.name);
    error_hint(err,
               "Have it take effect after the furthest, with --effective=%s; or first let the "
               "engine catch up, with: " CATCH_UP,
               edition_moment_text(&earliest, conf->engine.conf).text, s->given_path);
    return false;
}

/* A row is known by the place of its unload in the list. */
static bool keeps_unloads(const word_list *was, const word_list *now)
{
    if (was->count <= 1 && now->count <= 1)
        return true;
    for (size_t i = 0; i < was->count; i++)
        if (i == now->count || strcmp(path_base(was->items[i]), path_base(now->items[i])) != 0)
            return false;
    return was->count > 0;
}

static bool check_load(const struct site_engine *was, const struct site_engine *now,
                       const struct subscriber_conf *conf, const struct checkpoint *c,
                       struct error *err)
{
    if (conf->load_count == 0 || c->loaded || position_is_zero(&c->newest) ||
        (conf->from.clock == c->newest.clock &&
         keeps_unloads(&was->settings.loads, &now->settings.loads)))
        return true;
    error_fill(err, ERROR_INPUT, NOWHERE, NULL,
               "engine %s has delivered part of its initial load, and can finish it only from the "
               "same unloads and time",
               now->entry->name);
    error_hint(err,
               "To use others, give the load up with: %s --unset=load; run the server once; and "
               "then reload each database, with --load and --from.",
               conf->engine.modify_command);
    return false;
}

/* Its time is kept as text, so the clock's offset and leap seconds move it. */
static bool check_reload(const struct subscriber_conf *conf, const struct checkpoint *c,
                         struct error *err)
{
    const struct reload *const r = reload_next(&conf->engine.reloads, &c->reload);

    return c->reload.phase != RELOAD_ROWS || r == NULL || r->number != c->reload.number ||
           position_is_zero(&c->reload.done) || r->cutoff.after.clock == c->reload.done.clock ||
           error_set(err, ERROR_INPUT, NOWHERE,
                     "Let the reload finish first, or give its --load and --from again with this.",
                     "engine %s is in the middle of a reload, whose time this would move",
                     conf->engine.name);
}

static bool has_descriptions_of(const struct cab_entry *a, const struct cab_entry *b)
{
    for (size_t i = 0; i < b->settings.count; i++) {
        const struct cab_setting *const wanted = &b->settings.items[i];
        bool found = !version_has_setting(wanted->name);

        for (size_t j = 0; !found && j < a->settings.count; j++)
            found = strcmp(a->settings.items[j].name, wanted->name) == 0 &&
                    strcmp(a->settings.items[j].text, wanted->text) == 0;
        if (!found)
            return false;
    }
    for (size_t i = 0; i < b->copies.count; i++)
        if (i == a->copies.count || !span_equal(a->copies.items[i].bytes, b->copies.items[i].bytes))
            return false;
    return true;
}

static bool keeps_version_in_force(const struct cab_entry *was, const struct cab_entry *now,
                                   struct engine_setup setup, const struct checkpoint *c)
{
    size_t number = now->versions.count;

    edition_advance(&setup, &c->done);
    for (const struct edition *later = setup.later; later != NULL; later = later->next)
        number--;
    if (number > was->versions.count)
        return false;
    if (number > 0) {
        was = &was->versions.items[number - 1];
        now = &now->versions.items[number - 1];
    }
    return has_descriptions_of(was, now) && has_descriptions_of(now, was);
}

static bool check_engine(const struct site_engine *before, struct site *s,
                         struct edited_engine edited, struct error *err)
{
    const struct site_engine *const e = &s->engines[edited.index];
    struct subscriber_conf conf;

    if (!site_compile_engine(s, edited.index, &conf, err))
        return false;

    struct checkpoint c = checkpoint_of(e);
    edited.is_redescribed |= !keeps_version_in_force(before->entry, e->entry, conf.engine, &c);

    const bool ok =
        (!checkpoint_is_behind_kafka(&c) || edited.accepts_repeats ||
         (!edited.is_redescribed && keeps_partitions(before, e)) || refuse_rerouting(s, e, err)) &&
        (!edited.is_redescribed || edited.has_moment || check_is_level(s, &conf, &c, err)) &&
        check_load(before, e, &conf, &c, err) && check_reload(&conf, &c, err);

    checkpoint_free(&c);
    return ok;
}

/* Its checkpoints are found by its name and its id. With either changed, it would begin again. */
static bool check_keeps_identity(const struct site_engine *before, const struct site *s,
                                 struct error *err)
{
    const struct cab_entry *heir = cab_find(&s->cab.engines, before->entry->name);

    for (size_t i = 0; heir == NULL && i < s->engine_count; i++)
        if (strcmp(s->engines[i].settings.id, before->settings.id) == 0)
            heir = s->engines[i].entry;
    return heir == NULL || path_kind(before->state_folder) != PATH_FOLDER ||
           path_kind(s->engines[heir - s->cab.engines.items].state_folder) == PATH_FOLDER ||
           error_set(err, ERROR_INPUT, where_file(s->given_path),
                     "Put them back, or remove the engine and add it again with --from.",
                     "engine %s has been given another name or id, and would deliver everything "
                     "again",
                     before->entry->name);
}

static bool check_engines(const struct site *was, struct site *s,
                          const struct edited_engine *edited, bool is_by_hand, struct error *err)
{
    for (const struct site_engine *b = was->engines; b < was->engines + was->engine_count; b++) {
        const struct cab_entry *const now = cab_find(&s->cab.engines, b->entry->name);

        if (is_by_hand && !check_keeps_identity(b, s, err))
            return false;
        if (now == NULL)
            continue;

        const struct edited_engine by_hand = {(size_t)(now - s->cab.engines.items)};
        const bool is_edited = edited != NULL && edited->index == by_hand.index;
        if ((is_edited || is_by_hand) && !check_engine(b, s, is_edited ? *edited : by_hand, err))
            return false;
    }
    return true;
}

bool continuity_accept_repeats(struct site *s, size_t engine, struct error *err)
{
    struct checkpoint_store store = {0};
    struct checkpoint c = {0};
    struct subscriber_conf conf;
    bool ok =
        site_compile_engine(s, engine, &conf, err) &&
        checkpoint_store_open(&store, conf.engine.state_folder, conf.engine.identity, &c, err);

    if (ok && checkpoint_is_behind_kafka(&c)) {
        edition_advance(&conf.engine, &c.done);
        succession_disown_topics(conf.engine.conf, &c);
        ok = checkpoint_store_write(&store, &c, err);
    }
    checkpoint_store_close(&store);
    checkpoint_free(&c);
    return ok;
}

/* ---- An edit of what engines read ---- */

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

/* ---- Any edit ---- */

/* Appends the stored cab to `text`. `is_accepted` is false also if there is no copy. */
static bool load_cab(struct site *s, struct buffer *text, bool *is_accepted, struct error *err)
{
    const char *const path = site_state_path(s, ACCEPTED_CAB);
    struct buffer copy = {0};
    const bool ok = file_load(s->name, SIZE_MAX, text, err) &&
                    (path_kind(path) != PATH_FILE || file_load(path, SIZE_MAX, &copy, err));

    *is_accepted = copy.size > 0 && span_equal(buffer_span(text), buffer_span(&copy));
    buffer_free(&copy);
    return ok;
}

bool continuity_accept_cab(struct site *s, struct error *err)
{
    struct buffer text = {0};
    bool is_accepted;
    const bool ok =
        load_cab(s, &text, &is_accepted, err) &&
        (is_accepted || file_replace(site_state_path(s, ACCEPTED_CAB), buffer_span(&text), err));

    buffer_free(&text);
    return ok;
}

static bool check_against(const char *path, struct site *s, const struct edited_engine *engine,
                          bool is_by_hand, struct error *err)
{
    struct site was = {.given_path = s->given_path, .name = memory_text(path)};
    struct error ignored; /* The edit may be making the cab, or mending it. */
    bool ok = true;

    if (site_read(&was, NULL, &ignored)) {
        was.state_folder = s->state_folder;
        ok = !site_interpret(&was, &ignored) ||
             (check_supplies(&was, s, err) && check_batch_sources(&was, s, err) &&
              (has_sources_of(&was, s) || vet_new_source(s, err)) &&
              check_engines(&was, s, engine, is_by_hand, err));
    }
    site_close(&was);
    return ok;
}

static bool check_changes(struct site *s, const struct edited_engine *engine, bool is_verb,
                          struct error *err)
{
    const char *const copy = site_state_path(s, ACCEPTED_CAB);
    struct buffer text = {0};
    bool is_accepted = true;
    const bool ok = path_kind(copy) != PATH_FILE || path_kind(s->name) != PATH_FILE ||
                    load_cab(s, &text, &is_accepted, err);

    buffer_free(&text);
    if (!ok || is_accepted)
        return ok && (!is_verb || check_against(s->name, s, engine, false, err));
    if (check_against(copy, s, engine, true, err))
        return true;
    report_warning(where_file(copy),
                   "the cab has been changed by hand or restored; to go back, copy this over it");
    return false;
}

bool continuity_check_edit(struct site *s, const struct edited_engine *engine, struct error *err)
{
    return check_changes(s, engine, true, err);
}

/* ---- A start ---- */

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

/* One that was withdrawn had been reached, or skipped to, but not passed. */
static bool lacks_version(const struct subscriber_conf *conf, const struct checkpoint *c)
{
    const uint64_t edition = ledger_edition(c);
    const struct position earliest = edition_earliest(c);

    for (const struct edition *later = conf->engine.later; later != NULL; later = later->next)
        if (edition == edition_name(&later->after))
            return false;
    return edition != 0 && edition != conf->engine.edition && edition != edition_name(&earliest) &&
           position_compare(&earliest, &conf->from) > 0;
}

static bool check_cab_is_current(const struct site *s, const struct subscriber_conf *conf,
                                 const struct checkpoint *c, struct error *err)
{
    if (lacks_version(conf, c))
        return error_set(err, ERROR_INPUT, where_file(s->given_path),
                         "Restore the newest cab, or remove the engine and add it again with "
                         "--from.",
                         "the cab is older than the state: it lacks the version of the "
                         "descriptions that engine %s has reached",
                         conf->engine.name);
    return c->reload.phase == RELOAD_OVER ||
           reload_next(&conf->engine.reloads, &c->reload) != NULL ||
           error_set(err, ERROR_INPUT, where_file(s->given_path),
                     "Restore the newest cab, or ask for the reload again, with weir modify.",
                     "the cab is older than the state: it lacks the reload that engine %s is in "
                     "the middle of",
                     conf->engine.name);
}

bool continuity_check_start(struct site *s, const struct subscriber_conf *engines,
                            struct error *err)
{
    const struct restart lead = leading_restart(s);
    bool ok = true;

    for (size_t i = 0; ok && i < s->source_count; i++)
        ok = check_is_not_renamed(s, &s->sources[i], &lead, err);
    for (size_t i = 0; ok && i < s->engine_count; i++) {
        struct checkpoint c = checkpoint_of(&s->engines[i]);

        ok = check_cab_is_current(s, &engines[i], &c, err);
        checkpoint_free(&c);
    }
    return ok && check_changes(s, NULL, false, err) &&
           (!file_is_open(&s->lock) || continuity_accept_cab(s, err));
}
