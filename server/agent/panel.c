#include "server/agent/panel.h"

#include "base/clock.h"

#define GAUGE_COLUMNS 50
#define RELEASABLE_SHOWN 10

static const char *text_of(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name)) ?: "";
}

static double number_of(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

static uint64_t count_of(const json_t *object, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(object, name));
}

static bool is_set(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}

/* The growth a second of a count of the item at `index` in a list; 0 without an earlier sample. */
static uint64_t rate_of(const struct panel_sample *now, const struct panel_sample *before,
                        const char *list, size_t index, const char *name)
{
    const json_t *const earlier = json_array_get(json_object_get(before->figures, list), index);
    const uint64_t count =
        count_of(json_array_get(json_object_get(now->figures, list), index), name);

    if (earlier == NULL || count < count_of(earlier, name))
        return 0;
    return (count - count_of(earlier, name)) * MICROS_PER_SECOND /
           (uint64_t)(now->steady_micros - before->steady_micros);
}

static void add_error(struct buffer *to, const char *lead, const json_t *error)
{
    if (!json_is_object(error))
        return;
    buffer_printf(to, "  %s: %s%s%s\n", lead, text_of(error, "place"),
                  text_of(error, "place")[0] != '\0' ? ": " : "", text_of(error, "cause"));
    if (text_of(error, "hint")[0] != '\0')
        buffer_printf(to, "  %s\n", text_of(error, "hint"));
}

static void add_awaited(struct buffer *to, const json_t *item)
{
    if (text_of(item, "awaited")[0] != '\0')
        buffer_printf(to, "  awaits %s\n", text_of(item, "awaited"));
}

static void add_releasable(struct buffer *to, const json_t *paths)
{
    const size_t count = json_array_size(paths);

    for (size_t i = 0; i < MIN(count, (size_t)RELEASABLE_SHOWN); i++)
        buffer_printf(to, "  safe to delete: %s\n", json_string_value(json_array_get(paths, i)));
    if (count > RELEASABLE_SHOWN)
        buffer_printf(to, "  and %zu more, which --json lists\n", count - RELEASABLE_SHOWN);
}

static void add_source(struct buffer *to, const json_t *source, uint64_t bytes_a_second)
{
    buffer_printf(to, "\nSource %s: %s read", text_of(source, "name"),
                  text_size(count_of(source, "read_bytes")).text);
    if (bytes_a_second > 0)
        buffer_printf(to, ", %s a second", text_size(bytes_a_second).text);
    if (text_of(source, "newest_record")[0] != '\0')
        buffer_printf(to, ", up to %s (%.0f s ago)", text_of(source, "newest_record"),
                      number_of(source, "age_seconds"));
    buffer_printf(to, "\n  %s committed, %s aborted, %s open",
                  text_count(count_of(source, "committed_units"), "unit").text,
                  text_count(count_of(source, "aborted_units"), "").text,
                  text_count(count_of(source, "open_units"), "").text);
    if (text_of(source, "oldest_open_unit")[0] != '\0')
        buffer_printf(to, " (the oldest, %s, since %s)", text_of(source, "oldest_open_token"),
                      text_of(source, "oldest_open_unit"));
    buffer_add_byte(to, '\n');
    if (is_set(source, "stopped"))
        buffer_add_text(to, "  stopped: out of the merge\n");
    if (is_set(source, "holds_merge"))
        buffer_add_text(to, "  holds the merge back\n");
    add_awaited(to, source);
    add_releasable(to, json_object_get(source, "releasable"));
}

static void add_skip(struct buffer *to, const json_t *skip)
{
    const char *const unit = text_of(skip, "unit");

    buffer_printf(to, "\nSkipped in %s: %s %s, at %s\n  by %s, at %s: %s\n",
                  text_of(skip, "source"), unit[0] != '\0' ? "unit" : "LSNs",
                  unit[0] != '\0' ? unit : text_of(skip, "lsn"), text_of(skip, "log_time"),
                  text_of(skip, "who"), text_of(skip, "when"), text_of(skip, "why"));
}

static void add_gauge(struct buffer *to, const json_t *logstream)
{
    const double used = number_of(logstream, "used_percent");

    buffer_add_text(to, "  [");
    for (uint64_t column = 0; column < GAUGE_COLUMNS; column++) {
        const bool is_mark = column == count_of(logstream, "low_percent") * GAUGE_COLUMNS / 100 ||
                             column == count_of(logstream, "high_percent") * GAUGE_COLUMNS / 100;

        if (is_mark)
            buffer_add_byte(to, '|');
        else
            buffer_add_byte(to, (double)column * 100 / GAUGE_COLUMNS + 0.5 < used ? '#' : '.');
    }
    buffer_printf(to, "] %.0f%%, peak %.0f%%\n", used, number_of(logstream, "peak_percent"));
}

static void add_logstream(struct buffer *to, const json_t *logstream)
{
    const uint64_t ample = count_of(logstream, "recommended_size_bytes");

    buffer_printf(to, "\nLogstream of %s\n", text_size(count_of(logstream, "size_bytes")).text);
    add_gauge(to, logstream);
    buffer_printf(to, "  throttled for %.1f s; %s offloaded, of which %s is still needed\n",
                  number_of(logstream, "throttled_seconds"),
                  text_size(count_of(logstream, "offloaded_bytes")).text,
                  text_size(count_of(logstream, "backlog_bytes")).text);
    if (ample > count_of(logstream, "size_bytes"))
        buffer_printf(to, "  --size=%juM would have avoided both\n", (uintmax_t)(ample / MIB));
    add_error(to, "capture waits", json_object_get(logstream, "offload_error"));
}

static void add_versions(struct buffer *to, const json_t *versions)
{
    for (size_t i = 0; i < json_array_size(versions); i++)
        buffer_printf(to, "  new descriptions effective %s\n",
                      text_of(json_array_get(versions, i), "effective"));
}

static void add_retention(struct buffer *to, const json_t *retention)
{
    if (!json_is_object(retention))
        return;
    buffer_printf(to, "  retained for %s in %s\n",
                  text_count(count_of(retention, "days"), "day").text,
                  text_of(retention, "folder"));
    if (text_of(retention, "position")[0] != '\0')
        buffer_printf(to, "  up to %s\n", text_of(retention, "position"));
    add_error(to, "retention stopped", json_object_get(retention, "error"));
}

static void add_reloads(struct buffer *to, const json_t *reloads)
{
    for (size_t i = 0; i < json_array_size(reloads); i++) {
        const json_t *const reload = json_array_get(reloads, i);

        buffer_printf(to, "  reload of %s from %s: %s\n", text_of(reload, "database"),
                      text_of(reload, "from"), text_of(reload, "state"));
    }
}

static void add_engine(struct buffer *to, const json_t *engine, uint64_t changes_a_second)
{
    const char *const feed = text_of(engine, "feed");

    buffer_printf(to, "\nEngine %s: %s", text_of(engine, "name"), text_of(engine, "state"));
    if (feed[0] != '\0' && strcmp(feed, "logstream") != 0)
        buffer_printf(to, " (%s)", feed);
    buffer_printf(to, ", %s", text_count(count_of(engine, "changes"), "change").text);
    if (changes_a_second > 0)
        buffer_printf(to, ", %s a second", text_count(changes_a_second, "").text);
    buffer_printf(to, ", lag %.3f s\n", number_of(engine, "lag_seconds"));
    if (text_of(engine, "position")[0] != '\0')
        buffer_printf(to, "  at %s\n", text_of(engine, "position"));
    if (count_of(engine, "invalid_fields") > 0)
        buffer_printf(to, "  %s\n",
                      text_count(count_of(engine, "invalid_fields"), "invalid field").text);
    add_versions(to, json_object_get(engine, "versions"));
    add_reloads(to, json_object_get(engine, "reloads"));
    add_awaited(to, engine);
    add_error(to, "stopped by", json_object_get(engine, "error"));
}

static void add_totals(struct buffer *to, const json_t *totals)
{
    const char *name;
    json_t *engine;

    buffer_printf(to, "\nTotals: %s committed, %s aborted; %s skipped\n",
                  text_count(count_of(totals, "committed"), "change").text,
                  text_count(count_of(totals, "aborted"), "").text,
                  text_count(count_of(json_object_get(totals, "units"), "skipped"), "unit").text);
    json_object_foreach (json_object_get(totals, "engines"), name, engine) {
        buffer_printf(to, "  %s: %s delivered, %s filtered, %s rejected, %s undescribed", name,
                      text_count(count_of(engine, "delivered"), "").text,
                      text_count(count_of(engine, "filtered"), "").text,
                      text_count(count_of(engine, "rejected"), "").text,
                      text_count(count_of(engine, "undescribed"), "").text);
        if (count_of(engine, "loaded") > 0)
            buffer_printf(to, "; %s loaded", text_count(count_of(engine, "loaded"), "row").text);
        buffer_add_byte(to, '\n');
    }
}

void panel_draw(struct buffer *to, const char *cab, const struct panel_sample *now,
                const struct panel_sample *before)
{
    const json_t *const figures = now->figures;
    const json_t *const cpu = json_object_get(figures, "cpu_seconds");
    const size_t start = to->size;
    json_t *item;
    size_t i;

    buffer_printf(to, "%s: %s; CPU %.2f s general, %.2f s zIIP\n", cab, text_of(figures, "state"),
                  number_of(cpu, "general"), number_of(cpu, "ziip"));
    if (count_of(figures, "standbys") > 0)
        buffer_printf(to, "  %s standing by\n",
                      text_count(count_of(figures, "standbys"), "server").text);
    add_error(to, "capture stopped", json_object_get(figures, "error"));
    json_array_foreach (json_object_get(figures, "sources"), i, item)
        add_source(to, item, rate_of(now, before, "sources", i, "read_bytes"));
    json_array_foreach (json_object_get(figures, "skips"), i, item)
        add_skip(to, item);
    add_logstream(to, json_object_get(figures, "logstream"));
    add_retention(to, json_object_get(figures, "retention"));
    json_array_foreach (json_object_get(figures, "engines"), i, item)
        add_engine(to, item, rate_of(now, before, "engines", i, "changes"));
    add_totals(to, json_object_get(figures, "totals"));

    /* Names of files come from outside, and must not drive the terminal. */
    for (i = start; i < to->size; i++)
        if (to->data[i] < ' ' && to->data[i] != '\n')
            to->data[i] = '?';
}
