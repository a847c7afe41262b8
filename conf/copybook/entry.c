#include "conf/copybook/entry.h"

#include <ctype.h>

#define FIGURATIVE_CONSTANTS                                                                       \
    "ZERO ZEROS ZEROES SPACE SPACES HIGH-VALUE HIGH-VALUES LOW-VALUE LOW-VALUES QUOTE QUOTES "     \
    "NULL NULLS"
#define OCCURS_HINT "Write OCCURS 5, or OCCURS 0 TO 5 DEPENDING ON a field before the table."

struct parser {
    struct token_cursor *c;
    struct arena *arena;
    struct entry *entry;
};

static bool at_name(const struct token_cursor *c)
{
    const struct token *const t = tokens_peek(c);

    return t->kind == TOKEN_WORD && word_is_name(t->text);
}

static bool parse_name(const struct parser *p, const char **name)
{
    const struct token *const t = tokens_peek(p->c);

    if (!at_name(p->c))
        return tokens_expected(p->c, "a name", "A name has letters, digits and hyphens.");
    if (t->text.size > ENTRY_NAME_BYTES_MAX)
        return error_set(p->c->err, ERROR_INPUT, token_where(t), "Shorten it.",
                         "this name is longer than the limit of %d bytes", ENTRY_NAME_BYTES_MAX);
    *name = arena_copy(p->arena, tokens_take(p->c)->text);
    return true;
}

static bool parse_reference(const struct parser *p, struct reference *r)
{
    r->where = token_where(tokens_peek(p->c));
    if (!parse_name(p, &r->dotted_name))
        return false;
    for (size_t depth = 0; depth < LAYOUT_DEPTH_MAX && tokens_accept(p->c, "OF IN"); depth++) {
        const char *group;

        if (!parse_name(p, &group))
            return false;
        r->dotted_name = arena_printf(p->arena, "%s.%s", group, r->dotted_name);
    }
    return true;
}

static bool parse_picture(const struct parser *p)
{
    tokens_take(p->c);
    tokens_accept(p->c, "IS");

    const struct token *const t = tokens_peek(p->c);
    if (!tokens_accept_kind(p->c, TOKEN_WORD))
        return tokens_expected(p->c, "a picture", "Write one such as PIC X(10) or PIC S9(5)V99.");
    return picture_parse(t->text, token_where(t), &p->entry->picture, p->c->err);
}

static bool refuse_unsupported(const struct parser *p)
{
    const struct token *const t = tokens_peek(p->c);

    return error_set(p->c->err, ERROR_INPUT, token_where(t),
                     "Describe the bytes that it takes as PIC X(n).", "%.*s is not supported",
                     SPAN_ARGS(t->text));
}

static bool parse_usage(const struct parser *p)
{
    if (tokens_accept(p->c, "USAGE GROUP-USAGE"))
        tokens_accept(p->c, "IS");

    const struct keyword *const keyword = word_keyword(tokens_peek(p->c)->text);
    if (keyword->clause == CLAUSE_UNSUPPORTED)
        return refuse_unsupported(p);
    if (keyword->usage == USAGE_UNSTATED)
        return tokens_expected(p->c, "a usage", "Write one such as DISPLAY, COMP or COMP-3.");
    tokens_take(p->c);
    tokens_accept(p->c, "NATIVE");
    p->entry->stated.usage = keyword->usage;
    return true;
}

static bool parse_sign(const struct parser *p)
{
    if (tokens_accept(p->c, "SIGN"))
        tokens_accept(p->c, "IS");

    const bool leads = tokens_accept(p->c, "LEADING");
    if (!leads && !tokens_accept(p->c, "TRAILING"))
        return tokens_expected(p->c, "LEADING or TRAILING", "Say at which end the sign is.");
    if (tokens_accept(p->c, "SEPARATE")) {
        tokens_accept(p->c, "CHARACTER");
        p->entry->stated.sign = leads ? SIGN_LEADING_SEPARATE : SIGN_TRAILING_SEPARATE;
    } else {
        p->entry->stated.sign = leads ? SIGN_LEADING : SIGN_TRAILING;
    }
    return true;
}

static bool parse_count(const struct parser *p, uint32_t *count)
{
    const struct token *const t = tokens_peek(p->c);
    uint64_t number;

    if (!text_to_number(t->text, 10, &number))
        return tokens_expected(p->c, "a number of occurrences", OCCURS_HINT);
    if (number > LAYOUT_BYTES_MAX)
        return error_set(p->c->err, ERROR_INPUT, token_where(t), "Check the number.",
                         "%s cannot fit the limit of %s for a record",
                         text_count(number, "occurrence").text, text_size(LAYOUT_BYTES_MAX).text);
    tokens_take(p->c);
    *count = (uint32_t)number;
    return true;
}

static bool at_table_phrase(const struct token_cursor *c)
{
    return word_is_one_of(tokens_peek(c)->text, "ASCENDING DESCENDING INDEXED DEPENDING");
}

/* Keys and indexes take no room in the record. */
static bool parse_table_phrases(const struct parser *p)
{
    while (at_table_phrase(p->c)) {
        if (tokens_accept(p->c, "DEPENDING")) {
            tokens_accept(p->c, "ON");
            if (!parse_reference(p, &p->entry->depending_on))
                return false;
            continue;
        }
        tokens_take(p->c);
        tokens_accept(p->c, "KEY BY");
        tokens_accept(p->c, "IS");
        do {
            if (!parse_reference(p, &(struct reference){0}))
                return false;
        } while (at_name(p->c) && !at_table_phrase(p->c));
    }
    return true;
}

static bool parse_occurs(const struct parser *p)
{
    const struct where at = token_where(tokens_take(p->c));
    struct entry *const e = p->entry;

    e->is_table = true;
    if (!parse_count(p, &e->occurs_min))
        return false;
    e->occurs_max = e->occurs_min;

    const bool has_range = tokens_accept(p->c, "TO");
    if (has_range && !parse_count(p, &e->occurs_max))
        return false;
    tokens_accept(p->c, "TIMES");
    if (!parse_table_phrases(p))
        return false;
    if (e->occurs_max == 0 || e->occurs_min > e->occurs_max)
        return error_set(p->c->err, ERROR_INPUT, at, OCCURS_HINT,
                         "a table cannot have from %u to %u occurrences", e->occurs_min,
                         e->occurs_max);
    if (e->depending_on.dotted_name == NULL)
        return !has_range || error_set(p->c->err, ERROR_INPUT, at, OCCURS_HINT,
                                       "OCCURS has a range, but no DEPENDING ON");
    /* The compiler assumes 1 but does not enforce it, and programs do store empty tables. */
    if (!has_range)
        e->occurs_min = 0;
    return true;
}

static bool is_number(struct span word)
{
    bool has_digit = false;

    for (size_t i = 0; i < word.size; i++) {
        has_digit |= isdigit(word.data[i]) != 0;
        if (!isdigit(word.data[i]) && strchr("+-.,Ee", word.data[i]) == NULL)
            return false;
    }
    return has_digit;
}

/* No value has a bearing on the layout. They are parsed so that a lost period cannot make the
 * next entry pass for one. */
static bool parse_literal(const struct parser *p)
{
    tokens_accept(p->c, "ALL");
    if (tokens_accept(p->c, FIGURATIVE_CONSTANTS) ||
        (is_number(tokens_peek(p->c)->text) && tokens_accept_kind(p->c, TOKEN_WORD)))
        return true;
    do {
        tokens_accept(p->c, "X Z G N NX U UX");
        if (!tokens_accept_kind(p->c, TOKEN_LITERAL))
            return tokens_expected(p->c, "a value",
                                   "Put text in plain quotes, and end each entry with a period.");
        while (tokens_peek(p->c)->touches && tokens_accept_kind(p->c, TOKEN_LITERAL))
            continue;
    } while (tokens_accept(p->c, "&"));
    return true;
}

static bool parse_value(const struct parser *p)
{
    tokens_take(p->c);
    tokens_accept(p->c, "IS ARE");
    if (!parse_literal(p))
        return false;
    while (p->entry->level == LEVEL_CONDITION && tokens_peek(p->c)->kind != TOKEN_PERIOD) {
        while (tokens_accept(p->c, "THRU THROUGH WHEN SET TO FALSE IS"))
            continue;
        if (!parse_literal(p))
            return false;
    }
    return true;
}

static bool parse_blank(const struct parser *p)
{
    tokens_take(p->c);
    tokens_accept(p->c, "WHEN");
    p->entry->blank_when_zero = true;
    return tokens_accept(p->c, "ZERO ZEROS ZEROES") ||
           tokens_expected(p->c, "ZERO", "Write BLANK WHEN ZERO.");
}

static bool parse_renames(const struct parser *p)
{
    tokens_take(p->c);
    return parse_reference(p, &p->entry->renames) &&
           (!tokens_accept(p->c, "THRU THROUGH") || parse_reference(p, &p->entry->renames_through));
}

static bool refuse_word(const struct parser *p)
{
    const struct token *const t = tokens_peek(p->c);
    const char *const nearest = word_nearest_keyword(arena_copy(p->arena, t->text));

    tokens_fill_expected(p->c, "a clause or a period",
                         "Check the entry, and that sequence numbers stand in columns 1 to 6 or "
                         "73 to 80; tabs can shift them.");
    if (t->kind == TOKEN_END)
        error_hint(p->c->err, "End the last entry with a period, if the file is not cut short.");
    else if (word_level(t->text) != 0)
        error_hint(p->c->err, "End the entry on line %u with a period.", p->entry->where.line);
    else if (nearest != NULL && t->kind == TOKEN_WORD)
        error_hint(p->c->err, "Did you mean %s?", nearest);
    return false;
}

static bool parse_clause(const struct parser *p, enum clause clause)
{
    switch (clause) {
    case CLAUSE_BLANK:
        return parse_blank(p);
    case CLAUSE_OCCURS:
        return parse_occurs(p);
    case CLAUSE_PICTURE:
        return parse_picture(p);
    case CLAUSE_REDEFINES:
        tokens_take(p->c);
        return parse_reference(p, &p->entry->redefines);
    case CLAUSE_RENAMES:
        return parse_renames(p);
    case CLAUSE_SIGN:
        return parse_sign(p);
    case CLAUSE_USAGE:
        return parse_usage(p);
    case CLAUSE_VALUE:
        return parse_value(p);
    case CLAUSE_SYNCHRONIZED:
    case CLAUSE_JUSTIFIED:
    case CLAUSE_INERT:
        p->entry->stated.is_synchronized |= clause == CLAUSE_SYNCHRONIZED;
        tokens_take(p->c);
        tokens_accept(p->c, "LEFT RIGHT");
        return true;
    case CLAUSE_UNSUPPORTED:
        return refuse_unsupported(p);
    case CLAUSE_NONE:
        break;
    }
    return refuse_word(p);
}

static bool suits_level(enum clause clause, unsigned level)
{
    if (level == LEVEL_CONDITION)
        return clause == CLAUSE_VALUE;
    if (clause == CLAUSE_OCCURS && (level == LEVEL_RECORD || level == LEVEL_INDEPENDENT))
        return false;
    return (clause == CLAUSE_RENAMES) == (level == LEVEL_RENAMES);
}

static bool parse_clauses(const struct parser *p)
{
    bool seen[CLAUSE_UNSUPPORTED + 1] = {false};

    while (!tokens_accept_kind(p->c, TOKEN_PERIOD)) {
        tokens_accept(p->c, "IS");

        const struct token *const t = tokens_peek(p->c);
        const enum clause clause = word_keyword(t->text)->clause;
        if (clause != CLAUSE_NONE && !suits_level(clause, p->entry->level))
            return error_set(p->c->err, ERROR_INPUT, token_where(t), "Check the level number.",
                             "an item of level %02u cannot have %.*s", p->entry->level,
                             SPAN_ARGS(t->text));
        if (seen[clause] && clause != CLAUSE_INERT)
            return error_set(p->c->err, ERROR_INPUT, token_where(t), "Remove one of the two.",
                             "%.*s repeats or contradicts an earlier clause of the entry",
                             SPAN_ARGS(t->text));
        seen[clause] = true;
        if (!parse_clause(p, clause))
            return false;
    }
    return true;
}

bool entry_parse(struct token_cursor *c, struct arena *arena, struct entry *entry)
{
    const struct parser p = {c, arena, entry};

    *entry = (struct entry){.level = word_level(tokens_peek(c)->text),
                            .where = token_where(tokens_peek(c))};
    if (entry->level == 0)
        return tokens_expected(c, "a level number (01 to 49, 66, 77 or 88)",
                               "Mark a title or a note with * in column 7. Sequence numbers "
                               "belong in columns 1 to 6 or 73 to 80; tabs can shift them.");
    tokens_take(c);
    return (!at_name(c) || parse_name(&p, &entry->name)) && parse_clauses(&p);
}
