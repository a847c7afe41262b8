#include "conf/assembler.h"

#include <ctype.h>
#include <stdlib.h>
#include <unicode/utf8.h>

/* Places on a card, counted from 0. */
#define RESUME_AT 15
#define MARK_AT 71
#define CARD_COLUMNS_MAX 4096

#define TAB_COLUMNS 8
#define NO_BREAK_SPACE 0xA0

/* A line, one character a column. */
struct card {
    UChar32 columns[CARD_COLUMNS_MAX];
    size_t size;
};

struct assembler {
    const struct source *source;
    struct arena *arena;
    bool quiet;
    bool met_tabs;
    size_t line_index; /* Of the next line to load. */
    size_t value_count;

    struct card card;
    size_t at;
    size_t end;     /* Of the statement's part of the card. */
    bool continued; /* The card is marked. */
    bool in_string;
    bool folded; /* The keyword being read is in lower case. */
    struct buffer word;
};

struct assembler *assembler_open(const struct source *source, struct arena *arena, bool quiet)
{
    struct assembler *const a = NEW(struct assembler);

    a->source = source;
    a->arena = arena;
    a->quiet = quiet;
    return a;
}

void assembler_close(struct assembler *a)
{
    buffer_free(&a->word);
    free(a);
}

/* Returns whether the line has tabs. */
static bool punch(struct card *card, const struct source_line *line)
{
    const uint8_t *const text = (const uint8_t *)line->text;
    const int32_t size = (int32_t)line->size;

    card->size = 0;
    for (int32_t i = 0; i < size && card->size < CARD_COLUMNS_MAX;) {
        UChar32 c;

        U8_NEXT_OR_FFFD(text, i, size, c);
        do
            card->columns[card->size++] = c == '\t' || c == '\f' || c == NO_BREAK_SPACE ? ' ' : c;
        while (c == '\t' && card->size % TAB_COLUMNS != 0);
    }
    return memchr(text, '\t', line->size) != NULL;
}

static UChar32 card_at(const struct card *card, size_t at)
{
    return at < card->size ? card->columns[at] : ' ';
}

static size_t card_skip_blanks(const struct card *card, size_t at, size_t end)
{
    while (at < end && card_at(card, at) == ' ')
        at++;
    return at;
}

static bool card_holds(const struct card *card, size_t at, size_t end, UChar32 c)
{
    while (at < end && card_at(card, at) != c)
        at++;
    return at < end;
}

static bool has_more_lines(const struct assembler *a)
{
    return a->line_index < a->source->line_count;
}

static void load_card(struct assembler *a)
{
    a->met_tabs |= punch(&a->card, &a->source->lines[a->line_index++]);
    a->at = 0;
    a->end = MIN(a->card.size, (size_t)MARK_AT);
    a->continued = card_at(&a->card, MARK_AT) != ' ';
}

static bool next_line_can_continue(const struct assembler *a)
{
    struct card next;

    if (!has_more_lines(a))
        return false;
    punch(&next, &a->source->lines[a->line_index]);
    return next.size > RESUME_AT && card_skip_blanks(&next, 0, RESUME_AT) == RESUME_AT;
}

static struct where here(const struct assembler *a)
{
    return where_line(a->source->path, a->source->first_line + (uint32_t)a->line_index - 1,
                      (uint32_t)a->at + 1);
}

const char *assembler_continuation_hint(const struct assembler *a)
{
    return a->met_tabs ? "The source has tabs, which Weir takes to stop every 8 columns. Replace "
                         "them with blanks, so that each continuation mark is in column 72."
                       : "To continue a statement, put a mark in column 72 and go on in column 16.";
}

/* After a comma and a blank, where the operands cannot be cut inside a word. */
static void resume_on_next_card(struct assembler *a)
{
    load_card(a);
    a->at = card_skip_blanks(&a->card, 0, a->end);
    if (a->at != RESUME_AT && a->at < a->end && !a->quiet)
        report_warning(here(a), "the continuation starts in column %zu, not 16", a->at + 1);
}

static void pass_column_71(struct assembler *a)
{
    const bool after_comma = !a->in_string && card_at(&a->card, MARK_AT - 1) == ',';
    const bool mark_is_alone = card_at(&a->card, MARK_AT + 1) == ' ';

    if (next_line_can_continue(a) && !after_comma) {
        load_card(a);
        a->at = RESUME_AT;
    } else if (after_comma && has_more_lines(a) && (mark_is_alone || next_line_can_continue(a))) {
        resume_on_next_card(a);
    } else {
        /* Nothing continues it, so column 72 holds no mark: someone typed past the margin. */
        if (!a->quiet)
            report_warning(here(a), "the operands run past column 71; reading the whole line");
        a->end = a->card.size;
        a->continued = false;
    }
}

/* The next character of the operands, or 0 at the end of the statement. */
static UChar32 peek(struct assembler *a)
{
    if (a->at == MARK_AT && a->continued)
        pass_column_71(a);
    return a->at < a->end ? a->card.columns[a->at] : 0;
}

static void take(struct assembler *a, UChar32 c)
{
    uint8_t *const room = buffer_reserve(&a->word, U8_MAX_LENGTH);
    size_t size = 0;

    U8_APPEND_UNSAFE(room, size, (uint32_t)c);
    a->word.size += size;
    a->at++;
}

static const char *upper_case_word(struct assembler *a)
{
    char *const copy = arena_copy(a->arena, buffer_span(&a->word));

    for (char *c = copy; *c != '\0'; c++)
        *c = (char)toupper((unsigned char)*c);
    return copy;
}

/* A label or an operation. Returns whether it could be an operand instead. */
static bool read_name(struct assembler *a)
{
    const size_t start = a->at;

    a->word.size = 0;
    while (a->at < a->end && a->card.columns[a->at] != ' ')
        take(a, a->card.columns[a->at]);
    return card_holds(&a->card, start, a->at, '=') || card_holds(&a->card, start, a->at, ',');
}

/* A word in column 1 is a label, unless no operation follows it: then it has lost its indent. */
static void skip_label(struct assembler *a)
{
    read_name(a);

    const size_t next = a->at = card_skip_blanks(&a->card, a->at, a->end);
    const bool has_label = card_at(&a->card, 0) != ' ';
    a->at = has_label && (next == a->end || read_name(a)) ? 0 : next;
}

static bool is_comment_or_blank(const struct assembler *a)
{
    const UChar32 first = card_at(&a->card, 0);

    return first == '*' || (first == '.' && card_at(&a->card, 1) == '*') ||
           card_skip_blanks(&a->card, 0, a->end) == a->end;
}

static void skip_remarks(struct assembler *a, bool may_hide_operands)
{
    while (a->continued && next_line_can_continue(a)) {
        load_card(a);
        a->at = card_skip_blanks(&a->card, 0, a->end);
        if (may_hide_operands && !a->quiet && card_holds(&a->card, a->at, a->end, '='))
            report_warning(here(a), "this line is only a remark, because the operands before it "
                                    "do not end with a comma");
    }
    a->continued = false;
}

/* A comment is continued like any statement, so one asterisk puts a whole statement out of use.
 * But a row of asterisks may reach column 72 by chance, so only operands are taken for its rest. */
static bool goes_on_with_operands(struct assembler *a)
{
    a->at = RESUME_AT;

    const bool are_operands = read_name(a) || card_holds(&a->card, RESUME_AT, a->at, ')');
    a->at = 0;
    return are_operands;
}

struct statement *assembler_next(struct assembler *a)
{
    bool is_continuation;

    skip_remarks(a, false);
    do {
        if (!has_more_lines(a))
            return NULL;
        is_continuation = a->continued && next_line_can_continue(a);
        load_card(a);
    } while (is_comment_or_blank(a) || (is_continuation && goes_on_with_operands(a)));

    struct statement *const s = ARENA_NEW(a->arena, struct statement);
    skip_label(a);
    s->where = here(a);
    s->is_prose = !a->continued && !card_holds(&a->card, 0, a->end, '=');
    read_name(a);
    s->operation = upper_case_word(a);
    return s;
}

static bool read_string(struct assembler *a, struct operand *o, struct error *err)
{
    const struct where opened = here(a);

    a->word.size = 0; /* The X of X'01' says nothing that another keyword does not. */
    a->in_string = true;
    a->at++;
    for (UChar32 c; (c = peek(a)) != 0; take(a, c)) {
        if (c != '\'' && c != '&')
            continue;
        a->at++;
        if (peek(a) == c)
            continue;
        if (c == '\'') {
            a->in_string = false;
            o->text = o->literal = arena_copy(a->arena, buffer_span(&a->word));
            return true;
        }
        o->has_symbol = true;
        a->at--; /* For take() to step over again. */
    }
    return error_set(err, ERROR_INPUT, opened, assembler_continuation_hint(a),
                     "the string has no closing quote");
}

static void read_word(struct assembler *a, struct operand *o, const char *ends)
{
    a->word.size = 0;
    o->where = here(a);
    for (UChar32 c; (c = peek(a)) != 0 && (c > 0x7F || strchr(ends, c) == NULL); take(a, c))
        o->has_symbol |= c == '&';
    o->text = upper_case_word(a);
    o->literal = a->folded ? o->text : arena_copy(a->arena, buffer_span(&a->word));
}

static bool read_items(struct assembler *a, unsigned depth, const struct operand **link,
                       struct error *err);

static bool read_list(struct assembler *a, unsigned depth, struct operand *o, struct error *err)
{
    const struct where opened = here(a);

    if (depth == ASSEMBLER_NESTING_MAX)
        return error_set(err, ERROR_INPUT, opened, "Remove the extra parentheses.",
                         "lists are nested more than %d deep", ASSEMBLER_NESTING_MAX);
    a->at++;
    if (!read_items(a, depth + 1, &o->first_item, err))
        return false;
    if (peek(a) != ')') {
        error_fill(err, ERROR_INPUT, opened, "", "the parenthesis is not closed");
        error_hint(err, "A blank ends the operands. %s", assembler_continuation_hint(a));
        return false;
    }
    a->at++;
    return true;
}

static bool read_operand(struct assembler *a, unsigned depth, struct operand *o, struct error *err)
{
    if (++a->value_count > ASSEMBLER_VALUES_MAX)
        return error_set(err, ERROR_INPUT, here(a), "Check that this is the right file.",
                         "the source has more than %d operands", ASSEMBLER_VALUES_MAX);
    read_word(a, o, depth == 0 ? " ,()'=" : " ,()'");
    if (peek(a) == '=') {
        o->keyword = o->text;
        a->folded = strcmp(o->keyword, buffer_text(&a->word)) != 0;
        a->at++;
        read_word(a, o, " ,()'");
    }
    if (peek(a) == '\'')
        return read_string(a, o, err);
    return peek(a) != '(' || read_list(a, depth, o, err);
}

/* Steps over a comma, and over the remark if the operands go on in the next line. */
static void pass_comma(struct assembler *a)
{
    a->at++;
    if (peek(a) != ' ' || !has_more_lines(a))
        return;

    /* Tabs of another width move the mark, but then something still follows the comma. */
    const bool mark_has_moved = a->met_tabs && next_line_can_continue(a) &&
                                card_skip_blanks(&a->card, a->at, a->card.size) < a->card.size;
    if (a->continued || mark_has_moved)
        resume_on_next_card(a);
}

static bool read_items(struct assembler *a, unsigned depth, const struct operand **link,
                       struct error *err)
{
    for (;; pass_comma(a)) {
        struct operand *const o = ARENA_NEW(a->arena, struct operand);

        if (!read_operand(a, depth, o, err))
            return false;
        *link = o;
        link = &o->next;
        if (peek(a) != ',')
            return true;
    }
}

/* As after `START=1, TYPE=P`, where the field would otherwise be text without a word said. */
static void warn_if_remark_is_operand(struct assembler *a)
{
    while (a->at < a->end && (card_at(&a->card, a->at) == ' ' || card_at(&a->card, a->at) == ','))
        a->at++;

    const struct where start = here(a);
    const size_t first = a->at;
    while (a->at < a->end && card_at(&a->card, a->at) < 0x80 && isalpha(card_at(&a->card, a->at)))
        a->at++;
    if (a->at > first && a->at < a->end && card_at(&a->card, a->at) == '=' && !a->quiet)
        report_warning(start, "this is only a remark, because a blank ends the operands");
}

bool assembler_operands(struct assembler *a, struct statement *s, struct error *err)
{
    a->at = card_skip_blanks(&a->card, a->at, a->end);
    if (a->at == a->end && a->continued && has_more_lines(a))
        resume_on_next_card(a);
    if (!read_items(a, 0, &s->operands, err))
        return false;
    if (a->at == CARD_COLUMNS_MAX)
        return error_set(err, ERROR_INPUT, here(a), assembler_continuation_hint(a),
                         "the line is longer than %d columns", CARD_COLUMNS_MAX);
    if (peek(a) != ' ' && peek(a) != 0)
        return error_set(err, ERROR_INPUT, here(a), "Check the parentheses and quotes before it.",
                         "expected a comma or a blank after the operand");
    warn_if_remark_is_operand(a);
    skip_remarks(a, true);
    return true;
}

static const struct operand *unless_empty(const struct operand *o)
{
    return o != NULL && (o->text[0] != '\0' || o->first_item != NULL) ? o : NULL;
}

const struct operand *statement_get(const struct statement *s, const char *keyword)
{
    for (const struct operand *o = s->operands; o != NULL; o = o->next)
        if (o->keyword != NULL && strcmp(o->keyword, keyword) == 0)
            return unless_empty(o);
    return NULL;
}

const struct operand *operand_item(const struct operand *o, size_t index)
{
    if (o == NULL || !operand_is_list(o))
        return index == 0 ? o : NULL;
    for (o = o->first_item; o != NULL && index > 0; o = o->next)
        index--;
    return unless_empty(o);
}

const struct operand *operand_word(const struct operand *o)
{
    while (operand_is_list(o))
        o = o->first_item;
    return o;
}

bool operand_is(const struct operand *o, const char *word)
{
    return o != NULL && strcmp(operand_word(o)->text, word) == 0;
}
