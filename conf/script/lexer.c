#include "conf/script/lexer.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <unicode/utf8.h>

/* Marks the column of a byte that a parameter put there. Such a byte neither ends a literal or a
 * path that the script began, nor opens a comment: a value stays the text that it is. */
#define PASTED (UINT32_C(1) << 31)
#define INCLUDE_COST_BYTES KIB /* So that empty files count against the limit too. */
#define CARD_TEXT_COLUMNS 72
#define CARD_NUMBER_DIGITS 8

const char *lexer_parameter(const struct lexer *l, struct span name)
{
    for (size_t i = l->parameters->count; i-- > 0;) {
        const char *const pair = l->parameters->items[i];

        if (strncasecmp(pair, (const char *)name.data, name.size) == 0 && pair[name.size] == '=')
            return pair + name.size + 1;
    }
    return NULL;
}

static bool is_name_byte(char c)
{
    return isalnum((unsigned char)c) || (c != '\0' && strchr("_-@#$", c) != NULL);
}

/* The NAME of a %(NAME) or $(NAME) here, else nothing. $(5) is part of a COBOL picture. */
static struct span parameter_at(const char *text)
{
    size_t size = 0;

    if ((text[0] != '%' && text[0] != '$') || text[1] != '(' || isdigit((unsigned char)text[2]))
        return span_of(text, 0);
    while (is_name_byte(text[2 + size]))
        size++;
    return span_of(text + 2, text[2 + size] == ')' ? size : 0);
}

static struct lexer_file *file_of(struct lexer *l)
{
    return &l->files[l->depth];
}

static const char *rest_of_line(struct lexer *l)
{
    return (const char *)file_of(l)->line.data + file_of(l)->at;
}

static bool at_pasted(struct lexer *l)
{
    return (file_of(l)->columns.items[file_of(l)->at] & PASTED) != 0;
}

static bool at_mark(struct lexer *l, const char *mark)
{
    return text_starts_with(rest_of_line(l), mark) && !at_pasted(l);
}

static struct where here(struct lexer *l)
{
    const struct lexer_file *const f = file_of(l);
    const size_t index = f->next_line > 0 ? f->next_line - 1 : 0;

    return where_line(f->source.path, f->source.first_line + (uint32_t)index,
                      f->columns.items[f->at] & ~PASTED);
}

/* The size of a line without the sequence number that ISPF keeps in columns 73 to 80. */
static size_t unnumbered_size(const struct source_line *line)
{
    const size_t size = source_column_offset(line, CARD_TEXT_COLUMNS + 1);
    const bool numbered = line->size == size + CARD_NUMBER_DIGITS &&
                          strspn(line->text + size, "0123456789") == CARD_NUMBER_DIGITS;

    return numbered ? size : line->size;
}

static void add_to_line(struct lexer_file *f, char byte, uint32_t column)
{
    buffer_add_byte(&f->line, (uint8_t)byte);
    *LIST_ADD(&f->columns) = column;
}

static void set_line(struct lexer *l, const char *text, size_t size)
{
    struct lexer_file *const f = file_of(l);
    uint32_t column = 1;

    f->line.size = f->columns.count = f->at = 0;
    for (size_t i = 0; i < size && l->bytes_read + f->line.size <= SCRIPT_BYTES_MAX;) {
        const struct span name = parameter_at(text + i);
        const char *const value = name.size > 0 ? lexer_parameter(l, name) : NULL;
        const size_t taken = value != NULL ? name.size + strlen("%()") : 1;

        if (value == NULL)
            add_to_line(f, text[i], column);
        for (const char *c = value; c != NULL && *c != '\0'; c++)
            add_to_line(f, *c, column | PASTED);
        i += taken;
        if (value != NULL || (text[i] & 0xC0) != 0x80)
            column += (uint32_t)taken;
    }
    add_to_line(f, '\0', column);
    l->bytes_read += MAX(f->line.size, size);
    if (l->bytes_read > SCRIPT_BYTES_MAX)
        lexer_fail(l, here(l), "Split it into several engines.",
                   "with its includes and parameters the script is longer than %s",
                   text_size(SCRIPT_BYTES_MAX).text);
}

/* Moves to the next line of the same file, if there is one. */
static bool next_line(struct lexer *l)
{
    struct lexer_file *const f = file_of(l);

    if (f->next_line == f->source.line_count)
        return false;

    const struct source_line *const first = &f->source.lines[0];
    const struct source_line *const line = &f->source.lines[f->next_line++];
    const bool numbered = first->size < 4 * KIB && unnumbered_size(first) < first->size;
    set_line(l, line->text, numbered ? unnumbered_size(line) : line->size);
    return !l->failed;
}

static void open_file(struct lexer *l, const struct source *source)
{
    file_of(l)->source = *source;
    file_of(l)->next_line = 0;
    set_line(l, "", 0);
}

static void skip_block_comment(struct lexer *l)
{
    const struct where start = here(l);

    for (file_of(l)->at += 2; !l->failed && !at_mark(l, "*/");)
        if (*rest_of_line(l) != '\0')
            file_of(l)->at++;
        else if (!next_line(l))
            lexer_fail(l, start, "End it with */.", "this comment never ends");
    if (!l->failed)
        file_of(l)->at += 2;
}

/* Passes blanks, comments and the ends of included files. False if no token follows. */
static bool find_token(struct lexer *l)
{
    while (!l->failed) {
        if (*rest_of_line(l) == '\0' || at_mark(l, "--")) {
            if (next_line(l))
                continue;
            if (l->depth == 0)
                return false;
            l->depth--;
        } else if (at_mark(l, "/*")) {
            skip_block_comment(l);
        } else if (isspace((unsigned char)*rest_of_line(l))) {
            file_of(l)->at++;
        } else {
            return true;
        }
    }
    return false;
}

/* Any parameter that is still in the line has no value. One in a comment needs none. */
static void refuse_parameter(struct lexer *l)
{
    const struct span name = parameter_at(rest_of_line(l));

    if (name.size == 0 || at_pasted(l) || l->failed)
        return;
    lexer_fail(l, here(l), "", "the parameter %.*s has no value", SPAN_ARGS(name));
    error_hint(l->err, "Give it on the command line, as %.*s=value.", SPAN_ARGS(name));
}

static void take_byte(struct lexer *l)
{
    refuse_parameter(l);
    buffer_add_byte(&l->text, (uint8_t)*rest_of_line(l));
    file_of(l)->at++;
}

static void take_escape(struct lexer *l)
{
    const char *const text = rest_of_line(l);
    uint64_t byte = 0;

    if (text[1] != 'x' || strnlen(text, 4) < 4 ||
        !text_to_number(span_of(text + 2, 2), 16, &byte) || byte == 0) {
        lexer_fail(l, here(l), "Write \\x and two hex digits, from 01 to FF.",
                   "invalid escape in an E'...' literal");
        return;
    }
    buffer_add_byte(&l->text, (uint8_t)byte);
    file_of(l)->at += 4;
}

static void read_string(struct lexer *l, bool has_escapes)
{
    const struct where start = here(l);
    const char quote = *rest_of_line(l);
    const bool pasted = at_pasted(l);

    for (file_of(l)->at++; !l->failed;) {
        const char *const text = rest_of_line(l);
        const bool is_syntax = at_pasted(l) == pasted;

        if (text[0] == '\0') {
            lexer_fail(l, start, "Close it on the same line. A quote inside it is written twice.",
                       "this literal has no closing quote");
        } else if (is_syntax && text[0] == quote) {
            file_of(l)->at++;
            if (text[1] != quote || at_pasted(l) != pasted)
                return;
            take_byte(l);
        } else if (is_syntax && has_escapes && text[0] == '\\') {
            take_escape(l);
        } else {
            take_byte(l);
        }
    }
}

static void read_inline(struct lexer *l)
{
    const struct where start = here(l);

    for (file_of(l)->at += 2; !l->failed && !at_mark(l, "+/");)
        if (*rest_of_line(l) != '\0')
            take_byte(l);
        else if (next_line(l))
            buffer_add_byte(&l->text, '\n');
        else
            lexer_fail(l, start, "End it with +/.", "this inline description never ends");
    if (!l->failed)
        file_of(l)->at += 2;
}

static bool at_end_of_location(struct lexer *l)
{
    const char *const text = rest_of_line(l);

    if (at_pasted(l))
        return false;
    if (text[0] == ',')
        return text[1] == '\0' || isspace((unsigned char)text[1]);
    return text[0] == '\0' || text[0] == ';' || isspace((unsigned char)text[0]);
}

static void read_symbol(struct lexer *l)
{
    static const char *const pairs[] = {"<>", "!=", "<=", ">="};

    if (strchr(";,(){}=<>!+*/", *rest_of_line(l)) == NULL) {
        refuse_parameter(l);
        lexer_fail(l, here(l),
                   *rest_of_line(l) == '%'
                       ? "Write a parameter as %(NAME); %00 to %99 are not read."
                       : "Literals take plain quotes, and comments start --.",
                   "unexpected character X'%02X'", (unsigned char)*rest_of_line(l));
    }
    for (size_t i = 0; i < COUNT_OF(pairs) && l->text.size == 0; i++)
        if (text_starts_with(rest_of_line(l), pairs[i]))
            take_byte(l);
    take_byte(l);
}

static enum token_kind read_token(struct lexer *l, bool is_location)
{
    const char *const text = rest_of_line(l);
    const int prefix = text[1] == '\'' ? toupper((unsigned char)text[0]) : 0;

    if (text[0] == '\'' || text[0] == '"' || prefix == 'E' || prefix == 'X') {
        file_of(l)->at += prefix == 'E' || prefix == 'X';
        read_string(l, prefix == 'E');
        return prefix == 'X' ? TOKEN_HEX : TOKEN_STRING;
    }
    if (at_mark(l, "/+")) {
        read_inline(l);
        return TOKEN_INLINE;
    }
    if (is_location && !at_end_of_location(l)) {
        while (!at_end_of_location(l))
            take_byte(l);
        return TOKEN_STRING;
    }
    if (!is_name_byte(text[0]) && !(text[0] == '.' && isdigit((unsigned char)text[1]))) {
        read_symbol(l);
        return TOKEN_SYMBOL;
    }
    while ((is_name_byte(*rest_of_line(l)) || *rest_of_line(l) == '.') && !at_mark(l, "--"))
        take_byte(l);
    return TOKEN_WORD;
}

static bool is_utf8(struct span text)
{
    UChar32 character = 0;

    for (int32_t at = 0; at < (int32_t)text.size && character >= 0;)
        U8_NEXT(text.data, at, (int32_t)text.size, character);
    return character >= 0;
}

static void scan(struct lexer *l, bool is_location)
{
    const bool found = find_token(l);

    l->token = (struct token){TOKEN_END, "", here(l)};
    if (!found)
        return;
    l->text.size = 0;

    const enum token_kind kind = read_token(l, is_location);
    if (kind == TOKEN_STRING && !is_location && !is_utf8(buffer_span(&l->text)))
        lexer_fail(l, l->token.where, "Save the script as UTF-8.",
                   "this literal is not valid UTF-8");
    if (l->failed)
        return;
    l->token.kind = kind;
    l->token.text = arena_copy(&l->bundle->arena, buffer_span(&l->text));
}

static void include(struct lexer *l)
{
    struct source source;

    scan(l, true);
    if (l->token.kind != TOKEN_STRING)
        lexer_fail(l, l->token.where, "Name a file, or DD:name(member).", "#INCLUDE names nothing");
    if (l->depth == INCLUDE_DEPTH_MAX)
        lexer_fail(l, l->token.where, "Check whether a file includes itself.",
                   "#INCLUDE is nested more than %d deep", INCLUDE_DEPTH_MAX);
    if (l->failed || !lexer_load(l, l->token, &source))
        return;

    const size_t blanks = strspn(rest_of_line(l), " \t");
    if (rest_of_line(l)[blanks] == ';')
        file_of(l)->at += blanks + 1;
    l->bytes_read += INCLUDE_COST_BYTES;
    l->depth++;
    open_file(l, &source);
}

void lexer_next(struct lexer *l)
{
    for (scan(l, false); l->token.kind == TOKEN_WORD && strcasecmp(l->token.text, "#INCLUDE") == 0;
         scan(l, false))
        include(l);
}

void lexer_next_location(struct lexer *l)
{
    scan(l, true);
}

void lexer_start(struct lexer *l, const struct source *source)
{
    open_file(l, source);
    lexer_next(l);
}

void lexer_free(struct lexer *l)
{
    for (size_t i = 0; i < COUNT_OF(l->files); i++) {
        buffer_free(&l->files[i].line);
        free(l->files[i].columns.items);
    }
    buffer_free(&l->text);
}
