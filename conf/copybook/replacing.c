#include "conf/copybook/replacing.h"

#include "base/text.h"
#include "conf/copybook/words.h"

#include <strings.h>

#define PAIR_HINT "Write each pair as ==OLD== BY ==NEW==."

bool budget_spend(struct text_budget *budget, size_t bytes, struct where at, struct error *err)
{
    if (bytes > budget->left_bytes)
        return error_set(err, ERROR_INPUT, at, "Copy only the members that describe the record.",
                         "with its COPY members and replacements, the copybook is longer than the "
                         "limit of %s",
                         text_size(SOURCE_BYTES_MAX).text);
    budget->left_bytes -= bytes;
    return true;
}

static bool parse_pseudo_text(struct token_cursor *c, struct token_run *run)
{
    const struct token *const opening = tokens_take(c);

    *run = (struct token_run){opening + 1, 0};
    for (; !tokens_accept_kind(c, TOKEN_PSEUDO_TEXT); run->count++)
        if (tokens_take(c)->kind == TOKEN_END)
            return error_set(c->err, ERROR_INPUT, token_where(opening), PAIR_HINT,
                             "this == is never closed");
    return true;
}

static bool parse_operand(struct token_cursor *c, struct token_run *run)
{
    const struct token *next = tokens_peek(c);

    if (next->kind == TOKEN_PSEUDO_TEXT)
        return parse_pseudo_text(c, run);
    if (next->kind != TOKEN_WORD && next->kind != TOKEN_LITERAL)
        return tokens_expected(c, "a word, a literal or ==", PAIR_HINT);
    *run = (struct token_run){next, 0};
    do {
        tokens_take(c);
        run->count++;
        next = tokens_peek(c);
    } while (next->touches && (next->kind == TOKEN_WORD || next->kind == TOKEN_LITERAL));
    return true;
}

static bool parse_pair(struct token_cursor *c, struct replacement *pair)
{
    const struct where at = token_where(tokens_peek(c));

    pair->part = tokens_accept(c, "LEADING")    ? REPLACE_LEADING
                 : tokens_accept(c, "TRAILING") ? REPLACE_TRAILING
                                                : REPLACE_WORDS;
    if (!parse_operand(c, &pair->from))
        return false;
    if (!tokens_accept(c, "BY"))
        return tokens_expected(c, "BY", PAIR_HINT);
    if (!parse_operand(c, &pair->to))
        return false;
    if (pair->from.count == 0)
        return error_set(c->err, ERROR_INPUT, at, PAIR_HINT, "there is nothing to replace");
    return pair->part == REPLACE_WORDS || (pair->from.count == 1 && pair->to.count <= 1) ||
           error_set(c->err, ERROR_INPUT, at, "Leave out LEADING or TRAILING.",
                     "LEADING and TRAILING replace a part of one word");
}

bool replacing_parse(struct token_cursor *c, replacement_list *pairs)
{
    size_t word_count = 0;

    do {
        struct replacement pair;

        if (!parse_pair(c, &pair))
            return false;
        word_count += pair.from.count;
        if (word_count > REPLACING_WORDS_MAX)
            return error_set(c->err, ERROR_INPUT, token_where(pair.from.items),
                             "Make the changes in a copy of the member.",
                             "the statement replaces more than the limit of %s",
                             text_count(REPLACING_WORDS_MAX, "word").text);
        *LIST_ADD(pairs) = pair;
    } while (tokens_peek(c)->kind != TOKEN_PERIOD);
    return true;
}

static bool same_token(const struct token *a, const struct token *b)
{
    if (a->kind != b->kind || a->text.size != b->text.size)
        return false;
    if (a->kind == TOKEN_LITERAL)
        return span_equal(a->text, b->text);
    return strncasecmp((const char *)a->text.data, (const char *)b->text.data, a->text.size) == 0;
}

static bool matches(const struct replacement *pair, const struct token *text, size_t count)
{
    struct token first = text[0];
    const size_t part_size = pair->from.items[0].text.size;

    if (pair->from.count > count || part_size > first.text.size)
        return false;
    if (pair->part != REPLACE_WORDS)
        first.text = span_slice(
            first.text, pair->part == REPLACE_LEADING ? 0 : first.text.size - part_size, part_size);
    for (size_t i = 0; i < pair->from.count; i++)
        if (!same_token(&pair->from.items[i], i == 0 ? &first : &text[i]))
            return false;
    return true;
}

struct output {
    token_list *tokens;
    bool has_gap; /* Text that was replaced by nothing had a separator before it. */
};

/* The new text is reported at the place of the old. */
static void put(struct output *out, struct token t, const struct token *place, bool touches)
{
    t.file = place->file;
    t.line = place->line;
    t.column = place->column;
    t.touches = touches && !out->has_gap;
    out->has_gap = false;
    *LIST_ADD(out->tokens) = t;
}

/* Returns the number of bytes that it added. */
static size_t put_replacement(struct output *out, const struct replacement *pair,
                              const struct token *old)
{
    const size_t part_size = pair->from.items[0].text.size;
    struct token rest = *old;
    size_t added_bytes = 0;

    rest.text = span_slice(old->text, pair->part == REPLACE_LEADING ? part_size : 0,
                           old->text.size - part_size);
    out->has_gap |= !old->touches;
    if (pair->part == REPLACE_TRAILING && rest.text.size > 0)
        put(out, rest, old, true);
    for (size_t i = 0; i < pair->to.count; i++) {
        put(out, pair->to.items[i], old, i == 0 || pair->to.items[i].touches);
        added_bytes += pair->to.items[i].text.size + 1;
    }
    if (pair->part == REPLACE_LEADING && rest.text.size > 0)
        put(out, rest, old, true);
    return added_bytes;
}

bool replacing_apply(const replacement_list *pairs, struct token_run text,
                     struct text_budget *budget, token_list *to, struct error *err)
{
    struct output out = {.tokens = to};

    for (size_t i = 0; i < text.count;) {
        const struct token *const t = &text.items[i];
        size_t p = 0;

        while (p < pairs->count && !matches(&pairs->items[p], t, text.count - i))
            p++;
        if (p == pairs->count)
            put(&out, *t, t, t->touches);
        else if (!budget_spend(budget, put_replacement(&out, &pairs->items[p], t), token_where(t),
                               err))
            return false;
        i += p == pairs->count ? 1 : pairs->items[p].from.count;
    }
    return true;
}
