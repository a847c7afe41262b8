/* syntax.h - the tree that a script's procedures are read into. */
#pragma once

#include "conf/script/parser.h"

enum verb {
    /* Statements. */
    VERB_REPLICATE,
    VERB_REMAP,
    VERB_CALLPROC,
    VERB_OUTMSG,
    VERB_SETURL,
    VERB_SETURLKEY,
    /* A condition. */
    VERB_ISNULL,
    /* Values. */
    VERB_OPERATION,
    VERB_ALIAS,
    VERB_SEGMENT,
    VERB_DATABASE,
    VERB_BEFORE,
    VERB_RAW,
    VERB_HEX,
    VERB_TERM, /* One that is no more than its `term_kind`. */
};

/* What a name must stand for. */
enum role {
    ROLE_VALUE = 'v', /* A variable or a field; as an argument, any value. */
    ROLE_FIELD = 'f',
    ROLE_VARIABLE = 'a',
    ROLE_USER_DATA = 'u',
    ROLE_SOURCE = 's',
    ROLE_TARGET = 't',
    ROLE_ROUTED_TARGET = 'r', /* Of a SETURL. */
    ROLE_KEYED_TARGET = 'k',  /* Of a SETURLKEY. */
    ROLE_DESCRIPTION = 'd',
    ROLE_PROCEDURE = 'p',
    ROLE_IMAGE = 'i',
};

struct function {
    const char *name;
    const char *roles; /* Of its arguments; the last goes for any further ones. */
    uint32_t least_arguments;
    uint32_t most_arguments;
    enum verb verb;
    enum term_kind term_kind;
    text_function *apply;
    bool gives_number;
};

enum node_kind {
    NODE_LITERAL,
    NODE_NAME,
    NODE_CALL,    /* Children: the arguments. */
    NODE_COMPARE, /* Of `left` and `right`. */
    NODE_NOT,     /* Of `left`. */
    NODE_AND,     /* Children: conditions. */
    NODE_OR,
    NODE_BLOCK,  /* Children: statements. */
    NODE_ASSIGN, /* `right` to `left`. */
    NODE_CHOICE, /* Children: arms, of which the first whose condition holds is run. */
    NODE_ARM,    /* A condition in `left`, or NULL for "otherwise"; a statement in `right`. */
};

struct node {
    enum node_kind kind;
    struct token token;
    const struct node *left;
    const struct node *right;
    const struct node *first_child;
    const struct node *next_sibling;
    const struct function *function;
    uint8_t relations;
    const struct node *selector; /* Of a CASE whose arms are indexed by syntax_arm(). */

    /* What a name stands for. */
    enum role role;
    struct variable *variable;
    struct field_matches fields;
    const struct node *procedure;
    uint8_t target;
};

/* Of a choice with a `selector`: the first arm that can hold for that value, or NULL. */
const struct node *syntax_arm(struct parser *p, const struct node *choice, struct span value);

/* What VERB_ALIAS, VERB_SEGMENT or VERB_DATABASE gives for it; NULL is null. */
const char *names_of_description(const struct description *d, enum verb verb);
/* In upper case: the key of a procedure. */
struct span names_folded(struct parser *p, const char *name);
struct variable *names_declare(struct parser *p, struct token name, uint32_t length);
