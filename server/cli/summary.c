#include "server/cli/summary.h"

#include "base/clock.h"

#include <stdio.h>

static void report_source(const struct capture_conf *conf, size_t index,
                          const struct source_status *source)
{
    struct phrase lead = {0};

    if (conf->source_count > 1 || conf->follow)
        snprintf(lead.text, sizeof lead.text,
                 "%.16s: ", member_name_text(&conf->sources[index].name).text);
    if (source->open_units > 0) {
        const struct phrase since = clock_to_iso8601(
            stck_to_unix_micros(source->oldest_open_stck, conf->clock_ahead_micros));

        report_warning(NOWHERE,
                       "%s%s still open at the end of the logs and left out; the oldest began %s",
                       lead.text, text_count(source->open_units, "unit").text, since.text);
    }
    if (source->partial_units > 0)
        report_warning(NOWHERE, "%s%s dropped, having begun before the first log", lead.text,
                       text_count(source->partial_units, "partial unit").text);
    if (source->awaited[0] != '\0')
        report_warning(NOWHERE, "%sstill awaited: %s", lead.text, source->awaited);
    if (source->holds_merge)
        report_warning(NOWHERE, "%sthis member holds the merge back", lead.text);
}

void summary_report_left_out(const struct capture_conf *conf, const struct capture_status *status)
{
    for (size_t i = 0; i < conf->source_count; i++)
        report_source(conf, i, &status->sources[i]);
    if (conf->follow && status->held_units > 0)
        report_warning(NOWHERE, "the merge still holds %s",
                       text_count(status->held_units, "committed unit").text);
}

static void add_if_any(struct buffer *text, uint64_t count, const char *noun, const char *after)
{
    if (count > 0)
        buffer_printf(text, "; %s%s", text_count(count, noun).text, after);
}

void summary_report_engine(const char *lead, const struct tally *total)
{
    const uint64_t inserts = total->delivered[OPERATION_INSERT];
    const uint64_t updates = total->delivered[OPERATION_UPDATE];
    const uint64_t deletes = total->delivered[OPERATION_DELETE];
    struct buffer text = {0};

    buffer_printf(&text, "%s%s (%s, %s, %s)", lead,
                  text_count(inserts + updates + deletes, "change").text,
                  text_count(inserts, "insert").text, text_count(updates, "update").text,
                  text_count(deletes, "delete").text);
    add_if_any(&text, total->invalid_fields, "invalid field", "");
    add_if_any(&text, total->filtered, "change", " filtered out");
    add_if_any(&text, total->rejected, "change", " rejected");
    add_if_any(&text, total->skipped, "change", " skipped as not described");
    report_info("%s", buffer_text(&text));
    buffer_free(&text);
}
