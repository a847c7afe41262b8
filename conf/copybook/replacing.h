/* replacing.h - the "A BY B" pairs of COPY ... REPLACING and of REPLACE. */
#pragma once

#include "conf/copybook/tokens.h"

#define REPLACING_WORDS_MAX 1000 /* To be looked for, in one statement. */

/* Tokens that someone else owns. */
struct token_run {
    const struct token *items;
    size_t count;
};

enum replaced_part { REPLACE_WORDS, REPLACE_LEADING, REPLACE_TRAILING };

struct replacement {
    enum replaced_part part;
    struct token_run from;
    struct token_run to;
};

typedef LIST(struct replacement) replacement_list;

/* What COPY and REPLACE may still add, so that a few lines cannot ask for gigabytes. */
struct text_budget {
    size_t left_bytes;
};

MUST_USE bool budget_spend(struct text_budget *budget, size_t bytes, struct where at,
                           struct error *err);

/* Appends the pairs up to the statement's period, which is left to be taken. */
MUST_USE bool replacing_parse(struct token_cursor *c, replacement_list *pairs);
/* Appends `text` to `to`, replaced. What a pair puts in is not looked at again. */
MUST_USE bool replacing_apply(const replacement_list *pairs, struct token_run text,
                              struct text_budget *budget, token_list *to, struct error *err);
