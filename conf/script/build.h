/* build.h - turns the syntax tree into the steps for one segment and one operation. */
#pragma once

#include "conf/script/syntax.h"

/* Slots: the variables, then each target's key and its URL, then what one step works out. */
#define KEY_SLOTS VARIABLES_MAX
#define URL_SLOTS (KEY_SLOTS + DATASTORES_MAX)
#define NAMED_SLOTS (URL_SLOTS + DATASTORES_MAX)

/* In the order of CDCOP's letters. */
enum script_operation { ON_INSERT, ON_UPDATE, ON_DELETE };

/* A place in a finished step that awaits the step after it. */
struct loose_end {
    const struct step **link;
    struct loose_end *next;
};

/* The ways by which a point of the script is reached. With none, what is there is not built. */
struct flow {
    struct loose_end *first;
    struct loose_end *last;
    uint64_t set[NAMED_SLOTS / 64]; /* The slots that every one of them has set. */
    uint64_t routes;                /* The targets that any of them has chosen by SETURL. */
};

struct builder {
    struct parser *p;
    const struct declared *primary;
    enum script_operation operation;
    struct flow flow;
    uint32_t next_slot;
    uint32_t replicate_count;
    bool is_testing; /* The term goes no further than a condition. */
    struct arena scratch;
};

/* terms.c */
struct term term_build(struct builder *b, const struct node *n);
struct term term_stored_hex(struct builder *b, const struct node *n); /* Of a field or record. */
/* Refuses a slot that would still hold what an earlier change left there. */
void term_expect_set(struct builder *b, uint32_t slot, const char *name, struct where at);

static inline bool term_is_null(const struct term *t)
{
    return t->kind == TERM_CONSTANT && t->constant.data == NULL;
}

/* comparison.c */
struct step comparison_build(struct builder *b, const struct node *n);
