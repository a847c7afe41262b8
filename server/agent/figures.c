#include "server/agent/figures.h"

#include "server/agent/figure.h"
#include "server/cli/print.h"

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

static json_t *percent(uint64_t part, uint64_t whole)
{
    const uint64_t hundredths = part * 10000 / whole;

    return json_real((double)hundredths / 100);
}

static json_t *text_or_null(const char *text)
{
    return text[0] != '\0' ? print_json_string(text) : json_null();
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
    const uint64_t recommended =
        strained ? ROUND_UP(MAX(s->recommended_bytes, size + 1), MIB) : size;
    const struct figure figures[] = {
        {"size_bytes", figure_of_count(size)},
        {"high_percent", figure_of_count(settings->high_percent)},
        {"low_percent", figure_of_count(settings->low_percent)},
        {"used_percent", percent(s->used_bytes, size)},
        {"peak_percent", percent(s->peak_bytes, size)},
        {"throttled_seconds", figure_of_micros(s->throttled_micros)},
        {"held_seconds", figure_of_micros(s->held_micros)},
        {"offloaded_bytes", figure_of_count(s->offloaded_bytes)},
        {"backlog_bytes", figure_of_count(s->backlog_bytes)},
        {"recommended_size_bytes", figure_of_count(recommended)},
        {"holds_capture", json_boolean(s->holds_capture)},
        {"offload_error", json_error(&s->offload_error)},
    };

    return object_of(figures, COUNT_OF(figures));
}

/* By the log's own clock, since the log may have been written long ago. */
static int64_t oldest_open_micros(const struct source_status *s)
{
    if (s->open_units == 0)
        return 0;
    return stck_to_unix_micros(s->newest_stck, 0) - stck_to_unix_micros(s->oldest_open_stck, 0);
}

static json_t *source_figures(const struct site *site, size_t index, const struct source_status *s,
                              int64_t ahead_micros)
{
    const struct figure figures[] = {
        {"name", json_string(site->cab.sources.items[index].name)},
        {"stopped", json_boolean(site_source_is_stopped(site, index))},
        {"intermittent", json_boolean(site->sources[index].batch || s->can_tick)},
        {"holds_merge", json_boolean(s->holds_merge)},
        {"awaited", text_or_null(s->awaited)},
        {"awaits_gap", json_boolean(s->awaits_gap)},
        {"idle_seconds", figure_of_micros(s->idle_micros)},
        {"newest_record", time_or_null(s->newest_stck, ahead_micros)},
        {"read_bytes", figure_of_count(s->read_bytes)},
        {"records", figure_of_count(s->records)},
        {"committed_units", figure_of_count(s->committed_units)},
        {"aborted_units", figure_of_count(s->aborted_units)},
        {"open_units", figure_of_count(s->open_units)},
        {"oldest_open_unit", time_or_null(s->open_units ? s->oldest_open_stck : 0, ahead_micros)},
        {"oldest_open_token",
         text_or_null(s->open_units ? text_hex(span_of(s->oldest_open_token, TOKEN_BYTES)).text
                                    : "")},
        {"oldest_open_seconds", figure_of_micros(oldest_open_micros(s))},
        {"spilled_bytes", figure_of_count(s->spilled_bytes)},
    };

    return object_of(figures, COUNT_OF(figures));
}

json_t *figures_lag(struct totals *totals, uint64_t done_clock)
{
    uint64_t oldest;
    uint64_t newest;

    totals_commit_clocks(totals, &oldest, &newest);
    return figure_of_micros(
        (int64_t)((newest - MIN(MAX(done_clock, oldest), newest)) >> STCK_MICRO_SHIFT));
}

static json_t *spent_figures(const struct engine_status *e)
{
    static const char *const names[ACTIVITY_COUNT] = {
        [ACTIVITY_INPUT] = "input",   [ACTIVITY_LOGSTREAM] = "logstream",
        [ACTIVITY_FORMAT] = "format", [ACTIVITY_TARGET] = "target",
        [ACTIVITY_SYNC] = "sync",     [ACTIVITY_MAX_RATE] = "max_rate",
        [ACTIVITY_PAUSE] = "pause",
    };
    json_t *const spent = json_object();

    for (size_t i = 0; i < ACTIVITY_COUNT; i++)
        json_object_set_new(spent, names[i], figure_of_micros(e->spent_micros[i]));
    return spent;
}

static json_t *engine_figures(const char *name, const struct subscriber_status *s)
{
    static const char *const states[] = {
        [ENGINE_STARTING] = "starting", [ENGINE_UNFED] = "running",   [ENGINE_RUNNING] = "running",
        [ENGINE_PAUSED] = "paused",     [ENGINE_STOPPED] = "stopped", [ENGINE_FAILED] = "failed",
    };
    static const char *const feeds[] = {[FEED_NONE] = "",
                                        [FEED_LOAD] = "load",
                                        [FEED_RELOAD] = "reload",
                                        [FEED_RECEIVERS] = "receivers",
                                        [FEED_CATCH_UP] = "catch-up",
                                        [FEED_LOGSTREAM] = "logstream"};
    const struct engine_status *const e = &s->engine;
    const struct figure figures[] = {
        {"name", json_string(name)},
        {"state", json_string(states[e->state])},
        {"changes", figure_of_count(e->changes)},
        {"position", figure_of_position(&e->newest)},
        {"lag_seconds", figure_of_micros(0)},
        {"behind", json_false()},
        {"spent_seconds", spent_figures(e)},
        {"feed", text_or_null(e->state < ENGINE_STOPPED ? feeds[s->feed] : "")},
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
    return json_pack("{so so so}", "days", figure_of_count(site->settings.retention_days), "folder",
                     print_json_string(site->retention.receiver_folder), "error",
                     json_error(&status->error));
}

static json_t *cpu_figures(int64_t general_micros, int64_t ziip_micros)
{
    return json_pack("{so so}", "general", figure_of_micros(general_micros), "ziip",
                     figure_of_micros(ziip_micros));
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
        {"mounted", json_null()},
        {"standbys", figure_of_count(0)},
        {"error", json_error(&status->capture.error)},
        {"logstream", logstream_figures(&site->settings, &status->stream)},
        {"retention", retention_figures(site, &status->retainer)},
        {"cpu_seconds", cpu},
        {"held_units", figure_of_count(status->capture.held_units)},
        {"sources", sources},
        {"engines", engines},
    };
    return object_of(figures, COUNT_OF(figures));
}

/* The pool counts a job's time only at its end, so the difference alone could fall. */
static json_t *measure_cpu(struct agent *a)
{
    const int64_t all_micros = clock_process_cpu_micros();
    const int64_t ziip_micros = pool_cpu_micros(a->pool);

    a->general_cpu_micros = MAX(a->general_cpu_micros, all_micros - ziip_micros);
    return cpu_figures(a->general_cpu_micros, ziip_micros);
}

/* Unlike its lag, this leaves out what the merge holds, which is no fault of the engine's. */
static bool is_behind(const struct agent *a, size_t engine)
{
    const struct subscriber_status *const s = &a->engine_status[engine];
    const struct position done = position_later(s->engine.done, a->engines[engine].from);

    if (a->pipeline == NULL)
        return false;

    const bool has_own_feed = s->feed != FEED_NONE && s->feed != FEED_LOGSTREAM;
    if (s->engine.state == ENGINE_RUNNING) /* A gap has a figure of its own. */
        return !s->idle || (has_own_feed && s->awaited[0] == '\0');

    /* What other engines delivered in earlier runs is not in the logstream. */
    const struct restart *const start =
        pipeline_subscriber(a->pipeline, engine)->shared->conf.start;
    return has_own_feed || position_compare(&a->status.stream.newest, &done) > 0 ||
           (start != NULL && start->released.clock > done.clock);
}

json_t *figures_of_agent(struct agent *a)
{
    const char *const running = a->paused ? "paused" : "started";
    json_t *const figures =
        assemble(a->site, a->pipeline != NULL ? running : "stopped", &a->status, a->engine_status,
                 measure_cpu(a), a->conf.capture.clock_ahead_micros);
    json_t *engine;
    size_t i;

    json_object_set_new(figures, "mounted", json_string(clock_to_iso8601(a->mounted_micros).text));
    json_object_set_new(figures, "standbys", figure_of_count(a->standby_count));
    json_array_foreach (json_object_get(figures, "engines"), i, engine) {
        const uint64_t done_clock =
            MAX(a->engine_status[i].engine.done.clock, a->engines[i].from.clock);

        json_object_set_new(engine, "lag_seconds", figures_lag(a->totals, done_clock));
        json_object_set_new(engine, "behind", json_boolean(is_behind(a, i)));
    }
    return figures;
}

bool figures_store(struct agent *a, struct error *err)
{
    json_t *const figures = figures_of_agent(a);
    char *const path = path_join(a->site->state_folder, STORED_NAME);
    struct buffer text = {0};

    print_add_json(&text, figures, JSON_COMPACT);

    const bool ok = file_replace(path, buffer_span(&text), err);
    buffer_free(&text);
    free(path);
    json_decref(figures);
    return ok;
}

bool figures_forget(const struct site *site, struct error *err)
{
    char *const path = path_join(site->state_folder, STORED_NAME);
    const bool ok = path_remove(path, err);

    free(path);
    return ok;
}

static void take_over(json_t *figures, json_t *last, const char *list)
{
    size_t i;
    json_t *item;

    json_array_foreach (json_object_get(figures, list), i, item)
        json_object_update_existing(item, figure_item(last, list, figure_text(item, "name")));
}

/* The cab may have changed since, so it decides what is listed. Figures are not state: if they
 * cannot be read, they are zeros. */
json_t *figures_of_last_run(const struct site *site)
{
    struct subscriber_status *const engines =
        NEW_ARRAY(struct subscriber_status, site->engine_count);
    json_t *const figures =
        assemble(site, "down", &(struct pipeline_status){0}, engines, cpu_figures(0, 0), 0);
    char *const path = path_join(site->state_folder, STORED_NAME);
    json_t *const last = json_load_file(path, 0, NULL);
    json_t *const logstream = json_object_get(last, "logstream");
    static const char *const lasting[] = {"error", "cpu_seconds", "held_units"};
    static const char *const of_the_moment[] = {"size_bytes",   "high_percent",  "low_percent",
                                                "used_percent", "backlog_bytes", "holds_capture"};

    for (size_t i = 0; i < COUNT_OF(of_the_moment); i++)
        json_object_del(logstream, of_the_moment[i]);
    json_object_update_existing(json_object_get(figures, "logstream"), logstream);
    take_over(figures, last, "sources");
    take_over(figures, last, "engines");
    json_object_set(json_object_get(figures, "retention"), "error",
                    json_object_get(json_object_get(last, "retention"), "error"));
    for (size_t i = 0; i < COUNT_OF(lasting); i++)
        json_object_set(figures, lasting[i], json_object_get(last, lasting[i]));
    json_decref(last);
    free(path);
    free(engines);
    return figures;
}
