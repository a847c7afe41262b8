#include "conf/copybook/words.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* In the order of strcasecmp(), for bsearch(). */
static const struct keyword keywords[] = {
    {"BINARY", CLAUSE_USAGE, USAGE_BINARY},
    {"BLANK", CLAUSE_BLANK},
    {"COMP", CLAUSE_USAGE, USAGE_BINARY},
    {"COMP-0", CLAUSE_UNSUPPORTED},
    {"COMP-1", CLAUSE_USAGE, USAGE_SHORT_FLOAT},
    {"COMP-2", CLAUSE_USAGE, USAGE_LONG_FLOAT},
    {"COMP-3", CLAUSE_USAGE, USAGE_PACKED},
    {"COMP-4", CLAUSE_USAGE, USAGE_BINARY},
    {"COMP-5", CLAUSE_USAGE, USAGE_BINARY},
    {"COMP-6", CLAUSE_UNSUPPORTED},
    {"COMP-X", CLAUSE_UNSUPPORTED},
    {"COMPUTATIONAL", CLAUSE_USAGE, USAGE_BINARY},
    {"COMPUTATIONAL-1", CLAUSE_USAGE, USAGE_SHORT_FLOAT},
    {"COMPUTATIONAL-2", CLAUSE_USAGE, USAGE_LONG_FLOAT},
    {"COMPUTATIONAL-3", CLAUSE_USAGE, USAGE_PACKED},
    {"COMPUTATIONAL-4", CLAUSE_USAGE, USAGE_BINARY},
    {"COMPUTATIONAL-5", CLAUSE_USAGE, USAGE_BINARY},
    {"DISPLAY", CLAUSE_USAGE, USAGE_DISPLAY},
    {"DISPLAY-1", CLAUSE_USAGE, USAGE_DBCS},
    {"DYNAMIC", CLAUSE_UNSUPPORTED},
    {"EXTERNAL", CLAUSE_INERT},
    {"FUNCTION-POINTER", CLAUSE_USAGE, USAGE_ADDRESS},
    {"GLOBAL", CLAUSE_INERT},
    {"GROUP-USAGE", CLAUSE_USAGE},
    {"INDEX", CLAUSE_USAGE, USAGE_ADDRESS},
    {"JUST", CLAUSE_JUSTIFIED},
    {"JUSTIFIED", CLAUSE_JUSTIFIED},
    {"LEADING", CLAUSE_SIGN},
    {"NATIONAL", CLAUSE_USAGE, USAGE_NATIONAL},
    {"OCCURS", CLAUSE_OCCURS},
    {"PACKED-DECIMAL", CLAUSE_USAGE, USAGE_PACKED},
    {"PIC", CLAUSE_PICTURE},
    {"PICTURE", CLAUSE_PICTURE},
    {"POINTER", CLAUSE_USAGE, USAGE_ADDRESS},
    {"POINTER-32", CLAUSE_USAGE, USAGE_ADDRESS},
    {"PROCEDURE-POINTER", CLAUSE_USAGE, USAGE_PROCEDURE_POINTER},
    {"REDEFINES", CLAUSE_REDEFINES},
    {"RENAMES", CLAUSE_RENAMES},
    {"SEPARATE", CLAUSE_SIGN},
    {"SIGN", CLAUSE_SIGN},
    {"SYNC", CLAUSE_SYNCHRONIZED},
    {"SYNCHRONIZED", CLAUSE_SYNCHRONIZED},
    {"TRAILING", CLAUSE_SIGN},
    {"USAGE", CLAUSE_USAGE},
    {"UTF-8", CLAUSE_UNSUPPORTED},
    {"VALUE", CLAUSE_VALUE},
    {"VALUES", CLAUSE_VALUE},
    {"VOLATILE", CLAUSE_INERT},
};

static int compare_word(struct span word, const char *text)
{
    const int order = strncasecmp((const char *)word.data, text, word.size);

    return order != 0 ? order : -(text[word.size] != '\0');
}

static int compare_keyword(const void *word, const void *keyword)
{
    return compare_word(*(const struct span *)word, ((const struct keyword *)keyword)->text);
}

const struct keyword *word_keyword(struct span word)
{
    static const struct keyword none = {"", CLAUSE_NONE};
    const struct keyword *const found =
        bsearch(&word, keywords, COUNT_OF(keywords), sizeof keywords[0], compare_keyword);

    return found != NULL ? found : &none;
}

const char *word_nearest_keyword(const char *word)
{
    struct nearest nearest = {.word = word};

    /* Backwards, since the first of equals wins: COMP3 means COMP-3, not COMP. */
    for (size_t i = COUNT_OF(keywords); i-- > 0;)
        if (keywords[i].clause != CLAUSE_UNSUPPORTED)
            nearest_offer(&nearest, keywords[i].text);
    return nearest.best;
}

bool word_is(struct span word, const char *text)
{
    return compare_word(word, text) == 0;
}

bool word_is_one_of(struct span word, const char *choices)
{
    for (struct span rest = span_of_text(choices); rest.size > 0;) {
        const struct span choice = word_take(&rest);

        if (choice.size == word.size &&
            strncasecmp((const char *)word.data, (const char *)choice.data, word.size) == 0)
            return true;
    }
    return false;
}

unsigned word_level(struct span word)
{
    uint64_t level;

    if (word.size > 2 || !text_to_number(word, 10, &level))
        return 0;
    if (level <= LEVEL_DEEPEST || level == LEVEL_RENAMES || level == LEVEL_INDEPENDENT ||
        level == LEVEL_CONDITION)
        return (unsigned)level;
    return 0;
}

/* Wider than IBM's rule, for :TAG: placeholders and the names that generators write. */
bool word_is_name(struct span word)
{
    bool has_letter = false;

    for (size_t i = 0; i < word.size; i++) {
        const uint8_t c = word.data[i];

        if (isalpha(c) || c >= 0x80)
            has_letter = true;
        else if (!isdigit(c) && strchr("-_:#@$", c) == NULL)
            return false;
    }
    return has_letter && word_keyword(word)->clause == CLAUSE_NONE;
}

struct span word_take(struct span *rest)
{
    size_t start = 0;

    while (start < rest->size && rest->data[start] == ' ')
        start++;

    size_t end = start;
    while (end < rest->size && rest->data[end] != ' ')
        end++;

    const struct span word = span_slice(*rest, start, end - start);
    *rest = span_from(*rest, end);
    return word;
}
