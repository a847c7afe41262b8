#include "server/agent/agent.h"

#include "base/clock.h"
#include "server/agent/continuity.h"
#include "server/agent/skips.h"
#include "server/agent/vet.h"
#include "server/cli/summary.h"

#define PTK_NO_THROTTLE 14
#define GAP_PATIENCE_MICROS (2 * MICROS_PER_SECOND)
#define STALL_CHECK_MICROS MICROS_PER_SECOND

/* Reads a list such as 0,2-3. */
static bool parse_cpus(const char *text, cpu_set_t *cpus, struct error *err)
{
    CPU_ZERO(cpus);
    for (const char *rest = text;; rest++) {
        const struct span range = span_of(rest, strcspn(rest, ","));
        const struct span low = span_of(rest, strcspn(rest, ",-"));
        uint64_t first;
        uint64_t last;

        if (!text_to_number(low, 10, &first) ||
            !text_to_number(low.size < range.size ? span_from(range, low.size + 1) : low, 10,
                            &last) ||
            first > last || last >= CPU_SETSIZE)
            return error_set(err, ERROR_USAGE, NOWHERE, NULL,
                             "--ziip-cpus takes a list such as 0,2-3, not '%s'", text);
        for (uint64_t cpu = first; cpu <= last; cpu++)
            CPU_SET(cpu, cpus);
        rest += range.size;
        if (*rest == '\0')
            return true;
    }
}

static bool create_pool(struct agent *a, struct error *err)
{
    const struct run_settings *const run = a->run;
    cpu_set_t cpus;

    if (!run->ziip)
        return true;
    if (run->ziip_cpus != NULL && !parse_cpus(run->ziip_cpus, &cpus, err))
        return false;
    a->pool = pool_create("ziip", (unsigned)run->ziip_workers,
                          run->ziip_cpus != NULL ? &cpus : NULL, err);
    return a->pool != NULL;
}

static void describe_pipeline(struct agent *a)
{
    struct site *const site = a->site;
    const struct agent_settings *const settings = &site->settings;

    a->conf = (struct pipeline_conf){
        .capture = {.sources = site->sources,
                    .source_count = site->source_count,
                    .framing = settings->capture.framing,
                    .follow = true,
                    .logs_are_retained = site_retains(site),
                    .cab = site_cab_word(site),
                    .clock_ahead_micros = a->engines[0].engine.conf->options.clock_ahead_micros,
                    .memory_bytes = a->run->memory_bytes > 0 ? a->run->memory_bytes
                                                             : settings->capture.memory_bytes,
                    .spill_folder = site->state_folder,
                    .totals = a->totals,
                    .events = &a->events},
        .stream = {.size_bytes = settings->size_bytes,
                   .high_percent = (unsigned)settings->high_percent,
                   .low_percent = (unsigned)settings->low_percent,
                   .unthrottled = a->run->ptk == PTK_NO_THROTTLE,
                   .offload_folder = site_state_path(site, "offload")},
        .engines = a->engines,
        .engine_count = site->engine_count,
        .retention = site_retains(site) ? &site->retention : NULL,
    };
}

bool agent_open(struct agent *a, struct site *site, const struct run_settings *run,
                struct error *err)
{
    *a = (struct agent){
        .site = site,
        .run = run,
        .totals = totals_create(),
        .mounted_micros = clock_unix_micros(),
        .engines = NEW_ARRAY(struct subscriber_conf, site->engine_count),
        .engine_status = NEW_ARRAY(struct subscriber_status, site->engine_count),
        .failure_reported = NEW_ARRAY(bool, site->engine_count),
    };
    if (run->ptk != 0 && run->ptk != PTK_NO_THROTTLE)
        return error_set(err, ERROR_USAGE, NOWHERE, NULL,
                         "the only --ptk that Weir has is 14, which turns the throttle off");
    if (site->engine_count == 0 || site->source_count == 0)
        return error_set(err, ERROR_INPUT, where_file(site->given_path),
                         "Add an engine with weir add, or a source with weir modify.",
                         "the cab has no %s", site->engine_count == 0 ? "engine" : "source");
    for (size_t i = 0; i < site->engine_count; i++) {
        if (!site_compile_engine(site, i, &a->engines[i], err))
            return err->kind == ERROR_USAGE && site_blame_cab(site, site->engines[i].entry, err);
        if (!vet_files_apart(a->engines, i, &a->engines[i], err))
            return false;
        a->engines[i].engine.events = &a->events;
        a->engines[i].engine.totals = a->totals;
    }
    describe_pipeline(a);
    return continuity_check_start(site, a->engines, err) && skips_apply(site, err);
}

void agent_close(struct agent *a)
{
    pipeline_destroy(a->pipeline);
    pool_destroy(a->pool);
    totals_destroy(a->totals);
    free(a->failure_reported);
    free(a->engine_status);
    free(a->engines);
    *a = (struct agent){0};
}

static void report_new_failures(struct agent *a)
{
    const bool retention_failed = a->status.retainer.error.kind != ERROR_NONE;

    if (retention_failed && !a->retention_failure_reported) {
        report_warning(NOWHERE, "retention has stopped, until capture is next started");
        report_error(&a->status.retainer.error);
    }
    a->retention_failure_reported = retention_failed;
    for (size_t i = 0; i < a->conf.engine_count; i++) {
        const struct engine_status *const engine = &a->engine_status[i].engine;
        const bool failed = engine->state == ENGINE_FAILED;

        if (failed && !a->failure_reported[i]) {
            report_warning(NOWHERE, "engine %s has stopped", agent_engine_name(a, i));
            report_error(&engine->error);
        }
        a->failure_reported[i] = failed;
    }
}

/* Returns when to call it again. */
static int64_t report_lasting_gaps(struct agent *a)
{
    const int64_t now = clock_steady_micros();
    int64_t deadline = NO_DEADLINE;

    for (size_t i = 0; i < a->conf.capture.source_count; i++) {
        const struct source_status *const source = &a->status.capture.sources[i];
        struct gap_notice *const gap = &a->gaps[i];

        if (!source->awaits_gap)
            continue;
        if (gap->due_micros == 0 || gap->after_stck != source->newest_stck)
            *gap = (struct gap_notice){source->newest_stck, now + GAP_PATIENCE_MICROS};
        if (now >= gap->due_micros) {
            report_warning(NOWHERE, "source %s waits at %s", a->site->cab.sources.items[i].name,
                           source->awaited);
            gap->due_micros = NO_DEADLINE;
        }
        deadline = MIN(deadline, gap->due_micros);
    }
    return deadline;
}

/* What a run that was to deliver everything has not. */
static void judge_idle_run(struct agent *a)
{
    for (size_t i = 0; i < a->conf.capture.source_count; i++)
        if (a->status.capture.sources[i].awaits_gap)
            error_fill(&a->fault, ERROR_INPUT, NOWHERE,
                       "Bring or mend the log that is awaited, then run again.",
                       "%s: a gap remains: %s", a->site->cab.sources.items[i].name,
                       a->status.capture.sources[i].awaited);
    for (size_t i = 0; i < a->conf.engine_count; i++)
        if (a->engine_status[i].awaited[0] != '\0')
            error_fill(&a->fault, ERROR_INPUT, NOWHERE,
                       "Bring or mend the log that is awaited, then run again.",
                       "a gap remains for engine %s: %s", agent_engine_name(a, i),
                       a->engine_status[i].awaited);
    summary_report_left_out(&a->conf.capture, &a->status.capture);
}

bool agent_start_pipeline(struct agent *a, struct error *err)
{
    if (a->pool == NULL && !create_pool(a, err))
        return false;
    if (!site_retains(a->site) && !holdings_lapse(&a->site->retention, err))
        return false;
    a->conf.capture.pool = a->conf.stream.pool = a->pool;
    for (size_t i = 0; i < a->site->source_count; i++)
        a->site->sources[i].stopped = site_source_is_stopped(a->site, i);
    a->pipeline = pipeline_start(&a->conf, err);
    a->was_started = true;
    if (a->pipeline != NULL)
        report_info("started %s: %s, %s", a->site->given_path,
                    text_count(a->site->source_count, "source").text,
                    text_count(a->site->engine_count, "engine").text);
    return a->pipeline != NULL;
}

void agent_stop_pipeline(struct agent *a)
{
    a->stopping = a->pipeline != NULL;
    if (a->pipeline != NULL)
        pipeline_stop(a->pipeline, a->switching ? REASON_SWITCH : REASON_STOP);
}

/* The standby would start what the operator has stopped. */
void agent_stop(struct agent *a)
{
    if (a->switching) {
        report_info("the switch is called off");
        a->unmounting = a->switching = false;
    }
    agent_stop_pipeline(a);
}

void agent_unmount(struct agent *a)
{
    agent_stop(a);
    a->unmounting = a->dismisses_standbys = true;
}

static void report_engines(struct agent *a)
{
    for (size_t i = 0; i < a->conf.engine_count; i++) {
        const struct engine_status *const engine = &a->engine_status[i].engine;
        char *const lead = memory_printf("engine %s has delivered ", agent_engine_name(a, i));

        if (engine->state != ENGINE_FAILED)
            summary_report_engine(lead, &engine->total);
        else if (a->run->until_idle)
            error_fill(&a->fault, ERROR_INPUT, NOWHERE,
                       "Mend the cause, shown above; it then goes on from its checkpoint.",
                       "engine %s failed", agent_engine_name(a, i));
        free(lead);
    }
}

static void clear_up_pipeline(struct agent *a)
{
    const struct error *const capture_error = &a->status.capture.error;

    pipeline_destroy(a->pipeline);
    a->pipeline = NULL;
    a->paused = a->stopping = false;
    report_engines(a);
    if (a->run->until_idle && a->retention_failure_reported)
        error_fill(&a->fault, ERROR_INPUT, NOWHERE,
                   "Mend the cause, shown above, and keep the logs until then.",
                   "retention failed");
    if (capture_error->kind != ERROR_NONE && a->run->stays_mounted) {
        report_error(capture_error);
    } else if (capture_error->kind != ERROR_NONE) {
        a->fault = *capture_error;
        a->unmounting = true;
    }
}

/* Only an operator can end this wait, and a run that is to end by itself has none. */
static bool is_stalled_by_offload(const struct agent *a)
{
    const struct stream_status *const stream = &a->status.stream;
    bool stalled = stream->holds_capture && stream->offload_error.kind != ERROR_NONE;

    for (size_t i = 0; i < a->conf.engine_count; i++)
        stalled &= a->engine_status[i].idle || a->engine_status[i].engine.state >= ENGINE_STOPPED;
    return stalled;
}

int64_t agent_advance(struct agent *a)
{
    if (a->pipeline == NULL)
        return NO_DEADLINE;

    const int64_t deadline = pipeline_advance(a->pipeline);
    pipeline_status(a->pipeline, &a->status, a->engine_status);
    report_new_failures(a);
    if (a->status.ended) {
        a->unmounting |= a->run->until_idle;
        clear_up_pipeline(a);
        if (a->switching && a->standby_count == 0 && a->fault.kind == ERROR_NONE) {
            report_warning(NOWHERE, "the standby ended during the switch, so this server goes on");
            a->switching = false;
            a->unmounting = !agent_start_pipeline(a, &a->fault);
            return agent_advance(a);
        }
    } else if (a->run->until_idle && !a->stopping && !a->paused) {
        if (a->status.idle)
            judge_idle_run(a);
        else if (is_stalled_by_offload(a))
            a->fault = a->status.stream.offload_error;
        else /* No bell tells of a stall. */
            return MIN(deadline, clock_steady_micros() + STALL_CHECK_MICROS);
        agent_unmount(a);
        return agent_advance(a);
    } else if (!a->stopping) {
        const int64_t gap_deadline = report_lasting_gaps(a);

        return MIN(deadline, gap_deadline);
    }
    return deadline;
}

bool agent_has_ended(const struct agent *a)
{
    return a->unmounting && a->pipeline == NULL;
}
