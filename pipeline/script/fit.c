#include "pipeline/script/fit.h"

#include "base/cursor.h"
#include "conf/program.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#define MISFIT_HINT "Give Weir the DBD and copybooks that were in force when this was logged."

/* A full-function segment may be shorter than its minimum, which only sets the room that IMS
 * keeps for it; but it must hold its key. */
static uint32_t least_bytes(const struct dbd *dbd, const struct segment *s)
{
    if (!s->is_variable)
        return s->max_bytes;
    if (strcmp(dbd->access, "DEDB") == 0)
        return MAX(s->min_bytes, (uint32_t)SIZE_FIELD_BYTES);
    return MAX(s->key_offset + s->key_bytes, (uint32_t)SIZE_FIELD_BYTES);
}

/* A change that is rejected goes another way than those around it. */
static bool only_sends_on(const struct engine_conf *conf, const struct step *s)
{
    return s != NULL && s->kind == STEP_REPLICATE && s->next == NULL && !s->is_routed &&
           !s->is_keyed && s->term.kind == TERM_CONSTANT &&
           conf->targets[s->target].rejects == NULL;
}

/* The first description of a segment is the one that its changes are read by. */
static void add_entry(struct fit_table *c, const struct engine_conf *conf, struct fit_entry e)
{
    struct fit_entry *const slot = fit_table_slot(c, e.database, e.segment);

    for (enum operation op = OPERATION_INSERT; op <= OPERATION_DELETE; op++)
        e.sole_steps[op] =
            only_sends_on(conf, e.description->steps[op]) ? e.description->steps[op] : NULL;
    if (slot->description == NULL)
        *slot = e;
}

static void add_segment(struct fit_table *c, const struct engine_conf *conf,
                        const struct description *d)
{
    const struct segment *const s = d->segment;
    struct fit_entry e = {
        .database = name_bits(d->dbd->ims_name),
        .description = d,
        .key_bytes = s->concatenated_key_bytes,
        .min_bytes = least_bytes(d->dbd, s),
        .max_bytes = s->max_bytes,
        .is_variable = s->is_variable,
    };

    while (conf->dbds[e.dbd] != d->dbd)
        e.dbd++;
    add_entry(c, conf, e);
    e.segment = name_bits(s->ims_name);
    add_entry(c, conf, e);
}

/* A script may REMAP a record to any of its descriptions, so the longest sets the bound. */
static void add_extract(struct fit_table *c, const struct engine_conf *conf)
{
    struct fit_entry e = {.description = conf->descriptions};

    for (size_t i = 0; i < conf->description_count; i++)
        e.max_bytes = MAX(e.max_bytes, conf->descriptions[i].layout->size_bytes);
    add_entry(c, conf, e);
}

void fit_table_build(struct fit_table *c, const struct engine_conf *conf)
{
    size_t capacity = 16;

    while (capacity < 4 * (conf->description_count + conf->dbd_count))
        capacity *= 2;
    *c = (struct fit_table){NEW_ARRAY(struct fit_entry, capacity), capacity - 1};
    if (conf->dbd_count == 0)
        add_extract(c, conf);
    for (size_t i = 0; i < conf->description_count && conf->dbd_count > 0; i++)
        add_segment(c, conf, &conf->descriptions[i]);
}

void fit_table_free(struct fit_table *c)
{
    free(c->entries);
}

bool fit_refuse_segment(const struct change *c, struct error *err)
{
    return error_set(err, ERROR_INPUT, NOWHERE, MISFIT_HINT, "the DBD of %s has no segment %s",
                     ims_name_text(c->database).text, ims_name_text(c->segment).text);
}

bool fit_refuse_key(const struct fit_entry *e, const struct change *c, struct error *err)
{
    const struct description *const d = e->description;

    return error_set(err, ERROR_INPUT, d->segment->where, MISFIT_HINT,
                     "segment %s of %s has a concatenated key of %" PRIu32
                     " bytes, but the DBD gives it %" PRIu32,
                     d->segment->name, d->dbd->name, c->key_bytes, e->key_bytes);
}

bool fit_refuse_length(const struct fit_entry *e, size_t size, struct error *err)
{
    const struct description *const d = e->description;
    const bool is_short = size < e->min_bytes;
    const char *const bound = is_short ? "at least " : "at most ";

    if (d->segment == NULL)
        return error_set(err, ERROR_INPUT, d->layout->fields[d->layout->has_made_root]->where,
                         "Check the copybook, with weir check. To leave the rest of each record "
                         "out, end the copybook with a FILLER that covers it.",
                         "a record has more bytes than the copybook: %zu, not %" PRIu32, size,
                         e->max_bytes);
    return error_set(err, ERROR_INPUT, d->segment->where, MISFIT_HINT,
                     "segment %s of %s has a length of %s, but the DBD gives it %s%" PRIu32,
                     d->segment->name, d->dbd->name, text_count(size, "byte").text,
                     e->is_variable ? bound : "", is_short ? e->min_bytes : e->max_bytes);
}

/* The field's value is not shown: if the segment is not variable after all, it is user data. */
bool fit_refuse_size_field(const struct fit_entry *e, struct span image, struct error *err)
{
    const struct description *const d = e->description;

    return error_set(err, ERROR_INPUT, d->segment->where, MISFIT_HINT,
                     "segment %s of %s has %s, which is not what its size field says",
                     d->segment->name, d->dbd->name, text_count(image.size, "byte").text);
}

static bool is_above(const struct segment *ancestor, const struct segment *s)
{
    do
        s = s->parent;
    while (s != NULL && s != ancestor);
    return s != NULL;
}

bool fit_check_path(const struct fit_table *table, const struct fit_entry *e,
                    const struct change *c, struct error *err)
{
    const struct segment *const own = e->description->segment;
    struct cursor path = cursor_over(change_path(c));
    uint8_t level = 0;

    for (size_t i = 0; i < c->path_count; i++) {
        struct ancestor header;

        cursor_copy(&path, &header, sizeof header);

        const struct span image = cursor_span(&path, header.image_bytes);
        const uint64_t name = name_bits(header.segment);
        const struct fit_entry *const a = fit_table_slot(table, e->database, name);
        if (cursor_failed(&path) || name == 0 || a->description == NULL ||
            a->description->segment->level <= level || !is_above(a->description->segment, own))
            return error_set(err, ERROR_INPUT, own->where, MISFIT_HINT,
                             "the path of segment %s has %s where the DBD of %s does not",
                             own->name, ims_name_text(header.segment).text,
                             e->description->dbd->name);
        if (!fit_check_length(a, image.size, err))
            return false;
        if (a->is_variable && load_be16(image.data) != image.size)
            return fit_refuse_size_field(a, image, err);
        level = a->description->segment->level;
    }
    return true;
}

/* The assembler stored the source's characters, in a code page that the log does not name. */
static bool is_version(const struct description *d, struct span logged)
{
    const uint16_t ccsids[] = {d->codepage->ccsid, CCSID_DEFAULT, 37};
    struct span stated = span_of_text(d->dbd->version);
    struct buffer text = {0};
    bool same = false;

    while (stated.size > 0 && stated.data[stated.size - 1] == ' ')
        stated.size--;
    for (size_t i = 0; i < COUNT_OF(ccsids) && !same; i++) {
        text.size = 0;
        same = codepage_to_utf8(ccsids[i], logged, &text) && span_equal(buffer_span(&text), stated);
    }
    buffer_free(&text);
    return same;
}

static bool refuse_version(const struct description *d, struct span logged, struct error *err)
{
    struct buffer text = {0};

    for (size_t i = 0; i < logged.size; i++) {
        const struct glyph *const g = &d->codepage->single[logged.data[i]];

        buffer_add(&text, g->utf8[0] >= ' ' ? span_of(g->utf8, g->size) : span_of_text("?"));
    }
    if (d->dbd->version != NULL)
        error_fill(err, ERROR_INPUT, d->dbd->where, MISFIT_HINT,
                   "%s was logged with DBD version '%s', but its DBD has VERSION='%s'",
                   d->dbd->name, buffer_text(&text), d->dbd->version);
    else
        error_fill(err, ERROR_INPUT, d->dbd->where,
                   "Its layout may have changed too. Check the DBD and copybooks, and convert the "
                   "logs before and after this point apart, with --until and --from.",
                   "the DBD version that %s is logged with has changed, to '%s'", d->dbd->name,
                   buffer_text(&text));
    buffer_free(&text);
    return false;
}

bool fit_check_new_version(const struct fit_entry *e, struct span version,
                           struct version_cache *cache, uint64_t *known, struct error *err)
{
    const struct description *const d = e->description;
    struct span text = version;

    while (text.size > 0 && text.data[text.size - 1] == EBCDIC_BLANK)
        text.size--;

    const uint64_t hash = XXH3_64bits(text.data, text.size) | 1;
    if (d->dbd->version != NULL ? hash != cache->hash && !is_version(d, text)
                                : *known != 0 && *known != hash)
        return refuse_version(d, text, err);
    *known = cache->hash = hash;
    cache->size = (uint8_t)version.size;
    memcpy(cache->bytes, version.data, version.size);
    return true;
}
