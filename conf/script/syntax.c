/* syntax.c - DECLARE, CREATE PROC and PROCESS, with their statements and expressions. */
#include "conf/script/syntax.h"

static const struct function functions[] = {
    {"REPLICATE", "td", 1, 2, VERB_REPLICATE},
    {"REMAP", "sdv", 2, 4, VERB_REMAP},
    {"CALLPROC", "p", 1, 1, VERB_CALLPROC},
    {"OUTMSG", "v", 2, 2, VERB_OUTMSG},
    {"SETURL", "rv", 2, 2, VERB_SETURL},
    {"SETURLKEY", "kv", 2, 2, VERB_SETURLKEY},
    {"ISNULL", "v", 1, 1, VERB_ISNULL},
    {"CDCOP", "s", 0, 1, VERB_OPERATION},
    {"RECNAME", "s", 0, 1, VERB_ALIAS},
    {"CDC_TBNAME", "s", 0, 1, VERB_ALIAS},
    {"IMSSEG", "s", 0, 1, VERB_SEGMENT},
    {"IMSDBD", "s", 0, 1, VERB_DATABASE},
    {"@BEFORE", "f", 1, 1, VERB_BEFORE},
    {"CDCBEFORE", "f", 1, 1, VERB_BEFORE},
    {"MAP_BEFORE", "f", 1, 1, VERB_BEFORE},
    {"CDCRAW", "s", 0, 1, VERB_RAW},
    {"GET_RAW_RECORD", "si", 1, 2, VERB_RAW},
    {"C2X", "v", 1, 1, VERB_HEX, TERM_FUNCTION, value_hex},
    {"CDCSTCK", "s", 0, 1, VERB_TERM, TERM_STCK},
    {"CDCTSTMP", "s", 0, 1, VERB_TERM, TERM_TIMESTAMP},
    {"CDCTSTMPPK", "s", 0, 1, VERB_TERM, TERM_TIMESTAMP_DIGITS},
    {"CDCEPOCH", "s", 0, 1, VERB_TERM, TERM_EPOCH, .gives_number = true},
    {"CDCUOW", "s", 0, 1, VERB_TERM, TERM_UOW},
    {"STRING", "v", 1, ARGUMENTS_MAX, VERB_TERM, TERM_FUNCTION, value_join},
    {"TRANSLATE", "v", 3, 3, VERB_TERM, TERM_FUNCTION, value_translate},
    {"TRIM", "v", 1, 1, VERB_TERM, TERM_FUNCTION, value_trim},
    {"LEFT", "v", 2, 2, VERB_TERM, TERM_FUNCTION, value_start},
    {"RIGHT", "v", 2, 2, VERB_TERM, TERM_FUNCTION, value_end},
    {"SUBSTR", "v", 2, 3, VERB_TERM, TERM_FUNCTION, value_part},
    {"ABS", "v", 1, 1, VERB_TERM, TERM_FUNCTION, value_abs, .gives_number = true},
};

static struct node *parse_or(struct parser *p);
static struct node *parse_statement(struct parser *p);

static struct node *new_node(struct parser *p, enum node_kind kind, struct token token)
{
    struct node *const n = ARENA_NEW(p->arena, struct node);

    n->kind = kind;
    n->token = token;
    parser_spend(p, token.where, sizeof *n / 2);
    return n;
}

/* Returns where the next child goes. */
static const struct node **append(const struct node **end, struct node *child)
{
    *end = child;
    return &child->next_sibling;
}

/* What it stands for may be declared later, so it is resolved at the end. */
static struct node *new_name(struct parser *p, struct token name, enum role role)
{
    struct node *const n = new_node(p, NODE_NAME, name);

    n->role = role;
    *LIST_ADD(&p->names) = n;
    return n;
}

static struct node *parse_name(struct parser *p, enum role role)
{
    return new_name(p, parser_word(p, "a name"), role);
}

static bool descend(struct parser *p)
{
    if (++p->depth > NESTING_MAX)
        parser_fail(p, parser_where(p), "Use CASE, AND or OR in place of nesting.",
                    "statements or expressions are nested more than %d deep", NESTING_MAX);
    return !parser_failed(p);
}

static bool is_condition(const struct node *n)
{
    if (n->kind == NODE_CALL)
        return n->function->verb == VERB_ISNULL;
    return n->kind != NODE_LITERAL && n->kind != NODE_NAME;
}

static struct node *as_value(struct parser *p, struct node *n)
{
    if (is_condition(n))
        parser_fail(p, n->token.where, "Test it with IF.", "a condition is not a value");
    return n;
}

static struct node *as_condition(struct parser *p, struct node *n)
{
    if (!is_condition(n))
        parser_fail(p, n->token.where, "Compare it with =, <>, <, <=, > or >=.",
                    "a value is not a condition");
    return n;
}

static const struct function *find_function(struct parser *p, struct token name)
{
    static const char *const keywords[] = {"IF", "ELSE", "CASE", "WHEN", "OTHERWISE", "FROM"};
    struct nearest nearest = {.word = name.text};

    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (parser_same_name(name.text, functions[i].name))
            return &functions[i];
        nearest_offer(&nearest, functions[i].name);
    }
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (!parser_same_name(name.text, keywords[i]))
            nearest_offer(&nearest, keywords[i]);
    parser_refuse_unsupported(p, name);
    parser_unknown(p, name.where, "or unsupported function", &nearest,
                   "The manual's page on scripts lists the functions.");
    return &functions[0];
}

static struct node *parse_call(struct parser *p, struct token name)
{
    struct node *const call = new_node(p, NODE_CALL, name);
    const struct function *const f = call->function = find_function(p, name);
    const struct node **end = &call->first_child;
    size_t count = 0;

    parser_expect(p, "(");
    for (bool more = !parser_at(p, ")"); more; more = parser_accept(p, ","), count++) {
        const enum role role = (enum role)f->roles[MIN(count, strlen(f->roles) - 1)];

        end = append(end, role == ROLE_VALUE ? as_value(p, parse_or(p)) : parse_name(p, role));
    }
    parser_expect(p, ")");
    if (count < f->least_arguments || count > f->most_arguments)
        parser_fail(p, name.where, "The manual's page on scripts lists the functions.",
                    "%s takes at %s %s, not %zu", f->name,
                    count < f->least_arguments ? "least" : "most",
                    text_count(count < f->least_arguments ? f->least_arguments : f->most_arguments,
                               "argument")
                        .text,
                    count);
    return call;
}

static struct node *parse_operand(struct parser *p)
{
    const struct token t = parser_past_plus(p);
    struct node *n;

    if (parser_accept(p, "(")) {
        n = parse_or(p);
        parser_expect(p, ")");
        return n;
    }
    if (t.kind != TOKEN_WORD && t.kind != TOKEN_STRING && t.kind != TOKEN_HEX)
        parser_unexpected(p, "a value");
    lexer_next(&p->lexer);
    if (parser_at(p, "+") || parser_at(p, "-") || parser_at(p, "*") || parser_at(p, "/"))
        parser_fail(p, parser_where(p), "Leave it to the consumer.", "arithmetic is not supported");
    if (t.kind != TOKEN_WORD || value_is_number(span_of_text(t.text)))
        return new_node(p, NODE_LITERAL, t);
    if (!parser_at(p, "("))
        return new_name(p, t, ROLE_VALUE);
    n = parse_call(p, t);
    if (n->function->verb < VERB_ISNULL)
        parser_fail(p, t.where, "Make it a statement of its own.", "%s gives no value",
                    n->function->name);
    return n;
}

static struct node *new_comparison(struct parser *p, struct node *left, uint8_t relations)
{
    struct node *const n = new_node(p, NODE_COMPARE, left->token);

    n->relations = relations;
    n->left = as_value(p, left);
    n->right = as_value(p, parse_operand(p));
    typos_note(p, n);
    return n;
}

static struct node *parse_comparison(struct parser *p)
{
    static const struct {
        const char *symbol;
        uint8_t relations;
    } operators[] = {
        {"=", RELATION_EQUAL},
        {"<>", RELATION_LESS | RELATION_GREATER | RELATION_NONE},
        {"!=", RELATION_LESS | RELATION_GREATER | RELATION_NONE},
        {"<", RELATION_LESS},
        {"<=", RELATION_LESS | RELATION_EQUAL},
        {">", RELATION_GREATER},
        {">=", RELATION_GREATER | RELATION_EQUAL},
    };
    struct node *const left = parse_operand(p);

    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (parser_accept(p, operators[i].symbol))
            return new_comparison(p, left, operators[i].relations);
    return left;
}

static struct node *parse_not(struct parser *p)
{
    const struct token t = p->lexer.token;
    struct node *n;

    if (!descend(p)) {
        n = new_node(p, NODE_LITERAL, t);
    } else if (parser_accept(p, "NOT")) {
        n = new_node(p, NODE_NOT, t);
        n->left = as_condition(p, parse_not(p));
    } else {
        n = parse_comparison(p);
    }
    p->depth--;
    return n;
}

static struct node *parse_series(struct parser *p, const char *keyword, enum node_kind kind,
                                 struct node *(*parse_member)(struct parser *))
{
    struct node *const first = parse_member(p);

    if (!parser_at(p, keyword))
        return first;

    struct node *const series = new_node(p, kind, first->token);
    const struct node **end = append(&series->first_child, as_condition(p, first));
    while (parser_accept(p, keyword))
        end = append(end, as_condition(p, parse_member(p)));
    return series;
}

static struct node *parse_and(struct parser *p)
{
    return parse_series(p, "AND", NODE_AND, parse_not);
}

static struct node *parse_or(struct parser *p)
{
    return parse_series(p, "OR", NODE_OR, parse_and);
}

static struct node *parse_block(struct parser *p, const char *closer)
{
    struct node *const block = new_node(p, NODE_BLOCK, p->lexer.token);
    const struct node **end = &block->first_child;

    while (p->lexer.token.kind != TOKEN_END && !parser_at(p, closer) && !parser_at(p, "FROM"))
        if (!parser_accept(p, ";"))
            end = append(end, parse_statement(p));
    return block;
}

static struct node *parse_arm(struct parser *p, const struct node *condition)
{
    struct node *const arm = new_node(p, NODE_ARM, p->lexer.token);

    arm->left = condition;
    arm->right = parse_statement(p);
    return arm;
}

static struct node *parse_if(struct parser *p, struct token keyword)
{
    struct node *const choice = new_node(p, NODE_CHOICE, keyword);
    const struct node **end = &choice->first_child;

    do {
        end = append(end, parse_arm(p, as_condition(p, parse_or(p))));
        if (!parser_accept(p, "ELSE"))
            return choice;
    } while (parser_accept(p, "IF"));
    append(end, parse_arm(p, NULL));
    return choice;
}

/* WHEN 'A', 'B' is the selector being equal to either. */
static struct node *parse_matches(struct parser *p, struct node *selector)
{
    struct node *const any = new_node(p, NODE_OR, p->lexer.token);
    const struct node **end = &any->first_child;

    do
        end = append(end, new_comparison(p, selector, RELATION_EQUAL));
    while (parser_accept(p, ","));
    return any;
}

/* A value with no data stands for OTHERWISE. */
static void **arm_slot(struct parser *p, const struct node *choice, struct span value)
{
    struct buffer key = {0};

    while (value.size > 0 && value.data[value.size - 1] == ' ')
        value.size--;
    buffer_add(&key, span_of(&choice, sizeof choice));
    buffer_add_byte(&key, value.data != NULL);
    if (value.data != NULL)
        buffer_add(&key, value);

    void **const slot = map_slot(&p->arms, buffer_span(&key));
    buffer_free(&key);
    return slot;
}

const struct node *syntax_arm(struct parser *p, const struct node *choice, struct span value)
{
    const struct node *const arm = *arm_slot(p, choice, value);

    return arm != NULL ? arm : *arm_slot(p, choice, (struct span){0});
}

/* A script may have a WHEN for each of thousands of segments, so none should try them all. False if
 * the arm has a value that is not plain text. */
static bool index_arm(struct parser *p, const struct node *choice, struct node *arm)
{
    if (arm->left == NULL) {
        *arm_slot(p, choice, (struct span){0}) = arm;
        return true;
    }
    for (const struct node *c = arm->left->first_child; c != NULL; c = c->next_sibling) {
        if (c->right->kind != NODE_LITERAL || c->right->token.kind != TOKEN_STRING)
            return false;

        void **const slot = arm_slot(p, choice, span_of_text(c->right->token.text));
        *slot = *slot != NULL ? *slot : arm;
    }
    return true;
}

static bool names_description(const struct node *n)
{
    return n != NULL && n->kind == NODE_CALL &&
           (n->function->verb == VERB_ALIAS || n->function->verb == VERB_SEGMENT);
}

static void add_arm(struct parser *p, struct node *choice, const struct node ***end,
                    const struct node *condition)
{
    struct node *const arm = parse_arm(p, condition);

    *end = append(*end, arm);
    if (choice->selector != NULL && (parser_failed(p) || !index_arm(p, choice, arm)))
        choice->selector = NULL;
}

static struct node *parse_case(struct parser *p, struct token keyword)
{
    struct node *const choice = new_node(p, NODE_CHOICE, keyword);
    struct node *const selector = parser_at(p, "WHEN") ? NULL : parse_operand(p);
    const struct node **end = &choice->first_child;

    parser_expect(p, "WHEN");
    choice->selector = !parser_failed(p) && names_description(selector) ? selector : NULL;
    do
        add_arm(p, choice, &end,
                selector != NULL ? parse_matches(p, selector) : as_condition(p, parse_or(p)));
    while (parser_accept(p, "WHEN"));
    if (parser_accept(p, "OTHERWISE"))
        add_arm(p, choice, &end, NULL);
    return choice;
}

static struct node *parse_simple_statement(struct parser *p)
{
    const struct token name = p->lexer.token;
    struct node *n;

    if (name.kind != TOKEN_WORD)
        parser_unexpected(p, "a statement");
    lexer_next(&p->lexer);
    if (parser_accept(p, "=")) {
        n = new_node(p, NODE_ASSIGN, name);
        n->left = new_name(p, name, ROLE_VARIABLE);
        n->right = as_value(p, parse_or(p));
        return n;
    }
    n = parse_call(p, name);
    if (n->function->verb >= VERB_ISNULL)
        parser_fail(p, name.where, "Assign it to a variable, or test it with IF.",
                    "the result of %s is not used", n->function->name);
    return n;
}

static struct node *parse_statement(struct parser *p)
{
    const struct token t = p->lexer.token;
    const char *const closer = parser_at(p, "DO") ? "END" : "}";
    struct node *n;

    if (!descend(p)) {
        n = new_node(p, NODE_BLOCK, t);
    } else if (parser_accept(p, "{") || parser_accept(p, "DO")) {
        n = parse_block(p, closer);
        parser_expect(p, closer);
    } else if (parser_accept(p, "IF") || parser_accept(p, "WHERE")) {
        n = parse_if(p, t);
    } else if (parser_accept(p, "CASE")) {
        n = parse_case(p, t);
    } else {
        n = parse_simple_statement(p);
    }
    p->depth--;
    return n;
}

static struct node *parse_select(struct parser *p)
{
    parser_expect(p, "SELECT");

    struct node *const body = parse_block(p, "FROM");
    parser_expect(p, "FROM");
    parse_name(p, ROLE_SOURCE);
    return body;
}

void syntax_parse_procedure(struct parser *p)
{
    parser_expect(p, "CREATE");
    parser_refuse_unsupported(p, p->lexer.token);
    if (!parser_accept(p, "PROCEDURE"))
        parser_expect(p, "PROC");

    const struct token name = parser_word(p, "the procedure's name");
    const struct span key = names_folded(p, name.text);
    if (map_get(&p->procedures, key) != NULL)
        parser_fail(p, name.where, "Give each its own name.", "there is already a procedure %s",
                    name.text);
    parser_expect(p, "AS");
    *LIST_ADD(&p->procedure_names) = name.text;
    *map_slot(&p->procedures, key) = parse_select(p);
}

void syntax_parse_process(struct parser *p)
{
    if (p->process != NULL)
        parser_fail(p, parser_where(p), "Name all the targets in one: PROCESS INTO a, b.",
                    "a second PROCESS command");
    parser_expect(p, "PROCESS INTO");
    do {
        struct target_notes *const notes =
            &p->notes[datastore_find_target(p, parser_word(p, "a target's alias"))];

        notes->is_processed = true;
    } while (parser_accept(p, ","));
    p->process = parse_select(p);
}

void syntax_parse_declare(struct parser *p)
{
    parser_expect(p, "DECLARE");

    const struct token name = parser_word(p, "a variable's name");
    struct variable *const variable =
        names_declare(p, name, (uint32_t)parser_number(p, "its length", 1, VALUE_BYTES_MAX));
    const struct token initial = p->lexer.token;

    variable->initial = "";
    if (initial.kind == TOKEN_STRING || value_is_number(span_of_text(initial.text))) {
        variable->initial =
            arena_copy(p->arena, value_left(span_of_text(initial.text), variable->length));
        lexer_next(&p->lexer);
    }
}

void syntax_parse_user_data(struct parser *p, struct token tag_name)
{
    if (parser_accept(p, "=") || parser_at(p, "("))
        p->user_data = as_value(p, parse_operand(p));
    else
        p->user_data = new_name(p, tag_name, ROLE_USER_DATA);
}
