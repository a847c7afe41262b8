/* The figures that a client gathers: the server's, and what the state folder adds to them. */
#include "base/place.h"
#include "pipeline/engine/checkpoint.h"
#include "server/agent/audit.h"
#include "server/agent/figure.h"
#include "server/agent/figures.h"
#include "server/agent/reloads.h"
#include "server/agent/skips.h"
#include "server/cli/print.h"

static json_t *json_place(struct shown_place shown)
{
    char *const text = memory_printf("%.*s%s", SHOWN_ARGS(shown));
    json_t *const string = print_json_string(text);

    free(text);
    return string;
}

/* The server gives them from the cab's folder. */
static void show_places(json_t *figures)
{
    const char *name;
    json_t *value;
    size_t i;

    json_array_foreach (figures, i, value)
        show_places(value);
    json_object_foreach (figures, name, value) {
        if (!json_is_string(value))
            show_places(value);
        else if (strcmp(name, "place") == 0 || strcmp(name, "awaited") == 0 ||
                 strcmp(name, "folder") == 0)
            json_object_set_new(figures, name, json_place(place_shown(json_string_value(value))));
    }
}

/* An engine that is not running tells nothing newer than its checkpoint. */
static void add_checkpoint(json_t *engine, const struct checkpoint *c, bool capture_runs)
{
    if (capture_runs &&
        (figure_is(engine, "state", "running") || figure_is(engine, "state", "paused")))
        return;
    json_object_set_new(engine, "changes", figure_of_count(c->changes));
    json_object_set_new(engine, "position", figure_of_position(&c->newest));
    if (!capture_runs && !figure_is(engine, "state", "failed")) {
        json_object_set_new(engine, "state", json_string("stopped"));
        json_object_set_new(engine, "feed", json_null());
        json_object_set_new(engine, "behind", json_false());
    }
}

typedef LIST(const struct restart *) restart_list;

/* Those of retention, and of the engines that its receivers cannot serve. */
static void list_log_readers(const struct site *site, const struct checkpoint *checkpoints,
                             const struct holdings *holdings, restart_list *readers)
{
    static const struct restart oldest_log;

    if (holdings->in_force)
        *LIST_ADD(readers) = &holdings->restart;
    for (size_t i = 0; i < site->engine_count; i++) {
        const struct checkpoint *const c = &checkpoints[i];
        const struct position *const need = &c->restart.released;
        /* What its --from means is not known until it is compiled. */
        const bool awaits_from = position_is_zero(need) && site->engines[i].settings.from != NULL;

        /* Nothing tells where the units that were open at a reload's moment began. */
        if (reload_next(&site->engines[i].reloads, &c->reload) != NULL)
            *LIST_ADD(readers) = &oldest_log;
        else if ((awaits_from && !position_is_zero(&holdings->after)) ||
                 !holdings_serve(holdings, need, &c->newest, &holdings->last))
            *LIST_ADD(readers) = &c->restart;
    }
}

static void add_holdings(const struct site *site, json_t *retention, struct holdings *holdings)
{
    struct error err;

    if (site_retains(site) && !holdings_load(&site->retention, holdings, &err)) {
        json_object_set_new(retention, "error", json_error(&err));
        holdings->in_force = true; /* With no restart point, so that every log is kept. */
    }
    json_object_set_new(retention, "after", figure_of_position(&holdings->after));
    json_object_set_new(retention, "position", figure_of_position(&holdings->last));
}

/* A log may go only when it lies wholly before the restart point of all who may read it. */
static json_t *releasable_logs(const struct site *site, size_t source, const restart_list *readers)
{
    const struct member_restart *oldest = NULL;
    json_t *const list = json_array();
    path_list paths = {0};
    struct error err;

    for (size_t i = 0; i < readers->count; i++) {
        const struct member_restart *const needed =
            restart_member(readers->items[i], &site->sources[source].name);

        if (needed == NULL)
            return list;
        if (oldest == NULL || log_mark_compare(needed->begin, oldest->begin) < 0)
            oldest = needed;
    }
    if (oldest != NULL && !capture_releasable(&site->sources[source],
                                              site->settings.capture.framing, oldest, &paths, &err))
        report_warning(where_file(err.place), "%s", err.cause);
    for (size_t i = 0; i < paths.count; i++)
        json_array_append_new(list, json_place(place_of_path(paths.items[i])));
    path_list_free(&paths);
    return list;
}

/* Each later version of an engine's descriptions, and the files that it was read from. */
static json_t *versions_of(const struct cab_entry *engine)
{
    json_t *const list = json_array();

    for (size_t i = 0; i < engine->versions.count; i++) {
        const struct cab_entry *const version = &engine->versions.items[i];
        json_t *const files = json_array();

        for (size_t j = 0; j < version->copies.count; j++)
            json_array_append_new(files, print_json_string(version->copies.items[j].path));
        json_array_append_new(list, json_pack("{so so}", "effective",
                                              print_json_string(version->name), "files", files));
    }
    return list;
}

/* The figures of a run may be older than the totals, after a crash or while it reads again. */
static void add_age(json_t *source, int64_t stored_micros)
{
    const char *const seen = json_string_value(json_object_get(source, "newest_record"));
    int64_t micros = 0;

    if (seen == NULL || !clock_from_iso8601(seen, &micros) || micros < stored_micros)
        micros = stored_micros;
    if (micros != 0)
        json_object_set_new(source, "newest_record", json_string(clock_to_iso8601(micros).text));
    json_object_set_new(source, "age_seconds",
                        micros != 0 ? figure_of_micros(clock_unix_micros() - micros) : json_null());
}

/* While capture is not running. What an engine's --from means is not known until it is compiled. */
static void add_lags(const struct site *site, json_t *figures, struct totals *totals,
                     const struct checkpoint *checkpoints, uint64_t furthest_clock)
{
    for (size_t i = 0; i < site->engine_count; i++)
        furthest_clock = MAX(furthest_clock, checkpoints[i].done.clock);
    for (size_t i = 0; i < site->engine_count; i++) {
        json_t *const engine = figure_item(figures, "engines", site->engines[i].entry->name);
        const uint64_t done_clock = checkpoints[i].done.clock;
        uint64_t oldest;
        uint64_t newest;

        if (done_clock == 0 && site->engines[i].settings.from != NULL)
            continue;
        totals_commit_clocks(totals, &oldest, &newest);
        json_object_set_new(engine, "lag_seconds", figures_lag(totals, done_clock));
        if (done_clock < MIN(furthest_clock, newest))
            json_object_set_new(engine, "behind", json_true());
    }
}

static void add_totals(const struct site *site, json_t *figures,
                       const struct checkpoint *checkpoints, bool capture_runs)
{
    struct totals *const totals = totals_create();
    struct checkpoint retained = {0};
    struct error shown_elsewhere;

    if (site_retains(site) && checkpoint_load(site->retention.state_folder, RETENTION_IDENTITY,
                                              &retained, &shown_elsewhere))
        totals_absorb(totals, checkpoint_section(&retained, SECTION_TOTALS));
    for (size_t i = 0; i < site->engine_count; i++)
        totals_absorb(totals, checkpoint_section(&checkpoints[i], SECTION_TOTALS));
    json_object_set_new(figures, "totals", audit_figures(site, totals, checkpoints));
    for (size_t i = 0; i < site->source_count; i++)
        add_age(figure_item(figures, "sources", site->cab.sources.items[i].name),
                totals_newest_micros(totals, &site->sources[i].name));
    if (!capture_runs)
        add_lags(site, figures, totals, checkpoints, retained.done.clock);
    checkpoint_free(&retained);
    totals_destroy(totals);
}

/* Returns one for each engine, which is zero if it cannot be read. */
static struct checkpoint *add_checkpoints(const struct site *site, json_t *figures)
{
    const bool capture_runs =
        figure_is(figures, "state", "started") || figure_is(figures, "state", "paused");
    struct checkpoint *const checkpoints = NEW_ARRAY(struct checkpoint, site->engine_count);

    for (size_t i = 0; i < site->engine_count; i++) {
        const struct site_engine *const e = &site->engines[i];
        json_t *const engine = figure_item(figures, "engines", e->entry->name);
        struct error err;
        const bool ok = checkpoint_load(e->state_folder, e->settings.id, &checkpoints[i], &err);

        if (!ok)
            json_object_set_new(engine, "error", json_error(&err));
        json_object_set_new(engine, "checkpoints",
                            ok ? figure_of_count(checkpoints[i].generation) : json_null());
        add_checkpoint(engine, &checkpoints[i], capture_runs);
    }
    add_totals(site, figures, checkpoints, capture_runs);
    for (size_t i = 0; i < site->source_count; i++)
        json_object_set_new(figure_item(figures, "sources", site->cab.sources.items[i].name),
                            "has_unread_logs", json_boolean(site_source_has_unread_logs(site, i)));
    return checkpoints;
}

static void free_checkpoints(const struct site *site, struct checkpoint *checkpoints)
{
    for (size_t i = 0; i < site->engine_count; i++)
        checkpoint_free(&checkpoints[i]);
    free(checkpoints);
}

static void add_stored_state(const struct site *site, json_t *figures)
{
    struct checkpoint *const checkpoints = add_checkpoints(site, figures);
    const json_t *const totals = json_object_get(json_object_get(figures, "totals"), "engines");
    struct holdings holdings = {0};
    restart_list readers = {0};

    for (size_t i = 0; i < site->engine_count; i++) {
        const struct site_engine *const e = &site->engines[i];
        json_t *const engine = figure_item(figures, "engines", e->entry->name);

        json_object_set(engine, "invalid_fields",
                        json_object_get(json_object_get(totals, e->entry->name), "invalid_fields"));
        json_object_set_new(engine, "versions", versions_of(e->entry));
        json_object_set_new(engine, "reloads", reloads_figures(e, &checkpoints[i]));
    }
    add_holdings(site, json_object_get(figures, "retention"), &holdings);
    list_log_readers(site, checkpoints, &holdings, &readers);
    for (size_t i = 0; i < site->source_count; i++) {
        json_t *const source = figure_item(figures, "sources", site->cab.sources.items[i].name);

        json_object_set_new(source, "stopped", json_boolean(site_source_is_stopped(site, i)));
        json_object_set_new(source, "releasable", releasable_logs(site, i, &readers));
    }
    free(readers.items);
    free_checkpoints(site, checkpoints);
}

json_t *figures_of_site(struct site *site, struct error *err)
{
    json_t *figures = NULL;
    const enum control_outcome outcome =
        control_call(site, &(struct request){VERB_DISPLAY, -1, -1}, &figures, err);

    if (outcome == CONTROL_FAILED)
        return NULL;
    if (!json_is_object(figures))
        figures = figures_of_last_run(site);
    add_stored_state(site, figures);
    show_places(figures);
    if (json_object_set_new(figures, "skips", skips_load(site, err)) == 0)
        return figures;
    json_decref(figures);
    return NULL;
}

/* Zeros in their place would be taken for counters that have started again. */
static void drop_unknown_counts(json_t *figures)
{
    json_t *const totals = json_object_get(json_object_get(figures, "totals"), "engines");
    json_t *engine;
    size_t i;

    json_array_foreach (json_object_get(figures, "engines"), i, engine) {
        if (json_is_null(json_object_get(engine, "checkpoints"))) {
            json_object_del(engine, "changes");
            json_object_del(totals, figure_text(engine, "name"));
        }
    }
}

json_t *figures_of_server(struct site *site)
{
    json_t *figures = NULL;
    struct error err;

    (void)control_call(site, &(struct request){VERB_DISPLAY, -1, -1}, &figures, &err);
    return json_is_object(figures) ? figures : NULL; /* A server that is ending says null. */
}

json_t *figures_for_metrics(struct site *site)
{
    json_t *const figures = figures_of_server(site);

    if (figures != NULL) {
        free_checkpoints(site, add_checkpoints(site, figures));
        drop_unknown_counts(figures);
    }
    return figures;
}
