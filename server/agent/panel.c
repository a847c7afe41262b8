#include "server/agent/panel.h"

#include "server/agent/figure.h"

#define SCREEN_COLUMNS 80
#define GAUGE_COLUMNS 50
#define RELEASABLE_SHOWN 10

static void add_error(struct buffer *to, const char *lead, const json_t *error)
{
    if (!json_is_object(error))
        return;
    buffer_printf(to, "  %s: %s%s%s\n", lead, figure_text(error, "place"),
                  figure_text(error, "place")[0] != '\0' ? ": " : "", figure_text(error, "cause"));
    if (figure_text(error, "hint")[0] != '\0')
        buffer_printf(to, "  %s\n", figure_text(error, "hint"));
}

static void add_awaited(struct buffer *to, const json_t *item)
{
    if (figure_text(item, "awaited")[0] != '\0')
        buffer_printf(to, "  waits at %s\n", figure_text(item, "awaited"));
}

static void add_releasable(struct buffer *to, const json_t *paths)
{
    const size_t count = json_array_size(paths);

    for (size_t i = 0; i < MIN(count, (size_t)RELEASABLE_SHOWN); i++)
        buffer_printf(to, "  safe to delete: %s\n", json_string_value(json_array_get(paths, i)));
    if (count > RELEASABLE_SHOWN)
        buffer_printf(to, "  and %zu more, which --json lists\n", count - RELEASABLE_SHOWN);
}

static void add_source_notes(struct buffer *to, const json_t *source)
{
    if (figure_is_set(source, "stopped"))
        buffer_printf(to, "  stopped: out of the merge%s\n",
                      figure_is_set(source, "has_unread_logs") ? ", but logs have come since" : "");
    if (figure_is_set(source, "holds_merge"))
        buffer_add_text(to, "  holds the merge back\n");
    add_awaited(to, source);
}

static struct phrase age_text(double seconds)
{
    static const struct {
        double seconds;
        const char *name;
    } units[] = {{86400, "day"}, {3600, "hour"}, {60, "minute"}};

    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (seconds >= 2 * units[i].seconds)
            return text_count((uint64_t)(seconds / units[i].seconds), units[i].name);
    return text_count((uint64_t)MAX(seconds, 0.0), "second");
}

static void add_source(struct buffer *to, const json_t *source)
{
    buffer_printf(to, "\nSource %s: %s read", figure_text(source, "name"),
                  text_size(figure_count(source, "read_bytes")).text);
    if (figure_text(source, "newest_record")[0] != '\0')
        buffer_printf(to, ", up to %s (%s ago)", figure_text(source, "newest_record"),
                      age_text(figure_number(source, "age_seconds")).text);
    buffer_printf(to, "\n  %s committed, %s aborted, %s open",
                  text_count(figure_count(source, "committed_units"), "unit").text,
                  text_count(figure_count(source, "aborted_units"), "").text,
                  text_count(figure_count(source, "open_units"), "").text);
    if (figure_text(source, "oldest_open_unit")[0] != '\0')
        buffer_printf(to, " (the oldest, %s, since %s)", figure_text(source, "oldest_open_token"),
                      figure_text(source, "oldest_open_unit"));
    buffer_add_byte(to, '\n');
    add_source_notes(to, source);
    add_releasable(to, json_object_get(source, "releasable"));
}

static void add_skip(struct buffer *to, const json_t *skip)
{
    const char *const unit = figure_text(skip, "unit");

    buffer_printf(to, "\nSkipped in %s: %s %s, at %s\n  by %s, at %s: %s\n",
                  figure_text(skip, "source"), unit[0] != '\0' ? "unit" : "LSNs",
                  unit[0] != '\0' ? unit : figure_text(skip, "lsn"), figure_text(skip, "log_time"),
                  figure_text(skip, "who"), figure_text(skip, "when"), figure_text(skip, "why"));
}

static void add_gauge(struct buffer *to, const json_t *logstream)
{
    const double used = figure_number(logstream, "used_percent");

    buffer_add_text(to, "  [");
    for (uint64_t column = 0; column < GAUGE_COLUMNS; column++) {
        const bool is_mark =
            column == figure_count(logstream, "low_percent") * GAUGE_COLUMNS / 100 ||
            column == figure_count(logstream, "high_percent") * GAUGE_COLUMNS / 100;

        if (is_mark)
            buffer_add_byte(to, '|');
        else
            buffer_add_byte(to, (double)column * 100 / GAUGE_COLUMNS + 0.5 < used ? '#' : '.');
    }
    buffer_printf(to, "] %.0f%%, peak %.0f%%\n", used, figure_number(logstream, "peak_percent"));
}

static void add_logstream(struct buffer *to, const json_t *logstream)
{
    const uint64_t recommended = figure_count(logstream, "recommended_size_bytes");

    buffer_printf(to, "\nLogstream of %s\n", text_size(figure_count(logstream, "size_bytes")).text);
    add_gauge(to, logstream);
    buffer_printf(to, "  throttled for %.1f s; %s offloaded, of which %s is still needed\n",
                  figure_number(logstream, "throttled_seconds"),
                  text_size(figure_count(logstream, "offloaded_bytes")).text,
                  text_size(figure_count(logstream, "backlog_bytes")).text);
    if (recommended > figure_count(logstream, "size_bytes"))
        buffer_printf(to, "  --size=%juM would have avoided both\n",
                      (uintmax_t)(recommended / MIB));
    add_error(to, "capture waits", json_object_get(logstream, "offload_error"));
}

static void add_versions(struct buffer *to, const json_t *versions)
{
    for (size_t i = 0; i < json_array_size(versions); i++)
        buffer_printf(to, "  new descriptions effective %s\n",
                      figure_text(json_array_get(versions, i), "effective"));
}

static void add_retention(struct buffer *to, const json_t *retention)
{
    if (!json_is_object(retention))
        return;
    buffer_printf(to, "  retained for %s in %s\n",
                  text_count(figure_count(retention, "days"), "day").text,
                  figure_text(retention, "folder"));
    if (figure_text(retention, "position")[0] != '\0')
        buffer_printf(to, "  up to %s\n", figure_text(retention, "position"));
    add_error(to, "retention stopped", json_object_get(retention, "error"));
}

static void add_reloads(struct buffer *to, const json_t *reloads)
{
    for (size_t i = 0; i < json_array_size(reloads); i++) {
        const json_t *const reload = json_array_get(reloads, i);

        buffer_printf(to, "  reload of %s from %s: %s\n", figure_text(reload, "database"),
                      figure_text(reload, "from"), figure_text(reload, "state"));
    }
}

static void add_engine_heading(struct buffer *to, const json_t *engine)
{
    buffer_printf(to, "Engine %s: %s", figure_text(engine, "name"), figure_text(engine, "state"));
    if (figure_is_set(engine, "feed") && !figure_is(engine, "feed", "logstream"))
        buffer_printf(to, " (%s)", figure_text(engine, "feed"));
    buffer_printf(to, ", %s, lag %.3f s\n",
                  text_count(figure_count(engine, "changes"), "change").text,
                  figure_number(engine, "lag_seconds"));
}

static void add_engine_notes(struct buffer *to, const json_t *engine)
{
    if (figure_count(engine, "invalid_fields") > 0)
        buffer_printf(to, "  %s\n",
                      text_count(figure_count(engine, "invalid_fields"), "invalid field").text);
    add_awaited(to, engine);
    add_error(to, "stopped by", json_object_get(engine, "error"));
}

static void add_engine(struct buffer *to, const json_t *engine)
{
    buffer_add_byte(to, '\n');
    add_engine_heading(to, engine);
    if (figure_is_set(engine, "position"))
        buffer_printf(to, "  at %s\n", figure_text(engine, "position"));
    add_versions(to, json_object_get(engine, "versions"));
    add_reloads(to, json_object_get(engine, "reloads"));
    add_engine_notes(to, engine);
}

static void add_totals(struct buffer *to, const json_t *totals)
{
    const char *name;
    json_t *engine;

    buffer_printf(
        to, "\nTotals: %s committed, %s aborted; %s skipped\n",
        text_count(figure_count(totals, "committed"), "change").text,
        text_count(figure_count(totals, "aborted"), "").text,
        text_count(figure_count(json_object_get(totals, "units"), "skipped"), "unit").text);
    json_object_foreach (json_object_get(totals, "engines"), name, engine) {
        buffer_printf(to, "  %s: %s delivered, %s filtered, %s rejected, %s undescribed", name,
                      text_count(figure_count(engine, "delivered"), "").text,
                      text_count(figure_count(engine, "filtered"), "").text,
                      text_count(figure_count(engine, "rejected"), "").text,
                      text_count(figure_count(engine, "undescribed"), "").text);
        if (figure_count(engine, "loaded") > 0)
            buffer_printf(to, "; %s loaded",
                          text_count(figure_count(engine, "loaded"), "row").text);
        buffer_add_byte(to, '\n');
    }
}

static void add_server_notes(struct buffer *to, const json_t *figures)
{
    if (figure_count(figures, "standbys") > 0)
        buffer_printf(to, "  %s standing by\n",
                      text_count(figure_count(figures, "standbys"), "server").text);
    add_error(to, "capture stopped", json_object_get(figures, "error"));
}

void panel_draw(struct buffer *to, const char *cab, const json_t *figures)
{
    const json_t *const cpu = json_object_get(figures, "cpu_seconds");
    json_t *item;
    size_t i;

    buffer_printf(to, "%s: %s; CPU %.2f s general, %.2f s zIIP\n", cab,
                  figure_text(figures, "state"), figure_number(cpu, "general"),
                  figure_number(cpu, "ziip"));
    add_server_notes(to, figures);
    json_array_foreach (json_object_get(figures, "sources"), i, item)
        add_source(to, item);
    json_array_foreach (json_object_get(figures, "skips"), i, item)
        add_skip(to, item);
    add_logstream(to, json_object_get(figures, "logstream"));
    add_retention(to, json_object_get(figures, "retention"));
    json_array_foreach (json_object_get(figures, "engines"), i, item)
        add_engine(to, item);
    add_totals(to, json_object_get(figures, "totals"));
}

/* ---- At a glance: a few lines a stage, so that the whole pipeline fits a terminal ---- */

static void glance_at_source(struct buffer *to, struct pace_interval source, bool has_rates)
{
    const json_t *const now = source.now;

    buffer_printf(to, "Source %s: %s read, %s", figure_text(now, "name"),
                  text_size(figure_count(now, "read_bytes")).text,
                  text_count(figure_count(now, "open_units"), "open unit").text);
    if (figure_is_set(now, "newest_record"))
        buffer_printf(to, ", newest record %s old",
                      age_text(figure_number(now, "age_seconds")).text);
    buffer_add_byte(to, '\n');
    if (has_rates)
        buffer_printf(to, "  %s and %s a second; idle %.0f%%\n",
                      text_size((uint64_t)pace_rate(source, "read_bytes")).text,
                      text_count((uint64_t)pace_rate(source, "committed_units"), "unit").text,
                      pace_percent(source, "idle_seconds"));
    add_source_notes(to, now);
}

static void glance_at_logstream(struct buffer *to, struct pace_interval logstream, bool has_rates)
{
    const json_t *const now = logstream.now;

    buffer_printf(to, "\nLogstream of %s, marks at %.0f%% and %.0f%%; %s on disk\n",
                  text_size(figure_count(now, "size_bytes")).text,
                  figure_number(now, "low_percent"), figure_number(now, "high_percent"),
                  text_size(figure_count(now, "backlog_bytes")).text);
    add_gauge(to, now);
    if (has_rates)
        buffer_printf(to, "  holds capture %.0f%% of the time; offloads %s a second\n",
                      pace_percent(logstream, "held_seconds"),
                      text_size((uint64_t)pace_rate(logstream, "offloaded_bytes")).text);
    add_error(to, "capture waits", json_object_get(now, "offload_error"));
}

static void add_engine_pace(struct buffer *to, struct pace_interval engine)
{
    const struct pace_interval spent = pace_of_member(engine, "spent_seconds");
    json_t *const activities = json_object_get(engine.now, "spent_seconds");
    size_t line_start = to->size;
    uint8_t separator = ';';
    const char *name;
    json_t *seconds;

    buffer_printf(to, "  %s a second",
                  text_count((uint64_t)pace_rate(engine, "changes"), "change").text);
    json_object_foreach (activities, name, seconds) {
        if (pace_percent(spent, name) < 1)
            continue;
        buffer_add_byte(to, separator);
        separator = ',';
        if (to->size - line_start + strlen(name) + strlen("  100%,") > SCREEN_COLUMNS) {
            buffer_add_text(to, "\n ");
            line_start = to->size - 1;
        }
        buffer_printf(to, " %s %.0f%%", name, pace_percent(spent, name));
    }
    buffer_add_byte(to, '\n');
}

static void glance_at_engine(struct buffer *to, struct pace_interval engine, bool has_rates)
{
    add_engine_heading(to, engine.now);
    if (has_rates)
        add_engine_pace(to, engine);
    add_engine_notes(to, engine.now);
}

void panel_glance(struct buffer *to, const char *cab, const json_t *listed,
                  struct pace_interval all)
{
    const struct pace_interval cpu = pace_of_member(all, "cpu_seconds");
    const bool has_rates = all.before != NULL && !figure_is(all.now, "state", "down") &&
                           !figure_is(all.now, "state", "stopped");
    json_t *item;
    size_t i;

    buffer_printf(to, "%s: %s", cab, figure_text(all.now, "state"));
    if (has_rates)
        buffer_printf(to, "; CPU %.0f%% general, %.0f%% zIIP", 100 * pace_rate(cpu, "general"),
                      100 * pace_rate(cpu, "ziip"));
    buffer_add_byte(to, '\n');
    add_server_notes(to, all.now);
    buffer_add_byte(to, '\n');
    json_array_foreach (json_object_get(listed, "sources"), i, item)
        glance_at_source(to, pace_of_item(all, "sources", item), has_rates);
    glance_at_logstream(to, pace_of_member(all, "logstream"), has_rates);
    add_error(to, "retention stopped",
              json_object_get(json_object_get(all.now, "retention"), "error"));
    buffer_add_byte(to, '\n');
    json_array_foreach (json_object_get(listed, "engines"), i, item)
        glance_at_engine(to, pace_of_item(all, "engines", item), has_rates);
    /* Last, where it stays in sight if the rest is too tall. */
    buffer_add_text(to, "\nLimit: ");
    pace_name_limit(to, all);
    buffer_add_byte(to, '\n');
}
