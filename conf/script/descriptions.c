/* descriptions.c - the DESCRIPTION command, and which description reads which segment. */
#include "conf/script/syntax.h"

#include "conf/copybook/copybook.h"

#define KEY_FIELDS_MAX 64

struct declared *description_named(struct parser *p, const char *alias)
{
    return map_get(&p->namesakes, names_folded(p, alias));
}

static void index_declared(struct parser *p, struct declared *d)
{
    struct declared *const first = description_named(p, d->alias);

    if (first == NULL) {
        *map_slot(&p->namesakes, names_folded(p, d->alias)) = d->last_namesake = d;
    } else {
        first->last_namesake->next_namesake = d;
        first->last_namesake = d;
    }
    if (d->described.layout == NULL) {
        *map_slot(&p->by_alias, names_folded(p, d->alias)) = d->database;
        *map_slot(&p->by_alias, names_folded(p, d->database->dbd->name)) = d->database;
    }
}

static void add_declared(struct parser *p, struct declared *d)
{
    const struct layout *const layout = d->described.layout;

    if (p->declared.count == DESCRIPTIONS_MAX)
        parser_fail(p, d->where, "Split the script into several engines.",
                    "more than %d descriptions and segments", DESCRIPTIONS_MAX);
    if (layout != NULL && parser_spend(p, d->where, 10 * layout->field_count)) {
        d->rules = ARENA_ARRAY(p->arena, struct field_rule, layout->field_count);
        d->has_invalid_rule = ARENA_ARRAY(p->arena, bool, layout->field_count);
    }
    d->number = p->declared.count;
    *LIST_ADD(&p->declared) = d;
    index_declared(p, d);
}

static void set_segment(struct declared *d, struct database *database,
                        const struct segment *segment)
{
    if (segment != NULL && !d->is_from_dbd) {
        d->next_of_segment = database->segments[segment->code - 1].next_of_segment;
        database->segments[segment->code - 1].next_of_segment = d;
    }
    d->is_bound = true;
    d->database = database;
    d->described.dbd = database != NULL ? database->dbd : NULL;
    d->described.segment = segment;
}

static struct database *add_database(struct parser *p, const struct dbd *dbd, const char *path)
{
    struct database *const database = ARENA_NEW(p->arena, struct database);

    *database = (struct database){
        .dbd = dbd,
        .segments = ARENA_ARRAY(p->arena, struct declared, dbd->segment_count),
        .primary = ARENA_ARRAY(p->arena, struct declared *, dbd->segment_count),
    };
    for (size_t i = 0; i < dbd->segment_count; i++) {
        const struct segment *const segment = &dbd->segments[i];
        struct declared *const own = &database->segments[i];

        *own = (struct declared){segment->name, p->group, segment->where, .is_from_dbd = true,
                                 .described.layout = segment->layout};
        set_segment(own, database, segment);
        add_declared(p, own);
        database->primary[i] = own;
    }
    *LIST_ADD(&p->databases) = database;
    binder_add(&p->binder, dbd);
    *map_slot(&p->by_ims_name, span_of(&dbd->ims_name, sizeof dbd->ims_name)) = database;
    if (path != NULL)
        *map_slot(&p->by_path, span_of_text(path)) = database;
    return database;
}

/* The same file may be described again, as in a second group. */
static struct database *read_database(struct parser *p, const struct source *source,
                                      struct token location)
{
    const char *const path = location.kind == TOKEN_INLINE ? NULL : source->path;
    struct database *const known = path != NULL ? map_get(&p->by_path, span_of_text(path)) : NULL;

    if (known != NULL)
        return known;

    const struct dbd *const dbd = dbd_parse(p->lexer.bundle, source, p->lexer.err);
    if (!lexer_check(&p->lexer, dbd != NULL))
        return NULL;

    const struct database *const rival =
        map_get(&p->by_ims_name, span_of(&dbd->ims_name, sizeof dbd->ims_name));
    if (rival != NULL)
        parser_fail(p, location.where, "Give each database's DBD once.",
                    "the database %s is already described by %s", dbd->name,
                    rival->dbd->where.file);
    return add_database(p, dbd, path);
}

/* Reads the file or inline text that follows the type. */
static void read_description(struct parser *p, struct declared *d)
{
    const bool is_dbd = parser_at(p, "IMSDBD");
    struct source source = {0};

    if (!is_dbd && !parser_at(p, "COBOL"))
        parser_refuse_type(p, p->lexer.token, "COBOL IMSDBD",
                           "Weir reads COBOL and IMSDBD descriptions.", "descriptions of type");
    lexer_next_location(&p->lexer);

    const struct token location = p->lexer.token;
    if (location.kind == TOKEN_INLINE)
        source = bundle_inline(p->lexer.bundle, location.where.file, location.where.line,
                               span_of_text(location.text));
    else if (location.kind != TOKEN_STRING || !lexer_load(&p->lexer, location, &source))
        parser_unexpected(p, "a path, DD:name or /+ text +/");
    if (parser_failed(p))
        return;

    if (is_dbd) {
        d->database = read_database(p, &source, location);
    } else {
        d->described.layout = copybook_parse(p->lexer.bundle, &source, p->lexer.err);
        lexer_check(&p->lexer, d->described.layout != NULL);
    }
    lexer_next(&p->lexer);
}

static struct database *find_database(struct parser *p, struct token name)
{
    struct database *const found = map_get(&p->by_alias, names_folded(p, name.text));
    struct nearest nearest = {.word = name.text};

    if (found != NULL)
        return found;
    for (size_t i = p->declared.count; i-- > 0;)
        if (p->declared.items[i]->described.layout == NULL)
            nearest_offer(&nearest, p->declared.items[i]->alias);
    parser_unknown(p, name.where, "database", &nearest,
                   "Put its DESCRIPTION IMSDBD before those of its segments.");
    return NULL;
}

static void bind(struct parser *p, struct declared *d, struct database *database,
                 const struct segment *segment)
{
    set_segment(d, database, segment);
    if (segment != NULL)
        lexer_check(&p->lexer, binding_check(d->described.layout, segment, p->lexer.err));
}

static void parse_segment(struct parser *p, struct declared *d)
{
    if (d->is_bound)
        parser_fail(p, parser_where(p), "Write a DESCRIPTION for each segment.",
                    "the description already has a FOR SEGMENT");
    parser_expect(p, "FOR SEGMENT");

    const struct token name = parser_word(p, "a segment's name");
    struct database *named = NULL;
    struct binding found = {0};

    if (parser_accept(p, "IN")) {
        parser_expect(p, "DATABASE");
        named = find_database(p, parser_word(p, "a database's name"));
    }
    if (p->databases.count == 0)
        parser_fail(p, name.where, "Put its database's DESCRIPTION IMSDBD before this one.",
                    "no DBD has a segment %s", name.text);
    if (parser_failed(p))
        return;
    if (named != NULL)
        found.segment = binding_find_in(named->dbd, name.text, name.where, p->lexer.err);
    else if (binding_find(&p->binder, name.text, name.where, "Add IN DATABASE name.", &found,
                          p->lexer.err))
        named = p->databases.items[found.dbd];
    if (lexer_check(&p->lexer, named != NULL && found.segment != NULL))
        bind(p, d, named, found.segment);
}

/* A group stands for the elementary fields in it, without later views of their bytes. */
static void add_key_field(struct parser *p, const struct field *f, struct where at,
                          const struct field **fields, size_t *count)
{
    fields_expect_single(p, f, at);
    for (const struct field *child = f->first_child; child != NULL; child = child->next_sibling)
        if (child->redefines == NULL)
            add_key_field(p, child, at, fields, count);
    if (f->type == FIELD_GROUP || f->label == NULL)
        return;
    if (*count < KEY_FIELDS_MAX)
        fields[(*count)++] = f;
    else
        parser_fail(p, at, "Name fewer.", "a key has more than %d fields", KEY_FIELDS_MAX);
}

static void parse_key(struct parser *p, struct description *d)
{
    const struct field **const fields = ARENA_ARRAY(p->arena, const struct field *, KEY_FIELDS_MAX);

    d->key_fields = fields;
    d->key_field_count = 0;
    parser_expect(p, "KEY IS");
    do {
        const struct token name = parser_word(p, "a field's name");

        if (parser_failed(p))
            return;

        const struct field *const f = layout_find(d->layout, name.text, name.where, p->lexer.err);
        if (lexer_check(&p->lexer, f != NULL))
            add_key_field(p, f, name.where, fields, &d->key_field_count);
        if (d->key_field_count == 0)
            parser_fail(p, name.where, "Name a field, or give the fillers names.",
                        "%s holds only fillers, which make no key", name.text);
    } while (parser_accept(p, ","));
}

static void parse_clauses(struct parser *p, struct declared *d)
{
    for (;;) {
        if (parser_at(p, "FOR"))
            parse_segment(p, d);
        else if (parser_at(p, "KEY"))
            parse_key(p, &d->described);
        else if (parser_at(p, "TOPIC"))
            d->described.topic = parser_location(p, "a topic").text;
        else if (parser_at(p, "SUBJECT"))
            d->described.subject = parser_location(p, "a subject").text;
        else
            return;
    }
}

/* A database often has the name of its root segment, so those two may share an alias. */
static void check_alias(struct parser *p, const struct declared *d)
{
    for (const struct declared *other = description_named(p, d->alias); other != NULL;
         other = other->next_namesake) {
        if (!other->is_from_dbd && other->group == d->group &&
            (other->described.layout == NULL) == (d->described.layout == NULL))
            parser_fail(p, d->where, "An alias may recur only in another group.",
                        "the alias %s is already that of a description", d->alias);
    }
}

void description_parse(struct parser *p)
{
    struct declared *const d = ARENA_NEW(p->arena, struct declared);

    d->where = parser_where(p);
    d->group = p->group;
    parser_expect(p, "DESCRIPTION");
    read_description(p, d);
    parser_expect(p, "AS");
    d->alias = parser_word(p, "an alias").text;
    if (d->described.layout != NULL)
        parse_clauses(p, d);
    check_alias(p, d);
    if (!parser_failed(p))
        add_declared(p, d);
}

static const struct codepage *codepage_of(struct parser *p, const struct segment *segment)
{
    const uint16_t own = segment != NULL && segment->ccsid != 0 ? segment->ccsid : CCSID_DEFAULT;
    struct error err;
    const struct codepage *const page =
        codepage_get(p->data_ccsid != 0 ? p->data_ccsid : own, &err);

    if (page == NULL)
        parser_fail(p, segment != NULL ? segment->where : NOWHERE, err.hint, "%s", err.cause);
    return page;
}

static struct description *put_in_use(struct parser *p, struct declared *d)
{
    const struct segment *const segment = d->described.segment;
    struct description *const used = &p->descriptions[p->conf->description_count];

    *used = d->described;
    used->index = (uint16_t)p->conf->description_count++;
    used->alias = d->alias;
    used->rules = d->rules;
    used->codepage = codepage_of(p, segment);
    if (segment != NULL)
        used->dbd_rules = d->database->segments[segment->code - 1].rules;
    if (segment != NULL && segment->parent != NULL)
        used->parent = d->database->primary[segment->parent->code - 1]->in_use;
    d->in_use = used;
    return used;
}

static void choose_for_extract(struct parser *p)
{
    for (size_t i = 0; i < p->source.described_by.count; i++)
        if (p->source.described_by.items[i]->database != NULL)
            parser_fail(p, p->source.where,
                        "Make it OF IMSCDC, or describe it by a copybook alone.",
                        "a source OF BINARY is a flat extract, which has no DBD or segments");
    if (parser_failed(p))
        return;
    bind(p, p->source.described_by.items[0], NULL, NULL);
    put_in_use(p, p->source.described_by.items[0])->is_delivered = true;
}

static void use_database(struct parser *p, struct database *database, const struct binder *read,
                         size_t index)
{
    for (size_t i = 0; i < database->dbd->segment_count; i++) {
        struct declared *const d = database->primary[i];
        const struct binding own = {index, d->described.segment};
        struct description *const used = put_in_use(p, d);

        used->is_delivered = !d->is_from_dbd || (p->source.accepts_all && !own.segment->is_virtual);
        if (d->is_from_dbd)
            used->alias = binding_alias(read, own, p->arena);
    }
}

static void choose_for_databases(struct parser *p)
{
    const struct dbd **const dbds = ARENA_ARRAY(p->arena, const struct dbd *, p->databases.count);
    struct binder read = {0};

    /* Backwards, so that the first description of a segment is the one that stays. */
    for (size_t i = p->source.described_by.count; i-- > 0;) {
        struct declared *const d = p->source.described_by.items[i];

        if (d->database != NULL)
            d->database->is_read = true;
        if (d->database != NULL && d->described.segment != NULL)
            d->database->primary[d->described.segment->code - 1] = d;
    }
    p->conf->dbds = dbds;
    for (size_t i = 0; i < p->databases.count; i++)
        if (p->databases.items[i]->is_read)
            dbds[p->conf->dbd_count++] = p->databases.items[i]->dbd;
    for (size_t i = 0; i < p->conf->dbd_count; i++)
        binder_add(&read, dbds[i]);
    for (size_t i = 0, index = 0; i < p->databases.count; i++)
        if (p->databases.items[i]->is_read)
            use_database(p, p->databases.items[i], &read, index++);
    binder_free(&read);
    if (p->conf->dbd_count == 0)
        parser_fail(p, p->source.where,
                    "Add its DESCRIPTION IMSDBD, and FOR SEGMENT to each copybook. A flat extract "
                    "is OF BINARY.",
                    "the source %s is described by no DBD", p->source.alias);
}

void descriptions_choose(struct parser *p)
{
    p->descriptions = ARENA_ARRAY(p->arena, struct description, p->declared.count);
    p->conf->descriptions = p->descriptions;
    if (p->source.is_flat)
        choose_for_extract(p);
    else
        choose_for_databases(p);
    if (p->source.accepts_all) /* A GSAM or logical DBD has nothing to deliver, but is no fault. */
        return;
    for (size_t i = 0; i < p->conf->description_count; i++)
        if (p->descriptions[i].is_delivered)
            return;
    parser_fail(p, p->source.where,
                "Describe segments with FOR SEGMENT, or add ACCEPT ALL to use the DBD's fields.",
                "the source %s has a description of no segment", p->source.alias);
}

const struct description *description_use(struct parser *p, struct declared *d,
                                          const struct declared *primary, struct where at)
{
    if (!d->is_bound)
        bind(p, d, primary->database, primary->described.segment);
    if (d->described.segment != primary->described.segment)
        parser_fail(p, at, "Put it under CASE RECNAME(source) WHEN 'alias'.",
                    "this is also reached for changes to %s, but %s describes another segment",
                    primary->alias, d->alias);
    if (parser_failed(p))
        return NULL;
    if (d->in_use == NULL)
        put_in_use(p, d)->is_delivered = true;
    return d->in_use;
}

/* Otherwise a forgotten FOR SEGMENT would skip the segment, or leave a field unhidden. */
void descriptions_check_bound(struct parser *p)
{
    for (size_t i = 0; i < p->source.described_by.count; i++) {
        const struct declared *const d = p->source.described_by.items[i];

        if (d->described.layout != NULL && !d->is_bound)
            parser_fail(p, d->where, "Add FOR SEGMENT name, REMAP to it, or take it out.",
                        "nothing says which records %s describes", d->alias);
    }
}
