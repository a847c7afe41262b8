/* lexer.h - a script as tokens, with its parameters filled in and its includes read.
 *
 * Ownership: the texts of tokens live in the bundle.
 * Invariant: the first error is final. From then on every token is TOKEN_END, so a parser's loops
 *            run out, and it need check for failure only before it acts on what it has read.
 */
#pragma once

#include "conf/script/shorthand.h"

#define INCLUDE_DEPTH_MAX 16
#define SCRIPT_BYTES_MAX (16 * MIB) /* With parameters filled in and includes read. */

enum token_kind {
    TOKEN_END,
    TOKEN_WORD, /* A keyword, a number or a name, which may be dotted. */
    TOKEN_STRING,
    TOKEN_HEX,    /* X'C1C2'; the text is the digits. */
    TOKEN_INLINE, /* What stands between /+ and +/. */
    TOKEN_SYMBOL,
};

struct token {
    enum token_kind kind;
    const char *text;
    struct where where;
};

/* One file that is being read. */
struct lexer_file {
    struct source source;
    size_t next_line;
    struct buffer line;     /* The current one, with parameters filled in. */
    LIST(uint32_t) columns; /* For each of its bytes. */
    size_t at;
};

struct lexer {
    struct bundle *bundle;
    const word_list *parameters; /* NAME=value */
    struct error *err;
    bool failed;
    struct token token; /* The current one. */

    struct lexer_file files[1 + INCLUDE_DEPTH_MAX];
    size_t depth;
    size_t bytes_read;
    struct buffer text; /* Of the token being read. */
};

/* Reads the first token. The first three members must be set, and the others zero. */
void lexer_start(struct lexer *l, const struct source *source);
void lexer_free(struct lexer *l);

void lexer_next(struct lexer *l);
/* The same where a path or URL is due: a bare one runs to the next blank or semicolon. */
void lexer_next_location(struct lexer *l);

/* Fails the lexer with the error that is already in `err`, unless `ok`, which it returns. */
static inline bool lexer_check(struct lexer *l, bool ok)
{
    if (!ok) {
        l->failed = true;
        l->token = (struct token){TOKEN_END, "", l->token.where};
    }
    return ok;
}

/* Fails it with this error, unless it has failed before. */
#define lexer_fail(l, ...)                                                                         \
    ((l)->failed ? (void)0 : (void)lexer_check(l, error_set((l)->err, ERROR_INPUT, __VA_ARGS__)))

const char *lexer_parameter(const struct lexer *l, struct span name); /* NULL if unset. */
/* Reads the file that a path or DD:name(member) stands for. */
MUST_USE bool lexer_load(struct lexer *l, struct token location, struct source *source);
