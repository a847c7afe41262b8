/* parser.h - what the parts of the script compiler share.
 *
 * Commands are read into the declarations below and a syntax tree. Then the names in the tree are
 * resolved, descriptions are bound to segments, the steps are built, and fields get their rules.
 *
 * Ownership: the lists are the parser's; all that they point to lives in the bundle.
 */
#pragma once

#include "conf/binding.h"
#include "conf/program.h"
#include "conf/script/lexer.h"

#define DESCRIPTIONS_MAX 10000
#define VARIABLES_MAX 256
#define NESTING_MAX 100
#define WORK_MAX 50000000 /* Fields searched and syntax visited, for all segments together. */

/* A DESCRIPTION, or the fields that a DBD gives one of its segments. */
struct declared {
    const char *alias;
    const char *group; /* Or NULL. */
    struct where where;
    struct database *database; /* NULL until it is bound, and for a flat extract. */
    bool is_from_dbd;
    bool is_bound;      /* To its segment, or to the records of a flat extract. */
    uint64_t listed_by; /* A bit for each target that is DESCRIBED BY it. */
    struct field_rule *rules;
    bool *has_invalid_rule;         /* By field. */
    struct description described;   /* So far. Its layout is NULL for a whole IMSDBD. */
    struct description *in_use;     /* Its copy in the engine, once it is needed there. */
    size_t number;                  /* In the order of declaration. */
    struct declared *next_namesake; /* In that order. The first knows the last. */
    struct declared *last_namesake;
    struct declared *next_of_segment; /* In no order. The DBD's own comes first. */
};

struct database {
    const struct dbd *dbd;
    uint64_t listed_by;
    bool is_read;              /* By the source. */
    struct declared *segments; /* Their own fields, in the DBD's order. */
    struct declared **primary; /* Likewise: the description that their changes are read by. */
};

struct field_match {
    struct declared *declared;
    const struct field *field;
};

struct field_matches {
    const struct field_match *items;
    size_t count;
    /* So many more items follow those of copybooks: the DBD's, in segments that have none. */
    size_t spare_count;
};

/* A DROP, MASK or HASH. */
struct hiding {
    struct field_matches of;
    enum concealment conceal;
    uint32_t mask_keeps;
    struct where where;
};

/* A REDEFINE. Its values can be encoded only once the segment's code page is known. */
struct redefinition {
    struct field_matches views;
    struct token control;
    const struct token *values;
    size_t value_count;
};

/* A field whose value the script puts in a variable, a key or a message. */
struct disclosure {
    struct field_place place;
    struct where where;
};

struct variable {
    const char *name;
    uint32_t slot;
    uint32_t length;
    const char *initial; /* NULL is null. */
    bool is_assigned;    /* Anywhere. Otherwise it is a constant. */
};

/* What only the parser needs to know of a target. */
struct target_notes {
    struct token exception; /* Its text is NULL without one. */
    bool takes_all;         /* Whatever it is DESCRIBED BY. */
    bool has_avro_format;
    bool declines_tombstones;
    bool is_processed; /* PROCESS INTO names it. */
    bool is_routed;    /* By a SETURL anywhere. */
    bool is_keyed;     /* By a SETURLKEY anywhere. */
    bool has_taken;    /* A REPLICATE has found it described by the change's segment. */
    bool has_declined; /* One has found it not to be. */
    uint8_t origin;    /* Itself, or the target whose SETURL made it. */
    bool *receives;
};

struct source_store {
    const char *alias; /* NULL until it is declared. */
    struct where where;
    bool is_flat;
    bool accepts_all;
    struct token exception;
    LIST(struct declared *) described_by;
};

struct parser {
    struct lexer lexer;
    struct arena *arena;
    const struct shorthand *flags;
    struct engine_conf *conf;
    uint64_t work;

    uint16_t data_ccsid; /* Or 0. */
    uint64_t leap_seconds;
    int64_t clock_offset_micros;
    struct node *user_data; /* Its value, if METADATA has the tag. */

    const char *group; /* The open one, or NULL. */
    LIST(struct declared *) declared;
    struct map namesakes; /* The first declared, by its alias in upper case. */
    LIST(struct database *) databases;
    struct map by_path; /* The databases. */
    struct map by_ims_name;
    struct map by_alias;  /* Or by their own name, in upper case. The latest declared counts. */
    struct binder binder; /* Their DBDs, in the same order. */
    struct description *descriptions; /* The engine's. */

    struct source_store source;
    struct datastore *targets; /* The engine's. */
    struct target_notes notes[DATASTORES_MAX];

    struct field_rule number_rule; /* INVALID ... ALLNUM */
    struct field_rule text_rule;   /* INVALID ... ALLCHAR */
    LIST(struct redefinition) redefinitions;
    LIST(struct hiding) hidings;
    LIST(struct disclosure) disclosures;
    const char *hash_key_path; /* Or NULL. */

    LIST(struct variable *) variables;
    struct variable *user_variable;       /* The one that is the user data, or NULL. */
    struct map field_owners;              /* By a field's name, folded. Filled when first needed, */
    size_t indexed_count;                 /* for so many of the declared. */
    struct map arms;                      /* Of each CASE on a description's name, by that name. */
    struct map procedures;                /* Their bodies, by name in upper case. */
    word_list procedure_names;            /* As written. */
    LIST(struct node *) names;            /* To be resolved. */
    LIST(const struct node *) name_tests; /* For typos.c. */
    const struct node *process;
    unsigned depth;
};

#define parser_fail(p, ...) lexer_fail(&(p)->lexer, __VA_ARGS__)

static inline bool parser_failed(const struct parser *p)
{
    return p->lexer.failed;
}

static inline struct where parser_where(const struct parser *p)
{
    return p->lexer.token.where;
}

static inline uint64_t target_bit(size_t target)
{
    return UINT64_C(1) << target;
}

/* parser.c: tokens. Keywords and names are the same in any letter case. */
bool parser_same_name(const char *a, const char *b); /* False if either is NULL. */
bool parser_at(const struct parser *p, const char *keyword);
bool parser_accept(struct parser *p, const char *keyword);
void parser_expect(struct parser *p, const char *keywords); /* Separated by blanks. */
void parser_unexpected(struct parser *p, const char *wanted);
struct token parser_word(struct parser *p, const char *wanted); /* Bare or quoted. */
/* Passes the keyword that is the current token, and takes the path or URL after it. */
struct token parser_location(struct parser *p, const char *wanted);
uint64_t parser_number(struct parser *p, const char *wanted, uint64_t min, uint64_t max);
/* The current token, once any plus sign before a number has been taken. */
struct token parser_past_plus(struct parser *p);
/* "unknown KIND WORD", with the nearest name as the hint if there is one. */
void parser_unknown(struct parser *p, struct where at, const char *kind, const struct nearest *n,
                    const char *hint);
/* "OF_WHAT TYPE are not supported", likewise. */
void parser_refuse_type(struct parser *p, struct token type, const char *choices, const char *hint,
                        const char *of_what);
/* Refuses the token if it is a word of the vendor's language that Weir does not run. */
void parser_refuse_unsupported(struct parser *p, struct token word);
bool parser_spend(struct parser *p, struct where at, uint64_t work); /* False past WORK_MAX. */

/* A command starts at its keyword and stops at its semicolon. */

/* options.c */
void script_options_preset(struct parser *p);
void script_options_parse(struct parser *p);
void options_finish(struct parser *p);

/* descriptions.c */
void description_parse(struct parser *p);
/* The first with that alias, or NULL. */
struct declared *description_named(struct parser *p, const char *alias);
/* Gives the engine a description of every segment that its source can have. */
void descriptions_choose(struct parser *p);
/* The engine's copy of one that is to read the same bytes as `primary`. NULL on error. */
const struct description *description_use(struct parser *p, struct declared *d,
                                          const struct declared *primary, struct where at);
void descriptions_check_bound(struct parser *p);

/* datastores.c */
void datastore_parse(struct parser *p);
void datastores_check_topics(struct parser *p);
void datastores_finish(struct parser *p);
void datastore_expect_source(struct parser *p, struct token name);
uint8_t datastore_find_target(struct parser *p, struct token name);
uint8_t datastore_route(struct parser *p, uint8_t origin, struct token url);

/* fields.c */
/* In every description that has one; a DBD's fields only if no copybook does. Fails on none. */
struct field_matches fields_named(struct parser *p, struct token name);
bool field_is_number(const struct field *f);
void fields_expect_single(struct parser *p, const struct field *f, struct where at);
void fields_parse_invalid(struct parser *p);
void fields_parse_redefine(struct parser *p);
void fields_parse_hiding(struct parser *p);
void fields_finish(struct parser *p);

/* hiding.c: spreads each hiding to all that shows the same bytes, and checks the disclosures. */
void hiding_resolve(struct parser *p);

/* encode.c: adds every byte string that gives the field this value. */
typedef LIST(struct span) span_list;
void encode_literal(struct parser *p, const struct description *d, const struct field *f,
                    struct token literal, span_list *to);
/* The digits that a decimal field stores for this value, without leading zeros; none if it is no
 * whole number at the field's scale. */
struct span encode_digits(struct parser *p, const struct field *f, struct span value,
                          bool *is_negative);
/* The bytes of a text field that holds this value; none if it cannot. */
struct span encode_text(struct parser *p, const struct description *d, const struct field *f,
                        struct span value);

/* syntax.c and names.c */
void syntax_parse_declare(struct parser *p);
void syntax_parse_procedure(struct parser *p);
void syntax_parse_process(struct parser *p);
/* Takes what follows METADATA's user_data tag. */
void syntax_parse_user_data(struct parser *p, struct token tag_name);
void names_resolve(struct parser *p);

/* typos.c */
void typos_note(struct parser *p, const struct node *comparison);
void typos_warn(struct parser *p);

/* steps.c */
void steps_build(struct parser *p);
