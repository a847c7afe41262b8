#include "pipeline/engine/delivery.h"

#include "pipeline/engine/edition.h"
#include "pipeline/engine/succession.h"
#include "pipeline/format/avro/schema.h"

#define EACH_OUTLET(d, o)                                                                          \
    for (struct outlet * (o) = (d)->outlets; (o) < (d)->outlets + (d)->setup->conf->target_count;  \
         (o)++)

static bool is_stored(const struct delivery *d)
{
    return d->setup->state_folder != NULL;
}

static const struct output *output_for(const struct delivery *d, const struct outlet *o)
{
    return &d->job->work.outputs[o - d->outlets];
}

static void leave_units(struct delivery *d)
{
    EACH_OUTLET (d, o)
        o->inside_unit = false;
}

static bool make_schemas(struct delivery *d, struct error *err)
{
    const struct engine_conf *const conf = d->setup->conf;

    for (size_t i = 0; i < conf->target_count; i++) {
        if (conf->targets[i].format == FORMAT_AVRO) {
            d->schemas = avro_schemas(&d->arena, conf, err);
            return d->schemas != NULL;
        }
    }
    return true;
}

static struct target_conf conf_of_target(const struct delivery *d, size_t target)
{
    const struct engine_setup *const setup = d->setup;

    return (struct target_conf){.engine = setup->conf,
                                .store = &setup->conf->targets[target],
                                .settings = &setup->targets,
                                .schemas = d->schemas,
                                .engine_name = setup->name,
                                .folder = setup->folder,
                                .identity = setup->identity};
}

bool delivery_survey(const struct engine_setup *setup, const struct checkpoint *c, size_t target,
                     stored_files *files, struct error *err)
{
    struct delivery d = {.setup = setup};
    struct outlet outlet = {0};
    const bool has_schemas = make_schemas(&d, err);
    struct target_conf conf = conf_of_target(&d, target);

    ASSERT(conf.store->kind != TARGET_KAFKA);
    conf.survey = files;

    const bool ok = has_schemas && outlet_open(&outlet, setup, conf, c, err);
    outlet_close(&outlet);
    arena_free(&d.arena);
    return ok;
}

static bool open_edition(struct delivery *d, const atomic_bool *stopping, struct error *err)
{
    const struct engine_setup *const setup = d->setup;

    if (!make_schemas(d, err))
        return false;
    ledger_load(&d->ledger, setup->conf, setup->edition, &d->progress);
    if (!succession_check(setup->conf, setup->name, setup->folder, &d->progress, err))
        return false;
    EACH_OUTLET (d, o) {
        struct target_conf conf = conf_of_target(d, (size_t)(o - d->outlets));

        conf.stopping = stopping;
        if (!outlet_open(o, setup, conf, &d->progress, err))
            return false;
    }
    if (reload_end_if_replaced(&setup->reloads, &d->progress.reload))
        leave_units(d);
    /* From here on, whatever a new target holds is known to be this engine's own. */
    return !is_stored(d) || delivery_checkpoint(d, err);
}

bool delivery_open(struct delivery *d, struct engine_setup *setup, const atomic_bool *stopping,
                   struct error *err)
{
    const bool loaded =
        setup->state_folder == NULL ||
        checkpoint_store_open(&d->store, setup->state_folder, setup->identity, &d->progress, err);

    edition_advance(setup, &d->progress.done);
    d->setup = setup;
    d->bookmark = bookmark_load(&d->progress);
    d->outlets = NEW_ARRAY(struct outlet, setup->conf->target_count);
    return loaded && open_edition(d, stopping, err);
}

/* A single file may be a pipe, which cannot be opened again. */
static bool stays_open(const struct engine_conf *before, const struct engine_conf *after,
                       size_t target)
{
    if (target >= after->target_count)
        return false;

    const struct datastore *const was = &before->targets[target];
    const struct datastore *const now = &after->targets[target];
    if (was->kind != TARGET_FILE || succession_form(was) != succession_form(now) ||
        strcmp(was->location, now->location) != 0)
        return false;
    return was->format != FORMAT_AVRO ||
           (edition_keeps_schemas(before, after) &&
            memcmp(was->receives, now->receives,
                   before->description_count * sizeof *was->receives) == 0);
}

bool delivery_reopen(struct delivery *d, struct engine_setup *setup, const atomic_bool *stopping,
                     struct error *err)
{
    const struct engine_conf *const before = setup->conf;
    struct outlet *const old = d->outlets;

    edition_advance(setup, &d->progress.done);
    d->outlets = NEW_ARRAY(struct outlet, setup->conf->target_count);
    for (size_t i = 0; i < before->target_count; i++) {
        if (stays_open(before, setup->conf, i))
            d->outlets[i] = old[i];
        else
            outlet_close(&old[i]);
    }
    free(old);
    ledger_free(&d->ledger);
    return open_edition(d, stopping, err);
}

void delivery_close(struct delivery *d)
{
    EACH_OUTLET (d, o)
        outlet_close(o);
    free(d->outlets);
    arena_free(&d->arena);
    ledger_free(&d->ledger);
    checkpoint_free(&d->progress);
    checkpoint_store_close(&d->store);
    *d = (struct delivery){0};
}

/* Blocks from before a restart have an older one. */
static void advance_restart(const struct delivery *d, struct restart *r)
{
    const struct block *const b = d->job->work.block;

    if (!d->loading && position_compare(&b->restart.released, &r->released) >= 0)
        *r = b->restart;
}

bool delivery_begin(struct delivery *d, const struct job *job, struct error *err)
{
    if (!d->loading) /* Its load may have been given up. */
        d->bookmark = (struct bookmark){0};
    if (!bookmark_check(&d->bookmark, job->work.block, err))
        return false;
    d->job = job;
    for (size_t at = 0; at < job->notes.size; at += strlen((char *)job->notes.data + at) + 1)
        report_info("%s", job->notes.data + at);
    advance_restart(d, &d->progress.seen);
    d->has_unsaved_seen = job->work.block->is_overtaking && is_stored(d);
    EACH_OUTLET (d, o)
        outlet_begin(o, output_for(d, o));
    return true;
}

bool delivery_has_more(const struct delivery *d)
{
    EACH_OUTLET (d, o)
        if (o->next < output_for(d, o)->messages.count)
            return true;
    return false;
}

size_t delivery_step(const struct delivery *d, size_t most)
{
    size_t step = 0;

    EACH_OUTLET (d, o)
        step = MAX(step, outlet_step(o, output_for(d, o), most));
    return step;
}

static bool write_outlet(struct delivery *d, struct outlet *o, size_t most, struct error *err)
{
    const struct output *const output = output_for(d, o);
    const size_t end = o->next + outlet_step(o, output, most);
    uint64_t rejects = 0;
    uint64_t *const changes =
        d->setup->conf->targets[o - d->outlets].holds_rejects ? &rejects : &d->progress.changes;

    while (o->next < end) {
        if (!outlet_write(o, output, end - o->next, changes, err))
            return false;
        d->has_unsaved_output = true;
        d->progress.newest = position_later(d->progress.newest, o->last);
        if (o->target->wishes.checkpoint && !delivery_checkpoint(d, err))
            return false;
    }
    return true;
}

/* Kafka keeps what it is given, checkpoint or not. Unless a restart knows how far that may reach,
 * a log that came meanwhile would not be found late, and its units would be skipped as sent. */
static bool must_store_seen(const struct delivery *d)
{
    EACH_OUTLET (d, o)
        if (d->has_unsaved_seen && d->setup->conf->targets[o - d->outlets].kind == TARGET_KAFKA &&
            o->next < output_for(d, o)->messages.count)
            return true;
    return false;
}

bool delivery_write(struct delivery *d, size_t most, struct error *err)
{
    if (must_store_seen(d) && !delivery_checkpoint(d, err))
        return false;
    EACH_OUTLET (d, o)
        if (!write_outlet(d, o, most, err))
            return false;
    return true;
}

bool delivery_finish_units(struct delivery *d, struct error *err)
{
    EACH_OUTLET (d, o)
        if (!write_outlet(d, o, outlet_rest_of_unit(o, output_for(d, o)), err))
            return false;
    return true;
}

void delivery_level(struct delivery *d)
{
    struct position end = {0};

    EACH_OUTLET (d, o)
        if (o->next > 0)
            end = position_later(end,
                                 message_position(&output_for(d, o)->messages.items[o->next - 1]));
    EACH_OUTLET (d, o) {
        if (position_compare(&o->last, &end) < 0) {
            o->last = end;
            o->last_number = UINT16_MAX;
            o->inside_unit = false;
        }
    }
}

/* The rest of a target's unit may have been filtered out. */
static void leave_units_up_to(struct delivery *d, const struct position *done, bool is_inside_unit)
{
    EACH_OUTLET (d, o) {
        const int order = position_compare_units(&o->last, done);

        if (order < 0 || (order == 0 && !is_inside_unit))
            o->inside_unit = false;
    }
}

void delivery_end(struct delivery *d)
{
    const struct block *const block = d->job->work.block;
    const bool is_empty = block->size_bytes == 0;
    const bool is_inside_unit = is_empty || block->ends_inside_unit;
    struct position done = block->restart.released;

    /* An empty one may repeat a start inside a unit, all of which is still to come again. */
    if (is_empty)
        done.index = 0;
    /* A block from before the checkpoint says nothing of the unit that a target is inside. */
    if (delivery_is_reloading(d)) {
        if (reload_end_block(&d->progress.reload, block))
            leave_units_up_to(d, &d->progress.reload.placed, is_inside_unit);
    } else if (position_compare(&done, &d->progress.done) > 0) {
        d->progress.done = done;
        d->progress.ends_inside_unit = is_inside_unit;
        leave_units_up_to(d, &done, is_inside_unit);
    }
    advance_restart(d, &d->progress.restart);
    if (d->loading)
        bookmark_advance(&d->bookmark, block,
                         delivery_is_reloading(d) ? &d->progress.reload.placed : &done);
    ledger_add(&d->ledger, &d->job->work);
    d->has_unsaved_progress = true;
    d->job = NULL;
}

/* The restart point stays, since the rest of the block is still to be run. */
void delivery_end_edition(struct delivery *d)
{
    d->progress.done = position_later(d->progress.done, *d->job->work.until);
    d->progress.ends_inside_unit = false;
    leave_units(d);
    ledger_add(&d->ledger, &d->job->work);
    d->has_unsaved_progress = true;
    d->job = NULL;
}

/* After a crash, Kafka may have more than the checkpoint knows. */
static struct position last_in_any_target(const struct delivery *d)
{
    struct position last = d->progress.newest;

    EACH_OUTLET (d, o)
        last = position_later(last, o->target->found);
    return last;
}

bool delivery_can_reload(const struct delivery *d)
{
    const struct checkpoint *const c = &d->progress;
    const struct reload *const next = reload_next(&d->setup->reloads, &c->reload);

    if (next == NULL || delivery_is_reloading(d) || d->job != NULL || c->ends_inside_unit ||
        !checkpoint_has_begun(c))
        return false;
    /* Its rows need the descriptions of their own time. */
    if (d->setup->later != NULL &&
        position_compare(&d->setup->later->after, &next->cutoff.after) <= 0)
        return false;

    const struct position last = last_in_any_target(d);
    return last.fraction != 0 || position_compare(&last, &c->done) <= 0;
}

bool delivery_begin_reload(struct delivery *d, struct error *err)
{
    struct reload_progress *const p = &d->progress.reload;

    d->bookmark = (struct bookmark){0};
    reload_begin(p, reload_next(&d->setup->reloads, p), last_in_any_target(d));
    return delivery_checkpoint(d, err);
}

bool delivery_end_load(struct delivery *d, struct error *err)
{
    struct reload_progress *const p = &d->progress.reload;

    if (!bookmark_end(&d->bookmark, err))
        return false;
    if (!delivery_is_reloading(d))
        d->progress.loaded = true;
    else
        reload_end_phase(p, reload_next(&d->setup->reloads, p), &d->progress.restart);
    d->has_unsaved_progress = true;
    return true;
}

bool delivery_is_inside_unit(const struct delivery *d)
{
    EACH_OUTLET (d, o)
        if (o->inside_unit)
            return true;
    return false;
}

bool delivery_between_units(struct delivery *d, enum change_reason asked, struct error *err)
{
    EACH_OUTLET (d, o)
        if (!outlet_between_units(o, asked, err))
            return false;
    return true;
}

struct chain_wishes delivery_take_wishes(struct delivery *d)
{
    struct chain_wishes all = {.review_micros = NO_DEADLINE};

    EACH_OUTLET (d, o) {
        struct chain_wishes *const its = &o->target->wishes;

        all.vetoed |= its->vetoed;
        if (its->review_micros != 0)
            all.review_micros = MIN(all.review_micros, its->review_micros);
        *its = (struct chain_wishes){.checkpoint = its->checkpoint};
    }
    return all;
}

bool delivery_wants_checkpoint(const struct delivery *d)
{
    EACH_OUTLET (d, o)
        if (o->target->wishes.checkpoint)
            return true;
    return false;
}

int64_t delivery_checkpoint_by_micros(const struct delivery *d)
{
    int64_t micros = NO_DEADLINE;

    EACH_OUTLET (d, o)
        if (o->target->checkpoint_by_micros != 0)
            micros = MIN(micros, o->target->checkpoint_by_micros);
    return micros;
}

static bool may_be_ahead(const struct delivery *d)
{
    EACH_OUTLET (d, o) {
        const struct position known = position_later(o->last, d->progress.done);

        if (o->target->may_run_ahead || position_compare(&o->target->found, &known) > 0)
            return true;
    }
    return false;
}

bool delivery_checkpoint(struct delivery *d, struct error *err)
{
    checkpoint_clear_sections(&d->progress);
    ledger_save(&d->ledger, &d->progress);
    if (d->loading && d->job != NULL)
        bookmark_advance(&d->bookmark, d->job->work.block, &d->progress.newest);
    bookmark_save(&d->bookmark, &d->progress);
    if (d->setup->totals != NULL)
        totals_save(d->setup->totals, checkpoint_add_section(&d->progress, SECTION_TOTALS));
    EACH_OUTLET (d, o) {
        succession_save_form(&d->setup->conf->targets[o - d->outlets], o->section_name,
                             &d->progress);
        if (!outlet_save(o, &d->progress, err))
            return false;
    }
    if (may_be_ahead(d))
        buffer_add_byte(checkpoint_add_section(&d->progress, SECTION_AHEAD), true);
    if (is_stored(d) && !checkpoint_store_write(&d->store, &d->progress, err))
        return false;
    EACH_OUTLET (d, o)
        if (!outlet_confirm(o, &d->progress, err))
            return false;
    d->has_unsaved_output = d->has_unsaved_progress = d->has_unsaved_seen = false;
    return true;
}
