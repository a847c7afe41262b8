/* weir verify: finds, without changing anything, what a start would refuse or a consumer would
 * trip over. It goes on after a fault, so that one run lists them all. */
#include "base/place.h"
#include "pipeline/capture/roll.h"
#include "pipeline/engine/delivery.h"
#include "pipeline/engine/edition.h"
#include "pipeline/retention/archive.h"
#include "server/agent/skips.h"
#include "server/agent/verify_contents.h"
#include "server/cli/command.h"
#include "server/cli/print.h"

struct verification {
    struct site site;
    struct buffer report;
    struct error fault; /* The one at hand. */
    uint64_t fault_count;
};

/* Takes the result of a check that fills in `fault`. */
static bool passes(struct verification *v, bool ok)
{
    if (!ok) {
        report_error(&v->fault);
        v->fault_count++;
    }
    return ok;
}

static bool load_checkpoint(struct verification *v, const char *folder, const char *identity,
                            struct checkpoint *c)
{
    if (!passes(v, checkpoint_load(folder, identity, c, &v->fault)))
        return false;
    checkpoint_check_spare(folder, identity, c);
    return true;
}

/* Consumers may have taken them; but after a restore, this is all that shows a loss. */
static uint64_t count_missing(const stored_files *files)
{
    uint64_t count = 0;

    for (size_t i = 1; i < files->count; i++)
        if (!files->items[i].starts_chain && files->items[i].number > files->items[i - 1].number)
            count += files->items[i].number - files->items[i - 1].number - 1;
    return count;
}

static void summarize(struct verification *v, const char *place, const stored_files *files,
                      const struct chain_reading *read)
{
    const struct shown_place shown = place_of_path(place);

    buffer_printf(&v->report, "  %.*s%s: %s, %s", SHOWN_ARGS(shown),
                  text_count(files->count, "file").text, text_size(read->bytes).text);
    if (read->unsealed_count > 0)
        buffer_printf(&v->report, "; %s with no fingerprint, so judged by form alone",
                      text_count(read->unsealed_count, "file").text);
    if (count_missing(files) > 0)
        buffer_printf(&v->report, "; %s missing between them",
                      text_count(count_missing(files), "receiver").text);
    if (read->unconfirmed_bytes > 0)
        buffer_printf(&v->report, "; and %s that no checkpoint vouches for",
                      text_size(read->unconfirmed_bytes).text);
    buffer_add_byte(&v->report, '\n');
}

static void verify_target(struct verification *v, const struct engine_setup *setup,
                          const struct checkpoint *c, size_t target)
{
    const struct datastore *const store = &setup->conf->targets[target];
    struct chain_reading read = {0};
    stored_files files = {0};

    if (store->kind == TARGET_KAFKA) {
        buffer_add_text(&v->report, "  Kafka: not checked\n");
        return;
    }
    passes(v, delivery_survey(setup, c, target, &files, &v->fault));
    for (size_t i = 0; i < files.count; i++) {
        if (files.items[i].starts_chain)
            read.last = (struct position){0};
        passes(v,
               verify_output(&files.items[i], store, setup->conf->options.ccsid, &read, &v->fault));
    }
    summarize(v, store->location, &files, &read);
    stored_files_free(&files);
}

static void verify_unloads(struct verification *v, const char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++)
        passes(v, path_kind(paths[i]) != PATH_MISSING ||
                      error_set(&v->fault, ERROR_INPUT, where_file(paths[i]), "Put the file back.",
                                "the unload is missing, and its rows are not all delivered"));
}

static void verify_loads(struct verification *v, const struct subscriber_conf *conf,
                         const struct checkpoint *c)
{
    const struct reloads *const reloads = &conf->engine.reloads;

    if (!c->loaded)
        verify_unloads(v, conf->loads, conf->load_count);
    for (size_t i = 0; i < reloads->count; i++) {
        const struct reload *const r = &reloads->items[i];

        if (r->number > c->reload.number ||
            (r->number == c->reload.number && c->reload.phase == RELOAD_ROWS))
            verify_unloads(v, r->paths, r->path_count);
    }
}

static void verify_engine(struct verification *v, size_t engine)
{
    const struct site_engine *const e = &v->site.engines[engine];
    struct subscriber_conf conf;
    struct checkpoint c = {0};
    const bool compiled = passes(v, site_compile_engine(&v->site, engine, &conf, &v->fault));

    buffer_printf(&v->report, "engine %s\n", e->entry->name);
    if (load_checkpoint(v, e->state_folder, e->settings.id, &c) && compiled) {
        verify_loads(v, &conf, &c);
        edition_advance(&conf.engine, &c.done);
        for (size_t target = 0; target < conf.engine.conf->target_count; target++)
            verify_target(v, &conf.engine, &c, target);
    } else {
        buffer_add_text(&v->report, "  its targets: not checked\n");
    }
    checkpoint_free(&c);
}

/* An attached receiver has been held against the checkpoint already. */
static bool check_chain_end(const struct stored_file *newest, const struct position *last,
                            const struct checkpoint *c, struct error *err)
{
    return newest->is_attached || position_is_zero(last) || position_compare(last, &c->done) >= 0 ||
           position_compare(&c->newest, &c->done) == 0 ||
           error_set(err, ERROR_INPUT, where_file(newest->path),
                     "Restore what is missing from where it was saved.",
                     "the receivers end with this one, but more had been retained");
}

static void verify_retention(struct verification *v)
{
    const struct retention_conf *const conf = &v->site.retention;
    struct chain_reading read = {0};
    struct checkpoint c = {0};
    stored_files files = {0};

    buffer_add_text(&v->report, "retention\n");
    if (load_checkpoint(v, conf->state_folder, RETENTION_IDENTITY, &c))
        passes(v, archive_survey(conf, &c, &files, &v->fault));
    for (size_t i = 0; i < files.count; i++)
        passes(v, verify_retained(&files.items[i], &c.newest, &read, &v->fault));
    if (files.count > 0)
        passes(v, check_chain_end(&files.items[files.count - 1], &read.last, &c, &v->fault));
    summarize(v, conf->receiver_folder, &files, &read);
    stored_files_free(&files);
    checkpoint_free(&c);
}

static void verify_sources(struct verification *v)
{
    static const char *const kinds[] = {"leaps", "jobs", "late"};

    passes(v, skips_apply(&v->site, &v->fault));
    for (size_t source = 0; source < v->site.source_count; source++) {
        for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
            struct roll roll;

            passes(v, roll_open(&roll, &v->site.sources[source], kinds[kind], ROLL_ANY_ROWS,
                                &v->fault));
            roll_close(&roll);
        }
    }
}

/* Makes no lock where there is none, and works on a copy that cannot be written. */
static bool open_site(struct site *s, const word_list *operands, const char *state,
                      struct error *err)
{
    if (!site_glance(s, operands, state, err))
        return false;

    const char *const lock = site_state_path(s, "lock");
    return (path_kind(lock) == PATH_MISSING || ((file_open(&s->lock, lock, FILE_READ, err) ||
                                                 site_explain_denial(s->state_folder, err)) &&
                                                site_read_locked(s, state, err))) &&
           site_interpret(s, err);
}

static bool verify(struct verification *v, struct error *err)
{
    verify_sources(v);
    if (site_retains(&v->site))
        verify_retention(v);
    for (size_t engine = 0; engine < v->site.engine_count; engine++)
        verify_engine(v, engine);
    if (v->fault_count == 0) {
        buffer_add_text(&v->report, "no faults\n");
        return print_text(&v->report, err);
    }
    (void)!print_text(&v->report, err); /* A closed pipe must not hide the status. */
    return error_set(err, ERROR_INPUT, where_file(v->site.given_path), NULL, "found %s",
                     text_count(v->fault_count, "fault").text);
}

static bool run_verify(void *context, const struct arguments *arguments, struct error *err)
{
    const struct agent_settings *const flags = context;
    struct verification v = {0};
    const bool ok = open_site(&v.site, &arguments->operands, flags->state, err) && verify(&v, err);

    site_close(&v.site);
    return ok;
}

const struct command verify_command = {
    .name = "verify",
    .summary = "Check the state and receivers of a cab that is not mounted",
    .usage = "CAB",
    .details =
        "Reads the checkpoints, the stored descriptions, what capture has recorded, and every "
        "receiver that is there, and changes nothing. Each fault is given with its place and "
        "the way out, and makes the status 1. Receivers that consumers have taken are no fault.",
    .options = (const struct option_group[]){{state_options, 0}, {0}},
    .settings_bytes = sizeof(struct agent_settings),
    .run = run_verify,
};
