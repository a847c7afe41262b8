#include "pipeline/script/script.h"

#include "base/clock.h"
#include "pipeline/script/evaluate.h"
#include "pipeline/script/fit.h"
#include "pipeline/script/followers.h"
#include "pipeline/script/reach.h"

struct script {
    const struct engine_conf *conf;
    struct fit_table table;
    struct format *formats[DATASTORES_MAX];
};

struct runner {
    uint64_t *handled; /* By enum handling, in the file of the unit at hand. */
    const struct engine_conf *conf;
    struct fit_table table; /* The script's. */
    struct evaluator *evaluator;
    struct version_cache *versions; /* By DBD. */
    struct formatter *formatters[DATASTORES_MAX];
    uint8_t routes[DATASTORES_MAX]; /* By target: where SETURL has it go. */
};

/* One change on its way through the steps. */
struct passage {
    struct record record;
    struct script_job *job;
    const struct unit *end; /* Of the units that are run. */
    bool is_delivered;
    uint64_t rejected_to; /* A bit for each store that has it. */
    uint64_t invalid_fields;
};

struct script *script_compile(const struct engine_conf *conf, struct error *err)
{
    struct script *const s = NEW(struct script);

    s->conf = conf;
    fit_table_build(&s->table, conf);
    for (size_t i = 0; i < conf->target_count; i++) {
        s->formats[i] = format_compile(conf, &conf->targets[i], err);
        if (s->formats[i] == NULL) {
            script_free(s);
            return NULL;
        }
    }
    return s;
}

void script_free(struct script *s)
{
    if (s == NULL)
        return;
    for (size_t i = 0; i < s->conf->target_count; i++)
        format_free(s->formats[i]);
    fit_table_free(&s->table);
    free(s);
}

struct runner *runner_create(const struct script *s)
{
    struct runner *const r = NEW(struct runner);

    r->conf = s->conf;
    r->table = s->table;
    r->evaluator = evaluator_create(s->conf);
    r->versions = NEW_ARRAY(struct version_cache, s->conf->dbd_count + 1);
    for (size_t i = 0; i < s->conf->target_count; i++)
        r->formatters[i] = formatter_create(s->formats[i]);
    return r;
}

void runner_free(struct runner *r)
{
    if (r == NULL)
        return;
    for (size_t i = 0; i < r->conf->target_count; i++)
        formatter_free(r->formatters[i]);
    evaluator_free(r->evaluator);
    free(r->versions);
    free(r);
}

static COLD bool add_position(const struct unit *u, uint32_t index, struct error *err)
{
    const struct position position = unit_position(u, index);
    struct error placed;

    error_fill(&placed, err->kind, NOWHERE, err->hint, "%.600s, %s position %s", err->cause,
               (u->flags & UNIT_PREVIEW) != 0 ? "in the unit at" : "at",
               position_text(&position).text);
    memcpy(err->cause, placed.cause, sizeof err->cause);
    return false;
}

static COLD bool note_misfit(struct script_job *job, const struct unit *u, uint32_t index,
                             struct error *err)
{
    job->misfit = u;
    return add_position(u, index, err);
}

/* Every target sees the same invalid fields, so they count once. */
ALWAYS_INLINE enum format_result write_to(struct runner *r, struct passage *p, size_t target,
                                          struct error *err)
{
    uint64_t invalid_fields = 0;
    const enum format_result result = formatter_write(
        r->formatters[target], &p->record, &p->job->outputs[target], &invalid_fields, err);

    p->invalid_fields = MAX(p->invalid_fields, invalid_fields);
    return result;
}

static COLD bool reject(struct runner *r, struct passage *p, const struct datastore *store,
                        struct error *err)
{
    if (store == NULL) {
        error_fill(err, ERROR_INPUT, NOWHERE, "Give every target an EXCEPTION datastore.",
                   "a change to %s has an invalid field, and nowhere to be rejected to",
                   p->record.description->alias);
        return add_position(p->record.unit, p->record.index, err);
    }

    const size_t target = (size_t)(store - r->conf->targets);
    if ((p->rejected_to >> target & 1) != 0)
        return true;
    p->rejected_to |= UINT64_C(1) << target;
    return write_to(r, p, target, err) == FORMAT_WRITTEN;
}

/* A term has cut the change's passage short. */
static COLD bool end_early(struct runner *r, struct passage *p, enum outcome outcome,
                           struct error *err)
{
    const struct datastore *store = NULL;

    if (outcome == OUTCOME_STOP)
        return add_position(p->record.unit, p->record.index, err);
    for (size_t i = 0; i < r->conf->target_count && store == NULL; i++)
        store = r->conf->targets[i].rejects;
    return reject(r, p, store, err);
}

/* Gives the messages from `first` on this key in place of their own. */
static void replace_keys(struct output *out, size_t first, struct span key)
{
    out->keys.size = first > 0 ? out->messages.items[first - 1].key_end : 0;
    for (struct message *m = out->messages.items + first;
         m != out->messages.items + out->messages.count; m++) {
        buffer_add(&out->keys, key);
        m->key_end = (uint32_t)out->keys.size;
        m->flags |= MESSAGE_KEYED;
        m->root_key_bytes = 0;
    }
}

ALWAYS_INLINE bool replicate(struct runner *r, struct passage *p, const struct step *s,
                             struct span key, struct error *err)
{
    const size_t target = s->is_routed ? r->routes[s->target] : s->target;
    struct output *const out = &p->job->outputs[target];
    const size_t first = out->messages.count;

    p->record.description = s->description;

    const enum format_result result = write_to(r, p, target, err);
    if (UNLIKELY(result != FORMAT_WRITTEN))
        return result == FORMAT_REJECTED && reject(r, p, r->conf->targets[target].rejects, err);
    if (key.data != NULL && r->conf->targets[target].kind == TARGET_KAFKA)
        replace_keys(out, first, key);
    p->is_delivered = true;
    return true;
}

/* A message is a string, and may hold a field's X'00'. */
static void add_note(struct buffer *notes, struct span text)
{
    uint8_t *const to = buffer_extend(notes, text.size + 1);

    for (size_t i = 0; i < text.size; i++)
        to[i] = text.data[i] != '\0' ? text.data[i] : '?';
    to[text.size] = '\0';
}

/* Any step but a comparison or a REPLICATE. */
static enum outcome perform(struct runner *r, struct passage *p, const struct step *s,
                            struct error *err)
{
    struct span value;
    const enum outcome outcome = evaluate(r->evaluator, &s->term, &p->record, &value, err);

    if (outcome != OUTCOME_GO_ON)
        return outcome;
    if (s->kind == STEP_ASSIGN)
        evaluator_assign(r->evaluator, s->slot, value_left(value, s->length));
    else if (s->kind == STEP_ROUTE)
        r->routes[s->target] = s->route;
    else if (s->kind == STEP_NOTE && p->job->notes != NULL)
        add_note(p->job->notes, value);
    else if (s->kind == STEP_STOP)
        error_fill(err, ERROR_INPUT, s->where,
                   "Mend what the script objects to, or its OUTMSG, then start again.",
                   "the script ends the engine: %.*s",
                   SPAN_ARGS(value.data != NULL ? value : span_of_text("")));
    return s->kind == STEP_STOP ? OUTCOME_STOP : OUTCOME_GO_ON;
}

static inline enum outcome prepare_message(struct runner *r, struct passage *p,
                                           const struct step *s, struct span *key,
                                           struct error *err)
{
    enum outcome outcome = OUTCOME_GO_ON;

    p->record.user_data = s->term.constant;
    if (s->term.kind != TERM_CONSTANT)
        outcome = evaluate(r->evaluator, &s->term, &p->record, &p->record.user_data, err);
    if (s->is_keyed && outcome == OUTCOME_GO_ON) {
        outcome = evaluate(r->evaluator, &s->other, &p->record, key, err);
        p->record.has_given_key = key->data != NULL;
    }
    return outcome;
}

static inline bool run_steps(struct runner *r, struct passage *p, struct error *err)
{
    const struct description *const primary = p->record.description;

    for (const struct step *s = primary->steps[p->record.change->operation]; s != NULL;) {
        struct span key = NO_VALUE;
        enum outcome outcome;
        bool holds = true;

        if (s->kind == STEP_REPLICATE) {
            outcome = prepare_message(r, p, s, &key, err);
            if (outcome == OUTCOME_GO_ON && !replicate(r, p, s, key, err))
                return false;
        } else if (s->relations != 0) {
            outcome = evaluate_comparison(r->evaluator, s, &p->record, &holds, err);
        } else {
            outcome = perform(r, p, s, err);
        }
        if (UNLIKELY(outcome != OUTCOME_GO_ON)) {
            p->record.description = primary;
            p->record.user_data = NO_VALUE;
            return end_early(r, p, outcome, err);
        }
        s = holds ? s->next : s->otherwise;
    }
    return true;
}

/* It holds nothing that a step could test, so it goes wherever the rows that follow it might. */
static COLD bool truncate_everywhere(struct runner *r, struct passage *p, struct error *err)
{
    uint64_t *const targets = NEW_ARRAY(uint64_t, r->conf->description_count);
    bool ok = true;

    reach_find(p->record.description->steps[OPERATION_INSERT], targets);
    for (size_t i = 0; i < r->conf->description_count; i++) {
        p->record.description = &r->conf->descriptions[i];
        p->is_delivered |= targets[i] != 0;
        for (size_t target = 0; ok && target < r->conf->target_count; target++)
            ok = (targets[i] >> target & 1) == 0 || write_to(r, p, target, err) == FORMAT_WRITTEN;
    }
    free(targets);
    return ok;
}

/* Checks all that the change holds. A preview holds no data. */
ALWAYS_INLINE bool check_fit(struct runner *r, const struct script_job *job,
                             const struct fit_entry *e, struct record *record, bool is_preview,
                             struct error *err)
{
    const struct change *const c = record->change;

    if ((c->flags & CHANGE_HAS_VERSION) != 0 &&
        !fit_check_version(e, change_version(c), &r->versions[e->dbd], &job->versions[e->dbd], err))
        return false;
    if (!fit_check_lengths(e, c, err))
        return false;
    if (is_preview)
        return true;
    record->before = change_before(c);
    return (!e->is_variable || fit_check_size_fields(e, c, &record->before, err)) &&
           (LIKELY(c->path_count == 0) || fit_check_path(&r->table, e, c, err));
}

static inline void count_handled(struct runner *r, struct tally *tally, const struct passage *p,
                                 uint32_t count)
{
    if (p->is_delivered) {
        tally->delivered[p->record.change->operation] += count;
        r->handled[HANDLED_DELIVERED] += count;
    } else if (p->rejected_to != 0) {
        tally->rejected += count;
        r->handled[HANDLED_REJECTED] += count;
    } else {
        tally->filtered += count;
        r->handled[HANDLED_FILTERED] += count;
    }
}

static inline bool send_on(struct runner *r, struct passage *p, const struct step *s,
                           struct error *err)
{
    p->record.user_data = s->term.constant;
    return replicate(r, p, s, NO_VALUE, err);
}

/* A change that is only sent on takes its followers along, and the passage ends at the last. */
ALWAYS_INLINE bool run_change(struct runner *r, struct passage *p, struct error *err)
{
    struct script_job *const job = p->job;
    const struct unit *const u = p->record.unit;
    const struct change *const c = p->record.change;
    const uint64_t database = name_bits(c->database);
    const struct fit_entry *const e = fit_table_slot(&r->table, database, name_bits(c->segment));
    const struct description *const d = p->record.description = e->description;
    const bool counts = (u->flags & UNIT_PREVIEW) == 0;
    const enum sifting sifted =
        UNLIKELY(job->sieve != NULL) ? sieve_sift(job->sieve, u, c, p->record.index) : SIFT_KEPT;

    if (sifted == SIFT_SEEN)
        return true;
    if (d == NULL && sifted == SIFT_KEPT &&
        fit_table_slot(&r->table, database, 0)->description != NULL)
        return fit_refuse_segment(c, err) || note_misfit(job, u, p->record.index, err);

    struct tally *const tally = &job->tallies[d != NULL ? d->index : r->conf->description_count];
    uint32_t count = counts;
    if (d == NULL || !d->is_delivered) {
        tally->skipped += count;
        r->handled[HANDLED_UNDESCRIBED] += count;
    } else if (UNLIKELY(sifted == SIFT_SUPERSEDED || (c->flags & CHANGE_TRUNCATE))) {
        if (counts && sifted == SIFT_KEPT && !truncate_everywhere(r, p, err))
            return false;
        count_handled(r, tally, p, count);
    } else if (UNLIKELY(!check_fit(r, job, e, &p->record, !counts, err))) {
        return note_misfit(job, u, p->record.index, err);
    } else if (LIKELY(counts)) {
        const struct step *const sole = e->sole_steps[c->operation];

        if (sole != NULL && !e->is_variable && job->sieve == NULL)
            p->record.followers = followers_count(&p->record, p->end, &r->versions[e->dbd]);
        count += p->record.followers;
        if (!(sole != NULL ? send_on(r, p, sole, err) : run_steps(r, p, err)))
            return false;
        tally->invalid_fields += p->invalid_fields;
        count_handled(r, tally, p, count);
    }
    if (UNLIKELY(u->flags & (UNIT_ROWS | UNIT_RELOADED)))
        tally->loaded += count;
    return true;
}

/* The passage ends in a later unit if it took rows along. */
static inline bool run_unit(struct runner *r, struct passage *p, const struct unit *u,
                            uint64_t after_index, struct error *err)
{
    struct record *const record = &p->record;
    const bool is_preview = (u->flags & UNIT_PREVIEW) != 0;

    record_enter_unit(record, u);
    r->handled = file_tallies_for(&p->job->by_file, u);
    for (uint32_t done = 0; done < u->change_count; done++) {
        record->before = record->user_data = NO_VALUE;
        p->is_delivered = false;
        p->rejected_to = p->invalid_fields = 0;
        if (record->index > after_index && !run_change(r, p, err))
            return false;
        if (!is_preview)
            done = record->index++ - record->unit->first.index;
        record->change = change_next(record->change);
    }
    return true;
}

/* For a late unit from the time of earlier descriptions, which these could misread. */
COLD static bool check_foreign(struct runner *r, const struct unit *u, struct error *err)
{
    const struct change *c = unit_first_change(u);
    uint32_t left = u->change_count;

    while (left > 0 && fit_table_slot(&r->table, name_bits(c->database), 0)->description == NULL) {
        c = change_next(c);
        left--;
    }
    if (left == 0)
        return true;
    error_fill(err, ERROR_INPUT, NOWHERE, NULL,
               "the late unit at %s committed before the engine's descriptions took effect",
               position_text(&u->first).text);
    error_hint(err,
               "Deliver its log with `weir convert`, which takes the descriptions of its time. "
               "Then leave the late units out, by giving `weir modify` this engine and --from=%s",
               clock_to_iso8601(stck_to_unix_micros(stck_from_ordered(u->first.clock),
                                                    r->conf->options.clock_ahead_micros))
                   .text);
    return false;
}

/* Runs the units before `end`. Returns the one at fault, else `end`. */
static const struct unit *run_units(struct runner *r, struct script_job *job,
                                    const struct unit *end, struct error *err)
{
    const struct unit *u = block_first_unit(job->block);
    struct passage p = {.job = job, .end = end};

    for (size_t i = 0; i < r->conf->target_count; i++)
        output_cut(&job->outputs[i], 0);
    memset(job->tallies, 0, (r->conf->description_count + 1) * sizeof *job->tallies);
    job->by_file.files.count = 0;
    if (job->notes != NULL)
        job->notes->size = 0;

    for (bool is_past = false; u != end; u = unit_next(u)) {
        const int order = is_past ? 1 : position_compare_units(&u->first, &job->after);

        is_past = order > 0;
        if (UNLIKELY(u->flags & UNIT_LATE) && order >= 0) {
            if (unit_commit_clock(u) <= job->late.from_clock)
                continue;
            if (unit_commit_clock(u) <= job->late.edition_clock && !check_foreign(r, u, err))
                break;
        }
        if (order < 0)
            continue;
        if (!run_unit(r, &p, u, is_past ? 0 : job->after.index, err))
            return p.record.unit;
        u = p.record.unit;
    }
    return u;
}

static const struct unit *end_of_job(const struct script_job *job)
{
    const struct unit *const end = block_end(job->block);
    const struct unit *u = job->until != NULL ? block_first_unit(job->block) : end;

    while (u != end && position_compare_units(&u->first, job->until) <= 0)
        u = unit_next(u);
    return u;
}

bool runner_run(struct runner *r, struct script_job *job, struct error *err)
{
    const struct unit *const end = end_of_job(job);

    job->is_cut = end != block_end(job->block);
    job->misfit = NULL;

    const struct unit *const at_fault = run_units(r, job, end, err);
    struct error unused;

    /* Running the good units again costs nothing until it is needed, unlike an undo log. */
    if (at_fault != end)
        ASSERT(run_units(r, job, at_fault, &unused) == at_fault);
    return at_fault == end;
}
