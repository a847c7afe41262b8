#include "server/agent/metrics.h"

#include "server/agent/figure.h"

enum metric_type { GAUGE, COUNTER };

/* Where in the figures a metric is found, which also gives it its first labels. */
enum scope { SERVER, LOGSTREAM, RETENTION, SOURCES, ENGINES, ENGINE_TOTALS, SEGMENTS };

enum reading {
    AS_NUMBER,
    AS_FLAG,      /* 1 if it is set. */
    AS_RATIO,     /* From a percentage. */
    AS_TIMESTAMP, /* From an ISO 8601 time. */
    AS_CHOICE,    /* A series for each of `choices`, of which the one that it says is 1. */
    AS_PARTS,     /* A series for each member of an object. */
};

struct metric {
    const char *name; /* After "weir_". */
    enum metric_type type;
    enum scope scope;
    const char *figure;
    const char *help;
    enum reading reading;
    const char *label; /* Of the choices or parts. */
    const char *const *choices;
};

static const char *const server_states[] = {"stopped", "started", "paused", NULL};
static const char *const engine_states[] = {"starting", "running", "paused",
                                            "stopped",  "failed",  NULL};

static const struct metric metrics[] = {
    {"capture_state", GAUGE, SERVER, "state", "1 for the state that capture is in.", AS_CHOICE,
     "state", server_states},
    {"capture_failed", GAUGE, SERVER, "error", "1 if an error stopped capture.", AS_FLAG},
    {"mounted_timestamp_seconds", GAUGE, SERVER, "mounted", "When this server began.",
     AS_TIMESTAMP},
    {"standbys", GAUGE, SERVER, "standbys", "Servers that are standing by."},
    {"cpu_seconds_total", COUNTER, SERVER, "cpu_seconds", "CPU time, general or of the zIIP pool.",
     AS_PARTS, "processor"},
    {"merge_held_units", GAUGE, SERVER, "held_units", "Committed units that wait in the merge."},

    {"source_stopped", GAUGE, SOURCES, "stopped", "1 if it is out of the merge.", AS_FLAG},
    {"source_has_unread_logs", GAUGE, SOURCES, "has_unread_logs",
     "1 if it is stopped, and a log has come since.", AS_FLAG},
    {"source_intermittent", GAUGE, SOURCES, "intermittent",
     "1 for batch logs and spools, which are silent while no program runs.", AS_FLAG},
    {"source_holds_merge", GAUGE, SOURCES, "holds_merge",
     "1 if units of other sources wait for it.", AS_FLAG},
    {"source_awaits_gap", GAUGE, SOURCES, "awaits_gap",
     "1 if a missing or damaged log keeps later records from being read.", AS_FLAG},
    {"source_age_seconds", GAUGE, SOURCES, "age_seconds", "The age of its newest record."},
    {"source_newest_record_timestamp_seconds", GAUGE, SOURCES, "newest_record",
     "The time of its newest record.", AS_TIMESTAMP},
    {"source_idle_seconds_total", COUNTER, SOURCES, "idle_seconds", "Time with nothing to read."},
    {"source_read_bytes_total", COUNTER, SOURCES, "read_bytes", "Bytes of log read."},
    {"source_records_total", COUNTER, SOURCES, "records", "Log records read."},
    {"source_committed_units_total", COUNTER, SOURCES, "committed_units", "Units that committed."},
    {"source_aborted_units_total", COUNTER, SOURCES, "aborted_units", "Units that aborted."},
    {"source_open_units", GAUGE, SOURCES, "open_units", "Units that have begun, and not ended."},
    {"source_oldest_open_seconds", GAUGE, SOURCES, "oldest_open_seconds",
     "How long its oldest open unit had been open at its newest record."},
    {"source_spilled_bytes_total", COUNTER, SOURCES, "spilled_bytes",
     "Bytes of open units spilled to disk."},

    {"logstream_size_bytes", GAUGE, LOGSTREAM, "size_bytes", "The memory of the logstream."},
    {"logstream_recommended_size_bytes", GAUGE, LOGSTREAM, "recommended_size_bytes",
     "The size that would have avoided throttling and offload."},
    {"logstream_used_ratio", GAUGE, LOGSTREAM, "used_percent", "The share in use.", AS_RATIO},
    {"logstream_peak_ratio", GAUGE, LOGSTREAM, "peak_percent", "The most that was in use.",
     AS_RATIO},
    {"logstream_high_ratio", GAUGE, LOGSTREAM, "high_percent", "The mark of --highoffload.",
     AS_RATIO},
    {"logstream_low_ratio", GAUGE, LOGSTREAM, "low_percent", "The mark of --lowoffload.", AS_RATIO},
    {"logstream_throttled_seconds_total", COUNTER, LOGSTREAM, "throttled_seconds",
     "Time that the throttle held capture."},
    {"logstream_held_seconds_total", COUNTER, LOGSTREAM, "held_seconds",
     "Time that capture waited for room, with the throttle on or off."},
    {"logstream_offloaded_bytes_total", COUNTER, LOGSTREAM, "offloaded_bytes",
     "Bytes offloaded to disk, before compression."},
    {"logstream_backlog_bytes", GAUGE, LOGSTREAM, "backlog_bytes",
     "Offloaded bytes that are still needed."},
    {"logstream_offload_failed", GAUGE, LOGSTREAM, "offload_error",
     "1 while an error keeps offload waiting.", AS_FLAG},
    {"retention_failed", GAUGE, RETENTION, "error", "1 if an error stopped retention.", AS_FLAG},

    {"engine_state", GAUGE, ENGINES, "state", "1 for the state that the engine is in.", AS_CHOICE,
     "state", engine_states},
    {"engine_behind", GAUGE, ENGINES, "behind", "1 if changes are waiting for it.", AS_FLAG},
    {"engine_awaits_gap", GAUGE, ENGINES, "awaited",
     "1 if it is catching up, and a log that it needs is missing or cut.", AS_FLAG},
    {"engine_lag_seconds", GAUGE, ENGINES, "lag_seconds",
     "Log time between the newest commit delivered and the newest read."},
    {"engine_spent_seconds_total", COUNTER, ENGINES, "spent_seconds",
     "Time spent on each activity, or waiting for it.", AS_PARTS, "activity"},
    {"engine_changes_total", COUNTER, ENGINES, "changes",
     "Changes delivered over all runs, once for each target."},
    {"engine_checkpoints_total", COUNTER, ENGINES, "checkpoints", "Checkpoints over all runs."},
    {"engine_invalid_fields_total", COUNTER, ENGINE_TOTALS, "invalid_fields",
     "Invalid fields over all runs."},

    {"segment_delivered_changes_total", COUNTER, SEGMENTS, "operations",
     "Changes sent to at least one target, over all runs.", AS_PARTS, "operation"},
    {"segment_filtered_changes_total", COUNTER, SEGMENTS, "filtered",
     "Changes that the script left out, over all runs."},
    {"segment_rejected_changes_total", COUNTER, SEGMENTS, "rejected",
     "Changes sent to an exception store only, over all runs."},
    {"segment_invalid_fields_total", COUNTER, SEGMENTS, "invalid_fields",
     "Invalid fields over all runs."},
};

/* One metric on its way out. Labels are added going down the figures, and cut off coming back. */
struct family {
    const struct metric *metric;
    struct buffer *to;
    struct buffer labels;
};

/* Returns the size to cut the labels back to. */
static size_t add_label(struct family *f, const char *name, const char *value)
{
    const size_t before = f->labels.size;

    buffer_printf(&f->labels, "%c%s=\"", before == 0 ? '{' : ',', name);
    for (const char *c = value; *c != '\0'; c++) {
        if (strchr("\\\"\n", *c) != NULL)
            buffer_add_byte(&f->labels, '\\');
        buffer_add_byte(&f->labels, *c == '\n' ? 'n' : (uint8_t)*c);
    }
    buffer_add_byte(&f->labels, '"');
    return before;
}

static void write_sample(struct family *f, double value)
{
    /* Enough digits for a timestamp's microseconds would show the noise in 0.07. */
    const int digits = f->metric->reading == AS_TIMESTAMP ? 16 : 15;

    buffer_printf(f->to, "weir_%s%s%s %.*g\n", f->metric->name, buffer_text(&f->labels),
                  f->labels.size > 0 ? "}" : "", digits, value);
}

static void write_labelled(struct family *f, const char *label_value, double value)
{
    const size_t before = add_label(f, f->metric->label, label_value);

    write_sample(f, value);
    f->labels.size = before;
}

/* A figure that is not known has no sample: a counter must not seem to fall back to zero. */
static void write_figure(struct family *f, const json_t *object)
{
    const struct metric *const m = f->metric;
    json_t *const value = json_object_get(object, m->figure);
    const char *name;
    json_t *part;
    int64_t micros;

    switch (m->reading) {
    case AS_NUMBER:
    case AS_RATIO:
        if (json_is_number(value))
            write_sample(f, json_number_value(value) / (m->reading == AS_RATIO ? 100 : 1));
        break;
    case AS_FLAG:
        write_sample(f, figure_is_set(object, m->figure));
        break;
    case AS_TIMESTAMP:
        if (clock_from_iso8601(figure_text(object, m->figure), &micros))
            write_sample(f, (double)micros / MICROS_PER_SECOND);
        break;
    case AS_CHOICE:
        for (const char *const *choice = m->choices; *choice != NULL; choice++)
            write_labelled(f, *choice, figure_is(object, m->figure, *choice));
        break;
    case AS_PARTS:
        json_object_foreach (value, name, part)
            write_labelled(f, name, json_number_value(part));
        break;
    }
}

static void write_named(struct family *f, const char *label, const char *name, const json_t *object)
{
    const size_t before = add_label(f, label, name);

    write_figure(f, object);
    f->labels.size = before;
}

static void write_list(struct family *f, const char *label, const json_t *list)
{
    json_t *item;
    size_t i;

    json_array_foreach (list, i, item)
        write_named(f, label, figure_text(item, "name"), item);
}

static void write_engines_of(struct family *f, const json_t *totals_row)
{
    json_t *const engines = json_object_get(totals_row, "engines");
    const char *name;
    json_t *counts;

    json_object_foreach (engines, name, counts)
        write_named(f, "engine", name, counts);
}

static void write_segments(struct family *f, const json_t *rows)
{
    json_t *row;
    size_t i;

    json_array_foreach (rows, i, row) {
        add_label(f, "database", figure_text(row, "database"));
        add_label(f, "segment", figure_text(row, "segment"));
        write_engines_of(f, row);
        f->labels.size = 0;
    }
}

static void write_scope(struct family *f, const json_t *figures)
{
    const json_t *const totals = json_object_get(figures, "totals");

    switch (f->metric->scope) {
    case SERVER:
        write_figure(f, figures);
        break;
    case LOGSTREAM:
        write_figure(f, json_object_get(figures, "logstream"));
        break;
    case RETENTION:
        write_figure(f, json_object_get(figures, "retention"));
        break;
    case SOURCES:
        write_list(f, "source", json_object_get(figures, "sources"));
        break;
    case ENGINES:
        write_list(f, "engine", json_object_get(figures, "engines"));
        break;
    case ENGINE_TOTALS:
        write_engines_of(f, totals);
        break;
    case SEGMENTS:
        write_segments(f, json_object_get(totals, "segments"));
        break;
    }
}

void metrics_write(struct buffer *to, const json_t *figures)
{
    for (const struct metric *m = metrics; m < metrics + COUNT_OF(metrics); m++) {
        struct family family = {m, to};

        buffer_printf(to, "# HELP weir_%s %s\n# TYPE weir_%s %s\n", m->name, m->help, m->name,
                      m->type == COUNTER ? "counter" : "gauge");
        write_scope(&family, figures);
        buffer_free(&family.labels);
    }
}

/* Anyone who reaches the port may ask, so causes, which name files and hosts, are left out. */
bool metrics_judge_health(struct buffer *to, const json_t *figures)
{
    const size_t start = to->size;
    json_t *engine;
    size_t i;

    if (figure_is_set(figures, "error"))
        buffer_add_text(to, "capture has failed\n");
    else if (!figure_is(figures, "state", "started"))
        buffer_printf(to, "capture is %s\n", figure_text(figures, "state"));
    if (figure_is_set(json_object_get(figures, "logstream"), "offload_error"))
        buffer_add_text(to, "offload has failed\n");
    if (figure_is_set(json_object_get(figures, "retention"), "error"))
        buffer_add_text(to, "retention has failed\n");
    json_array_foreach (json_object_get(figures, "engines"), i, engine)
        if (figure_is(engine, "state", "failed"))
            buffer_printf(to, "engine %s has failed\n", figure_text(engine, "name"));
    if (to->size > start)
        return false;
    buffer_add_text(to, "ok\n");
    return true;
}
