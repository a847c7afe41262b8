/* fields.c - the commands that give fields their rules: INVALID, REDEFINE, DROP, MASK and HASH. */
#include "conf/script/parser.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define MASK_KEEPS_MAX 255

bool field_is_number(const struct field *f)
{
    return f->type == FIELD_ZONED || f->type == FIELD_PACKED || f->type == FIELD_BINARY ||
           f->type == FIELD_HEX_FLOAT;
}

void fields_expect_single(struct parser *p, const struct field *f, struct where at)
{
    for (const struct field *above = f; above != NULL; above = above->parent)
        if (above->is_table)
            parser_fail(p, at, "Choose a field that occurs once.", "%s is in a table", f->name);
}

/* What follows `qualifier.` at the start of a name, else the whole name. */
static const char *without(const char *name, const char *qualifier)
{
    const size_t size = qualifier != NULL ? strlen(qualifier) : 0;

    return size > 0 && strncasecmp(name, qualifier, size) == 0 && name[size] == '.'
               ? name + size + 1
               : name;
}

static const char *within_description(const struct declared *d, const char *name)
{
    const char *const rest = without(name, d->group);
    const char *const inner = without(rest, d->alias);

    if (inner != rest || d->described.dbd == NULL)
        return inner;
    return without(without(rest, d->described.dbd->name), d->alias);
}

static bool may_have(const struct layout *layout, const char *name)
{
    for (size_t i = 1; i < layout->field_count; i++)
        if (field_answers_to(layout->fields[i], name))
            return true;
    return false;
}

static void refuse_unknown(struct parser *p, struct token name)
{
    const char *const dot = strrchr(name.text, '.');
    struct nearest nearest = {.word = dot != NULL ? dot + 1 : name.text};
    const struct declared *owner = NULL;

    for (size_t i = 0; i < p->declared.count; i++) {
        const struct layout *const layout = p->declared.items[i]->described.layout;
        const char *const before = nearest.best;

        for (size_t f = 1; layout != NULL && f < layout->field_count; f++)
            if (layout->fields[f]->label != NULL)
                nearest_offer(&nearest, layout->fields[f]->name);
        owner = nearest.best != before ? p->declared.items[i] : owner;
    }
    nearest.word = name.text;
    if (owner != NULL)
        nearest.best = arena_printf(p->arena, "%s.%s", owner->alias, nearest.best);
    parser_unknown(p, name.where, "field", &nearest,
                   "weir check lists the fields. A variable needs DECLARE, and a literal quotes.");
}

typedef LIST(struct field_match) match_list;

/* The descriptions that have a field of some name, in their order. */
struct owner {
    struct declared *declared;
    struct owner *next;
    struct owner *last; /* Known to the first. */
};

/* By the last part of the name, spelt in any of the ways that field_answers_to() takes. */
static void **owners_of(struct parser *p, const char *name)
{
    const char *const dot = strrchr(name, '.');
    char *const key = memory_text(dot != NULL ? dot + 1 : name);

    for (char *c = key; *c != '\0'; c++)
        *c = (char)(*c == '-' ? '_' : tolower((unsigned char)*c));

    void **const slot = map_slot(&p->field_owners, span_of_text(key));
    free(key);
    return slot;
}

static void add_owner(struct parser *p, const char *name, struct declared *d)
{
    void **const slot = owners_of(p, name);
    struct owner *const first = *slot;

    if (first != NULL && first->last->declared == d)
        return;

    struct owner *const added = ARENA_NEW(p->arena, struct owner);
    *added = (struct owner){d, .last = added};
    if (first == NULL) {
        *slot = added;
    } else {
        first->last->next = added;
        first->last = added;
    }
}

static void index_fields(struct parser *p)
{
    for (; p->indexed_count < p->declared.count && !parser_failed(p); p->indexed_count++) {
        struct declared *const d = p->declared.items[p->indexed_count];
        const struct layout *const layout = d->described.layout;

        for (size_t i = 1; layout != NULL && i < layout->field_count; i++) {
            add_owner(p, layout->fields[i]->name, d);
            if (layout->fields[i]->label != NULL)
                add_owner(p, layout->fields[i]->label, d);
        }
    }
}

enum among { AMONG_COPYBOOKS, AMONG_DBDS, AMONG_UNDESCRIBED };

static bool is_among(const struct declared *d, enum among among)
{
    if (!d->is_from_dbd)
        return among == AMONG_COPYBOOKS;
    return among == AMONG_DBDS || (among == AMONG_UNDESCRIBED && d->next_of_segment == NULL);
}

static void search(struct parser *p, struct token name, bool is_qualified, enum among among,
                   match_list *found)
{
    const char *const whole = without(name.text, p->source.alias);

    for (const struct owner *o = *owners_of(p, whole); o != NULL && parser_spend(p, name.where, 1);
         o = o->next) {
        struct declared *const d = o->declared;
        const struct layout *const layout = d->described.layout;
        const char *const inner = is_qualified ? within_description(d, whole) : whole;

        if (!is_among(d, among) || (is_qualified && inner == whole) ||
            !parser_spend(p, name.where, layout->field_count) || !may_have(layout, inner))
            continue;

        const struct field *const f = layout_find(layout, inner, name.where, p->lexer.err);
        if (lexer_check(&p->lexer, f != NULL))
            *LIST_ADD(found) = (struct field_match){d, f};
    }
}

/* A name that starts with a description's alias means that one, not a group of the same name. */
struct field_matches fields_named(struct parser *p, struct token name)
{
    match_list found = {0};
    bool is_qualified = false;

    index_fields(p);
    for (unsigned pass = 0; pass < 4 && found.count == 0; pass++) {
        is_qualified = pass < 2;
        search(p, name, is_qualified, pass % 2 == 0 ? AMONG_COPYBOOKS : AMONG_DBDS, &found);
    }

    const size_t count = found.count;
    if (count > 0 && !is_qualified && !found.items[0].declared->is_from_dbd)
        search(p, name, false, AMONG_UNDESCRIBED, &found);
    if (found.count == 0 && !parser_failed(p))
        refuse_unknown(p, name);

    struct field_match *const items = ARENA_ARRAY(p->arena, struct field_match, found.count);
    for (size_t i = 0; i < found.count; i++)
        items[i] = found.items[i];
    free(found.items);
    return parser_failed(p) ? (struct field_matches){items}
                            : (struct field_matches){items, count, found.count - count};
}

/* One field, which is in several descriptions only when those share their alias. */
static struct field_matches find_one(struct parser *p, struct token name)
{
    const struct field_matches m = fields_named(p, name);

    for (size_t i = 1; i < m.count && !parser_failed(p); i++) {
        const char *const first = m.items[0].declared->alias;

        if (parser_same_name(m.items[i].declared->alias, first))
            continue;
        parser_fail(p, name.where, "", "both %s and %s have a field %s", first,
                    m.items[i].declared->alias, name.text);
        error_hint(p->lexer.err, "Say which, as in %s.%s.", first, m.items[0].field->name);
    }
    return m;
}

static struct field_rule parse_action(struct parser *p)
{
    static const struct {
        const char *keyword;
        enum invalid_action action;
    } actions[] = {
        {"SETNULL", INVALID_SET_NULL},    {"SETSPACE", INVALID_SET_SPACE},
        {"SETZERO", INVALID_SET_ZERO},    {"SETFZERO", INVALID_SET_ZERO},
        {"SET", INVALID_SET_VALUE},       {"KEEP", INVALID_KEEP},
        {"EXCEPTION", INVALID_EXCEPTION}, {"SETEXP", INVALID_EXCEPTION},
        {"STOP", INVALID_STOP},
    };
    struct field_rule rule = {0};
    size_t i = 0;

    while (i < COUNT_OF(actions) && !parser_accept(p, actions[i].keyword))
        i++;
    if (i == COUNT_OF(actions)) {
        parser_unexpected(p, "SETNULL, SETSPACE, SETZERO, SETFZERO, SET, KEEP, EXCEPTION or STOP");
        return rule;
    }
    rule.on_invalid = actions[i].action;
    if (rule.on_invalid != INVALID_SET_VALUE)
        return rule;
    rule.invalid_value = parser_past_plus(p).text;
    if (p->lexer.token.kind != TOKEN_STRING && !value_is_number(span_of_text(rule.invalid_value)))
        parser_unexpected(p, "a literal");
    lexer_next(&p->lexer);
    return rule;
}

static void suggest_type(struct parser *p, const char *word)
{
    struct nearest nearest = {.word = word};

    nearest_offer(&nearest, "ALLNUM");
    nearest_offer(&nearest, "ALLCHAR");
    if (nearest.best != NULL)
        error_hint(p->lexer.err, "Did you mean %s.%s?", p->source.alias, nearest.best);
}

void fields_parse_invalid(struct parser *p)
{
    parser_expect(p, "INVALID");

    const struct token name = parser_word(p, "a field, or the source's ALLNUM or ALLCHAR");
    const char *const type = without(name.text, p->source.alias);
    if (parser_same_name(type, "ALLNUM") || parser_same_name(type, "ALLCHAR")) {
        *(parser_same_name(type, "ALLNUM") ? &p->number_rule : &p->text_rule) = parse_action(p);
        return;
    }

    const bool had_failed = parser_failed(p);
    const struct field_matches m = find_one(p, name);
    if (!had_failed && parser_failed(p) && p->source.alias != NULL)
        suggest_type(p, type);

    const struct field_rule rule = parse_action(p);
    for (size_t i = 0; i < m.count; i++) {
        m.items[i].declared->rules[m.items[i].field->index] = rule;
        m.items[i].declared->has_invalid_rule[m.items[i].field->index] = true;
    }
}

void fields_parse_redefine(struct parser *p)
{
    LIST(struct token) values = {0};

    parser_expect(p, "REDEFINE");

    const struct field_matches views = find_one(p, parser_word(p, "a view's name"));
    parser_expect(p, "WHEN");

    const struct token control = parser_word(p, "a field's name");
    parser_expect(p, "=");
    do {
        const struct token t = parser_past_plus(p);

        if (t.kind != TOKEN_STRING && t.kind != TOKEN_HEX && !value_is_number(span_of_text(t.text)))
            parser_unexpected(p, "a literal");
        *LIST_ADD(&values) = t;
        lexer_next(&p->lexer);
    } while (parser_accept(p, ","));

    struct token *const kept = ARENA_ARRAY(p->arena, struct token, values.count);
    memcpy(kept, values.items, values.count * sizeof *kept);
    *LIST_ADD(&p->redefinitions) = (struct redefinition){views, control, kept, values.count};
    free(values.items);
}

void fields_parse_hiding(struct parser *p)
{
    const enum concealment conceal = parser_at(p, "DROP")   ? CONCEAL_DROP
                                     : parser_at(p, "MASK") ? CONCEAL_MASK
                                                            : CONCEAL_HASH;

    lexer_next(&p->lexer);
    do {
        const struct token name = parser_word(p, "a field's name");
        struct hiding h = {find_one(p, name), conceal, 0, name.where};

        if (conceal == CONCEAL_MASK && parser_accept(p, "KEEP")) {
            parser_accept(p, "LAST");
            h.mask_keeps = (uint32_t)parser_number(p, "the characters to keep", 0, MASK_KEEPS_MAX);
        }
        *LIST_ADD(&p->hidings) = h;
    } while (parser_accept(p, ","));
}

static bool is_view(const struct field *f)
{
    for (const struct field *later = f->next_sibling; later != NULL; later = later->next_sibling)
        if (later->redefines == f)
            return true;
    return f->redefines != NULL;
}

static void choose_view(struct parser *p, const struct redefinition *r, struct field_match view)
{
    struct declared *const d = view.declared;
    const char *const name = within_description(d, without(r->control.text, p->source.alias));
    const struct field *const control =
        layout_find(d->described.layout, name, r->control.where, p->lexer.err);
    struct view_choice *const choice = ARENA_NEW(p->arena, struct view_choice);
    span_list values = {0};

    if (!lexer_check(&p->lexer, control != NULL))
        return;
    fields_expect_single(p, control, r->control.where);
    if (!is_view(view.field))
        parser_fail(p, r->control.where, "Name an item with REDEFINES, or the one it redefines.",
                    "%s is not one of several views of the same bytes", view.field->name);
    if (d->rules[view.field->index].choice != NULL)
        parser_fail(p, r->control.where, "List all its values in one REDEFINE.",
                    "%s is already chosen by another REDEFINE", view.field->name);
    for (size_t i = 0; i < r->value_count && !parser_failed(p); i++)
        encode_literal(p, d->in_use, control, r->values[i], &values);

    struct span *const kept = ARENA_ARRAY(p->arena, struct span, values.count);
    for (size_t i = 0; i < values.count; i++)
        kept[i] = values.items[i];
    *choice = (struct view_choice){control, kept, values.count};
    d->rules[view.field->index].choice = choice;
    free(values.items);
}

/* Without a store to keep the change in, an exception stops the engine, as it does SQData's. */
static bool keeps_rejects(const struct parser *p)
{
    for (size_t i = 0; i < p->conf->target_count; i++)
        if (p->targets[i].rejects != NULL)
            return true;
    return false;
}

/* A field's own rule, else that of the nearest group above it, else that of its type. A group is
 * itself invalid only by a DEPENDING ON count, which is a number. */
static void settle_rules(const struct parser *p, struct declared *d, bool has_rejects)
{
    for (size_t i = 0; i < d->described.layout->field_count; i++) {
        const struct field *const f = d->described.layout->fields[i];
        struct field_rule *const rule = &d->rules[i];
        const struct field_rule *from =
            field_is_number(f) || f->type == FIELD_GROUP ? &p->number_rule : &p->text_rule;

        if (d->has_invalid_rule[i]) {
            from = rule;
        } else if (f->parent != NULL && d->has_invalid_rule[f->parent->index]) {
            from = &d->rules[f->parent->index];
            d->has_invalid_rule[i] = true;
        }
        rule->on_invalid = from->on_invalid;
        rule->invalid_value = from->invalid_value;
        if (p->flags->strict || (rule->on_invalid == INVALID_EXCEPTION && !has_rejects))
            rule->on_invalid = INVALID_STOP;
        if (rule->choice == NULL)
            rule->choice = f->choice;
    }
}

void fields_finish(struct parser *p)
{
    const bool has_rejects = keeps_rejects(p);

    for (size_t i = 0; i < p->redefinitions.count; i++) {
        const struct redefinition *const r = &p->redefinitions.items[i];

        for (size_t v = 0; v < r->views.count && !parser_failed(p); v++)
            if (r->views.items[v].declared->in_use != NULL)
                choose_view(p, r, r->views.items[v]);
    }
    for (size_t i = 0; i < p->declared.count; i++)
        if (p->declared.items[i]->described.layout != NULL)
            settle_rules(p, p->declared.items[i], has_rejects);
}
