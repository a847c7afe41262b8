#include "pipeline/engine/succession.h"

#include "pipeline/receiver/shelf.h"
#include "pipeline/target/avro_container.h"

#include <fnmatch.h>

#define TEXT_PREFIX "target text "
#define AVRO_PREFIX "target avro "
#define FORM_SECTION "form of %s"
#define KAFKA_SCHEME "kafka://"
#define CHANGE_LATER "Put the target back, and change it after a stop that detaches the receiver."

/* A target that the checkpoint has and the engine has not. */
struct former {
    const struct section *section;
    const char *location;
    enum target_kind kind;
    bool is_avro;
    const struct datastore *successor; /* Or NULL. */
    bool keeps_topics;                 /* Its successor differs only in the brokers. */
};

typedef LIST(struct former) former_list;
typedef LIST(const struct datastore *) target_list;

/* Targets may share a Kafka URL, and are then numbered. */
static char *name_of(const struct engine_conf *engine, const struct datastore *target)
{
    struct buffer name = {0};
    size_t number = 1;

    for (const struct datastore *other = engine->targets; other < target; other++)
        number += strcmp(other->location, target->location) == 0;
    buffer_printf(&name, "%s%s", target->format == FORMAT_AVRO ? AVRO_PREFIX : TEXT_PREFIX,
                  target->location);
    if (number > 1)
        buffer_printf(&name, " %zu", number);
    return buffer_text(&name);
}

static struct inheritance read_section(struct span section)
{
    struct cursor saved = cursor_over(section); /* No section reads as zeros. */
    struct inheritance found = {.last = position_load(&saved)};

    found.last_number = cursor_be16(&saved);
    found.inside_unit = cursor_u8(&saved);
    found.state = saved.rest;
    return found;
}

static struct inheritance legacy_of(const struct former *f)
{
    return read_section(buffer_span(&f->section->bytes));
}

static bool is_claimed(const struct engine_conf *engine, const struct section *s)
{
    bool found = false;

    for (size_t i = 0; !found && i < engine->target_count; i++) {
        char *const name = name_of(engine, &engine->targets[i]);

        found = strcmp(name, s->name) == 0;
        free(name);
    }
    return found;
}

bool succession_keeps_topics(const char *before, const char *after)
{
    const size_t scheme_bytes = strlen(KAFKA_SCHEME);

    return text_starts_with(before, KAFKA_SCHEME) && text_starts_with(after, KAFKA_SCHEME) &&
           strcmp(strchrnul(before + scheme_bytes, '/'), strchrnul(after + scheme_bytes, '/')) == 0;
}

static bool is_of_target(const struct section *s)
{
    return text_starts_with(s->name, AVRO_PREFIX) || text_starts_with(s->name, TEXT_PREFIX);
}

static struct former former_of(const struct section *s)
{
    const char *const location = s->name + strlen(TEXT_PREFIX);
    const enum target_kind kind = text_ends_with(location, "/") ? TARGET_CHAIN : TARGET_FILE;

    return (struct former){s, location,
                           text_starts_with(location, KAFKA_SCHEME) ? TARGET_KAFKA : kind,
                           text_starts_with(s->name, AVRO_PREFIX)};
}

static bool pair_by_topics(former_list *formers, const struct datastore *target, const char *name)
{
    for (size_t i = 0; i < formers->count; i++) {
        struct former *const f = &formers->items[i];

        if (f->successor == NULL && f->is_avro == (target->format == FORMAT_AVRO) &&
            succession_keeps_topics(f->location, name + strlen(TEXT_PREFIX))) {
            f->successor = target;
            return f->keeps_topics = true;
        }
    }
    return false;
}

static void pair_in_order(former_list *formers, const target_list *newcomers)
{
    size_t count = 0;

    for (size_t i = 0; i < formers->count; i++)
        count += formers->items[i].successor == NULL;
    for (size_t i = 0, next = 0; count == newcomers->count && i < formers->count; i++)
        if (formers->items[i].successor == NULL)
            formers->items[i].successor = newcomers->items[next++];
}

static former_list list_formers(const struct engine_conf *engine, const struct checkpoint *c)
{
    target_list newcomers = {0};
    former_list formers = {0};

    for (size_t i = 0; i < c->sections.count; i++) {
        const struct section *const s = &c->sections.items[i];

        if (is_of_target(s) && !is_claimed(engine, s))
            *LIST_ADD(&formers) = former_of(s);
    }
    for (size_t i = 0; i < engine->target_count; i++) {
        const struct datastore *const target = &engine->targets[i];
        char *const name = name_of(engine, target);

        if (checkpoint_section(c, name).size == 0 && !pair_by_topics(&formers, target, name))
            *LIST_ADD(&newcomers) = target;
        free(name);
    }
    pair_in_order(&formers, &newcomers);
    free(newcomers.items);
    return formers;
}

static bool has_moved(const struct former *f)
{
    return f->kind == TARGET_CHAIN && f->successor != NULL && f->successor->kind == TARGET_CHAIN &&
           f->is_avro == (f->successor->format == FORMAT_AVRO);
}

uint8_t succession_form(const struct datastore *target)
{
    return target->format == FORMAT_AVRO       ? 'A'
           : target->format != FORMAT_DEBEZIUM ? 'J'
           : target->has_schema                ? 'S'
                                               : 'D';
}

void succession_save_form(const struct datastore *target, const char *name, struct checkpoint *c)
{
    char *const section = memory_printf(FORM_SECTION, name);

    if (target->kind != TARGET_KAFKA)
        buffer_add_byte(checkpoint_add_section(c, section), succession_form(target));
    free(section);
}

static bool had_other_form(const struct datastore *target, const char *name,
                           const struct checkpoint *c)
{
    char *const section = memory_printf(FORM_SECTION, name);
    const struct span form = checkpoint_section(c, section);

    free(section);
    return form.size > 0 && form.data[0] != succession_form(target);
}

struct inheritance succession_of(const struct engine_conf *engine, const struct datastore *target,
                                 const struct checkpoint *c)
{
    const former_list formers = list_formers(engine, c);
    char *name = name_of(engine, target);
    const struct span own = checkpoint_section(c, name);
    struct inheritance found =
        own.size > 0
            ? read_section(own)
            : (struct inheritance){.last = c->newest, .last_number = UINT16_MAX, .state = own};

    found.is_reformatted = had_other_form(target, name, c);
    for (size_t i = 0; i < formers.count; i++) {
        const struct former *const f = &formers.items[i];

        if (f->successor != target)
            continue;
        found = legacy_of(f);
        if (f->keeps_topics && found.state.size > 0 && checkpoint_is_behind_kafka(c)) {
            free(name);
            name = memory_text(f->section->name);
        } else if (succession_keeps_topics(f->location, name + strlen(TEXT_PREFIX))) {
            found.is_handed_on = true;
        } else if (has_moved(f)) {
            found.is_reformatted = had_other_form(target, f->section->name, c);
        } else {
            found.state = span_of_text("");
        }
    }
    free(formers.items);
    found.name = name;
    return found;
}

bool succession_is_level(const struct checkpoint *c)
{
    const bool is_reloading = c->reload.phase != RELOAD_OVER;
    const struct position done = is_reloading ? reload_done(&c->reload) : c->done;

    if (position_compare(&c->newest, &done) <= 0 || (c->newest.fraction != 0 && !is_reloading))
        return true;
    for (size_t i = 0; i < c->sections.count; i++) {
        const struct section *const s = &c->sections.items[i];
        const struct position last = read_section(buffer_span(&s->bytes)).last;

        if (is_of_target(s) && position_compare(&last, &c->newest) != 0)
            return false;
    }
    return true;
}

void succession_disown_topics(const struct engine_conf *engine, struct checkpoint *c)
{
    const former_list formers = list_formers(engine, c);

    for (size_t i = 0; i < formers.count; i++) {
        const struct former *const f = &formers.items[i];

        if (f->kind == TARGET_KAFKA)
            c->sections.items[f->section - c->sections.items].bytes.size -= legacy_of(f).state.size;
    }
    free(formers.items);
}

/* The path of one of the engine's attached receivers there, as a new string; or NULL. */
static char *find_attached(const char *folder, const char *location, const char *engine_name,
                           bool is_avro)
{
    char *const path = path_join(folder, location);
    char *const pattern = memory_printf("%s.%s" ATTACHED_SUFFIX, engine_name,
                                        is_avro ? "*.@(avro|datums)" : "+([0-9]).jsonl?(.zst)");
    path_list names = {0};
    struct error ignored; /* It may be no folder, or be on the disk that the engine is leaving. */
    char *found = NULL;

    (void)!folder_list(path, &names, &ignored);
    for (size_t i = 0; found == NULL && i < names.count; i++)
        if (fnmatch(pattern, names.items[i], FNM_EXTMATCH) == 0)
            found = path_join(path, names.items[i]);
    path_list_free(&names);
    free(pattern);
    free(path);
    return found;
}

static bool check_former_chain(const struct former *f, const char *engine_name, const char *folder,
                               struct error *err)
{
    char *const left = find_attached(folder, f->location, engine_name, f->is_avro);
    char *const taken_along =
        has_moved(f) ? find_attached(folder, f->successor->location, engine_name, f->is_avro)
                     : NULL;
    const bool ok =
        left == NULL || taken_along != NULL ||
        error_set(err, ERROR_INPUT, where_file(left),
                  has_moved(f) ? "Move the attached receivers to the new folder." : CHANGE_LATER,
                  "the target was changed while this receiver was attached");

    free(taken_along);
    free(left);
    return ok;
}

static bool check_former_file(const struct former *f, const char *folder, struct error *err)
{
    struct cursor saved = cursor_over(legacy_of(f).state);
    char *const path = path_join(folder, f->location);
    struct stat status;

    cursor_skip(&saved, f->is_avro ? AVRO_SYNC_BYTES : 0);

    const uint64_t delivered_bytes = file_extent_load(&saved).size_bytes;
    const bool ok =
        cursor_failed(&saved) || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size <= delivered_bytes ||
        error_set(err, ERROR_INPUT, where_byte(path, delivered_bytes),
                  "Put the target back, and change it after a clean stop; or cut the file here.",
                  "the target was changed after a crash, and the changes from here on would be "
                  "delivered again");
    free(path);
    return ok;
}

bool succession_check(const struct engine_conf *engine, const char *engine_name, const char *folder,
                      const struct checkpoint *c, struct error *err)
{
    const former_list formers = list_formers(engine, c);
    bool ok = true;

    for (size_t i = 0; ok && i < formers.count; i++) {
        const struct former *const f = &formers.items[i];

        ok = (f->kind != TARGET_CHAIN || check_former_chain(f, engine_name, folder, err)) &&
             (f->kind != TARGET_FILE || check_former_file(f, folder, err));
    }
    free(formers.items);
    return ok;
}
