/* The changes to an engine's own settings that its checkpoint cannot follow. */
#include "pipeline/engine/edition.h"
#include "pipeline/engine/ledger.h"
#include "pipeline/engine/succession.h"
#include "server/agent/continuity_parts.h"
#include "server/agent/versions.h"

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

bool continuity_check_engines(const struct site *was, struct site *s,
                              const struct edited_engine *edited, bool is_by_hand,
                              struct error *err)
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

bool continuity_check_cab_age(const struct site *s, const struct subscriber_conf *engines,
                              struct error *err)
{
    bool ok = true;

    for (size_t i = 0; ok && i < s->engine_count; i++) {
        struct checkpoint c = checkpoint_of(&s->engines[i]);

        ok = check_cab_is_current(s, &engines[i], &c, err);
        checkpoint_free(&c);
    }
    return ok;
}
