#include "conf/script/parser.h"

#include "base/suggest.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#define RELATIONAL_HINT "Weir writes files and Kafka topics, not tables: take it out."
#define MAPPING_HINT "Weir delivers whole records: use REPLICATE, with DROP for unwanted fields."
#define TYPE_HINT "Give the field the picture that it should have in the copybook."
/* Those that start an optional clause: mistyped, one is met where the command should end. */
#define CLAUSE_WORDS "FOR IN KEY TOPIC SUBJECT FORMAT WITH WITHOUT DESCRIBED ACCEPT EXCEPTION"

bool parser_same_name(const char *a, const char *b)
{
    return a != NULL && b != NULL && strcasecmp(a, b) == 0;
}

bool parser_at(const struct parser *p, const char *keyword)
{
    const struct token *const t = &p->lexer.token;

    return (t->kind == TOKEN_WORD || t->kind == TOKEN_SYMBOL) && parser_same_name(t->text, keyword);
}

bool parser_accept(struct parser *p, const char *keyword)
{
    const bool found = parser_at(p, keyword);

    if (found)
        lexer_next(&p->lexer);
    return found;
}

void parser_unexpected(struct parser *p, const char *wanted)
{
    /* A literal is not shown: it may be a URL that holds a password. */
    static const char *const kinds[TOKEN_SYMBOL + 1] = {
        [TOKEN_END] = "the end of the script",
        [TOKEN_STRING] = "a literal",
        [TOKEN_HEX] = "a hex literal",
        [TOKEN_INLINE] = "an inline description",
    };
    const struct token t = p->lexer.token;

    if (parser_failed(p))
        return;
    parser_fail(p, t.where,
                strcmp(wanted, ";") == 0 ? "Every command ends with a semicolon."
                                         : "The manual's page on scripts gives the syntax.",
                "expected %s, but found %.60s", wanted,
                kinds[t.kind] != NULL ? kinds[t.kind] : t.text);
    if (t.kind == TOKEN_WORD && isupper((unsigned char)wanted[0]))
        suggest_among(p->lexer.err, t.text, wanted);
    else if (t.kind == TOKEN_WORD && strcmp(wanted, ";") == 0 && t.where.column > 1)
        suggest_among(p->lexer.err, t.text, CLAUSE_WORDS);
}

void parser_expect(struct parser *p, const char *keywords)
{
    while (*keywords != '\0') {
        const size_t size = strcspn(keywords, " ");
        struct phrase keyword = {0};

        memcpy(keyword.text, keywords, size);
        if (!parser_accept(p, keyword.text))
            parser_unexpected(p, keyword.text);
        keywords += size + (keywords[size] == ' ');
    }
}

struct token parser_word(struct parser *p, const char *wanted)
{
    const struct token t = p->lexer.token;

    if ((t.kind != TOKEN_WORD && t.kind != TOKEN_STRING) || t.text[0] == '\0')
        parser_unexpected(p, wanted);
    lexer_next(&p->lexer);
    return t;
}

struct token parser_past_plus(struct parser *p)
{
    if (parser_accept(p, "+") &&
        (p->lexer.token.kind != TOKEN_WORD || p->lexer.token.text[0] == '-' ||
         !value_is_number(span_of_text(p->lexer.token.text))))
        parser_unexpected(p, "a number");
    return p->lexer.token;
}

struct token parser_location(struct parser *p, const char *wanted)
{
    lexer_next_location(&p->lexer);
    return parser_word(p, wanted);
}

uint64_t parser_number(struct parser *p, const char *wanted, uint64_t min, uint64_t max)
{
    const struct token t = parser_word(p, wanted);
    uint64_t number;

    if (text_to_number(span_of_text(t.text), 10, &number) && number >= min && number <= max)
        return number;
    parser_fail(p, t.where, "Write a whole number in that range.",
                "%s must be from %" PRIu64 " to %" PRIu64 ", not %.60s", wanted, min, max, t.text);
    return min;
}

void parser_unknown(struct parser *p, struct where at, const char *kind, const struct nearest *n,
                    const char *hint)
{
    if (parser_failed(p))
        return;
    parser_fail(p, at, hint, "unknown %s %.60s", kind, n->word);
    suggest_nearest(p->lexer.err, n);
}

void parser_refuse_type(struct parser *p, struct token type, const char *choices, const char *hint,
                        const char *of_what)
{
    if (parser_failed(p))
        return;
    parser_fail(p, type.where, hint, "%s %.60s are not supported", of_what, type.text);
    suggest_among(p->lexer.err, type.text, choices);
}

void parser_refuse_unsupported(struct parser *p, struct token word)
{
    static const struct {
        const char *word;
        const char *hint;
    } unsupported[] = {
        {"RDBMS", RELATIONAL_HINT},
        {"COMMIT", RELATIONAL_HINT},
        {"CURSOR", RELATIONAL_HINT},
        {"LOOK", RELATIONAL_HINT},
        {"APPLY", MAPPING_HINT},
        {"AUTOMAP", MAPPING_HINT},
        {"INITIALIZE", MAPPING_HINT},
        {"MAPPINGS", "That is the Replicator's language; write an Apply engine script."},
        {"RETYPE", TYPE_HINT},
        {"EXTTYPE", TYPE_HINT},
        {"DATEFORMAT", "Dates are delivered as the copybook describes them: take it out."},
        {"LABEL", "Weir writes no XML: take it out."},
        {"CDCUID", "Weir's capture does not keep user ids: take it out."},
    };

    for (size_t i = 0; i < COUNT_OF(unsupported); i++)
        if (parser_same_name(word.text, unsupported[i].word))
            parser_fail(p, word.where, unsupported[i].hint, "%s is not supported",
                        unsupported[i].word);
}

bool parser_spend(struct parser *p, struct where at, uint64_t work)
{
    p->work += work;
    if (p->work > WORK_MAX)
        parser_fail(p, at, "Simplify it, or split it into several engines.",
                    "the script is too large, with its procedures written out for each segment");
    return !parser_failed(p);
}
