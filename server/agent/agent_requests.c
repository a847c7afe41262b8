/* Carries out the verbs that reach a running server, and tells when each has taken effect. */
#include "pipeline/receiver/user_exit.h"
#include "server/agent/agent.h"

static bool begin_for_source(struct agent *a, const struct request *r, struct error *err)
{
    const bool stopped = r->verb == VERB_STOP;

    if (!site_stop_source(a->site, a->site->cab.sources.items[r->source].name, stopped, err))
        return false;
    a->site->sources[r->source].stopped = stopped;
    if (a->pipeline != NULL)
        pipeline_stop_source(a->pipeline, (size_t)r->source, stopped);
    report_info("source %s is %s the merge", a->site->cab.sources.items[r->source].name,
                stopped ? "out of" : "back in");
    return true;
}

/* REASON_NONE unless the verb changes receivers. */
static enum change_reason reason_of(enum verb verb)
{
    if (verb == VERB_SWITCH)
        return REASON_SWITCH;
    return verb == VERB_CHANGE_RECEIVER ? REASON_COMMAND : REASON_NONE;
}

static bool begin_for_engine(struct agent *a, enum verb verb, size_t engine, struct error *err)
{
    struct subscriber *const s = pipeline_subscriber(a->pipeline, engine);

    if (verb == VERB_STOP) {
        subscriber_stop(s, REASON_STOP);
    } else if (verb == VERB_START && (s->engine == NULL || !s->stopping)) {
        a->failure_reported[engine] = false;
        subscriber_start(s);
        subscriber_pause(s, a->paused);
    } else if (s->engine == NULL || s->stopping) {
        error_fill(err, ERROR_INPUT, NOWHERE, NULL, "engine %s is %s", agent_engine_name(a, engine),
                   s->engine == NULL ? "not running" : "stopping");
        error_hint(err, "Once it has stopped, start it with: weir start %s --engine=%s",
                   site_cab_word(a->site), agent_engine_name(a, engine));
        return false;
    } else if (reason_of(verb) != REASON_NONE) {
        engine_change_receivers(s->engine, reason_of(verb));
    } else {
        subscriber_pause(s, verb == VERB_PAUSE);
    }
    return true;
}

static void begin_for_all(struct agent *a, enum verb verb)
{
    if (reason_of(verb) != REASON_NONE) {
        pipeline_change_receivers(a->pipeline, reason_of(verb));
        return;
    }
    for (size_t i = 0; verb == VERB_START && i < a->conf.engine_count; i++)
        subscriber_start(pipeline_subscriber(a->pipeline, i));
    a->paused = verb == VERB_PAUSE;
    pipeline_pause(a->pipeline, a->paused);
}

bool agent_begin(struct agent *a, const struct request *r, struct error *err)
{
    if (r->verb == VERB_DISPLAY || r->verb == VERB_STAND_BY)
        return true;
    if (r->source >= 0)
        return begin_for_source(a, r, err);
    if (r->verb == VERB_ATTACH_RECEIVER)
        return user_exit_ask_attach(r->session) ||
               error_set(
                   err, ERROR_INPUT, NOWHERE, "From anywhere else, use weir change-receiver.",
                   "only a pre-change exit can attach a receiver, once, while Weir waits for it");
    if (user_exit_owns(r->session))
        return control_refuse_from_exit(err);
    if (r->verb == VERB_UNMOUNT || (r->verb == VERB_STOP && r->engine < 0)) {
        if (r->verb == VERB_UNMOUNT)
            agent_unmount(a);
        else
            agent_stop(a);
        return true;
    }
    if (a->pipeline == NULL && r->verb == VERB_START && r->engine < 0)
        return agent_start_pipeline(a, err);
    if (a->pipeline == NULL || a->stopping) {
        error_fill(err, ERROR_INPUT, where_file(a->site->whole_path), NULL, "capture is %s",
                   a->stopping ? "stopping" : "stopped");
        error_hint(err, "Start it with: weir start %s", site_cab_word(a->site));
        return false;
    }
    if (r->engine >= 0)
        return begin_for_engine(a, r->verb, (size_t)r->engine, err);
    if (r->verb == VERB_SWITCH && a->standby_count > 0) {
        report_info("switching to the standby");
        a->unmounting = a->switching = true;
        agent_stop_pipeline(a);
    } else {
        begin_for_all(a, r->verb);
    }
    return true;
}

static enum effect effect_on_engine(const struct agent *a, enum verb verb, size_t index,
                                    struct error *err)
{
    const struct engine_status *const engine = &a->engine_status[index].engine;

    if (verb == VERB_START && engine->state == ENGINE_FAILED) {
        *err = engine->error;
        return EFFECT_FAILED;
    }
    if (engine->state >= ENGINE_STOPPED)
        return EFFECT_DONE;
    if (reason_of(verb) != REASON_NONE && engine->obeyed && engine->change_missed) {
        error_fill(err, ERROR_INPUT, NOWHERE, "The server's log has the exit's output.",
                   "engine %s kept its receiver: the pre-change exit prevented the change, or it "
                   "is paused inside a unit",
                   agent_engine_name(a, index));
        return EFFECT_FAILED;
    }
    return verb != VERB_STOP && engine->obeyed && engine->state >= ENGINE_RUNNING ? EFFECT_DONE
                                                                                  : EFFECT_PENDING;
}

static enum effect effect_on_logstream_chain(const struct retainer_status *retainer,
                                             struct error *err)
{
    if (!retainer->obeyed)
        return EFFECT_PENDING;
    if (retainer->ended || !retainer->change_missed)
        return EFFECT_DONE;
    error_fill(err, ERROR_INPUT, NOWHERE, "The server's log has the exit's output.",
               "the logstream kept its receiver: the pre-change exit prevented the change");
    return EFFECT_FAILED;
}

enum effect agent_effect(const struct agent *a, const struct request *r, struct error *err)
{
    enum effect effect = EFFECT_DONE;

    if (r->verb == VERB_DISPLAY || r->source >= 0)
        return EFFECT_DONE;
    if (r->verb == VERB_ATTACH_RECEIVER)
        return user_exit_attach_state(r->session) == ATTACH_ASKED ? EFFECT_PENDING : EFFECT_DONE;
    /* Answered once the lock is let go. */
    if (r->verb == VERB_UNMOUNT || r->verb == VERB_STAND_BY ||
        (r->verb == VERB_SWITCH && a->unmounting))
        return EFFECT_PENDING;
    if (r->verb == VERB_START && a->status.capture.error.kind != ERROR_NONE) {
        *err = a->status.capture.error;
        return EFFECT_FAILED;
    }
    if (a->pipeline == NULL)
        return EFFECT_DONE;
    if (r->engine >= 0)
        return effect_on_engine(a, r->verb, (size_t)r->engine, err);
    if (reason_of(r->verb) != REASON_NONE)
        effect = effect_on_logstream_chain(&a->status.retainer, err);
    for (size_t i = 0; effect == EFFECT_DONE && i < a->conf.engine_count; i++)
        effect = effect_on_engine(a, r->verb, i, err);
    return r->verb == VERB_STOP ? EFFECT_PENDING : effect;
}
