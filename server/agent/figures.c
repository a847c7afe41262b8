#include "server/agent/figures.h"

#include "base/clock.h"
#include "pipeline/engine/checkpoint.h"
#include "server/agent/audit.h"
#include "server/agent/reloads.h"
#include "server/agent/skips.h"

#define STORED_NAME "figures.json"

struct figure {
    const char *name;
    json_t *value;
};

static json_t *object_of(const struct figure *figures, size_t figure_count)
{
    json_t *const object = json_object();

    for (size_t i = 0; i < figure_count; i++)
        json_object_set_new(object, figures[i].name, figures[i].value);
    return object;
}

static json_t *seconds(int64_t micros)
{
    return json_real((double)MAX(micros, 0) / MICROS_PER_SECOND);
}

static json_t *count(uint64_t number)
{
    return json_integer((json_int_t)number);
}

static json_t *percent(uint64_t part, uint64_t whole)
{
    const uint64_t hundredths = part * 10000 / whole;

    return json_real((double)hundredths / 100);
}

static json_t *text_or_null(const char *text)
{
    return text[0] != '\0' ? json_text(text) : json_null();
}

static json_t *position_or_null(const struct position *p)
{
    return position_is_zero(p) ? json_null() : json_string(position_text(p).text);
}

static json_t *time_or_null(uint64_t stck, int64_t ahead_micros)
{
    return stck == 0 ? json_null()
                     : json_string(clock_to_iso8601(stck_to_unix_micros(stck, ahead_micros)).text);
}

static json_t *logstream_figures(const struct agent_settings *settings,
                                 const struct stream_status *s)
{
    const uint64_t size = settings->size_bytes;
    const bool strained = s->throttled_micros > 0 || s->offloaded_bytes > 0;
    const uint64_t ample = strained ? ROUND_UP(MAX(s->ample_bytes, size + 1), MIB) : size;
    const struct figure figures[] = {
        {"size_bytes", count(size)},
        {"high_percent", count(settings->high_percent)},
        {"low_percent", count(settings->low_percent)},
        {"used_percent", percent(s->used_bytes, size)},
        {"peak_percent", percent(s->peak_bytes, size)},
        {"throttled_seconds", seconds(s->throttled_micros)},
        {"offloaded_bytes", count(s->offloaded_bytes)},
        {"backlog_bytes", count(s->backlog_bytes)},
        {"recommended_size_bytes", count(ample)},
        {"holds_capture", json_boolean(s->holds_capture)},
        {"offload_error", json_error(&s->offload_error)},
    };

    return object_of(figures, COUNT_OF(figures));
}

static json_t *source_figures(const struct site *site, size_t index, const struct source_status *s,
                              int64_t ahead_micros)
{
    const struct figure figures[] = {
        {"name", json_string(site->cab.sources.items[index].name)},
        {"stopped", json_boolean(site_source_is_stopped(site, index))},
        {"holds_merge", json_boolean(s->holds_merge)},
        {"awaited", text_or_null(s->awaited)},
        {"newest_record", time_or_null(s->newest_stck, ahead_micros)},
        {"read_bytes", count(s->read_bytes)},
        {"records", count(s->records)},
        {"committed_units", count(s->committed_units)},
        {"aborted_units", count(s->aborted_units)},
        {"open_units", count(s->open_units)},
        {"oldest_open_unit", time_or_null(s->open_units ? s->oldest_open_stck : 0, ahead_micros)},
        {"oldest_open_token",
         text_or_null(s->open_units ? text_hex(span_of(s->oldest_open_token, TOKEN_BYTES)).text
                                    : "")},
        {"spilled_bytes", count(s->spilled_bytes)},
    };

    return object_of(figures, COUNT_OF(figures));
}

/* The newest commit read, which the merge may still hold, less the newest delivered. */
static json_t *lag_seconds(struct totals *totals, uint64_t done_clock)
{
    uint64_t oldest;
    uint64_t newest;

    totals_commit_clocks(totals, &oldest, &newest);
    return seconds((int64_t)((newest - MIN(MAX(done_clock, oldest), newest)) >> STCK_MICRO_SHIFT));
}

static json_t *engine_figures(const char *name, const struct subscriber_status *s)
{
    static const char *const states[] = {
        [ENGINE_STARTING] = "starting", [ENGINE_UNFED] = "running",   [ENGINE_RUNNING] = "running",
        [ENGINE_PAUSED] = "paused",     [ENGINE_STOPPED] = "stopped", [ENGINE_FAILED] = "failed",
    };
    static const char *const feeds[] = {[STAGE_NONE] = "",
                                        [STAGE_LOADING] = "load",
                                        [STAGE_RELOADING] = "reload",
                                        [STAGE_REPLAYING] = "receivers",
                                        [STAGE_CATCHING_UP] = "catch-up",
                                        [STAGE_SHARING] = "logstream"};
    const struct engine_status *const e = &s->engine;
    const struct figure figures[] = {
        {"name", json_string(name)},
        {"state", json_string(states[e->state])},
        {"changes", count(e->changes)},
        {"position", position_or_null(&e->newest)},
        {"lag_seconds", seconds(0)},
        {"invalid_fields", count(e->total.invalid_fields)},
        {"feed", text_or_null(e->state < ENGINE_STOPPED ? feeds[s->stage] : "")},
        {"awaited", text_or_null(s->awaited)},
        {"error", json_error(&e->error)},
    };

    return object_of(figures, COUNT_OF(figures));
}

/* The rest comes from its checkpoint. */
static json_t *retention_figures(const struct site *site, const struct retainer_status *status)
{
    if (!site_retains(site))
        return json_null();
    return json_pack("{so so so}", "days", count(site->settings.retention_days), "folder",
                     json_text(site->retention.receiver_folder), "error",
                     json_error(&status->error));
}

static json_t *cpu_figures(int64_t all_micros, int64_t ziip_micros)
{
    return json_pack("{so so}", "general", seconds(all_micros - ziip_micros), "ziip",
                     seconds(ziip_micros));
}

static json_t *assemble(const struct site *site, const char *state,
                        const struct pipeline_status *status,
                        const struct subscriber_status *engine_status, json_t *cpu,
                        int64_t ahead_micros)
{
    json_t *const sources = json_array();
    json_t *const engines = json_array();

    for (size_t i = 0; i < site->source_count; i++)
        json_array_append_new(sources,
                              source_figures(site, i, &status->capture.sources[i], ahead_micros));
    for (size_t i = 0; i < site->engine_count; i++)
        json_array_append_new(engines,
                              engine_figures(site->engines[i].entry->name, &engine_status[i]));

    const struct figure figures[] = {
        {"state", json_string(state)},
        {"standbys", count(0)},
        {"error", json_error(&status->capture.error)},
        {"logstream", logstream_figures(&site->settings, &status->stream)},
        {"retention", retention_figures(site, &status->retainer)},
        {"cpu_seconds", cpu},
        {"held_units", count(status->capture.held_units)},
        {"sources", sources},
        {"engines", engines},
    };
    return object_of(figures, COUNT_OF(figures));
}

json_t *figures_of_agent(const struct agent *a)
{
    const char *const running = a->paused ? "paused" : "started";
    json_t *const figures =
        assemble(a->site, a->pipeline != NULL ? running : "stopped", &a->status, a->engine_status,
                 cpu_figures(clock_process_cpu_micros(), pool_cpu_micros(a->pool)),
                 a->conf.capture.clock_ahead_micros);
    json_t *engine;
    size_t i;

    json_object_set_new(figures, "standbys", count(a->standby_count));
    json_array_foreach (json_object_get(figures, "engines"), i, engine)
        json_object_set_new(engine, "lag_seconds",
                            lag_seconds(a->totals, MAX(a->engine_status[i].engine.done.clock,
                                                       a->engines[i].from.clock)));
    return figures;
}

bool figures_store(const struct agent *a, struct error *err)
{
    json_t *const figures = figures_of_agent(a);
    char *const text = json_dumps(figures, JSON_COMPACT);
    char *const path = path_join(a->site->state_folder, STORED_NAME);

    if (text == NULL)
        memory_exhausted();

    const bool ok = file_replace(path, span_of_text(text), err);
    free(path);
    free(text);
    json_decref(figures);
    return ok;
}

static json_t *named_item(json_t *figures, const char *list, const char *name)
{
    size_t i;
    json_t *item;

    json_array_foreach (json_object_get(figures, list), i, item) {
        const char *const its_name = json_string_value(json_object_get(item, "name"));

        if (its_name != NULL && strcmp(its_name, name) == 0)
            return item;
    }
    return NULL;
}

static void take_over(json_t *figures, json_t *last, const char *list)
{
    size_t i;
    json_t *item;

    json_array_foreach (json_object_get(figures, list), i, item)
        json_object_update_existing(
            item, named_item(last, list, json_string_value(json_object_get(item, "name"))));
}

/* The cab may have changed since, so it decides what is listed. Figures are not state: if they
 * cannot be read, they are zeros. */
static json_t *figures_of_last_run(struct site *site)
{
    struct subscriber_status *const engines =
        NEW_ARRAY(struct subscriber_status, site->engine_count);
    json_t *const figures =
        assemble(site, "down", &(struct pipeline_status){0}, engines, cpu_figures(0, 0), 0);
    char *const path = path_join(site->state_folder, STORED_NAME);
    json_t *const last = json_load_file(path, 0, NULL);
    json_t *const logstream = json_object_get(last, "logstream");
    static const char *const of_the_moment[] = {"size_bytes",   "high_percent",  "low_percent",
                                                "used_percent", "backlog_bytes", "holds_capture"};

    for (size_t i = 0; i < COUNT_OF(of_the_moment); i++)
        json_object_del(logstream, of_the_moment[i]);
    json_object_update_existing(json_object_get(figures, "logstream"), logstream);
    take_over(figures, last, "sources");
    take_over(figures, last, "engines");
    json_object_set(json_object_get(figures, "retention"), "error",
                    json_object_get(json_object_get(last, "retention"), "error"));
    json_object_del(last, "retention");
    json_object_del(last, "state");
    json_object_del(last, "standbys");
    json_object_del(last, "logstream");
    json_object_del(last, "sources");
    json_object_del(last, "engines");
    json_object_update_existing(figures, last);
    json_decref(last);
    free(path);
    free(engines);
    return figures;
}

/* An engine that is not running tells nothing newer than its checkpoint. */
static void add_checkpoint(json_t *engine, const struct checkpoint *c, bool capture_runs)
{
    const char *const state = json_string_value(json_object_get(engine, "state"));

    if (state == NULL)
        return;
    if (capture_runs && (strcmp(state, "running") == 0 || strcmp(state, "paused") == 0))
        return;
    json_object_set_new(engine, "changes", count(c->changes));
    json_object_set_new(engine, "position", position_or_null(&c->newest));
    if (!capture_runs && strcmp(state, "failed") != 0) {
        json_object_set_new(engine, "state", json_string("stopped"));
        json_object_set_new(engine, "feed", json_null());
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
    json_object_set_new(retention, "after", position_or_null(&holdings->after));
    json_object_set_new(retention, "position", position_or_null(&holdings->last));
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
        json_array_append_new(list, json_text(paths.items[i]));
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
            json_array_append_new(files, json_text(version->copies.items[j].path));
        json_array_append_new(
            list, json_pack("{so so}", "effective", json_text(version->name), "files", files));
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
                        micros != 0 ? seconds(clock_unix_micros() - micros) : json_null());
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
    checkpoint_free(&retained);
    for (size_t i = 0; i < site->engine_count; i++)
        totals_absorb(totals, checkpoint_section(&checkpoints[i], SECTION_TOTALS));
    json_object_set_new(figures, "totals", audit_figures(site, totals, checkpoints));
    for (size_t i = 0; i < site->source_count; i++)
        add_age(named_item(figures, "sources", site->cab.sources.items[i].name),
                totals_newest_micros(totals, &site->sources[i].name));
    for (size_t i = 0; !capture_runs && i < site->engine_count; i++)
        if (checkpoints[i].done.clock != 0)
            json_object_set_new(named_item(figures, "engines", site->engines[i].entry->name),
                                "lag_seconds", lag_seconds(totals, checkpoints[i].done.clock));
    totals_destroy(totals);
}

static void add_stored_state(const struct site *site, json_t *figures)
{
    const char *const state = json_string_value(json_object_get(figures, "state"));
    const bool capture_runs =
        state != NULL && (strcmp(state, "started") == 0 || strcmp(state, "paused") == 0);
    struct checkpoint *const checkpoints = NEW_ARRAY(struct checkpoint, site->engine_count);
    struct holdings holdings = {0};
    restart_list readers = {0};

    for (size_t i = 0; i < site->engine_count; i++) {
        const struct site_engine *const e = &site->engines[i];
        json_t *const engine = named_item(figures, "engines", e->entry->name);
        struct error err;

        if (!checkpoint_load(e->state_folder, e->settings.id, &checkpoints[i], &err))
            json_object_set_new(engine, "error", json_error(&err));
        add_checkpoint(engine, &checkpoints[i], capture_runs);
        json_object_set_new(engine, "versions", versions_of(e->entry));
        json_object_set_new(engine, "reloads", reloads_figures(e, &checkpoints[i]));
    }
    add_holdings(site, json_object_get(figures, "retention"), &holdings);
    list_log_readers(site, checkpoints, &holdings, &readers);
    for (size_t i = 0; i < site->source_count; i++) {
        json_t *const source = named_item(figures, "sources", site->cab.sources.items[i].name);

        json_object_set_new(source, "stopped", json_boolean(site_source_is_stopped(site, i)));
        json_object_set_new(source, "releasable", releasable_logs(site, i, &readers));
    }
    add_totals(site, figures, checkpoints, capture_runs);
    for (size_t i = 0; i < site->engine_count; i++)
        checkpoint_free(&checkpoints[i]);
    free(readers.items);
    free(checkpoints);
}

json_t *figures_of_site(struct site *site, struct error *err)
{
    json_t *figures = NULL;
    const enum control_outcome outcome =
        control_call(site, &(struct request){VERB_DISPLAY, -1, -1}, &figures, err);

    if (outcome == CONTROL_FAILED)
        return NULL;
    if (figures == NULL)
        figures = figures_of_last_run(site);
    add_stored_state(site, figures);
    if (json_object_set_new(figures, "skips", skips_load(site, err)) == 0)
        return figures;
    json_decref(figures);
    return NULL;
}
