/* names.c - finds what each name in the syntax tree stands for, in code that never runs too. */
#include "conf/script/syntax.h"

#include <ctype.h>

#define USER_DATA "USER_DATA"

struct span names_folded(struct parser *p, const char *name)
{
    char *const folded = arena_copy(p->arena, span_of_text(name));

    for (char *c = folded; *c != '\0'; c++)
        *c = (char)toupper((unsigned char)*c);
    return span_of_text(folded);
}

const char *names_of_description(const struct description *d, enum verb verb)
{
    if (verb == VERB_DATABASE)
        return d->dbd != NULL ? d->dbd->name : NULL;
    if (verb == VERB_SEGMENT)
        return d->segment != NULL ? d->segment->name : d->layout->name;
    return d->alias;
}

static struct variable *find_variable(const struct parser *p, const char *name)
{
    for (size_t i = 0; i < p->variables.count; i++)
        if (parser_same_name(p->variables.items[i]->name, name))
            return p->variables.items[i];
    return parser_same_name(name, USER_DATA) ? p->user_variable : NULL;
}

struct variable *names_declare(struct parser *p, struct token name, uint32_t length)
{
    struct variable *const v = ARENA_NEW(p->arena, struct variable);

    if (find_variable(p, name.text) != NULL)
        parser_fail(p, name.where, "Declare it once.", "there is already a variable %s", name.text);
    if (p->variables.count == VARIABLES_MAX)
        parser_fail(p, name.where, "Use some of them again, or split the script.",
                    "more than %d variables", VARIABLES_MAX);
    *v = (struct variable){name.text, (uint32_t)p->variables.count, length};
    *LIST_ADD(&p->variables) = v;
    return v;
}

/* The variable with the tag's name, or USER_DATA. It need not be declared. */
static void resolve_user_data(struct parser *p, struct node *n)
{
    n->variable = find_variable(p, n->token.text);
    if (n->variable == NULL)
        n->variable = find_variable(p, USER_DATA);
    if (n->variable == NULL)
        n->variable = names_declare(p, n->token, VALUE_BYTES_MAX);
    p->user_variable = n->variable;
}

static void resolve_assigned(struct parser *p, struct node *n)
{
    n->variable = find_variable(p, n->token.text);
    if (n->variable != NULL)
        n->variable->is_assigned = true;
    else
        parser_fail(p, n->token.where,
                    "DECLARE it if it is meant as one. Weir delivers whole records, by REPLICATE.",
                    "%s is not a variable, and mapping to fields is not supported", n->token.text);
}

static void resolve_target(struct parser *p, struct node *n)
{
    n->target = datastore_find_target(p, n->token);

    struct target_notes *const notes = &p->notes[n->target];
    notes->is_routed |= n->role == ROLE_ROUTED_TARGET;
    notes->is_keyed |= n->role == ROLE_KEYED_TARGET;
    p->targets[n->target].is_keyed = notes->is_keyed;
    if (!notes->is_processed)
        parser_fail(p, n->token.where, "Add it there.", "PROCESS INTO does not name %s",
                    n->token.text);
}

/* Which description of that alias is meant depends on the segment; here it need only exist. */
static void expect_description(struct parser *p, struct token name)
{
    struct nearest nearest = {.word = name.text};

    if (parser_same_name(name.text, p->source.alias))
        return;
    for (const struct declared *d = description_named(p, name.text); d != NULL;
         d = d->next_namesake)
        if (d->described.layout != NULL)
            return;
    for (size_t i = 0; i < p->declared.count; i++)
        if (p->declared.items[i]->described.layout != NULL)
            nearest_offer(&nearest, p->declared.items[i]->alias);
    parser_unknown(p, name.where, "description", &nearest, "Name the alias of a copybook.");
}

static void resolve_procedure(struct parser *p, struct node *n)
{
    struct nearest nearest = {.word = n->token.text};

    n->procedure = map_get(&p->procedures, names_folded(p, n->token.text));
    if (n->procedure != NULL)
        return;
    for (size_t i = 0; i < p->procedure_names.count; i++)
        nearest_offer(&nearest, p->procedure_names.items[i]);
    parser_unknown(p, n->token.where, "procedure", &nearest, "Write it with CREATE PROC.");
}

static void resolve(struct parser *p, struct node *n)
{
    const struct token name = n->token;

    switch (n->role) {
    case ROLE_VALUE:
    case ROLE_FIELD:
        n->variable = n->role == ROLE_VALUE ? find_variable(p, name.text) : NULL;
        if (n->variable == NULL)
            n->fields = fields_named(p, name);
        break;
    case ROLE_VARIABLE:
        resolve_assigned(p, n);
        break;
    case ROLE_USER_DATA:
        break;
    case ROLE_SOURCE:
        datastore_expect_source(p, name);
        break;
    case ROLE_TARGET:
    case ROLE_ROUTED_TARGET:
    case ROLE_KEYED_TARGET:
        resolve_target(p, n);
        break;
    case ROLE_DESCRIPTION:
        expect_description(p, name);
        break;
    case ROLE_PROCEDURE:
        resolve_procedure(p, n);
        break;
    case ROLE_IMAGE:
        if (!parser_same_name(name.text, "AFTER") && !parser_same_name(name.text, "BEFORE"))
            parser_fail(p, name.where, "Name the image: AFTER or BEFORE.",
                        "expected AFTER or BEFORE, but found %s", name.text);
        break;
    }
}

void names_resolve(struct parser *p)
{
    const bool is_variable = p->user_data != NULL && p->user_data->role == ROLE_USER_DATA;

    if (is_variable)
        resolve_user_data(p, p->user_data);
    for (size_t i = 0; i < p->names.count && !parser_failed(p); i++)
        resolve(p, p->names.items[i]);
    if (is_variable && !p->user_variable->is_assigned && p->user_variable->initial == NULL)
        parser_fail(p, p->user_data->token.where,
                    "Write user_data = value in METADATA, or assign to it before REPLICATE.",
                    "nothing gives user_data a value");
}
