/* typos.c - warns of a literal that CDCOP, RECNAME, IMSSEG or IMSDBD never gives.
 *
 * Such a test would filter out changes without a word. It is no error, since scripts share
 * procedures that name each other's segments.
 */
#include "conf/script/syntax.h"

#define WARNINGS_MAX 10

void typos_note(struct parser *p, const struct node *comparison)
{
    const struct node *const call = comparison->left;
    const bool is_ordering = ((comparison->relations & RELATION_LESS) != 0) !=
                             ((comparison->relations & RELATION_GREATER) != 0);

    if (!is_ordering && call->kind == NODE_CALL && call->function->verb >= VERB_OPERATION &&
        call->function->verb <= VERB_DATABASE && comparison->right->kind == NODE_LITERAL &&
        comparison->right->token.kind == TOKEN_STRING)
        *LIST_ADD(&p->name_tests) = comparison;
}

static size_t value_count(const struct engine_conf *conf, enum verb verb)
{
    return verb == VERB_OPERATION ? COUNT_OF(conf->options.operation_names)
                                  : conf->description_count;
}

static const char *value_at(const struct engine_conf *conf, enum verb verb, size_t i)
{
    return verb == VERB_OPERATION ? conf->options.operation_names[i]
                                  : names_of_description(&conf->descriptions[i], verb) ?: "";
}

/* Comparisons ignore trailing blanks. */
static struct span trimmed(const char *text)
{
    struct span s = span_of_text(text);

    while (s.size > 0 && s.data[s.size - 1] == ' ')
        s.size--;
    return s;
}

static void warn(const struct engine_conf *conf, const struct node *test)
{
    const struct function *const f = test->left->function;
    const struct token literal = test->right->token;
    const char *const *const operations = conf->options.operation_names;
    struct nearest nearest = {.word = literal.text};

    for (size_t i = 0; i < value_count(conf, f->verb); i++)
        nearest_offer(&nearest, value_at(conf, f->verb, i));
    if (f->verb == VERB_OPERATION)
        report_warning(literal.where, "CDCOP is never '%s': it is '%s', '%s' or '%s'", literal.text,
                       operations[0], operations[1], operations[2]);
    else if (nearest.best != NULL)
        report_warning(literal.where, "%s is never '%s'; did you mean '%s'?", f->name, literal.text,
                       nearest.best);
    else
        report_warning(literal.where, "%s is never '%s'", f->name, literal.text);
}

void typos_warn(struct parser *p)
{
    unsigned room = p->lexer.bundle->quiet ? 0 : WARNINGS_MAX;

    for (enum verb verb = VERB_OPERATION; verb <= VERB_DATABASE; verb++) {
        struct map values = {0};

        for (size_t i = 0; i < value_count(p->conf, verb); i++)
            *map_slot(&values, trimmed(value_at(p->conf, verb, i))) = p;
        for (size_t i = 0; i < p->name_tests.count && room > 0; i++) {
            const struct node *const test = p->name_tests.items[i];

            if (test->left->function->verb == verb &&
                map_get(&values, trimmed(test->right->token.text)) == NULL) {
                warn(p->conf, test);
                room--;
            }
        }
        map_free(&values);
    }
}
