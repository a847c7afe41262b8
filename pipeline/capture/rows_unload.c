/* Reads an HD unload. It names no database and stores no concatenated keys, so the DBD is found by
 * the segments in its header, and the keys are built on the way down the hierarchy. */
#include "pipeline/capture/rows.h"
#include "pipeline/ims/unload.h"

#include <inttypes.h>

static const char unload_again[] = "Check that the unload job ended well, and copy its output "
                                   "again, in binary mode with its record lengths.";
static const char check_dbd[] = "Check that this is the DBD that the database was unloaded with.";

struct unload {
    struct row_reader *reader;
    struct holding changes;
    const struct dbd *dbd; /* NULL outside a header and its trailer. */
    bool has_begun;
    uint64_t counts[DBD_SEGMENTS_MAX];
    /* The current segment at each level, from 1, and the concatenated key down to it. */
    const struct segment *path[DBD_LEVELS_MAX + 1];
    size_t key_ends[DBD_LEVELS_MAX + 1];
    size_t depth;
    struct buffer key;
};

static struct where place_of(const struct unload *u, struct span record)
{
    return records_where(&u->reader->records, record);
}

static const struct segment *segment_named(const struct dbd *dbd, struct ims_name name)
{
    for (size_t i = 0; i < dbd->segment_count; i++)
        if (ims_name_equal(dbd->segments[i].ims_name, name))
            return &dbd->segments[i];
    return NULL;
}

/* How many of the header's segments, from the first on, the DBD has. */
static size_t segments_matched(const struct dbd *dbd, struct span header)
{
    size_t count = 0;

    while (count < unload_entry_count(header) &&
           segment_named(dbd, unload_entry(header, count).segment) != NULL)
        count++;
    return count;
}

const struct dbd *rows_choose_dbd(const struct capture_conf *conf, struct span header,
                                  struct where place, struct error *err)
{
    const size_t count = unload_entry_count(header);
    const struct dbd *chosen = NULL;
    const struct dbd *rival = NULL;
    size_t best = 0;

    for (size_t i = 0; i < conf->dbd_count; i++) {
        const struct dbd *const dbd = conf->dbds[i];
        const size_t matched = segments_matched(dbd, header);
        /* Of two that have them all, the one with no others is meant. */
        const size_t score = matched + (matched == count && dbd->segment_count == count);

        if (score > best) {
            chosen = dbd;
            best = score;
            rival = NULL;
        } else if (score == best && score > 0 && !ims_name_equal(dbd->ims_name, chosen->ims_name)) {
            rival = dbd;
        }
    }
    if (best < count)
        error_fill(err, ERROR_INPUT, place, "Give the DBD of the unloaded database, with --dbd.",
                   "no DBD that was given has all the segments of this unload: %s is lacking",
                   ims_name_text(unload_entry(header, best).segment).text);
    else if (rival != NULL)
        error_fill(err, ERROR_INPUT, place, "Give only the DBD of the unloaded database.",
                   "the unload's segments fit both %s and %s", chosen->name, rival->name);
    return best >= count && rival == NULL ? chosen : NULL;
}

static bool deliver_root(struct unload *u, struct error *err)
{
    struct row_reader *const r = u->reader;
    const struct rows *const rows = r->rows;

    if (r->header.change_count > 0 && row_unit_is_wanted(r)) {
        if (!packer_add(rows->packer, &r->header, 0, rows->store, &u->changes, err))
            return false;
        rows->status->committed_units++;
        rows->status->committed_changes += r->header.change_count;
    }
    holding_clear(rows->store, &u->changes);
    r->header.change_count = 0;
    return true;
}

/* Dependents first, for a consumer with foreign keys. They take the place of row 0. */
static bool deliver_truncations(struct unload *u, struct error *err)
{
    struct row_reader *const r = u->reader;

    r->header.first.lsn = row_lsn(r->file_number, 0);
    for (size_t i = u->dbd->segment_count; i-- > 0;) {
        if (u->dbd->segments[i].is_virtual)
            continue;

        const struct change c = {.size_bytes = sizeof c,
                                 .operation = OPERATION_DELETE,
                                 .flags = CHANGE_TRUNCATE,
                                 .database = u->dbd->ims_name,
                                 .segment = u->dbd->segments[i].ims_name};
        buffer_add(&u->changes.tail, span_of(&c, sizeof c));
        r->header.change_count++;
    }
    return holding_grew(r->rows->store, &u->changes, err) && deliver_root(u, err);
}

static bool read_header(struct unload *u, struct span header, struct error *err)
{
    const struct row_reader *const r = u->reader;
    const struct ims_name *const reloaded = r->rows->conf->reloaded;
    const bool is_first = r->file_number == 1 && !u->has_begun;

    u->dbd = rows_choose_dbd(r->rows->conf, header, place_of(u, header), err);
    u->has_begun = true;
    u->depth = 0;
    memset(u->counts, 0, sizeof u->counts);
    if (u->dbd == NULL || reloaded == NULL)
        return u->dbd != NULL;
    if (!ims_name_equal(u->dbd->ims_name, *reloaded))
        return error_set(err, ERROR_INPUT, place_of(u, header),
                         "Give --load one file for each database, with weir modify.",
                         "the reload is of %s, but this is an unload of %s",
                         ims_name_text(*reloaded).text, u->dbd->name);
    return !is_first || deliver_truncations(u, err);
}

static bool enter(struct unload *u, struct span record, const struct segment *s, struct span data,
                  struct error *err)
{
    const size_t above = s->level - 1U;

    if (s->parent != NULL && (above > u->depth || u->path[above] != s->parent))
        return error_set(err, ERROR_INPUT, place_of(u, record), check_dbd,
                         "segment %s is not under its parent %s", s->name, s->parent->name);
    if ((uint64_t)s->key_offset + s->key_bytes > data.size)
        return error_set(err, ERROR_INPUT, place_of(u, record), check_dbd,
                         "segment %s has %s, too few to hold its key", s->name,
                         text_count(data.size, "byte").text);
    u->key.size = u->key_ends[above];
    buffer_add(&u->key, span_slice(data, s->key_offset, s->key_bytes));
    u->depth = s->level;
    u->path[u->depth] = s;
    u->key_ends[u->depth] = u->key.size;
    u->counts[s - u->dbd->segments]++;
    return true;
}

static void store_row(struct unload *u, const struct segment *s, struct span data)
{
    const size_t bytes = row_bytes(u->key.size, data.size);
    uint8_t *const entry = buffer_extend(&u->changes.tail, bytes);
    struct change *const c = (void *)entry;

    memset(entry + bytes - ENTRY_ALIGNMENT, 0, ENTRY_ALIGNMENT);
    row_describe(c, u->key.size, data.size);
    c->flags |= CHANGE_HAS_KEY;
    c->database = u->dbd->ims_name;
    c->segment = s->ims_name;
    if (u->key.size > 0)
        memcpy(c + 1, u->key.data, u->key.size);
    memmove(entry + sizeof *c + u->key.size, data.data, data.size);
}

static bool read_row(struct unload *u, struct span record, struct error *err)
{
    struct row_reader *const r = u->reader;
    const size_t guess = record.data[UNLOAD_CODE_AT] - 1U;
    struct unload_row row;

    if (!unload_read_row(record, &row))
        return error_set(err, ERROR_INPUT, place_of(u, record), unload_again,
                         "the segment's lengths do not fit its record of %zu bytes", record.size);

    const struct segment *const s =
        guess < u->dbd->segment_count &&
                ims_name_equal(u->dbd->segments[guess].ims_name, row.segment)
            ? &u->dbd->segments[guess]
            : segment_named(u->dbd, row.segment);
    if (s == NULL)
        return error_set(err, ERROR_INPUT, place_of(u, record), check_dbd, "%s has no segment %s",
                         u->dbd->name, ims_name_text(row.segment).text);
    r->row_count++;
    if (s->parent == NULL) {
        if (!deliver_root(u, err))
            return false;
        r->header.first.lsn = row_lsn(r->file_number, r->row_count);
    }
    if (!enter(u, record, s, row.data, err))
        return false;

    store_row(u, s, row.data);
    r->header.change_count++;
    return holding_grew(r->rows->store, &u->changes, err);
}

static bool read_trailer(struct unload *u, struct span trailer, struct error *err)
{
    for (size_t i = 0; i < unload_entry_count(trailer); i++) {
        const struct unload_entry entry = unload_entry(trailer, i);
        const struct segment *const s = segment_named(u->dbd, entry.segment);
        const uint64_t count = s != NULL ? u->counts[s - u->dbd->segments] : 0;

        if ((uint32_t)count != entry.count)
            return error_set(err, ERROR_INPUT, place_of(u, trailer), unload_again,
                             "the trailer counts %" PRIu32 " of segment %s, but the unload has "
                             "%" PRIu64,
                             entry.count, ims_name_text(entry.segment).text, count);
    }
    u->dbd = NULL;
    return deliver_root(u, err);
}

static bool read_unload_record(struct unload *u, struct span record, struct error *err)
{
    if (u->dbd == NULL)
        return unload_is_header(record)
                   ? read_header(u, record, err)
                   : error_set(err, ERROR_INPUT, place_of(u, record), unload_again,
                               "a record follows the unload's trailer");
    if (unload_is_row(record))
        return read_row(u, record, err);
    if (unload_is_header(record))
        return error_set(err, ERROR_INPUT, place_of(u, record), unload_again,
                         "the unload is cut: another starts before its trailer");
    return !unload_is_trailer(record) || read_trailer(u, record, err);
}

bool rows_read_unload(struct row_reader *r, struct error *err)
{
    struct unload u = {.reader = r};
    enum record_result result = RECORD_READY;
    struct span record;
    bool ok = true;

    while (ok && !r->finished && (result = row_next(r, &record, err)) == RECORD_READY) {
        r->rows->status->records++;
        ok = read_unload_record(&u, record, err);
    }
    if (result == RECORD_NONE && u.dbd != NULL)
        ok = error_set(err, ERROR_INPUT,
                       where_byte(r->records.file.path, records_place(&r->records).offset),
                       unload_again, "the unload is cut: it ends without its trailer");
    holding_free(r->rows->store, &u.changes);
    buffer_free(&u.key);
    return ok && (result == RECORD_NONE || r->finished);
}
