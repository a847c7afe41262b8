#include "pipeline/engine/checkpoint.h"

#include <errno.h>
#include <stdlib.h>
#include <xxhash.h>

#define MAGIC "WEIRCKPT"
#define FORMAT_VERSION 1
#define CHECKPOINT_BYTES_MAX (256 * MIB)
#define START_AGAIN "Restore the state from a backup, or remove the engine and add it with --from."

enum slot_state { SLOT_EMPTY, SLOT_TORN, SLOT_WHOLE };

static void restart_save(const struct restart *r, struct buffer *to)
{
    position_save(&r->released, to);
    buffer_add_byte(to, (uint8_t)r->member_count);
    for (const struct member_restart *m = r->members; m < r->members + r->member_count; m++) {
        buffer_add(to, span_of(&m->name, sizeof m->name));
        log_mark_save(&m->begin, to);
        buffer_add_be64(to, m->begin_offset);
        log_mark_save(&m->settled, to);
        log_mark_save(&m->origin, to);
        buffer_add_be64(to, m->run_clock);
        for (size_t i = 0; i < COUNT_OF(m->token_offsets); i++)
            buffer_add_be16(to, m->token_offsets[i]);
    }
}

static void restart_load(struct cursor *from, struct restart *r)
{
    r->released = position_load(from);

    const uint8_t count = cursor_u8(from);
    r->member_count = MIN(count, MEMBERS_MAX);
    for (struct member_restart *m = r->members; m < r->members + r->member_count; m++) {
        cursor_copy(from, &m->name, sizeof m->name);
        log_mark_load(from, &m->begin);
        m->begin_offset = cursor_be64(from);
        log_mark_load(from, &m->settled);
        log_mark_load(from, &m->origin);
        m->run_clock = cursor_be64(from);
        for (size_t i = 0; i < COUNT_OF(m->token_offsets); i++)
            m->token_offsets[i] = cursor_be16(from);
    }
}

static void reload_save(const struct reload_progress *p, struct buffer *to)
{
    buffer_add_be32(to, p->number);
    buffer_add_byte(to, (uint8_t)p->phase);
    position_save(&p->done, to);
    position_save(&p->placed, to);
    restart_save(&p->restart, to);
}

static void reload_load(struct cursor *from, struct reload_progress *p)
{
    p->number = cursor_be32(from);

    const uint8_t phase = cursor_u8(from);
    p->phase = MIN(phase, RELOAD_CHANGES);
    p->done = position_load(from);
    p->placed = position_load(from);
    restart_load(from, &p->restart);
}

static void counted_save(struct span bytes, struct buffer *to)
{
    buffer_add_be32(to, (uint32_t)bytes.size);
    buffer_add(to, bytes);
}

static struct span counted_load(struct cursor *from)
{
    return cursor_span(from, cursor_be32(from));
}

struct span checkpoint_section(const struct checkpoint *c, const char *name)
{
    for (size_t i = 0; i < c->sections.count; i++)
        if (strcmp(c->sections.items[i].name, name) == 0)
            return buffer_span(&c->sections.items[i].bytes);
    return span_of_text("");
}

bool checkpoint_is_behind_kafka(const struct checkpoint *c)
{
    return checkpoint_section(c, SECTION_AHEAD).size > 0;
}

static struct buffer *add_section(struct checkpoint *c, struct span name)
{
    struct section *const section = LIST_ADD(&c->sections);

    *section = (struct section){.name = memory_printf("%.*s", SPAN_ARGS(name))};
    return &section->bytes;
}

struct buffer *checkpoint_add_section(struct checkpoint *c, const char *name)
{
    return add_section(c, span_of_text(name));
}

void checkpoint_clear_sections(struct checkpoint *c)
{
    for (size_t i = 0; i < c->sections.count; i++) {
        free(c->sections.items[i].name);
        buffer_free(&c->sections.items[i].bytes);
    }
    c->sections.count = 0;
}

void checkpoint_free(struct checkpoint *c)
{
    checkpoint_clear_sections(c);
    free(c->sections.items);
    *c = (struct checkpoint){0};
}

static void encode(const struct checkpoint *c, const char *identity, struct buffer *to)
{
    to->size = 0;
    buffer_add_text(to, MAGIC);
    buffer_add_be32(to, FORMAT_VERSION);
    buffer_add_be32(to, 0);

    const size_t body_at = to->size;
    counted_save(span_of_text(identity), to);
    buffer_add_be64(to, c->generation);
    buffer_add_byte(to, c->loaded);
    position_save(&c->done, to);
    position_save(&c->newest, to);
    buffer_add_be64(to, c->changes);
    restart_save(&c->restart, to);
    restart_save(&c->seen, to);
    buffer_add_byte(to, c->ends_inside_unit);
    reload_save(&c->reload, to);
    for (size_t i = 0; i < c->sections.count; i++) {
        counted_save(span_of_text(c->sections.items[i].name), to);
        counted_save(buffer_span(&c->sections.items[i].bytes), to);
    }
    store_be32(to->data + body_at - sizeof(uint32_t), (uint32_t)(to->size - body_at));
    buffer_add_be64(to, XXH3_64bits(to->data, to->size));
}

static void decode_body(struct cursor *body, struct checkpoint *c)
{
    c->generation = cursor_be64(body);
    c->loaded = cursor_u8(body);
    c->done = position_load(body);
    c->newest = position_load(body);
    c->changes = cursor_be64(body);
    restart_load(body, &c->restart);
    restart_load(body, &c->seen);
    c->ends_inside_unit = cursor_u8(body);
    reload_load(body, &c->reload);
    while (cursor_left(body) > 0) {
        struct buffer *const bytes = add_section(c, counted_load(body));

        buffer_add(bytes, counted_load(body));
    }
}

/* Bytes after the checksum are left from a longer checkpoint. */
static bool decode(struct span stored, const char *path, const char *identity, struct checkpoint *c,
                   enum slot_state *state, struct error *err)
{
    struct cursor all = cursor_over(stored);
    const struct span magic = cursor_span(&all, strlen(MAGIC));
    const uint32_t version = cursor_be32(&all);
    struct cursor body = cursor_over(counted_load(&all));
    const uint64_t checksum = XXH3_64bits(stored.data, stored.size - cursor_left(&all));

    *state = stored.size > 0 ? SLOT_TORN : SLOT_EMPTY;
    if (cursor_be64(&all) != checksum || cursor_failed(&all) ||
        !span_equal(magic, span_of_text(MAGIC)))
        return true;
    if (version != FORMAT_VERSION)
        return error_set(err, ERROR_INPUT, where_file(path), "Run the Weir that wrote it.",
                         "the checkpoint has format %u, but this Weir reads only format %d",
                         version, FORMAT_VERSION);
    if (!span_equal(counted_load(&body), span_of_text(identity)))
        return error_set(err, ERROR_INPUT, where_file(path),
                         "Give each cab a state folder of its own, with --state.",
                         "the checkpoint belongs to another cab or engine");
    decode_body(&body, c);
    *state = SLOT_WHOLE;
    return !cursor_failed(&body) ||
           error_set(err, ERROR_INPUT, where_file(path), START_AGAIN, "the checkpoint is damaged");
}

static char *slot_path(const char *folder, size_t slot)
{
    return memory_printf("%s/checkpoint.%zu", folder, slot);
}

static bool load_slot(const char *folder, size_t slot, const char *identity, struct checkpoint *c,
                      enum slot_state *state, struct error *err)
{
    char *const path = slot_path(folder, slot);
    struct buffer stored = {0};
    /* Its writer may have died before the sync, and a reader may tell the user to delete logs. */
    const bool ok =
        ((file_load(path, CHECKPOINT_BYTES_MAX, &stored, err) && path_sync(path, err)) ||
         err->system_code == ENOENT) &&
        decode(buffer_span(&stored), path, identity, c, state, err);

    buffer_free(&stored);
    free(path);
    return ok;
}

bool checkpoint_load(const char *folder, const char *identity, struct checkpoint *c,
                     struct error *err)
{
    struct checkpoint slots[2] = {0};
    enum slot_state states[2];
    bool ok = load_slot(folder, 0, identity, &slots[0], &states[0], err) &&
              load_slot(folder, 1, identity, &slots[1], &states[1], err);

    /* The first checkpoint goes to slot 1, and may be torn. Slot 0 is written only after that. */
    if (ok && states[0] == SLOT_TORN && states[1] != SLOT_WHOLE)
        ok = error_set(err, ERROR_INPUT, where_file(folder), START_AGAIN,
                       "both copies of the checkpoint are damaged");

    const size_t newest = slots[1].generation > slots[0].generation;
    checkpoint_free(&slots[!newest]);
    if (!ok)
        checkpoint_free(&slots[newest]);
    *c = slots[newest];
    return ok;
}

void checkpoint_check_spare(const char *folder, const char *identity, const struct checkpoint *c)
{
    const size_t slot = (c->generation + 1) % 2;
    char *const path = slot_path(folder, slot);
    struct checkpoint spare = {0};
    enum slot_state state = SLOT_TORN;
    struct error ignored; /* Loading `c` would have met it. */

    (void)load_slot(folder, slot, identity, &spare, &state, &ignored);
    if (state == SLOT_TORN || (state == SLOT_EMPTY && c->generation > 1))
        report_warning(where_file(path),
                       "this copy of the checkpoint is %s, as a power cut may leave it; "
                       "a start goes by the other, and writes this one again",
                       state == SLOT_TORN ? "damaged" : "empty or missing");
    checkpoint_free(&spare);
    free(path);
}

bool checkpoint_remove(const char *folder, struct error *err)
{
    path_list names = {0};
    bool ok = folder_list(folder, &names, err) || err->system_code == ENOENT;

    for (size_t i = 0; ok && i < names.count; i++) {
        char *const path = path_join(folder, names.items[i]);

        ok = path_remove(path, err);
        free(path);
    }
    path_list_free(&names);
    return ok && path_remove(folder, err);
}

/* Pages whose sync failed count as clean, so what was loaded has to be written again. Not in
 * place: receivers have been detached on its word, and the one before it no longer fits them. */
static bool store_again(struct checkpoint_store *store, const char *folder,
                        const struct checkpoint *c, struct error *err)
{
    char *const path = slot_path(folder, c->generation % COUNT_OF(store->slots));

    encode(c, store->identity, &store->bytes);

    const bool ok = file_replace(path, buffer_span(&store->bytes), err);
    free(path);
    return ok;
}

bool checkpoint_store_open(struct checkpoint_store *store, const char *folder, const char *identity,
                           struct checkpoint *c, struct error *err)
{
    store->identity = identity;

    bool ok = folder_create(folder, err) && checkpoint_load(folder, identity, c, err) &&
              (c->generation == 0 || store_again(store, folder, c, err));
    for (size_t i = 0; ok && i < COUNT_OF(store->slots); i++) {
        char *const path = slot_path(folder, i);

        ok = file_open(&store->slots[i], path, FILE_PRIVATE, err);
        free(path);
    }
    return ok && folder_sync(folder, err);
}

void checkpoint_store_close(struct checkpoint_store *store)
{
    for (size_t i = 0; i < COUNT_OF(store->slots); i++)
        file_close(&store->slots[i]);
    buffer_free(&store->bytes);
}

bool checkpoint_store_write(struct checkpoint_store *store, struct checkpoint *c, struct error *err)
{
    const struct file *const slot = &store->slots[++c->generation % COUNT_OF(store->slots)];
    struct error ignored;

    encode(c, store->identity, &store->bytes);
    if (file_write(slot, 0, buffer_span(&store->bytes), err) && file_sync(slot, err))
        return true;
    (void)!file_truncate(slot, 0, &ignored); /* Or it would be read back from the page cache. */
    return false;
}
