#include "server/agent/versions.h"

#include "base/place.h"

bool version_has_setting(const char *name)
{
    static const struct option_group groups[] = {{description_options, 0}, {0}};

    return options_find(groups, name) != NULL || strcmp(name, "parameter") == 0;
}

static const struct engine_conf *compile(const struct site *s, const struct cab_entry *engine,
                                         const struct cab_entry *version, struct bundle *bundle,
                                         struct error *err)
{
    struct cab_entry merged = {.name = engine->name};
    struct engine_settings settings = {0};
    const struct engine_conf *conf = NULL;

    for (size_t i = 0; i < engine->settings.count; i++)
        if (!version_has_setting(engine->settings.items[i].name))
            *LIST_ADD(&merged.settings) = engine->settings.items[i];
    for (size_t i = 0; i < version->settings.count; i++)
        if (version_has_setting(version->settings.items[i].name))
            *LIST_ADD(&merged.settings) = version->settings.items[i];
    if (site_parse_entry(s, &merged, engine_entry_groups, &settings, err))
        conf = shorthand_engine(&settings.description, bundle, err);
    options_free(engine_entry_groups, &settings, &(struct arguments){0});
    free(merged.settings.items);
    return conf;
}

static struct bundle *new_bundle(struct site *s)
{
    return *LIST_ADD(&s->bundles) = ARENA_NEW(&s->cab.arena, struct bundle);
}

static struct edition *compile_stored(struct site *s, const struct cab_entry *engine,
                                      const struct cab_entry *version, struct error *err)
{
    struct bundle *const bundle = new_bundle(s);
    struct edition *const edition = ARENA_NEW(&bundle->arena, struct edition);

    for (size_t i = 0; i < version->copies.count; i++)
        bundle_add(bundle, version->copies.items[i].path, version->copies.items[i].bytes);
    bundle->sealed = bundle->quiet = true;
    edition->conf = compile(s, engine, version, bundle, err);
    return edition->conf != NULL ? edition : NULL;
}

bool version_parse_moment(const char *flag, const char *text, const struct engine_conf *conf,
                          struct position *moment, struct error *err)
{
    if (!inputs_parse_moment(flag, text, conf->options.clock_ahead_micros, moment, err))
        return false;
    moment->index = UINT32_MAX;
    return true;
}

const struct edition *versions_compile(struct site *s, const struct cab_entry *engine,
                                       struct error *err)
{
    struct edition *const first = compile_stored(s, engine, engine, err);
    struct edition *last = first;

    for (size_t i = 0; last != NULL && i < engine->versions.count; i++) {
        const struct cab_entry *const version = &engine->versions.items[i];
        const char *const from = cab_get(version, "from");
        struct edition *const next = compile_stored(s, engine, version, err);

        if (next != NULL &&
            (from == NULL || !version_parse_moment("from", from, next->conf, &next->after, err) ||
             position_compare(&next->after, &last->after) <= 0)) {
            error_fill(err, ERROR_INPUT, where_file(s->given_path), "Mend it in the cab.",
                       "engine %s's version %s needs a 'from' later than that of the one before",
                       engine->name, version->name);
            return NULL;
        }
        last->next = next;
        last = next;
    }
    return last != NULL ? first : NULL;
}

static void store_copies(struct site *s, const struct cab_entry *engine, struct cab_entry *version,
                         const struct bundle *bundle)
{
    for (size_t i = 0; i < version->copies.count; i++) {
        const struct bundle_file *const old = &version->copies.items[i];
        const struct bundle_file *const now = map_get(&bundle->by_path, span_of_text(old->path));
        const struct shown_place shown = place_of_path(old->path);

        if (now != NULL && !span_equal(old->bytes, now->bytes))
            report_info("%.*s%s has changed; engine %s takes the new text", SHOWN_ARGS(shown),
                        engine->name);
    }
    version->copies.count = 0;
    for (size_t i = 0; i < bundle->files.count; i++)
        cab_add_copy(&s->cab, version, bundle->files.items[i]->path, bundle->files.items[i]->bytes);
}

const struct engine_conf *version_refresh(struct site *s, const struct cab_entry *engine,
                                          struct cab_entry *version, bool keeps_missing,
                                          struct error *err)
{
    struct bundle *const bundle = new_bundle(s);

    for (size_t i = 0; keeps_missing && i < version->copies.count; i++)
        if (path_kind(version->copies.items[i].path) == PATH_MISSING)
            bundle_add(bundle, version->copies.items[i].path, version->copies.items[i].bytes);

    const struct engine_conf *const conf = compile(s, engine, version, bundle, err);
    if (conf != NULL)
        store_copies(s, engine, version, bundle);
    return conf;
}

void versions_apply(const struct edition *first, const struct position *from,
                    struct engine_setup *setup)
{
    setup->conf = first->conf;
    setup->later = first->next;
    edition_advance(setup, from);
}
