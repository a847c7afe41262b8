#include "conf/copybook/tokens.h"

#include "conf/copybook/words.h"

#include <unicode/utf8.h>

#define SHOWN_BYTES_MAX ((size_t)60)

static bool is_quote(uint8_t c)
{
    return c == '\'' || c == '"';
}

static bool starts_pseudo_text(struct span s)
{
    return s.size >= 2 && s.data[0] == '=' && s.data[1] == '=';
}

/* Punctuation separates only at the end of a word; inside one it is part of a picture or number. */
static bool starts_with_punctuation(struct span s, const char *marks)
{
    return strchr(marks, s.data[0]) != NULL &&
           (s.size == 1 || s.data[1] == ' ' || is_quote(s.data[1]) ||
            starts_pseudo_text(span_from(s, 1)));
}

static size_t word_size(struct span s)
{
    size_t size = 0;

    while (size < s.size && strchr(" ():'\"", s.data[size]) == NULL &&
           !starts_with_punctuation(span_from(s, size), ".,;") &&
           !starts_pseudo_text(span_from(s, size)))
        size++;
    return MAX(size, (size_t)1);
}

/* 0 if the line ends first. A doubled quote stands for one. */
static size_t literal_size(struct span s)
{
    for (size_t i = 1; i < s.size; i++) {
        if (s.data[i] != s.data[0])
            continue;
        if (++i == s.size || s.data[i] != s.data[0])
            return i;
    }
    return 0;
}

/* Fills in the kind and text of the token that `rest` starts with. */
static bool cut_token(struct span rest, const struct code_line *next, struct token *t,
                      struct error *err)
{
    size_t size = 1;

    if (is_quote(rest.data[0])) {
        t->kind = TOKEN_LITERAL;
        size = literal_size(rest);
    } else if (starts_pseudo_text(rest)) {
        t->kind = TOKEN_PSEUDO_TEXT;
        size = 2;
    } else if (starts_with_punctuation(rest, ".")) {
        t->kind = TOKEN_PERIOD;
    } else {
        t->kind = TOKEN_WORD;
        size = word_size(rest);
    }
    t->text = span_slice(rest, 0, size > 0 ? size : rest.size);
    return size > 0 || (next != NULL && next->continues && next->text.data[0] == rest.data[0]) ||
           error_set(err, ERROR_INPUT, token_where(t),
                     "Close it, or continue it with - in column 7 and a quote on the next line.",
                     "this literal has no closing quote");
}

static bool read_line(const struct code_line *line, const struct code_line *next,
                      token_list *tokens, struct error *err)
{
    struct token t = {.file = line->where.file,
                      .line = line->where.line,
                      .column = line->where.column,
                      .touches = line->continues};

    for (struct span rest = line->text; rest.size > 0;) {
        const bool is_separator = rest.data[0] == ' ' || starts_with_punctuation(rest, ",;");

        if (is_separator)
            t.text = span_slice(rest, 0, 1);
        else if (cut_token(rest, next, &t, err))
            *LIST_ADD(tokens) = t;
        else
            return false;
        t.touches = !is_separator;
        for (size_t i = 0; i < t.text.size; i++)
            t.column += !U8_IS_TRAIL(t.text.data[i]);
        rest = span_from(rest, t.text.size);
    }
    return true;
}

bool tokens_read(const code_line_list *lines, token_list *tokens, struct error *err)
{
    for (size_t i = 0; i < lines->count; i++)
        if (!read_line(&lines->items[i], i + 1 < lines->count ? &lines->items[i + 1] : NULL, tokens,
                       err))
            return false;
    return true;
}

static bool joins_previous(const token_list *tokens, size_t i)
{
    return i < tokens->count && tokens->items[i].touches && tokens->items[i].kind == TOKEN_WORD &&
           tokens->items[i - 1].kind == TOKEN_WORD;
}

void tokens_join(token_list *tokens, struct arena *scratch)
{
    struct buffer word = {0};
    size_t kept = 0;

    for (size_t i = 0; i < tokens->count; i++) {
        struct token t = tokens->items[i];

        if (joins_previous(tokens, i + 1)) {
            word.size = 0;
            buffer_add(&word, t.text);
            while (joins_previous(tokens, i + 1))
                buffer_add(&word, tokens->items[++i].text);
            t.text = span_of(arena_copy(scratch, buffer_span(&word)), word.size);
        }
        tokens->items[kept++] = t;
    }
    tokens->count = kept;
    buffer_free(&word);
}

struct token_cursor tokens_cursor(const token_list *tokens, struct error *err)
{
    struct token_cursor c = {.tokens = tokens->items, .count = tokens->count, .err = err};

    if (tokens->count > 0)
        c.end = tokens->items[tokens->count - 1];
    c.end.column += (uint32_t)c.end.text.size;
    c.end.kind = TOKEN_END;
    c.end.text = span_of_text("");
    c.end.touches = false;
    return c;
}

const struct token *tokens_peek(const struct token_cursor *c)
{
    return c->next < c->count ? &c->tokens[c->next] : &c->end;
}

const struct token *tokens_take(struct token_cursor *c)
{
    return c->next < c->count ? &c->tokens[c->next++] : &c->end;
}

bool tokens_accept_kind(struct token_cursor *c, enum token_kind kind)
{
    const bool fits = tokens_peek(c)->kind == kind;

    if (fits)
        tokens_take(c);
    return fits;
}

bool tokens_accept(struct token_cursor *c, const char *choices)
{
    return word_is_one_of(tokens_peek(c)->text, choices) && tokens_accept_kind(c, TOKEN_WORD);
}

void tokens_fill_expected(const struct token_cursor *c, const char *what, const char *hint)
{
    const struct token *const t = tokens_peek(c);
    struct span found = span_slice(t->text, 0, MIN(t->text.size, SHOWN_BYTES_MAX));

    if (t->kind == TOKEN_END)
        found = span_of_text("the end of the text");
    else if (t->kind == TOKEN_PERIOD)
        found = span_of_text("a period");
    error_fill(c->err, ERROR_INPUT, token_where(t), hint, "expected %s, found %.*s", what,
               SPAN_ARGS(found));
}
