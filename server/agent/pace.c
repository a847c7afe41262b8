#include "server/agent/pace.h"

#include "server/agent/figure.h"

/* A stage that waits for others for more of the time than this leaves has room to spare. */
#define LIMIT_PERCENT 75
#define BRISK_SYNCS_A_SECOND 4

struct pace_interval pace_of_member(struct pace_interval whole, const char *name)
{
    return (struct pace_interval){json_object_get(whole.before, name),
                                  json_object_get(whole.now, name), whole.seconds};
}

struct pace_interval pace_of_item(struct pace_interval figures, const char *list,
                                  const json_t *item)
{
    return (struct pace_interval){figure_item(figures.before, list, figure_text(item, "name")),
                                  item, figures.seconds};
}

double pace_rate(struct pace_interval of, const char *name)
{
    const double growth = figure_number(of.now, name) - figure_number(of.before, name);

    return of.before != NULL && growth > 0 ? growth / of.seconds : 0;
}

double pace_percent(struct pace_interval of, const char *name)
{
    return MIN(100 * pace_rate(of, name), 100.0);
}

struct suspect {
    double busy_percent;
    double cause_percent;
    const char *stage;
    const char *name;
    const char *cause;
};

static void keep_busier(struct suspect *worst, struct suspect other)
{
    if (other.busy_percent > worst->busy_percent)
        *worst = other;
}

static struct suspect judge_engine(struct pace_interval engine)
{
    const struct pace_interval spent = pace_of_member(engine, "spent_seconds");
    /* What a load or a catch-up waits for is not the shared capture, and is part of its work. */
    const bool reads_alone = figure_is_set(engine.now, "behind") &&
                             figure_is_set(engine.now, "feed") &&
                             !figure_is(engine.now, "feed", "logstream");
    /* An engine that keeps up fills its spare time with syncs. Only slow ones hold it back. */
    const bool syncs_slowly = pace_rate(engine, "checkpoints") < BRISK_SYNCS_A_SECOND;
    const struct {
        double percent;
        const char *text;
    } causes[] = {
        {reads_alone ? pace_percent(spent, "input") : 0, "reading its own input"},
        {pace_percent(spent, "logstream"), "reading offloaded blocks"},
        {pace_percent(spent, "format"), "formatting"},
        {pace_percent(spent, "target") + (syncs_slowly ? pace_percent(spent, "sync") : 0),
         "waiting for its target"},
        {pace_percent(spent, "max_rate"), "held by --max-rate"},
    };
    struct suspect s = {.stage = "engine ", .name = figure_text(engine.now, "name")};

    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        s.busy_percent += causes[i].percent;
        if (causes[i].percent > s.cause_percent) {
            s.cause_percent = causes[i].percent;
            s.cause = causes[i].text;
        }
    }
    return s;
}

/* While the engines have time to spare, capture waits for room only because offload is slow, or
 * because the logstream cannot hold what arrives during a checkpoint. */
static struct suspect judge_capture(struct pace_interval figures)
{
    const struct pace_interval logstream = pace_of_member(figures, "logstream");
    const double held = pace_percent(logstream, "held_seconds");
    const bool offloads = pace_rate(logstream, "offloaded_bytes") > 0 ||
                          figure_is_set(logstream.now, "offload_error");
    struct suspect worst = {0};
    json_t *source;
    size_t i;

    json_array_foreach (json_object_get(figures.now, "sources"), i, source) {
        const double busy =
            100 - pace_percent(pace_of_item(figures, "sources", source), "idle_seconds");

        keep_busier(&worst, (struct suspect){busy, busy - held, "capture of ",
                                             figure_text(source, "name"), "reading"});
    }
    if (held > worst.cause_percent)
        return (struct suspect){worst.busy_percent, held,
                                offloads ? "offload" : "the logstream's size", "",
                                "holding capture"};
    return worst;
}

/* Other sources wait for it, and so seem busy. */
static const char *source_that_holds_merge(struct pace_interval figures)
{
    json_t *source;
    size_t i;

    json_array_foreach (json_object_get(figures.now, "sources"), i, source)
        if (figure_is_set(source, "holds_merge") &&
            pace_percent(pace_of_item(figures, "sources", source), "idle_seconds") >
                100 - LIMIT_PERCENT)
            return figure_text(source, "name");
    return NULL;
}

static const char *source_with_gap(const json_t *figures)
{
    json_t *source;
    size_t i;

    json_array_foreach (json_object_get(figures, "sources"), i, source)
        if (figure_is_set(source, "awaits_gap"))
            return figure_text(source, "name");
    return NULL;
}

static const json_t *engine_that_is_halted(const json_t *figures)
{
    json_t *engine;
    size_t i;

    json_array_foreach (json_object_get(figures, "engines"), i, engine)
        if (figure_is_set(engine, "behind") && !figure_is(engine, "state", "running"))
            return engine;
    return NULL;
}

/* From the end of the pipeline backwards, since a slow stage makes those before it wait. */
static void name_slowest(struct buffer *to, struct pace_interval figures)
{
    const char *const gap = source_with_gap(figures.now);
    const char *const holder = source_that_holds_merge(figures);
    const json_t *const halted = engine_that_is_halted(figures.now);
    struct suspect worst = {0};
    bool any_runs = false;
    json_t *engine;
    size_t i;

    json_array_foreach (json_object_get(figures.now, "engines"), i, engine) {
        keep_busier(&worst, judge_engine(pace_of_item(figures, "engines", engine)));
        any_runs |= figure_is(engine, "state", "running");
    }
    if (worst.busy_percent < LIMIT_PERCENT && any_runs && gap == NULL && holder == NULL)
        worst = judge_capture(figures);

    if (worst.busy_percent >= LIMIT_PERCENT)
        buffer_printf(to, "%s%s, %s %.0f%% of the time", worst.stage, worst.name, worst.cause,
                      worst.cause_percent);
    else if (gap != NULL)
        buffer_printf(to, "a gap in the logs of %s", gap);
    else if (holder != NULL)
        buffer_printf(to, "the merge, waiting for logs of %s", holder);
    else if (halted != NULL)
        buffer_printf(to, "engine %s, %s", figure_text(halted, "name"),
                      figure_text(halted, "state"));
    else
        buffer_add_text(to, "none; waiting for logs");
}

static bool has_started_again(struct pace_interval figures)
{
    const struct pace_interval source = pace_of_item(
        figures, "sources", json_array_get(json_object_get(figures.now, "sources"), 0));

    return figure_number(source.now, "idle_seconds") < figure_number(source.before, "idle_seconds");
}

void pace_name_limit(struct buffer *to, struct pace_interval figures)
{
    if (!figure_is(figures.now, "state", "started"))
        buffer_printf(to, "the server is %s", figure_text(figures.now, "state"));
    else if (!figure_is(figures.before, "state", "started") || has_started_again(figures))
        buffer_add_text(to, "measuring");
    else
        name_slowest(to, figures);
}
