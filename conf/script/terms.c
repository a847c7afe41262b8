/* terms.c - a value in the script, as it is for one segment and one operation. */
#include "conf/script/build.h"

static struct term constant(const char *text)
{
    return (struct term){TERM_CONSTANT, .constant = text != NULL ? span_of_text(text) : NO_VALUE};
}

static struct term with_slot(struct builder *b, struct term t)
{
    t.slot = b->next_slot++;
    b->p->conf->slot_count = MAX(b->p->conf->slot_count, b->next_slot);
    return t;
}

void term_expect_set(struct builder *b, uint32_t slot, const char *name, struct where at)
{
    if ((b->flow.set[slot / 64] >> slot % 64 & 1) == 0)
        parser_fail(b->p, at,
                    "Set it on every path to here. Weir runs changes in parallel, and again after "
                    "a restart, so nothing can be carried from one to the next.",
                    "for a change to %s, %s may still be what an earlier change left",
                    b->primary->alias, name);
}

static struct term variable_term(struct builder *b, const struct node *n)
{
    if (!n->variable->is_assigned)
        return constant(n->variable->initial);
    term_expect_set(b, n->variable->slot, n->variable->name, n->token.where);
    return (struct term){TERM_VARIABLE, .slot = n->variable->slot};
}

static bool is_in_key(const struct segment *segment, const struct field *f)
{
    return segment != NULL && f->offset >= segment->key_offset &&
           f->offset + f->size_bytes <= segment->key_offset + segment->key_bytes;
}

/* How near a field is to the change: 0 if the change cannot carry it. */
static unsigned nearness(const struct builder *b, const struct field_match *m)
{
    const struct segment *const own = m->declared->described.segment;
    const struct segment *segment = b->primary->described.segment;

    if (!m->declared->is_bound)
        return 0;
    if (own == segment)
        return DBD_LEVELS_MAX + 1;
    while (segment != NULL && segment != own)
        segment = segment->parent;
    return segment != NULL && is_in_key(own, m->field) ? segment->level : 0;
}

static bool read_alike(const struct field *a, const struct field *b)
{
    return a->offset == b->offset && a->size_bytes == b->size_bytes && a->type == b->type &&
           a->scale == b->scale && a->sign == b->sign;
}

static const struct field_match *nearest_among(struct builder *b, struct token name,
                                               const struct field_match *items, size_t count)
{
    const struct field_match *best = NULL;

    for (size_t i = 0; i < count && parser_spend(b->p, name.where, 1); i++) {
        const struct field_match *const m = &items[i];
        const unsigned best_nearness = best != NULL ? nearness(b, best) : 0;

        if (nearness(b, m) > best_nearness)
            best = m;
        else if (best != NULL && nearness(b, m) == best_nearness &&
                 !read_alike(m->field, best->field))
            parser_fail(b->p, name.where, "Put its description's alias in front.",
                        "both %s and %s have a field %s", best->declared->alias, m->declared->alias,
                        name.text);
    }
    return best;
}

static const struct field_match *nearest_match(struct builder *b, const struct node *n)
{
    const struct field_matches m = n->fields;
    const struct field_match *const best = nearest_among(b, n->token, m.items, m.count);
    bool any_is_bound = false;

    for (size_t i = 0; i < m.count && !any_is_bound; i++)
        any_is_bound = m.items[i].declared->is_bound;
    if (!any_is_bound)
        parser_fail(b->p, n->token.where, "REMAP to its description first, or add FOR SEGMENT.",
                    "nothing has said which records have the field %s", n->token.text);
    return best != NULL ? best : nearest_among(b, n->token, m.items + m.count, m.spare_count);
}

static bool is_view(const struct field *f)
{
    return f->redefines != NULL || (f->next_sibling != NULL && f->next_sibling->redefines == f);
}

static bool is_in_view(const struct field *f)
{
    while (f != NULL && !is_view(f))
        f = f->parent;
    return f != NULL;
}

static bool varies_in_size(const struct field *f)
{
    for (const struct field *child = f->first_child; child != NULL; child = child->next_sibling)
        if (!is_view(child) && varies_in_size(child))
            return true;
    return f->depending_on != NULL;
}

/* Whether later fields slide into a group's bytes when a table in it shrinks. */
static bool is_overrun(const struct field *group)
{
    for (const struct field *f = group; f != NULL && !is_view(f); f = f->parent)
        if (f->next_sibling != NULL)
            return varies_in_size(group);
    return false;
}

static enum image image_of(const struct builder *b, bool before)
{
    if (before)
        return b->operation == ON_INSERT ? IMAGE_NONE : IMAGE_BEFORE;
    return b->operation == ON_DELETE ? IMAGE_BEFORE : IMAGE_AFTER;
}

static struct term placed(struct builder *b, enum term_kind kind, struct field_place place,
                          struct where at)
{
    if (!b->is_testing)
        *LIST_ADD(&b->p->disclosures) = (struct disclosure){place, at};
    return with_slot(b, (struct term){kind, .place = place});
}

/* The description that says how a field is decoded, which need not be in use itself. */
static const struct description *reader_of(const struct builder *b, const struct declared *d)
{
    const struct segment *const segment = d->described.segment;

    return segment != NULL ? d->database->primary[segment->code - 1]->in_use : b->primary->in_use;
}

static bool slides(const struct layout *layout, const struct field *f)
{
    for (size_t i = 0; i < f->index; i++)
        if (layout->fields[i]->depending_on != NULL && layout->fields[i]->offset < f->offset)
            return true;
    return false;
}

static struct field_place place_of(struct builder *b, const struct field_match *m, enum image image)
{
    const struct segment *const segment = m->declared->described.segment;
    const struct field *const f = m->field;
    struct field_place place = {
        .field = f,
        .rule = &m->declared->rules[f->index],
        .layout = m->declared->described.layout,
        .description = reader_of(b, m->declared),
        .image = segment == b->primary->described.segment ? image : IMAGE_NONE,
        .slides = slides(m->declared->described.layout, f),
        .is_in_view = is_in_view(f),
    };

    place.is_in_key = !place.slides && is_in_key(segment, f);
    if (place.is_in_key)
        place.key_offset =
            segment->concatenated_key_bytes - segment->key_bytes + f->offset - segment->key_offset;
    place.codepage = place.description->codepage;
    if (f->ccsid != 0 && !parser_failed(b->p)) {
        place.codepage = codepage_get(f->ccsid, b->p->lexer.err);
        lexer_check(&b->p->lexer, place.codepage != NULL);
    }
    return place;
}

/* A field that the change cannot carry is null. */
static struct term field_term(struct builder *b, enum term_kind kind, const struct node *n,
                              bool before)
{
    const struct field_match *const m = nearest_match(b, n);
    const struct where at = n->token.where;

    if (m == NULL || image_of(b, before) == IMAGE_NONE || !parser_spend(b->p, at, m->field->index))
        return constant(NULL);

    const struct field *const f = m->field;
    struct term t = placed(b, kind, place_of(b, m, image_of(b, before)), at);
    fields_expect_single(b->p, f, at);
    if (kind == TERM_FIELD && f->type == FIELD_GROUP)
        parser_fail(b->p, at, "Name a field in it, or take its bytes with C2X.",
                    "%s is a group, which has no value", f->name);
    if (kind == TERM_STORED_HEX && t.place.slides)
        parser_fail(b->p, at, "Use its value.",
                    "the bytes of %s, after a DEPENDING ON table, cannot be taken in hex", f->name);
    if (kind == TERM_STORED_HEX && is_overrun(f))
        parser_fail(b->p, at, "Name a field in it.",
                    "the bytes of %s, which holds a DEPENDING ON table, cannot be taken in hex",
                    f->name);
    t.is_number = kind == TERM_FIELD && field_is_number(f);
    return t;
}

static struct term record_term(struct builder *b, const struct node *call)
{
    const struct node *const which =
        call->first_child != NULL ? call->first_child->next_sibling : NULL;
    const bool before = which != NULL && parser_same_name(which->token.text, "BEFORE");
    const struct field_place place = {.description = b->primary->in_use,
                                      .image = image_of(b, before)};

    if (which != NULL && !before && b->operation == ON_DELETE)
        return constant(NULL);
    return placed(b, TERM_STORED_HEX, place, call->token.where);
}

static bool has_stored_bytes(const struct node *n)
{
    if (n->kind == NODE_CALL)
        return n->function->verb == VERB_BEFORE || n->function->verb == VERB_RAW;
    return n->kind == NODE_NAME && n->variable == NULL;
}

struct term term_stored_hex(struct builder *b, const struct node *n)
{
    if (!has_stored_bytes(n)) {
        parser_fail(b->p, n->token.where, "Write it as IF field = X'00'.",
                    "a hex literal can be compared only with a field");
        return constant(NULL);
    }
    if (n->kind == NODE_NAME)
        return field_term(b, TERM_STORED_HEX, n, false);
    return n->function->verb == VERB_RAW ? record_term(b, n)
                                         : field_term(b, TERM_STORED_HEX, n->first_child, true);
}

static struct term folded(struct builder *b, const struct node *call, const struct term *arguments,
                          size_t count)
{
    struct span values[ARGUMENTS_MAX];
    struct buffer result = {0};
    struct term t = constant(NULL);

    for (size_t i = 0; i < count; i++)
        values[i] = arguments[i].constant;
    if (call->function->apply(values, count, &result) &&
        parser_spend(b->p, call->token.where, 16 + result.size))
        t.constant = span_of(arena_copy(b->p->arena, buffer_span(&result)), result.size);
    t.is_number = call->function->gives_number;
    buffer_free(&result);
    return t;
}

static struct term function_term(struct builder *b, const struct node *call)
{
    size_t count = 0;
    bool is_constant = true;

    for (const struct node *n = call->first_child; n != NULL; n = n->next_sibling)
        count++;
    if (!parser_spend(b->p, call->token.where, count * sizeof(struct term) / 2))
        return constant(NULL);

    struct term *const arguments = ARENA_ARRAY(b->p->arena, struct term, count);
    struct term *next = arguments;
    for (const struct node *n = call->first_child; n != NULL; n = n->next_sibling, next++) {
        *next = term_build(b, n);
        is_constant &= next->kind == TERM_CONSTANT;
    }
    if (is_constant)
        return folded(b, call, arguments, count);
    return with_slot(b, (struct term){TERM_FUNCTION, call->function->gives_number,
                                      .function = call->function->apply, .arguments = arguments,
                                      .argument_count = count});
}

static struct term call_term(struct builder *b, const struct node *call)
{
    const struct function *const f = call->function;

    switch (f->verb) {
    case VERB_OPERATION:
        return constant(b->p->conf->options.operation_names[b->operation]);
    case VERB_ALIAS:
    case VERB_SEGMENT:
    case VERB_DATABASE:
        return constant(names_of_description(b->primary->in_use, f->verb));
    case VERB_BEFORE:
        return field_term(b, TERM_FIELD, call->first_child, true);
    case VERB_RAW:
        return record_term(b, call);
    default:
        if (f->verb == VERB_HEX && has_stored_bytes(call->first_child))
            return term_stored_hex(b, call->first_child);
        return f->term_kind == TERM_FUNCTION
                   ? function_term(b, call)
                   : with_slot(b, (struct term){f->term_kind, f->gives_number});
    }
}

struct term term_build(struct builder *b, const struct node *n)
{
    if (!parser_spend(b->p, n->token.where, 1))
        return constant(NULL);
    if (n->kind == NODE_CALL)
        return call_term(b, n);
    if (n->kind == NODE_NAME)
        return n->variable != NULL ? variable_term(b, n) : field_term(b, TERM_FIELD, n, false);
    if (n->token.kind == TOKEN_HEX)
        parser_fail(b->p, n->token.where, "Write it as IF field = X'00'.",
                    "a hex literal can only follow a field and = or <>");

    struct term t = constant(n->token.text);
    t.is_number = n->token.kind == TOKEN_WORD;
    return t;
}
