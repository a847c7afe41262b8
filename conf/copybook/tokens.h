/* tokens.h - the words, literals and periods of a copybook, and a cursor over them.
 *
 * Text is first cut into the pieces that COPY ... REPLACING compares, in which each parenthesis
 * and colon stands alone. Once all is replaced, pieces that touch are joined into words.
 */
#pragma once

#include "conf/copybook/lines.h"

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_LITERAL, /* With its quotes. Each line's part of a continued one is a token. */
    TOKEN_PERIOD,
    TOKEN_PSEUDO_TEXT, /* == */
};

struct token {
    struct span text;
    const char *file;
    uint32_t line;
    uint32_t column;
    enum token_kind kind;
    bool touches; /* No separator comes before it. */
};

typedef LIST(struct token) token_list;

/* Appends the pieces of the lines, whose texts they point into. */
MUST_USE bool tokens_read(const code_line_list *lines, token_list *tokens, struct error *err);
void tokens_join(token_list *tokens, struct arena *scratch);

static inline struct where token_where(const struct token *t)
{
    return where_line(t->file, t->line, t->column);
}

/* Past its last token, a cursor stays at one of TOKEN_END. */
struct token_cursor {
    const struct token *tokens;
    size_t count;
    size_t next;
    struct token end;
    struct error *err;
};

struct token_cursor tokens_cursor(const token_list *tokens, struct error *err);
const struct token *tokens_peek(const struct token_cursor *c);
const struct token *tokens_take(struct token_cursor *c);
/* Each takes the next token if it is of that kind, or one of the blank-separated words. */
bool tokens_accept_kind(struct token_cursor *c, enum token_kind kind);
bool tokens_accept(struct token_cursor *c, const char *choices);
/* Sets the error "expected WHAT, found ..." at the next token. */
COLD void tokens_fill_expected(const struct token_cursor *c, const char *what, const char *hint);

#define tokens_expected(...) (tokens_fill_expected(__VA_ARGS__), false)
