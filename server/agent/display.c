/* weir display: a cab's figures, for a program or a person, once or until interrupted. */
#include "base/clock.h"
#include "server/agent/figures.h"
#include "server/agent/panel.h"
#include "server/cli/command.h"
#include "server/cli/print.h"

#include <unistd.h>

#define SIGNIFICANT_DIGITS 15 /* All that a double holds, and enough for microseconds. */

struct display_flags {
    bool json;
    bool watch;
    const char *engine;
    const char *source;
    struct agent_settings agent;
};

static const struct option display_options[] = {
    {"json", NULL, OPTION_FLAG, offsetof(struct display_flags, json),
     .help = "Print one line of JSON."},
    {"watch", NULL, OPTION_FLAG, offsetof(struct display_flags, watch),
     .help = "Show the pipeline at a glance every second, with its rates and the stage that limits "
             "it, until interrupted."},
    {"engine", "NAME", OPTION_TEXT, offsetof(struct display_flags, engine),
     .help = "List only this engine."},
    {"source", "NAME", OPTION_TEXT, offsetof(struct display_flags, source),
     .help = "List only this source."},
    {0},
};

static void keep_only(json_t *figures, const char *list, ssize_t index)
{
    if (index >= 0)
        json_object_set_new(
            figures, list,
            json_pack("[O*]", json_array_get(json_object_get(figures, list), (size_t)index)));
}

static bool show(const struct display_flags *flags, const struct site *site, const json_t *listed,
                 struct pace_interval all, struct error *err)
{
    const bool is_screen = flags->watch && !flags->json;
    struct buffer text = {0};

    if (is_screen && !print_new_screen(err))
        return false;
    if (flags->json)
        print_add_json_line(&text, listed, JSON_COMPACT | JSON_REAL_PRECISION(SIGNIFICANT_DIGITS));
    else if (is_screen)
        panel_glance(&text, site->given_path, listed, all);
    else
        panel_draw(&text, site->given_path, listed);
    return print_text(&text, err);
}

static bool display(const struct display_flags *flags, struct site *site, struct error *err)
{
    json_t *before = NULL;
    int64_t before_micros = 0;
    ssize_t engine = -1;
    ssize_t source = -1;
    bool ok =
        (flags->engine == NULL || (engine = site_find_engine(site, flags->engine, err)) >= 0) &&
        (flags->source == NULL || (source = site_find_source(site, flags->source, err)) >= 0);

    while (ok) {
        /* The server answers at once; it is the checkpoints and logs that take time to read. */
        const int64_t micros = clock_steady_micros();
        const double seconds = (double)(micros - before_micros) / MICROS_PER_SECOND;
        json_t *const now = figures_of_site(site, err);
        json_t *const listed = json_copy(now);

        keep_only(listed, "engines", engine);
        keep_only(listed, "sources", source);
        ok = listed != NULL &&
             show(flags, site, listed, (struct pace_interval){before, now, seconds}, err);
        json_decref(listed);
        json_decref(before);
        before = now;
        before_micros = micros;
        if (!flags->watch)
            break;
        if (ok)
            sleep(1);
    }
    json_decref(before);
    return ok;
}

static bool run_display(void *context, const struct arguments *arguments, struct error *err)
{
    const struct display_flags *const flags = context;
    struct site site = {0};
    const bool ok = site_open(&site, &arguments->operands, flags->agent.state, err) &&
                    display(flags, &site, err);

    site_close(&site);
    return ok;
}

const struct command display_command = {
    .name = "display",
    .summary = "Show the state of a cab, its sources and its engines",
    .usage = "CAB [--json] [--watch]",
    .details = "Shows what is delivered, what is awaited, which logs are safe to delete, and how "
               "the logstream copes. While the server is down, the figures are the last run's.",
    .options = (const struct option_group[]){{display_options, 0},
                                             {state_options, offsetof(struct display_flags, agent)},
                                             {0}},
    .settings_bytes = sizeof(struct display_flags),
    .run = run_display,
};
