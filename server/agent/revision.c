#include "server/agent/revision.h"

#include "base/clock.h"
#include "conf/difference.h"
#include "pipeline/engine/succession.h"
#include "server/cli/describe.h"

#include <inttypes.h>

const struct option revision_options[] = {
    {"effective", "TIME", OPTION_TEXT, offsetof(struct revision_flags, effective),
     .help = "Make the descriptions a new version, for the units committed after this ISO 8601 "
             "time, store clock or position. Replaces a version of the same TIME."},
    {"withdraw", "TIME", OPTION_TEXT, offsetof(struct revision_flags, withdraw),
     .help = "Remove the version of this TIME, if the engine has not passed it."},
    {"correct", NULL, OPTION_FLAG, offsetof(struct revision_flags, correct),
     .help = "The layouts in force were wrong: read all that is still to be delivered by the new "
             "ones, however old it is."},
    {0},
};

/* The version in force after a moment. */
struct found {
    const struct edition *edition;
    size_t number; /* 0 for the engine's own. */
};

static struct found find_version(const struct edition *first, const struct position *moment)
{
    struct found f = {first, 0};

    while (f.edition->next != NULL && position_compare(&f.edition->next->after, moment) <= 0)
        f = (struct found){f.edition->next, f.number + 1};
    return f;
}

static struct cab_entry *entry_of(const struct revision *r, size_t number)
{
    return number > 0 ? &r->engine->versions.items[number - 1] : r->engine;
}

/* Unlike a time, this does not move with --clock-offset. */
static const char *exact_text(struct arena *arena, const struct position *moment)
{
    const struct position by_clock = position_after_clock(moment->clock);

    return position_compare(moment, &by_clock) == 0
               ? arena_printf(arena, "%016" PRIX64, stck_from_ordered(moment->clock))
               : arena_printf(arena, "%s", position_text(moment).text);
}

/* A copy of the version before it. */
static struct cab_entry *insert_version(struct revision *r, struct found before,
                                        const struct position *moment)
{
    struct cab *const cab = &r->site->cab;
    cab_entries *const versions = &r->engine->versions;
    struct cab_entry added =
        *cab_add(cab, versions, edition_moment_text(moment, before.edition->conf).text);
    const struct cab_entry *const model = entry_of(r, before.number);
    struct cab_entry *const place = &versions->items[before.number];

    cab_append(cab, &added, "from", exact_text(&cab->arena, moment));
    for (size_t i = 0; i < model->settings.count; i++)
        if (version_has_setting(model->settings.items[i].name))
            *LIST_ADD(&added.settings) = model->settings.items[i];
    for (size_t i = 0; i < model->copies.count; i++)
        *LIST_ADD(&added.copies) = model->copies.items[i];
    memmove(place + 1, place, (versions->count - 1 - before.number) * sizeof *place);
    *place = added;
    return place;
}

static bool check_is_ahead(const struct revision *r, const struct position *moment,
                           const struct position *earliest, struct error *err)
{
    if (position_compare(moment, earliest) >= 0)
        return true;
    error_fill(err, ERROR_INPUT, where_file(r->site->given_path), NULL,
               "engine %s has delivered past %s", r->engine->name,
               edition_moment_text(moment, r->before).text);
    error_hint(err,
               "The earliest that it can still take is --effective=%s. To deliver older changes "
               "again, add a new engine with --from.",
               edition_moment_text(earliest, r->before).text);
    return false;
}

static bool begin_at_moment(struct revision *r, const struct edition *first,
                            const struct position *earliest, struct error *err)
{
    const bool withdraws = r->flags->withdraw != NULL;
    const char *const text = withdraws ? r->flags->withdraw : r->flags->effective;
    struct position moment;

    if (!version_parse_moment(withdraws ? "withdraw" : "effective", text, first->conf, &moment,
                              err))
        return false;

    const struct found f = find_version(first, &moment);
    const bool exists = f.number > 0 && position_compare(&f.edition->after, &moment) == 0;
    r->before = f.edition->conf;
    if (withdraws && !exists)
        return error_set(err, ERROR_INPUT, where_file(r->site->given_path),
                         "weir display lists those it has.", "engine %s has no version of %s",
                         r->engine->name, text);
    if (!check_is_ahead(r, &moment, earliest, err))
        return false;
    if (withdraws)
        cab_remove(&r->engine->versions, entry_of(r, f.number));
    else
        r->version = exists ? entry_of(r, f.number) : insert_version(r, f, &moment);
    return true;
}

/* Without a time, an edit is of the version that the engine goes on with. */
static bool begin_in_place(struct revision *r, const struct edition *first,
                           const struct checkpoint *c, struct error *err)
{
    const char *const from_text = cab_get(r->engine, "from");
    const struct position earliest = edition_earliest(c);
    struct position from = {0};

    if (from_text != NULL && !version_parse_moment("from", from_text, first->conf, &from, err))
        return false;

    const struct found f =
        find_version(first, position_compare(&from, &earliest) > 0 ? &from : &earliest);
    r->version = entry_of(r, f.number);
    r->before = f.edition->conf;
    r->has_delivered = position_compare(&c->newest, &f.edition->after) > 0;
    return true;
}

static bool choose_version(struct revision *r, const struct checkpoint *c, struct error *err)
{
    const bool has_moment = r->flags->effective != NULL || r->flags->withdraw != NULL;
    const struct edition *const first = versions_compile(r->site, r->engine, err);
    const struct position earliest = edition_earliest(c);

    if (first != NULL)
        return has_moment ? begin_at_moment(r, first, &earliest, err)
                          : begin_in_place(r, first, c, err);
    /* A new engine has no copies yet, and this is also how damaged ones are replaced. */
    r->has_delivered = !position_is_zero(&c->newest);
    return !has_moment && r->engine->versions.count == 0;
}

bool revision_begin(struct revision *r, struct error *err)
{
    const struct revision_flags *const flags = r->flags;
    const int ways = (flags->effective != NULL) + (flags->withdraw != NULL) + flags->correct;
    struct checkpoint c = {0};

    r->version = r->engine;
    if (ways > 0 && r->engine == NULL)
        return error_set(err, ERROR_USAGE, NOWHERE, "Say which, with --engine=NAME.",
                         "descriptions belong to an engine");
    if (ways > 1 || (flags->withdraw != NULL && r->describes))
        return error_set(err, ERROR_USAGE, NOWHERE, "Do one thing with each command.",
                         "--effective, --correct and --withdraw exclude each other, and "
                         "--withdraw takes no descriptions");
    if (r->engine == NULL || (ways == 0 && !r->describes))
        return true;

    const bool ok = checkpoint_load(site_engine_folder(r->site, r->engine),
                                    cab_get(r->engine, "id") ?: "", &c, err) &&
                    choose_version(r, &c, err);
    checkpoint_free(&c);
    return ok;
}

static bool refuse_in_place(const struct revision *r, const char *segment, const char *reason,
                            struct error *err)
{
    return error_set(err, ERROR_INPUT, where_file(r->site->given_path),
                     "If the database has changed, say when, with --effective=TIME. If the old "
                     "layout was wrong all along, add --correct.",
                     "engine %s has begun, and would read old records by a new layout: %s: %s",
                     r->engine->name, segment, reason);
}

static bool judge_layouts(const struct revision *r, const struct engine_conf *after,
                          struct error *err)
{
    const bool must_agree = r->has_delivered && !r->flags->correct;
    difference_list all = {0};
    bool ok = true;

    if (r->before == NULL)
        return !must_agree || refuse_in_place(r, "its copies", "they cannot be compared", err);
    differences_find(&r->site->cab.arena, r->before, after, &all);
    for (size_t i = 0; ok && i < all.count; i++) {
        const struct difference *const d = &all.items[i];
        const struct segment *const segment = d->description->segment;

        if (segment != NULL && must_agree && difference_alters_values(d))
            ok = refuse_in_place(r, segment->name, d->text, err);
        else if (segment != NULL && d->kind == DIFFERENCE_SEGMENT_REMOVED && segment->code == 1)
            report_warning(NOWHERE, "%s of %s is no longer described; --dbd replaces every DBD",
                           segment->name, d->description->dbd->name);
    }
    free(all.items);
    return ok;
}

/* Better now than as a stop at the boundary, which may be at night. */
static bool judge_targets(const struct revision *r, const struct engine_conf *after,
                          struct error *err)
{
    for (size_t i = 0; i < MIN(after->target_count, r->before->target_count); i++) {
        const struct datastore *const t = &after->targets[i];

        if (t->kind != TARGET_FILE || strcmp(t->location, r->before->targets[i].location) != 0)
            continue;
        if (succession_form(t) != succession_form(&r->before->targets[i]))
            return error_set(err, ERROR_INPUT, where_file(t->location),
                             "Give the new version a new file.",
                             "one file cannot hold two formats");
        if (t->format == FORMAT_AVRO && !edition_keeps_schemas(r->before, after))
            return error_set(err, ERROR_INPUT, where_file(t->location),
                             "Give --to=DIR/, where a new schema starts a new file.",
                             "one Avro file cannot hold the schemas of two versions");
    }
    return true;
}

static const struct engine_conf *compile_result(const struct revision *r, struct error *err)
{
    if (r->names_files || r->flags->effective != NULL || r->flags->correct)
        return version_refresh(r->site, r->engine, r->version, !r->names_files, err);

    const struct edition *edition = versions_compile(r->site, r->engine, err);
    for (size_t i = 0; edition != NULL && entry_of(r, i) != r->version; i++)
        edition = edition->next;
    return edition != NULL ? edition->conf : NULL;
}

bool revision_end(const struct revision *r, struct error *err)
{
    const bool adds = r->flags->effective != NULL;

    if (r->engine == NULL || !(r->describes || adds || r->flags->correct))
        return true;

    const struct engine_conf *const after = compile_result(r, err);
    if (after == NULL || !judge_layouts(r, after, err) || (adds && !judge_targets(r, after, err)))
        return false;
    describe_warn_of_shortfalls(after, &r->site->cab.arena);

    const struct cab_entry *const last = entry_of(r, r->engine->versions.count);
    if (r->version != last)
        report_warning(NOWHERE, "the later versions, up to that of %s, keep their own descriptions",
                       last->name);
    return true;
}
