#include "server/tools/simulate_snapshot.h"

#include "pipeline/ims/unload_write.h"

#include <stdlib.h>

struct unloading {
    const struct caller *caller;
    struct unload_writer writer;
    struct error *err;
    bool ok;
};

static void unload_root(void *context, const struct row *rows, int count)
{
    struct unloading *const u = context;
    const struct caller *const c = u->caller;

    if (!u->ok || rows->type->dbd != u->writer.dbd)
        return;
    for (const struct row *row = rows; row < rows + count; row++)
        unload_write_segment(
            &u->writer, row->type->segment,
            image_make(c->images, row->type, row->serial, row->updates, c->scratch));
    u->ok = record_writer_drain(&u->writer.out, u->err);
}

static bool unload_database(const struct caller *c, const struct dbd *dbd, const char *path,
                            struct error *err)
{
    struct unloading u = {.caller = c, .writer.dbd = dbd, .err = err};

    u.ok = record_writer_open(&u.writer.out, path, FILE_OVERWRITE, c->conf->framing, err);
    if (u.ok) {
        unload_write_header(&u.writer);
        database_walk(c->database, unload_root, &u);
        unload_write_trailer(&u.writer);
    }
    u.ok = u.ok && record_writer_flush(&u.writer.out, err);
    record_writer_close(&u.writer.out);
    return u.ok;
}

bool snapshot_write(const struct caller *c, const char *folder, struct error *err)
{
    const struct engine_conf *const engine = c->conf->engine;
    bool ok = folder_create(folder, err);

    for (size_t i = 0; ok && i < engine->dbd_count; i++) {
        char *const path = memory_printf("%s/%s.unload", folder, engine->dbds[i]->name);

        ok = unload_database(c, engine->dbds[i], path, err);
        free(path);
    }
    return ok;
}
