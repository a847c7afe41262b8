#include "pipeline/engine/witness.h"

#include "base/attribute.h"

#include <errno.h>
#include <stdlib.h>
#include <xxhash.h>

#define DETACHED "detached"
#define WRITTEN "written"
#define RECORD_FILE_BYTES_MAX (4 * KIB)

/* Of a checkpoint. Zero if there is no record. */
struct record {
    uint64_t generation;
    struct position newest;
};

void witness_init(struct witness *w, const struct engine_setup *setup,
                  const struct datastore *store)
{
    *w = (struct witness){setup, .is_chain = store->kind == TARGET_CHAIN};
    if (setup->identity != NULL && store->kind != TARGET_KAFKA)
        w->target = path_join(setup->folder, store->location);
}

void witness_free(struct witness *w)
{
    free(w->target);
}

static uint64_t owner_of(const struct witness *w)
{
    return XXH3_64bits(w->setup->identity, strlen(w->setup->identity));
}

static char *hidden_path(const struct witness *w, const char *name)
{
    char *const folder = w->is_chain ? memory_text(w->target) : path_folder(w->target);
    char *const base = memory_printf(".weir.%s", name);
    char *const path = path_join(folder, base);

    free(base);
    free(folder);
    return path;
}

/* A single file may lie in a folder that Weir may not write to. */
static bool write_hidden(const struct witness *w, const char *name, struct span value, bool syncs,
                         struct error *err)
{
    char *const path = hidden_path(w, name);
    struct file f;
    const bool ok = file_open(&f, path, FILE_PRIVATE, err) && file_write(&f, 0, value, err) &&
                    (!syncs || file_sync(&f, err));

    file_close(&f);
    free(path);
    return ok || (!w->is_chain && (err->system_code == EACCES || err->system_code == EROFS));
}

static bool store(const struct witness *w, const char *kind, const struct checkpoint *c, bool syncs,
                  struct error *err)
{
    char *const name = memory_printf("%s.%s", kind, w->setup->name);
    struct buffer value = {0};

    buffer_add_be64(&value, owner_of(w));
    buffer_add_be64(&value, c->generation);
    position_save(&c->newest, &value);

    const bool ok = attribute_set(w->target, name, buffer_span(&value)) ||
                    write_hidden(w, name, buffer_span(&value), syncs, err);
    buffer_free(&value);
    free(name);
    return ok;
}

/* Only the rare record is worth a sync. The other matters to nothing that a power cut does. */
bool witness_record(struct witness *w, const struct checkpoint *c, bool detaches, struct error *err)
{
    const bool has_moved = position_compare(&c->newest, &w->written) != 0;

    w->written = c->newest;
    return w->target == NULL || ((!detaches || store(w, DETACHED, c, true, err)) &&
                                 (!has_moved || store(w, WRITTEN, c, false, err)));
}

static void take_if_later(const struct witness *w, const struct buffer *value, struct record *r)
{
    struct cursor saved = cursor_over(buffer_span(value));
    const uint64_t owner = cursor_be64(&saved);
    const uint64_t generation = cursor_be64(&saved);
    const struct position newest = position_load(&saved);

    if (!cursor_failed(&saved) && owner == owner_of(w) && generation > r->generation)
        *r = (struct record){generation, newest};
}

/* A target that has been moved may have both forms. */
static bool load(const struct witness *w, const char *kind, struct record *r, struct error *err)
{
    char *const name = memory_printf("%s.%s", kind, w->setup->name);
    char *const path = hidden_path(w, name);
    struct buffer value = {0};

    *r = (struct record){0};
    attribute_get(w->target, name, &value);
    take_if_later(w, &value, r);
    value.size = 0;

    const bool ok =
        path_kind(path) != PATH_FILE || file_load(path, RECORD_FILE_BYTES_MAX, &value, err);
    take_if_later(w, &value, r);
    buffer_free(&value);
    free(path);
    free(name);
    return ok;
}

static bool check_detached(const struct witness *w, const struct checkpoint *c, struct error *err)
{
    struct record r;

    return load(w, DETACHED, &r, err) &&
           (r.generation <= c->generation ||
            error_set(err, ERROR_INPUT, where_file(w->target),
                      "The checkpoint is older than the receivers. Restore the newest state, or "
                      "remove the engine and add it again with --from. To have those changes "
                      "delivered again, make the folder anew.",
                      "the folder was given receivers that this run has no record of writing, when "
                      "the engine had reached %s",
                      position_text(&r.newest).text));
}

/* A checkpoint that is lost altogether cuts nothing: the target refuses files that it finds. */
static bool check_written(const struct witness *w, const struct checkpoint *c, struct error *err)
{
    struct record r;

    return load(w, WRITTEN, &r, err) &&
           (c->generation == 0 || position_compare(&r.newest, &c->newest) <= 0 ||
            w->setup->can_read_again(w->setup->context, &c->restart, &r.newest) ||
            error_set(err, ERROR_INPUT, where_file(w->target),
                      "The checkpoint is older than the target. Restore the newest state, or put "
                      "back the logs since the checkpoint, or remove the engine and add it again "
                      "with --from and a new target.",
                      "the target has changes up to %s that this run has no record of writing, and "
                      "their logs may be gone",
                      position_text(&r.newest).text));
}

bool witness_check(const struct witness *w, const struct checkpoint *c, struct error *err)
{
    return w->target == NULL ||
           ((!w->is_chain || check_detached(w, c, err)) && check_written(w, c, err));
}

bool witness_is_on(const char *path)
{
    return path_kind(path) == PATH_FILE && attribute_any(path, WRITTEN ".");
}
