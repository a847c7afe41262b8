#include "conf/copybook/lines.h"

#include "conf/copybook/words.h"

#include <ctype.h>
#include <unicode/utf8.h>

#define INDICATOR_COLUMN 7
#define LAST_CODE_COLUMN 72
#define CARD_COLUMNS 80
#define TAB_COLUMNS 8
#define NO_BREAK_SPACE "\xC2\xA0"

/* A line with its tabs expanded, and the offsets of its areas. */
struct card {
    struct span text; /* Without trailing blanks. */
    size_t indicator; /* Column 7. */
    size_t tail;      /* Column 73. */
    bool fits;        /* It has no more than 80 columns. */
    bool had_tabs;
};

struct reader {
    const struct source *source;
    bool quiet;
    struct error *err;
    bool is_free;         /* Entries begin before column 7. */
    bool has_identifiers; /* Columns 73 to 80 hold sequence numbers or the like. */
    bool has_code;
    bool in_entry;      /* The code so far does not end in a period. */
    bool wants_picture; /* It ends in PIC. */
    uint32_t line;
    struct card card;
};

/* What stands outside the literals of some code. */
struct outline {
    size_t end;  /* Before any trailing blanks and *> comment. */
    size_t stop; /* After the last period that ends an entry, or 0. */
    bool has_comment;
    bool in_literal; /* At the end. */
};

static struct span trimmed(struct span s)
{
    while (s.size > 0 && s.data[s.size - 1] == ' ')
        s.size--;
    while (s.size > 0 && s.data[0] == ' ')
        s = span_from(s, 1);
    return s;
}

static uint8_t byte_at(struct span s, size_t offset)
{
    return offset < s.size ? s.data[offset] : ' ';
}

static struct span first_word(struct span s)
{
    return word_take(&s);
}

static struct span without_period(struct span word)
{
    return span_slice(word, 0, word.size - (word.size > 0 && word.data[word.size - 1] == '.'));
}

static enum clause clause_of(struct span word)
{
    return word_keyword(without_period(word))->clause;
}

static size_t count_words(struct span s)
{
    size_t count = 0;

    while (word_take(&s).size > 0)
        count++;
    return count;
}

static bool starts_entry(struct span s)
{
    const struct span first = word_take(&s);
    const struct span second = without_period(word_take(&s));

    if (word_is_one_of(first, "COPY REPLACE"))
        return second.size > 0;
    return word_level(first) != 0 &&
           (word_is_name(second) || clause_of(second) != CLAUSE_NONE || byte_at(second, 0) == '(');
}

static bool comment_starts_at(struct span s, size_t offset)
{
    return byte_at(s, offset) == '*' && byte_at(s, offset + 1) == '>';
}

static struct outline outline_of(struct span s)
{
    struct outline o = {0};
    uint8_t quote = 0;

    for (size_t i = 0; i < s.size && !o.has_comment; i++) {
        const uint8_t c = s.data[i];

        if (quote != 0)
            quote = c == quote ? 0 : quote;
        else if (c == '\'' || c == '"')
            quote = c;
        else if (comment_starts_at(s, i))
            o.has_comment = true;
        else if (c == '.' && (byte_at(s, i + 1) == ' ' || comment_starts_at(s, i + 1)))
            o.stop = i + 1;
        if (c != ' ' && !o.has_comment)
            o.end = i + 1;
    }
    o.in_literal = quote != 0;
    return o;
}

/* Form feeds come from listings, and no-break spaces from web pages. */
static struct source_line with_plain_blanks(const struct source_line *line, struct arena *scratch)
{
    struct buffer plain = {0};
    size_t columns = 0;

    if (strpbrk(line->text, "\t\f\xC2") == NULL)
        return *line;
    for (const char *c = line->text; *c != '\0'; c++) {
        const bool is_no_break = strncmp(c, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0;
        const size_t blanks = *c == '\t' ? TAB_COLUMNS - columns % TAB_COLUMNS : is_no_break;

        if (blanks > 0)
            memset(buffer_extend(&plain, blanks), ' ', blanks);
        else if (*c != '\f')
            buffer_add_byte(&plain, (uint8_t)*c);
        columns += blanks > 0 ? blanks : *c != '\f' && !U8_IS_TRAIL(*c);
        c += is_no_break;
    }

    const struct source_line result = {arena_copy(scratch, buffer_span(&plain)), plain.size};
    buffer_free(&plain);
    return result;
}

static struct card card_of(const struct source_line *written, struct arena *scratch)
{
    struct source_line line = with_plain_blanks(written, scratch);

    while (line.size > 0 && line.text[line.size - 1] == ' ')
        line.size--;
    return (struct card){
        .text = span_of(line.text, line.size),
        .indicator = source_column_offset(&line, INDICATOR_COLUMN),
        .tail = source_column_offset(&line, LAST_CODE_COLUMN + 1),
        .fits = source_column_offset(&line, CARD_COLUMNS + 1) == line.size,
        .had_tabs = strchr(written->text, '\t') != NULL,
    };
}

static struct span sequence_area(const struct card *c)
{
    return trimmed(span_slice(c->text, 0, c->indicator));
}

static struct span after_indicator(const struct card *c)
{
    return span_from(c->text, MIN(c->indicator + 1, c->text.size));
}

static bool is_comment_mark(uint8_t c)
{
    return c == '*' || c == '/';
}

/* Text after an entry's period, in columns 73 to 80, can only be there to identify the line. */
static bool shows_identifier(const struct card *c)
{
    const struct outline head = outline_of(span_slice(c->text, 0, c->tail));

    return c->fits && c->tail < c->text.size && head.stop > 0 && head.stop == head.end &&
           head.stop < c->tail && !head.has_comment && !starts_entry(span_from(c->text, c->tail));
}

/* A number before column 7 is a level or a sequence number; the line's next word tells which. */
static void survey(struct reader *r, struct arena *scratch)
{
    size_t free_count = 0;
    size_t numbered_count = 0;

    for (size_t i = 0; i < r->source->line_count; i++) {
        const struct card c = card_of(&r->source->lines[i], scratch);
        const uint8_t indicator = byte_at(c.text, c.indicator);

        if (is_comment_mark(indicator) || is_comment_mark(byte_at(trimmed(c.text), 0)))
            continue;
        r->has_identifiers |= shows_identifier(&c);
        if (sequence_area(&c).size == 0)
            continue;
        if (indicator == ' ' && starts_entry(after_indicator(&c)))
            numbered_count++;
        else if (starts_entry(c.text))
            free_count++;
    }
    r->is_free = free_count > numbered_count;
}

static struct where place_of(const struct reader *r, struct span part)
{
    uint32_t column = 1;

    for (const uint8_t *c = r->card.text.data; c < part.data; c++)
        column += !U8_IS_TRAIL(*c);
    return where_line(r->source->path, r->line, column);
}

static bool has_sequence_area(const struct reader *r)
{
    const struct card *const c = &r->card;
    const uint8_t indicator = byte_at(c->text, c->indicator);

    if (strspn((const char *)c->text.data, "0123456789") >= INDICATOR_COLUMN - 1)
        return true;
    if (byte_at(sequence_area(c), 0) == '*')
        return false;
    if (!r->in_entry && indicator == ' ' && starts_entry(after_indicator(c)))
        return true;
    if (!r->in_entry && !is_comment_mark(indicator) && starts_entry(c->text))
        return false;
    return !r->is_free && strchr(" */-Dd", indicator) != NULL;
}

/* The compiler ignores columns 1 to 6, but whoever typed a `*` or a clause there may not know. */
static bool check_sequence_area(const struct reader *r)
{
    const struct span area = sequence_area(&r->card);
    const struct span rest = after_indicator(&r->card);

    if (r->is_free || area.size == 0)
        return true;
    if (area.data[0] == '*' && byte_at(area, 1) != '>' &&
        byte_at(r->card.text, r->card.indicator) == ' ' &&
        (starts_entry(rest) || (r->in_entry && clause_of(first_word(rest)) != CLAUSE_NONE)))
        return error_set(r->err, ERROR_INPUT, place_of(r, area),
                         "Move the * to column 7 if the line is a comment; otherwise remove it.",
                         "a * before column 7 makes no comment for the compiler, but looks as if "
                         "it were meant to");
    if (r->in_entry && has_sequence_area(r) && clause_of(first_word(area)) != CLAUSE_NONE)
        return error_set(r->err, ERROR_INPUT, place_of(r, area),
                         "Move it to column 12 if it belongs to the entry; otherwise remove it.",
                         "%.*s stands in the sequence area, columns 1 to 6, which the compiler "
                         "ignores",
                         SPAN_ARGS(first_word(area)));
    return true;
}

/* The line from its first character of code; empty if it is a comment. Marks are taken in any
 * column, since tabs and editors shift them, and no code starts with one but a picture. */
static struct span cut_left_margin(const struct reader *r, bool *continues)
{
    const struct card *const c = &r->card;
    const struct span code = trimmed(span_from(c->text, has_sequence_area(r) ? c->indicator : 0));
    const bool is_indicator = code.data == c->text.data + c->indicator && !r->is_free;
    const uint8_t mark = byte_at(code, 0);
    const bool stands_alone = byte_at(code, 1) == ' ';

    if (is_comment_mark(mark) && (is_indicator || stands_alone || !r->wants_picture))
        return span_from(code, code.size);
    if (toupper(mark) == 'D' && is_indicator &&
        (stands_alone || starts_entry(span_from(code, 1)))) /* A debugging line. */
        return span_from(code, code.size);
    *continues = mark == '-' && (is_indicator || strchr(" '\"", byte_at(code, 1)) != NULL);
    return *continues ? trimmed(span_from(code, 1)) : code;
}

static bool has_clause(struct span s)
{
    for (struct span word; (word = word_take(&s)).size > 0;)
        if (clause_of(word) != CLAUSE_NONE)
            return true;
    return false;
}

/* Whether text past column 72, with no period, can be nothing but the line's identifier. */
static bool is_identifier(const struct reader *r, struct span head, struct span tail)
{
    if (!r->card.fits || has_clause(tail))
        return false;
    return r->has_identifiers || (!r->is_free && byte_at(head, head.size - 1) == ' ' &&
                                  count_words(tail) == 1 && word_level(trimmed(head)) == 0);
}

static struct span before_right_margin(const struct reader *r, struct span code)
{
    const size_t start = (size_t)(code.data - r->card.text.data);

    return span_slice(code, 0, start < r->card.tail ? r->card.tail - start : 0);
}

static bool cut_right_margin(const struct reader *r, struct span *code)
{
    const struct span head = before_right_margin(r, *code);
    const struct outline inside = outline_of(head);
    const struct outline whole = outline_of(*code);

    code->size = whole.end;
    if (whole.end <= head.size)
        return true;

    const struct span tail = span_from(*code, head.size);
    const bool tail_has_period = whole.stop > head.size;
    const bool splits_word = inside.end == head.size && head.size > 0 && tail.data[0] != ' ';
    const bool ends_inside = inside.end == 0 ? !r->in_entry : inside.stop == inside.end;
    const bool is_complete = ends_inside && !(splits_word && tail_has_period);

    if ((inside.in_literal && whole.in_literal) || (is_complete && !starts_entry(tail)) ||
        (!tail_has_period && is_identifier(r, head, tail)))
        code->size = inside.end;
    else if (tail_has_period && (!is_complete || r->is_free))
        code->size = count_words(span_from(*code, whole.stop)) > 1 ? whole.end : whole.stop;
    else if (!r->is_free)
        return error_set(r->err, ERROR_INPUT, place_of(r, trimmed(tail)),
                         r->card.had_tabs ? "Replace the line's tabs, which count up to 8 columns "
                                            "each, so that its code ends by column 72."
                                          : "Move it to a line of its own if it belongs to the "
                                            "layout; otherwise remove it.",
                         "text past column 72, which the compiler ignores, looks like code: %.*s",
                         (int)MIN(trimmed(tail).size, CARD_COLUMNS), trimmed(tail).data);
    return true;
}

/* Lines that steer the listing, name the source's form or head a part of a program. */
static bool is_directive(struct span code)
{
    const struct span first = word_take(&code);
    const struct span second = word_take(&code);

    if (second.size == 0 || word_is(second, "."))
        return word_is_one_of(without_period(first), "EJECT SKIP1 SKIP2 SKIP3");
    return word_is(first, ">>SOURCE") || (word_is(first, ">>") && word_is(second, "SOURCE")) ||
           (word_is(first, "TITLE") && strchr("'\"", second.data[0]) != NULL) ||
           (word_is_one_of(first, "DATA FILE WORKING-STORAGE LOCAL-STORAGE LINKAGE") &&
            word_is_one_of(second, "DIVISION. SECTION."));
}

/* Prose above the first entry, as opposed to an entry whose level number is damaged. */
static bool is_title(const struct reader *r, struct span code)
{
    if (r->has_code || r->in_entry)
        return false;

    const struct span head = trimmed(before_right_margin(r, code));
    if (head.size == 0 || starts_entry(head) || is_directive(head) || word_level(head) != 0 ||
        word_is_one_of(head, "COPY REPLACE") || head.data[0] == '>' ||
        (head.data[head.size - 1] == '.' && count_words(head) <= 3))
        return false;
    for (struct span word; (word = word_take(&code)).size > 0;)
        if (word_is_one_of(word, "PIC PICTURE OCCURS REDEFINES USAGE ++INCLUDE INC -INC"))
            return false;
    return true;
}

static void note_ending(struct reader *r, struct span code)
{
    r->has_code = true;
    r->in_entry = outline_of(code).stop < code.size;
    for (struct span word; (word = word_take(&code)).size > 0;)
        r->wants_picture =
            word_is_one_of(word, "PIC PICTURE") || (r->wants_picture && word_is(word, "IS"));
}

/* When a doubled quote is split over two lines, the second starts with one more to reopen it. */
static struct span without_reopening_quote(struct span code, const code_line_list *lines)
{
    const uint8_t quote = byte_at(code, 0);

    if (lines->count == 0 || (quote != '\'' && quote != '"') || byte_at(code, 1) != quote ||
        outline_of(lines->items[lines->count - 1].text).in_literal)
        return code;
    return span_from(code, 1);
}

static bool read_card(struct reader *r, code_line_list *lines)
{
    bool continues = false;
    struct span code = cut_left_margin(r, &continues);

    if (!check_sequence_area(r))
        return false;
    if (continues)
        code = without_reopening_quote(code, lines);
    if (is_title(r, code)) {
        if (!r->quiet)
            report_warning(where_line(r->source->path, r->line, 1),
                           "this line is no COBOL entry, and is skipped as a title");
        return true;
    }
    if (!cut_right_margin(r, &code))
        return false;
    if (code.size == 0 || is_directive(code))
        return true;
    *LIST_ADD(lines) = (struct code_line){code, place_of(r, code), continues};
    note_ending(r, code);
    return true;
}

bool lines_read(const struct source *source, bool in_entry, bool quiet, struct arena *scratch,
                code_line_list *lines, struct error *err)
{
    struct reader r = {.source = source, .quiet = quiet, .err = err, .in_entry = in_entry};

    survey(&r, scratch);
    for (size_t i = 0; i < source->line_count; i++) {
        r.line = source->first_line + (uint32_t)i;
        r.card = card_of(&source->lines[i], scratch);
        if (!read_card(&r, lines))
            return false;
    }
    return true;
}
