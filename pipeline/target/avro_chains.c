/* A chain of container files for each description, since a container has one schema.
 *
 * The state is an entry for each chain that the engine ever had: its name, the sync marker of its
 * attached file, and the chain's own state. So a chain that a changed script no longer writes is
 * still cut back and detached, and keeps its numbers. */
#include "base/map.h"
#include "pipeline/receiver/shelf.h"
#include "pipeline/target/avro_container.h"
#include "pipeline/target/avro_files.h"

#include <ctype.h>

struct strand {
    const char *name;
    struct chain *chain;
    struct avro_container container;
    struct chain_room room; /* The chain's, when it was last appended to. */
    uint64_t entries;       /* Since then. */
    bool has_header;
};

struct avro_chains {
    struct target target;
    struct arena arena;
    struct avro_packer *packer;
    LIST(struct strand *) strands;
    struct strand **by_description;
    struct shelf_listing listing; /* Lasts for one round of the strands. */
    bool follows_clock;           /* In the server, under --change-time, and after a veto. */
    bool may_be_due;              /* Some file may have reached its size, or have been detached. */
};

#define EACH_STRAND(c, s)                                                                          \
    for (struct strand * *(s) = (c)->strands.items;                                                \
         (s) != NULL && (s) != (c)->strands.items + (c)->strands.count; (s)++)

static bool append(struct strand *s, struct span bytes, struct error *err)
{
    const bool ok = bytes.size == 0 || chain_append(s->chain, bytes, s->entries, err);

    s->entries = 0;
    s->room = chain_room(s->chain);
    return ok;
}

static bool seal(struct strand *s, struct error *err)
{
    return append(s, avro_container_seal(&s->container), err);
}

static bool may_be_full(const struct strand *s)
{
    return s->has_header && (avro_container_pending_bytes(&s->container) >= s->room.bytes ||
                             s->entries >= s->room.entries);
}

/* A chain that decides on a change takes no more bytes, so its block is sealed first. Unless the
 * clock has a say, that is done only where the data calls for it: so a conversion gives the same
 * bytes every time. A chain with no file has no block, and may have receivers to delete. */
static bool review(struct avro_chains *c, enum change_reason asked, bool all, struct error *err)
{
    shelf_listing_clear(&c->listing);
    EACH_STRAND (c, s) {
        if (!all && (*s)->has_header && !may_be_full(*s))
            continue;
        if (!seal(*s, err) || !chain_review((*s)->chain, asked, &c->target.wishes, err))
            return false;
        (*s)->room = chain_room((*s)->chain);
        c->follows_clock |= chain_awaits_retry((*s)->chain);
    }
    c->may_be_due = false;
    return true;
}

static bool chains_between_units(struct target *t, enum change_reason asked, struct error *err)
{
    struct avro_chains *const c = (struct avro_chains *)t;
    const bool all = asked != REASON_NONE || c->follows_clock;

    return !(all || c->may_be_due) || review(c, asked, all, err);
}

static inline bool add_datum(struct avro_chains *c, struct strand *s, struct span datum,
                             struct error *err)
{
    if (UNLIKELY(!s->has_header) && !append(s, buffer_span(&s->container.header), err))
        return false;
    s->has_header = true;
    s->entries++;
    avro_container_add(&s->container, datum);
    if (s->container.block.size >= AVRO_BLOCK_BYTES && !seal(s, err))
        return false;
    c->may_be_due |= may_be_full(s);
    return true;
}

static bool chains_write(struct target *t, const struct slice *slice, size_t *taken,
                         struct error *err)
{
    struct avro_chains *const c = (struct avro_chains *)t;
    size_t i = 0;

    for (; i < slice->count; i++) {
        if (UNLIKELY(c->may_be_due) && slice_starts_unit(slice, i) &&
            !review(c, REASON_NONE, false, err))
            return false;
        if (UNLIKELY(t->wishes.checkpoint))
            break;
        if (!add_datum(c, c->by_description[slice_message(slice, i)->description],
                       output_values(slice->output, slice->first + i, 1), err))
            return false;
    }
    *taken = i;
    return true;
}

static bool save_strand(struct strand *s, struct buffer *state, struct error *err)
{
    buffer_add_be32(state, (uint32_t)strlen(s->name));
    buffer_add_text(state, s->name);
    buffer_add(state, span_of(s->container.sync, AVRO_SYNC_BYTES));
    buffer_add_be32(state, 0);

    const size_t start = state->size;
    if (!seal(s, err) || !chain_save(s->chain, state, err))
        return false;
    store_be32(state->data + start - sizeof(uint32_t), (uint32_t)(state->size - start));
    return true;
}

static bool chains_save(struct target *t, struct buffer *state, struct error *err)
{
    t->detaches = false;
    EACH_STRAND ((struct avro_chains *)t, s) {
        if (!save_strand(*s, state, err))
            return false;
        t->detaches |= chain_is_changing((*s)->chain);
    }
    return true;
}

static void note_attached(struct strand *s)
{
    s->has_header = chain_attached_bytes(s->chain) > 0;
    s->room = chain_room(s->chain);
}

static bool chains_confirm(struct target *t, struct error *err)
{
    struct avro_chains *const c = (struct avro_chains *)t;

    c->may_be_due = true;
    EACH_STRAND (c, s) {
        if (!chain_confirm((*s)->chain, err))
            return false;
        note_attached(*s);
    }
    return true;
}

static void chains_close(struct target *t)
{
    struct avro_chains *const c = (struct avro_chains *)t;

    EACH_STRAND (c, s) {
        chain_close((*s)->chain);
        avro_container_free(&(*s)->container);
    }
    avro_packer_free(c->packer);
    shelf_listing_clear(&c->listing);
    free(c->strands.items);
    arena_free(&c->arena);
    free(c);
}

static const struct target_operations operations = {
    .write = chains_write,
    .between_units = chains_between_units,
    .save = chains_save,
    .confirm = chains_confirm,
    .close = chains_close,
};

static const char *file_safe(struct arena *arena, const char *name)
{
    char *const safe = arena_copy(arena, span_of_text(name));

    for (char *c = safe; *c != '\0'; c++)
        if (!isalnum((unsigned char)*c) && strchr("-#@$", *c) == NULL)
            *c = '_';
    return safe;
}

/* Of the descriptions that are received, by the name of their segment. */
struct namesakes {
    const struct dbd *dbd; /* The first that has it. */
    bool clash;
};

struct naming {
    struct map by_segment_name;
    struct map named; /* The segments that have a strand. */
};

static struct namesakes *namesakes_of(struct avro_chains *c, struct naming *n,
                                      const struct description *d)
{
    void **const slot =
        map_slot(&n->by_segment_name, span_of(&d->segment->ims_name, sizeof d->segment->ims_name));

    if (*slot == NULL) {
        struct namesakes *const first = *slot = ARENA_NEW(&c->arena, struct namesakes);

        first->dbd = d->dbd;
    }
    return *slot;
}

/* SEGMENT, or DATABASE.SEGMENT if another database has one of that name; then the alias, if it is
 * not the segment's first description here. For a flat extract, only the alias. */
static const char *strand_name(struct avro_chains *c, struct naming *n, const struct description *d)
{
    if (d->segment == NULL)
        return file_safe(&c->arena, d->alias);

    void **const named = map_slot(&n->named, span_of(&d->segment, sizeof d->segment));
    const bool is_further = *named != NULL;
    const bool clashes = namesakes_of(c, n, d)->clash;

    *named = c;
    return arena_printf(&c->arena, "%s%s%s%s%s", clashes ? d->dbd->name : "", clashes ? "." : "",
                        d->segment->name, is_further ? "." : "",
                        is_further ? file_safe(&c->arena, d->alias) : "");
}

static struct strand *add_strand(struct avro_chains *c, struct map *by_name, const char *name,
                                 const char *schema)
{
    struct strand *const s = *LIST_ADD(&c->strands) = ARENA_NEW(&c->arena, struct strand);

    s->name = name;
    for (unsigned n = 2; map_get(by_name, span_of_text(s->name)) != NULL; n++)
        s->name = arena_printf(&c->arena, "%s_%u", name, n);
    *map_slot(by_name, span_of_text(s->name)) = s;
    avro_container_init(&s->container, c->packer, schema);
    return s;
}

static bool open_strand(struct avro_chains *c, struct strand *s, const struct target_conf *conf,
                        struct span state, struct error *err)
{
    char *const folder = path_join(conf->folder, conf->store->location);
    const struct chain_conf chain_conf = {
        .folder = folder,
        .name = arena_printf(&c->arena, "%s.%s", conf->engine_name, s->name),
        .extension = conf->store->avro_framing == AVRO_PLAIN ? "datums" : "avro",
        .rules = &conf->settings->chain,
        .sealed = conf->identity != NULL,
        .survey = conf->survey,
        .listing = &c->listing,
    };

    s->chain = chain_open(&chain_conf, state, err);
    free(folder);
    if (s->chain == NULL)
        return false;
    note_attached(s);
    c->may_be_due |= may_be_full(s);
    return true;
}

static bool resume_strands(struct avro_chains *c, struct map *by_name,
                           const struct target_conf *conf, struct error *err)
{
    for (struct cursor saved = cursor_over(conf->state); cursor_left(&saved) > 0;) {
        const struct span name = cursor_span(&saved, cursor_be32(&saved));
        const struct span sync = cursor_span(&saved, AVRO_SYNC_BYTES);
        const struct span state = cursor_span(&saved, cursor_be32(&saved));
        struct strand *s = map_get(by_name, name);

        if (s == NULL)
            s = add_strand(c, by_name, arena_copy(&c->arena, name), "");
        if (cursor_failed(&saved) || s->chain != NULL)
            return error_set(err, ERROR_INPUT, where_file(conf->store->location),
                             "Name a new folder for the target.",
                             "the engine's checkpoint is not that of a folder of Avro files");
        if (!open_strand(c, s, conf, state, err))
            return false;
        if (!span_equal(sync, span_of(s->container.sync, AVRO_SYNC_BYTES)))
            chain_insist(s->chain, &c->target.wishes);
    }
    return true;
}

static void add_strands(struct avro_chains *c, struct map *by_name, const struct target_conf *conf)
{
    const struct description *const all = conf->engine->descriptions;
    const size_t count = conf->engine->description_count;
    struct naming naming = {0};

    for (size_t i = 0; i < count; i++) {
        if (conf->store->receives[i] && all[i].segment != NULL) {
            struct namesakes *const namesakes = namesakes_of(c, &naming, &all[i]);

            namesakes->clash |= namesakes->dbd != all[i].dbd;
        }
    }
    c->by_description = ARENA_ARRAY(&c->arena, struct strand *, count);
    for (size_t i = 0; i < count; i++)
        if (conf->store->receives[i])
            c->by_description[i] =
                add_strand(c, by_name, strand_name(c, &naming, &all[i]), conf->schemas[i]);
    map_free(&naming.by_segment_name);
    map_free(&naming.named);
}

static bool open_strands(struct avro_chains *c, const struct target_conf *conf, struct error *err)
{
    struct map by_name = {0};

    add_strands(c, &by_name, conf);

    bool ok = resume_strands(c, &by_name, conf, err);
    EACH_STRAND (c, s)
        ok = ok && ((*s)->chain != NULL || open_strand(c, *s, conf, span_of_text(""), err));
    map_free(&by_name);
    return ok;
}

struct target *avro_chains_open(const struct target_conf *conf, struct error *err)
{
    struct avro_chains *const c = NEW(struct avro_chains);

    c->target.operations = &operations;
    c->follows_clock = conf->identity != NULL || conf->settings->chain.change_time != NULL;
    c->packer = avro_packer_create(conf, err);
    if (c->packer != NULL && open_strands(c, conf, err))
        return &c->target;
    chains_close(&c->target);
    return NULL;
}
