#include "server/agent/reloads.h"

#include "base/clock.h"
#include "pipeline/engine/edition.h"
#include "server/cli/print.h"

#include <inttypes.h>

/* Each unload is one setting: DATABASE;NUMBER;TIME;PATH. */
#define SETTING "reload"
enum part { PART_DATABASE, PART_NUMBER, PART_TIME, PART_PATH, PART_COUNT };

static bool split(struct arena *arena, const char *text, const char **parts)
{
    char *rest = arena_printf(arena, "%s", text);

    for (enum part part = 0; part < PART_PATH; part++)
        parts[part] = strsep(&rest, ";");
    parts[PART_PATH] = rest;
    return rest != NULL;
}

bool reloads_read(struct site *s, struct site_engine *e, struct error *err)
{
    const size_t most = e->entry->settings.count;
    struct reload *const items = ARENA_ARRAY(&s->cab.arena, struct reload, most);
    const char **path = ARENA_ARRAY(&s->cab.arena, const char *, most);
    size_t count = 0;

    for (size_t i = 0; i < most; i++) {
        const struct cab_setting *const at = &e->entry->settings.items[i];
        const uint32_t previous = count > 0 ? items[count - 1].number : 0;
        const char *parts[PART_COUNT];
        uint64_t number;

        if (strcmp(at->name, SETTING) != 0)
            continue;
        if (!split(&s->cab.arena, at->text, parts) ||
            strlen(parts[PART_DATABASE]) > IMS_NAME_BYTES ||
            !text_to_number(span_of_text(parts[PART_NUMBER]), 10, &number) ||
            number < MAX(previous, 1U) || number >= UINT32_MAX)
            return error_set(
                err, ERROR_INPUT, where_file(s->given_path), "Put it back as weir modify wrote it.",
                "engine %s has a reload that cannot be read: '%s'", e->entry->name, at->text);
        if (number != previous)
            items[count++] =
                (struct reload){.number = (uint32_t)number,
                                .cutoff.database = ims_name_from_text(parts[PART_DATABASE]),
                                .from = parts[PART_TIME],
                                .paths = path};
        *path++ = parts[PART_PATH];
        items[count - 1].path_count++;
    }
    e->reloads = (struct reloads){.items = items, .count = count};
    return true;
}

bool reloads_apply(struct site *s, struct site_engine *e, struct engine_setup *setup,
                   struct error *err)
{
    struct cutoff *const cutoffs = ARENA_ARRAY(&s->cab.arena, struct cutoff, e->reloads.count);

    for (size_t i = 0; i < e->reloads.count; i++) {
        struct reload *const r = &e->reloads.items[i];

        if (!inputs_parse_moment("from", r->from, setup->conf->options.clock_ahead_micros,
                                 &r->cutoff.after, err))
            return false;
        cutoffs[i] = r->cutoff;
    }
    e->reloads.cutoffs = cutoffs;
    setup->reloads = e->reloads;
    return true;
}

bool reloads_engine_has_begun(struct site *s, const struct cab_entry *engine, bool *has_begun,
                              struct error *err)
{
    const char *const id = cab_get(engine, "id");
    struct checkpoint c = {0};
    const bool ok = id == NULL || checkpoint_load(site_engine_folder(s, engine), id, &c, err);

    *has_begun = checkpoint_has_begun(&c);
    checkpoint_free(&c);
    return ok;
}

/* ---- Asking for one ---- */

struct addition {
    struct site *site;
    struct cab_entry *entry;
    const char *from;
    const char **paths;
    const struct dbd **dbds; /* By path; NULL once it is in the cab. */
    size_t path_count;
    uint32_t last_number;
};

static bool identify_unloads(struct addition *r, const word_list *unloads,
                             const struct engine_conf *conf, struct error *err)
{
    const struct capture_conf capture = {.dbds = conf->dbds, .dbd_count = conf->dbd_count};

    r->paths = ARENA_ARRAY(&r->site->cab.arena, const char *, unloads->count);
    r->dbds = ARENA_ARRAY(&r->site->cab.arena, const struct dbd *, unloads->count);
    for (; r->path_count < unloads->count; r->path_count++) {
        const char *const path = site_rebase(r->site, unloads->items[r->path_count]);

        if (strcmp(unloads->items[r->path_count], "-") == 0 || path_kind(path) == PATH_OTHER ||
            path_kind(path) == PATH_FOLDER)
            return error_set(err, ERROR_INPUT, where_file(path),
                             "Name each file, with a --load of its own.",
                             "an unload must be a file that can be read again");
        for (size_t i = 0; i < r->path_count; i++)
            if (path_same(r->paths[i], path))
                return error_set(err, ERROR_USAGE, where_file(path), "Name it once.",
                                 "the unload is named twice, and its rows would be doubled");
        r->paths[r->path_count] = path;
        r->dbds[r->path_count] = capture_identify_unload(&capture, path, err);
        if (r->dbds[r->path_count] == NULL)
            return false;
    }
    return true;
}

/* With all of its unloads, as of a HALDB's partitions, in place of its earlier reload. */
static void add_database(struct addition *r, const struct dbd *dbd)
{
    struct cab *const cab = &r->site->cab;

    cab_unset(r->entry, SETTING, span_of_text(arena_printf(&cab->arena, "%s;", dbd->name)));
    r->last_number++;
    for (size_t i = 0; i < r->path_count; i++) {
        if (r->dbds[i] != dbd)
            continue;
        cab_append(cab, r->entry, SETTING,
                   arena_printf(&cab->arena, "%s;%" PRIu32 ";%s;%s", dbd->name, r->last_number,
                                r->from, r->paths[i]));
        r->dbds[i] = NULL;
    }
}

bool reloads_add(struct site *s, size_t engine, const word_list *unloads, const char *from,
                 struct error *err)
{
    struct site_engine *const e = &s->engines[engine];
    struct addition r = {s, &s->cab.engines.items[engine], from};
    struct subscriber_conf conf;
    struct checkpoint c = {0};
    struct position moment;

    if (from == NULL)
        return error_set(
            err, ERROR_USAGE, NOWHERE,
            "Give the time at which the unload was taken, so that the changes after it follow.",
            "--load needs --from");
    if (!site_compile_engine(s, engine, &conf, err) ||
        !inputs_parse_moment("from", from, conf.engine.conf->options.clock_ahead_micros, &moment,
                             err))
        return false;
    edition_advance(&conf.engine, &moment);
    if (!identify_unloads(&r, unloads, conf.engine.conf, err) ||
        !checkpoint_load(e->state_folder, e->settings.id, &c, err))
        return false;
    /* Either may be ahead, if the other was restored from a backup. */
    r.last_number = MAX(c.reload.number,
                        e->reloads.count > 0 ? e->reloads.items[e->reloads.count - 1].number : 0);
    checkpoint_free(&c);
    for (size_t i = 0; i < r.path_count; i++)
        if (r.dbds[i] != NULL)
            add_database(&r, r.dbds[i]);
    return reloads_read(s, e, err);
}

/* ---- Checking them ---- */

static const struct engine_conf *descriptions_at(struct engine_setup setup,
                                                 const struct position *moment)
{
    edition_advance(&setup, moment);
    return setup.conf;
}

static bool refuse_too_old(const struct reload *r, const char *why, struct error *err)
{
    return error_set(err, ERROR_INPUT, where_file(r->paths[0]),
                     "Take a newer unload, and give it with --load and --from.",
                     "%s cannot be reloaded from %s: %s", ims_name_text(r->cutoff.database).text,
                     r->from, why);
}

/* `reached` is where the engine will stand while it carries the reload out. */
static bool vet_reload(const struct subscriber_conf *conf, const struct reload *r,
                       const struct checkpoint *c, const struct position *reached,
                       struct error *err)
{
    const struct position *const moment = &r->cutoff.after;

    if (descriptions_at(conf->engine, moment) != descriptions_at(conf->engine, reached))
        return refuse_too_old(
            r, "other descriptions take effect between then and the engine's position", err);
    if (position_compare(moment, &conf->from) < 0 &&
        position_compare(&c->restart.released, &conf->from) < 0)
        return refuse_too_old(r, "that is before the engine's own --from, which it has not passed",
                              err);
    return true;
}

/* Found out later, the rows would be out, with nothing to bring them up to date. */
static bool vet_logs(const struct site *s, const struct reload *r, const struct restart *end,
                     struct error *err)
{
    for (const struct source_conf *source = s->sources; source < s->sources + s->source_count;
         source++) {
        const struct member_restart *const member = restart_member(end, &source->name);
        uint64_t clock;

        if (member == NULL || member->settled.clock == 0)
            continue;
        if (!capture_reach_clock(source, s->settings.capture.framing, &clock, err))
            return false;
        if (clock >> STCK_MICRO_SHIFT > r->cutoff.after.clock >> STCK_MICRO_SHIFT) {
            char *const why = memory_printf("the logs of %s do not reach back to then",
                                            member_name_text(&source->name).text);

            refuse_too_old(r, why, err);
            free(why);
            return false;
        }
    }
    return true;
}

bool reloads_vet(const struct site *s, const struct subscriber_conf *conf, struct error *err)
{
    const struct reloads *const all = &conf->engine.reloads;
    struct checkpoint c = {0};
    bool ok = checkpoint_load(conf->engine.state_folder, conf->engine.identity, &c, err);
    struct position reached = c.done;

    for (const struct reload *r = reload_next(all, &c.reload);
         ok && r != NULL && r < all->items + all->count; r++) {
        const bool is_in_logs = r->number == c.reload.number && c.reload.restart.member_count > 0;
        const bool needs_logs =
            !is_in_logs && position_compare(&r->cutoff.after, &c.restart.released) < 0;

        if (r->number != c.reload.number)
            reached = position_later(reached, r->cutoff.after);
        ok = vet_reload(conf, r, &c, &reached, err) &&
             (!needs_logs || vet_logs(s, r, &c.restart, err));
    }
    checkpoint_free(&c);
    return ok;
}

/* ---- For display ---- */

json_t *reloads_figures(const struct site_engine *e, const struct checkpoint *c)
{
    static const char *const phases[] = {
        [RELOAD_OVER] = "done", [RELOAD_ROWS] = "rows", [RELOAD_CHANGES] = "changes"};
    json_t *const list = json_array();

    for (size_t n = 0; n < e->reloads.count; n++) {
        const struct reload *const r = &e->reloads.items[n];
        const enum reload_phase phase =
            r->number == c->reload.number ? c->reload.phase : RELOAD_OVER;
        json_t *const unloads = json_array();

        for (size_t i = 0; i < r->path_count; i++)
            json_array_append_new(unloads, print_json_string(r->paths[i]));
        json_array_append_new(
            list, json_pack("{so so so ss}", "database",
                            print_json_string(ims_name_text(r->cutoff.database).text), "from",
                            print_json_string(r->from), "unloads", unloads, "state",
                            r->number > c->reload.number ? "waiting" : phases[phase]));
    }
    return list;
}
