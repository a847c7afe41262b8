#include "server/tools/check_data.h"

#include "pipeline/script/fit.h"
#include "server/tools/check_fields.h"

#include <stdlib.h>

#define BLOCKS_IN_FLIGHT 6

struct audit {
    const struct engine_conf *engine;
    struct arena arena;
    struct fit_table table;
    struct assay **assays;        /* By description. */
    struct version_cache *caches; /* By DBD. */
    uint64_t *versions;           /* Likewise. */
    uint64_t changes;
    uint64_t undescribed; /* Changes to other databases. */
    uint64_t open_units;
    uint64_t partial_units;
    uint64_t misfits;
    struct error first_misfit;
};

static bool fits(struct audit *a, const struct fit_entry *e, const struct change *c,
                 struct span *before, struct error *err)
{
    return fit_check_lengths(e, c, err) &&
           (!e->is_variable || fit_check_size_fields(e, c, before, err)) &&
           (c->path_count == 0 || fit_check_path(&a->table, e, c, err)) &&
           ((c->flags & CHANGE_HAS_VERSION) == 0 ||
            fit_check_version(e, change_version(c), &a->caches[e->dbd], &a->versions[e->dbd], err));
}

/* Where convert would stop, this counts and goes on, so that one run shows all there is. */
static void audit_change(struct audit *a, const struct change *c)
{
    const uint64_t database = name_bits(c->database);
    const struct fit_entry *const e = fit_table_slot(&a->table, database, name_bits(c->segment));
    struct span before = change_before(c);
    struct error later_misfit;
    struct error *const err = a->misfits == 0 ? &a->first_misfit : &later_misfit;

    a->changes++;
    if (e->description == NULL && fit_table_slot(&a->table, database, 0)->description == NULL) {
        a->undescribed++;
    } else if (e->description == NULL) {
        fit_refuse_segment(c, err);
        a->misfits++;
    } else if (!fits(a, e, c, &before, err)) {
        a->misfits++;
        if (e->description->segment == NULL) /* Its fields may show where the copybook is short. */
            assay_add(a->assays[e->description->index], change_after(c));
    } else if ((c->flags & (CHANGE_HAS_AFTER | CHANGE_HAS_BEFORE)) != 0) {
        assay_add(a->assays[e->description->index],
                  (c->flags & CHANGE_HAS_AFTER) != 0 ? change_after(c) : before);
    }
}

static void audit_block(struct audit *a, const struct block *b)
{
    for (const struct unit *u = block_first_unit(b); u != block_end(b); u = unit_next(u)) {
        const struct change *c = unit_first_change(u);

        if ((u->flags & UNIT_PREVIEW) != 0)
            continue;
        for (uint32_t i = 0; i < u->change_count; i++, c = change_next(c))
            audit_change(a, c);
    }
}

static bool read_stream(struct audit *a, struct stream_reader *reader, struct bell *bell,
                        struct error *err)
{
    for (;;) {
        const uint32_t seen = bell_listen(bell);
        struct lease *lease;
        const enum stream_result result = stream_read(reader, &lease, err);

        if (result == STREAM_EMPTY) {
            bell_wait(bell, seen, NO_DEADLINE);
        } else if (result == STREAM_BLOCK) {
            const uint64_t next = lease->number + 1;

            audit_block(a, lease->block);
            stream_return(reader, lease);
            stream_keep_from(reader, next);
            report_progress(text_count(a->changes, "change").text);
        } else {
            report_progress("");
            return result == STREAM_ENDED;
        }
    }
}

static bool await_capture(struct audit *a, struct capture *capture, struct bell *bell,
                          struct error *err)
{
    struct capture_status *const status = NEW(struct capture_status);

    for (;;) {
        const uint32_t seen = bell_listen(bell);

        capture_status(capture, status);
        if (status->ended || status->error.kind != ERROR_NONE)
            break;
        bell_wait(bell, seen, NO_DEADLINE);
    }
    for (size_t i = 0; i < COUNT_OF(status->sources); i++) {
        a->open_units += status->sources[i].open_units;
        a->partial_units += status->sources[i].partial_units;
    }
    *err = status->error;
    free(status);
    return err->kind == ERROR_NONE;
}

static bool read_inputs(struct audit *a, const struct capture_conf *inputs, struct error *err)
{
    struct stream_conf stream_conf = STREAM_PRIVATE;

    stream_conf_hold_to(&stream_conf, BLOCKS_IN_FLIGHT);

    struct stream *const stream = stream_create(&stream_conf, err);
    struct capture_conf conf = *inputs;
    struct bell bell = {0};

    if (stream == NULL)
        return false;

    struct stream_reader *const reader = stream_subscribe(stream);
    stream_attend(reader, &bell);
    conf.events = &bell;

    struct capture *const capture = capture_start(&conf, stream, err);
    const bool ok = capture != NULL && read_stream(a, reader, &bell, err) &&
                    await_capture(a, capture, &bell, err);
    stream_close(stream);
    capture_destroy(capture);
    stream_destroy(stream);
    return ok;
}

static bool begin_audit(struct audit *a, struct error *err)
{
    const struct engine_conf *const engine = a->engine;

    fit_table_build(&a->table, engine);
    a->assays = ARENA_ARRAY(&a->arena, struct assay *, engine->description_count);
    a->caches = ARENA_ARRAY(&a->arena, struct version_cache, engine->dbd_count);
    a->versions = ARENA_ARRAY(&a->arena, uint64_t, engine->dbd_count);
    for (size_t i = 0; i < engine->description_count; i++)
        if ((a->assays[i] = assay_create(&engine->descriptions[i], err)) == NULL)
            return false;
    return true;
}

static void end_audit(struct audit *a)
{
    for (size_t i = 0; i < a->engine->description_count; i++)
        assay_free(a->assays[i]);
    fit_table_free(&a->table);
    arena_free(&a->arena);
}

static void report_totals(const struct audit *a, bool read_all, struct findings *findings)
{
    if (read_all && a->changes == 0)
        findings_add(findings, SEVERITY_WARNING, "no_data", NULL, NOWHERE,
                     "the input holds no committed change, so no field was checked");
    if (a->open_units > 0)
        findings_add(findings, SEVERITY_NOTE, "open_units", NULL, NOWHERE,
                     "left out %s still open at the end of the logs",
                     text_count(a->open_units, "unit").text)
            ->count = a->open_units;
    if (a->partial_units > 0)
        findings_add(findings, SEVERITY_NOTE, "partial_units", NULL, NOWHERE,
                     "left out %s that began before the first log",
                     text_count(a->partial_units, "unit").text)
            ->count = a->partial_units;
    if (a->undescribed > 0)
        findings_add(findings, a->undescribed < a->changes ? SEVERITY_NOTE : SEVERITY_WARNING,
                     "other_databases", NULL, NOWHERE,
                     "passed over %s of %s, to databases that are not described",
                     text_count(a->undescribed, "").text, text_count(a->changes, "change").text)
            ->count = a->undescribed;
    if (a->misfits > 0)
        findings_add(findings, SEVERITY_ERROR, "dbd_misfit", NULL, NOWHERE,
                     "the DBD does not fit %s of %s", text_count(a->misfits, "").text,
                     text_count(a->changes, "change").text)
            ->count = a->misfits;
}

bool data_check(const struct engine_conf *engine, const struct capture_conf *inputs,
                uint64_t *record_counts, struct findings *findings, struct error *err)
{
    struct audit a = {.engine = engine};
    const bool began = begin_audit(&a, err);
    const bool read_all = began && read_inputs(&a, inputs, err);
    const bool is_uncut_extract =
        began && !read_all && inputs->extract_bytes != 0 &&
        (inputs->framing == FRAMING_DETECT || inputs->framing == FRAMING_FIXED);

    if (is_uncut_extract && a.changes == 0)
        assay_explain_file(engine->descriptions, inputs->sources[0].paths[0], findings);
    for (size_t i = 0; began && i < engine->description_count; i++) {
        record_counts[i] = assay_record_count(a.assays[i]);
        assay_report(a.assays[i], findings);
    }
    report_totals(&a, read_all, findings);
    if (a.misfits > 0)
        *err = a.first_misfit;
    end_audit(&a);
    return read_all && a.misfits == 0;
}
