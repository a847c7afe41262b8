/* The DBD and SEGM statements: a database and its hierarchy. */
#include "base/suggest.h"
#include "conf/dbd_parser.h"

#include <stdlib.h>

#define VERSION_BYTES_MAX 255
#define VARIABLE_BYTES_MIN 2 /* The size field alone. */

/* The DBD so far, with what its segments inherit. */
struct database {
    struct dbd *dbd;
    struct segment *segments;
    uint16_t ccsid;
    const struct capture_exit *exits;
    size_t exit_count;
};

/* `*ccsid` stays as it is if the statement has no ENCODING. */
static bool read_encoding(struct dbd_parser *p, const struct statement *s, uint16_t *ccsid)
{
    const struct operand *const encoding = statement_get(s, "ENCODING");

    if (encoding == NULL)
        return true;
    *ccsid = dbd_encoding(encoding);
    return (*ccsid != 0 && codepage_get(*ccsid, p->err) != NULL) ||
           dbd_refuse(p, encoding->where, "Name an EBCDIC code page, such as Cp1047 or Cp037.",
                      "unsupported ENCODING %.40s", operand_word(encoding)->text);
}

static bool read_version(struct dbd_parser *p, const struct statement *s, struct dbd *dbd)
{
    const struct operand *const o = statement_get(s, "VERSION");

    if (o == NULL || operand_word(o)->has_symbol)
        return true;

    struct span text = span_of_text(operand_word(o)->literal);
    while (text.size > 0 && text.data[text.size - 1] == ' ')
        text.size--;
    if (text.size > 0)
        dbd->version = arena_copy(p->arena, text);
    return text.size <= VERSION_BYTES_MAX ||
           dbd_refuse(p, o->where, "Shorten it.", "VERSION is longer than the limit of %d bytes",
                      VERSION_BYTES_MAX);
}

static bool read_database(struct dbd_parser *p, const struct statement *s, struct database *db)
{
    const struct operand *const name = dbd_require(p, s, "NAME");
    const struct operand *const access = statement_get(s, "ACCESS");
    const struct operand *const exits = statement_get(s, "EXIT");

    if (name == NULL || !dbd_read_name(p, name, &db->dbd->name) ||
        !dbd_check_choice(p, access, "ACCESS",
                          "HDAM HIDAM PHDAM PHIDAM DEDB HISAM SHISAM HSAM SHSAM GSAM MSDB INDEX "
                          "PSINDEX LOGICAL"))
        return false;
    db->dbd->ims_name = ims_name_from_text(db->dbd->name);
    db->dbd->where = s->where;
    db->dbd->access = access != NULL ? dbd_keep(p, operand_word(access)->text) : "";
    return read_encoding(p, s, &db->ccsid) && read_version(p, s, db->dbd) &&
           (exits == NULL || dbd_read_exits(p, exits, &db->exits, &db->exit_count));
}

static const struct segment *find_segment(const struct dbd *dbd, const char *name)
{
    for (size_t i = 0; i < dbd->segment_count; i++)
        if (strcmp(dbd->segments[i].name, name) == 0)
            return &dbd->segments[i];
    return NULL;
}

/* In hierarchical order, a parent is the segment before or one of that one's ancestors. */
static bool find_parent(struct dbd_parser *p, const struct dbd *dbd, const struct operand *name,
                        struct segment *segment)
{
    const struct segment *above = dbd->segment_count > 0 ? segment - 1 : NULL;

    segment->parent = find_segment(dbd, name->text);
    if (segment->parent == NULL) {
        struct nearest nearest = {.word = name->text};

        for (size_t i = 0; i < dbd->segment_count; i++)
            nearest_offer(&nearest, dbd->segments[i].name);
        error_fill(p->err, ERROR_INPUT, name->where,
                   "Check the spelling. A parent comes before its children.",
                   "the parent %.40s of %s is no earlier segment", name->text, segment->name);
        suggest_nearest(p->err, &nearest);
        return false;
    }
    while (above != NULL && above != segment->parent)
        above = above->parent;
    return above != NULL ||
           dbd_refuse(p, name->where, "List segments from top to bottom, then from left to right.",
                      "segment %s is out of hierarchical order", segment->name);
}

static bool read_parent(struct dbd_parser *p, const struct statement *s, const struct dbd *dbd,
                        struct segment *segment)
{
    const struct operand *const parent = statement_get(s, "PARENT");
    const struct operand *const logical = operand_item(parent, 1);

    if (parent == NULL || operand_is(parent, "0")) {
        segment->level = 1;
        return dbd->segment_count == 0 ||
               dbd_refuse(p, s->where, "Give it a PARENT.", "%s would be a second root, beside %s",
                          segment->name, dbd->segments[0].name);
    }
    if (!find_parent(p, dbd, operand_word(parent), segment))
        return false;
    if (segment->parent->level == DBD_LEVELS_MAX)
        return dbd_refuse(p, s->where, "Check its PARENT.",
                          "segment %s lies deeper than the limit of %d levels", segment->name,
                          DBD_LEVELS_MAX);
    segment->level = (uint8_t)(segment->parent->level + 1);
    if (logical == NULL || operand_is(logical, "SNGL") || operand_is(logical, "DBLE"))
        return true;

    const struct operand *const database = operand_item(logical, 2);
    segment->logical_parent_database = dbd->name;
    return dbd_read_name(p, logical, &segment->logical_parent) &&
           (database == NULL || dbd_read_name(p, database, &segment->logical_parent_database));
}

static bool read_bytes(struct dbd_parser *p, const struct statement *s, const struct dbd *dbd,
                       struct segment *segment)
{
    const struct operand *const bytes = dbd_require(p, s, "BYTES");
    const struct operand *const least = operand_item(bytes, 1);

    if (bytes == NULL ||
        !dbd_read_number(p, bytes, "BYTES", 1, DBD_SEGMENT_BYTES_MAX, &segment->max_bytes))
        return false;
    segment->min_bytes = segment->max_bytes;
    if (least == NULL)
        return true;
    if (!dbd_read_number(p, least, "minimum of BYTES=(max,min)", VARIABLE_BYTES_MIN,
                         segment->max_bytes, &segment->min_bytes))
        return false;

    /* In a DEDB, equal sizes may mean that there is no size field. Taking such a segment as fixed
     * is right either way, since it has only the one length. */
    segment->is_variable =
        segment->min_bytes < segment->max_bytes || strcmp(dbd->access, "DEDB") != 0;
    return true;
}

static bool name_segment(struct dbd_parser *p, const struct statement *s, const struct dbd *dbd,
                         struct segment *segment)
{
    const struct operand *const name = dbd_require(p, s, "NAME");

    if (name == NULL || !dbd_read_name(p, name, &segment->name))
        return false;
    segment->ims_name = ims_name_from_text(segment->name);
    return find_segment(dbd, segment->name) == NULL ||
           dbd_refuse(p, name->where, "Rename one of them.", "there are two segments named %s",
                      segment->name);
}

/* The statements are a SEGM and all that follows it up to the next. */
static bool add_segment(struct dbd_parser *p, struct database *db,
                        const struct statement *const *statements, size_t count)
{
    const struct statement *const s = statements[0];
    const struct operand *const exits = statement_get(s, "EXIT");

    if (db->dbd->segment_count == DBD_SEGMENTS_MAX)
        return dbd_refuse(p, s->where, "Check that the file holds only one database.",
                          "the DBD has more than the limit of %d segments", DBD_SEGMENTS_MAX);

    struct segment *const segment = &db->segments[db->dbd->segment_count];
    *segment = (struct segment){
        .where = s->where,
        .code = (uint8_t)(db->dbd->segment_count + 1),
        .is_virtual = statement_get(s, "SOURCE") != NULL,
        .ccsid = db->ccsid,
        .exits = db->exits,
        .exit_count = db->exit_count,
        .has_own_exits = exits != NULL,
    };
    /* The fields of a virtual segment describe the bytes of its source. */
    if (!name_segment(p, s, db->dbd, segment) || !read_parent(p, s, db->dbd, segment) ||
        (!segment->is_virtual && !read_bytes(p, s, db->dbd, segment)) ||
        !read_encoding(p, s, &segment->ccsid) ||
        (exits != NULL && !dbd_read_exits(p, exits, &segment->exits, &segment->exit_count)) ||
        !dbd_lay_out(p, segment, statements + 1, segment->is_virtual ? 0 : count - 1))
        return false;
    segment->concatenated_key_bytes =
        segment->key_bytes +
        (segment->parent != NULL ? segment->parent->concatenated_key_bytes : 0);
    db->dbd->segment_count++;
    return true;
}

static size_t next_segment(const statement_list *statements, size_t from)
{
    while (from < statements->count && !statement_is(statements->items[from], "SEGM"))
        from++;
    return from;
}

static bool add_segments(struct dbd_parser *p, const statement_list *statements,
                         struct database *db)
{
    size_t at = next_segment(statements, 1);

    for (size_t i = 1; i < at; i++) {
        const struct statement *const s = statements->items[i];

        if (!statement_is(s, "DATASET") && !statement_is(s, "AREA"))
            return dbd_refuse(p, s->where, "Put it after the SEGM that it belongs to.",
                              "%s comes before any SEGM statement", s->operation);
    }
    for (size_t end; at < statements->count; at = end) {
        end = next_segment(statements, at + 1);
        if (!add_segment(p, db, statements->items + at, end - at))
            return false;
    }
    return true;
}

const struct dbd *dbd_parse(struct bundle *bundle, const struct source *source, struct error *err)
{
    struct dbd_parser p = {.arena = &bundle->arena, .quiet = bundle->quiet, .err = err};
    struct database db = {
        .dbd = ARENA_NEW(p.arena, struct dbd),
        .segments = ARENA_ARRAY(p.arena, struct segment, DBD_SEGMENTS_MAX),
    };
    statement_list statements = {0};

    db.dbd->segments = db.segments;

    const bool ok = dbd_read_statements(&p, source, &statements) &&
                    read_database(&p, statements.items[0], &db) &&
                    add_segments(&p, &statements, &db);
    free(statements.items);
    arena_free(&p.scratch);
    return ok ? db.dbd : NULL;
}
