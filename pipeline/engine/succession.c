#include "pipeline/engine/succession.h"

#include "pipeline/receiver/shelf.h"

#include <fnmatch.h>

#define TEXT_PREFIX "target text "
#define AVRO_PREFIX "target avro "

/* A target that the checkpoint has and the engine has not. */
struct former {
    const struct section *section;
    const char *location;
    bool is_avro;
    const struct datastore *successor; /* Or NULL. */
};

typedef LIST(struct former) former_list;

/* Targets may share a Kafka URL, and are then numbered. */
char *succession_name(const struct engine_conf *engine, const struct datastore *target)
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

static struct span own_section(const struct engine_conf *engine, const struct datastore *target,
                               const struct checkpoint *c)
{
    char *const name = succession_name(engine, target);
    const struct span section = checkpoint_section(c, name);

    free(name);
    return section;
}

static bool is_claimed(const struct engine_conf *engine, const struct section *s)
{
    bool found = false;

    for (size_t i = 0; !found && i < engine->target_count; i++) {
        char *const name = succession_name(engine, &engine->targets[i]);

        found = strcmp(name, s->name) == 0;
        free(name);
    }
    return found;
}

static former_list list_formers(const struct engine_conf *engine, const struct checkpoint *c)
{
    LIST(const struct datastore *) newcomers = {0};
    former_list formers = {0};

    for (size_t i = 0; i < c->sections.count; i++) {
        const struct section *const s = &c->sections.items[i];
        const bool is_avro = text_starts_with(s->name, AVRO_PREFIX);

        if ((is_avro || text_starts_with(s->name, TEXT_PREFIX)) && !is_claimed(engine, s))
            *LIST_ADD(&formers) = (struct former){s, s->name + strlen(TEXT_PREFIX), is_avro};
    }
    for (size_t i = 0; i < engine->target_count; i++)
        if (own_section(engine, &engine->targets[i], c).size == 0)
            *LIST_ADD(&newcomers) = &engine->targets[i];
    for (size_t i = 0; newcomers.count == formers.count && i < formers.count; i++)
        formers.items[i].successor = newcomers.items[i];
    free(newcomers.items);
    return formers;
}

static bool has_moved(const struct former *f)
{
    return f->successor != NULL && f->successor->kind == TARGET_CHAIN &&
           f->is_avro == (f->successor->format == FORMAT_AVRO) &&
           text_ends_with(f->location, "/") && !text_starts_with(f->location, "kafka://");
}

struct inheritance succession_of(const struct engine_conf *engine, const struct datastore *target,
                                 const struct checkpoint *c)
{
    struct inheritance found = {own_section(engine, target, c), true};

    if (found.section.size > 0)
        return found;

    const former_list formers = list_formers(engine, c);
    for (size_t i = 0; i < formers.count; i++)
        if (formers.items[i].successor == target)
            found = (struct inheritance){buffer_span(&formers.items[i].section->bytes),
                                         has_moved(&formers.items[i])};
    free(formers.items);
    return found;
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

static bool check_former(const struct former *f, const char *engine_name, const char *folder,
                         struct error *err)
{
    char *const left = find_attached(folder, f->location, engine_name, f->is_avro);
    char *const taken_along =
        has_moved(f) ? find_attached(folder, f->successor->location, engine_name, f->is_avro)
                     : NULL;
    const bool ok =
        left == NULL || taken_along != NULL ||
        error_set(err, ERROR_INPUT, where_file(left),
                  has_moved(f) ? "Move the attached receivers to the new folder."
                               : "Put the target back, and change it after a stop that detaches "
                                 "the receiver.",
                  "the target was changed while this receiver was attached");

    free(taken_along);
    free(left);
    return ok;
}

bool succession_check(const struct engine_conf *engine, const char *engine_name, const char *folder,
                      const struct checkpoint *c, struct error *err)
{
    const former_list formers = list_formers(engine, c);
    bool ok = true;

    for (size_t i = 0; ok && i < formers.count; i++)
        ok = check_former(&formers.items[i], engine_name, folder, err);
    free(formers.items);
    return ok;
}
