#include "conf/copybook/picture.h"

#include "conf/copybook/words.h"
#include "conf/layout.h"

#include <ctype.h>
#include <limits.h>

#define PICTURE_BYTES_MAX 255
#define REPEAT_DIGITS_MAX 12 /* No sum of repeats can then overflow. */
#define SYMBOLS "9SVPXANGB0/Z*+-.,$ECD"
#define NUMBER_EDITING "Z*+-.,$ECD"

/* A picture's symbols, with C for CR, D for DB and $ for any currency sign. */
struct symbols {
    uint64_t counts[CHAR_MAX + 1];
    char order[PICTURE_BYTES_MAX + 1]; /* One for each run: S9(5)V99 is "S9V9". */
    uint64_t decimals;                 /* The 9s after a V. */
};

static bool take_prefix(struct span *rest, const char *prefix)
{
    const size_t size = strlen(prefix);

    if (size > rest->size || !word_is(span_slice(*rest, 0, size), prefix))
        return false;
    *rest = span_from(*rest, size);
    return true;
}

/* 0 if `rest` starts with no symbol. */
static uint8_t take_symbol(struct span *rest)
{
    const uint8_t symbol = (uint8_t)toupper(rest->data[0]);

    if (take_prefix(rest, "CR") || take_prefix(rest, "DB"))
        return symbol;
    if (take_prefix(rest, "£") || take_prefix(rest, "¥") || take_prefix(rest, "€"))
        return '$';
    *rest = span_from(*rest, 1);
    return symbol != 'C' && symbol != 'D' && strchr(SYMBOLS, symbol) != NULL ? symbol : 0;
}

/* 0 if it is malformed. */
static uint64_t take_repeat(struct span *rest)
{
    if (!take_prefix(rest, "("))
        return 1;

    const uint8_t *const close = memchr(rest->data, ')', rest->size);
    const size_t size = close != NULL ? (size_t)(close - rest->data) : 0;
    uint64_t repeat;

    if (size > REPEAT_DIGITS_MAX || !text_to_number(span_slice(*rest, 0, size), 10, &repeat))
        return 0;
    *rest = span_from(*rest, size + 1);
    return repeat;
}

/* This and the functions below return what is wrong with the picture, or NULL. */
static const char *read_symbols(struct span text, struct symbols *s)
{
    size_t run_count = 0;

    if (text.size > PICTURE_BYTES_MAX)
        return "is too long";
    while (text.size > 0) {
        const uint8_t symbol = take_symbol(&text);
        const uint64_t repeat = take_repeat(&text);

        if (symbol == 0)
            return "has a character that is no picture symbol";
        if (repeat == 0)
            return "has no count, from 1 up, between its parentheses";
        if (run_count == 0 || s->order[run_count - 1] != (char)symbol)
            s->order[run_count++] = (char)symbol;
        if (symbol == '9' && s->counts['V'] > 0)
            s->decimals += repeat;
        s->counts[symbol] += repeat;
    }
    return s->counts['V'] > 1 ? "has more than one V" : NULL;
}

static bool has_only(const struct symbols *s, const char *allowed)
{
    return s->order[strspn(s->order, allowed)] == '\0';
}

static bool has_any(const struct symbols *s, const char *wanted)
{
    return strpbrk(s->order, wanted) != NULL;
}

static const char *describe_number(const struct symbols *s, struct picture *p)
{
    const struct span shape = span_of_text(s->order + (s->order[0] == 'S'));
    const uint64_t scaling = s->counts['P'];

    if (s->counts['S'] > (s->order[0] == 'S'))
        return "has an S that is not its first symbol";
    if (p->positions == 0)
        return "has no 9";
    if (p->positions + scaling > FIELD_DIGITS_MAX)
        return "has more than the limit of 31 digits";
    p->is_signed = s->counts['S'] > 0;
    if (scaling == 0)
        p->scale = (int8_t)s->decimals;
    else if (word_is_one_of(shape, "P9 VP9"))
        p->scale = (int8_t)(scaling + p->positions);
    else if (word_is_one_of(shape, "9P 9PV"))
        p->scale = (int8_t)-scaling;
    else
        return "has Ps that are not all between its digits and the decimal point";
    return NULL;
}

static const char *classify(const struct symbols *s, struct picture *p)
{
    for (const char *symbol = SYMBOLS; *symbol != '\0'; symbol++)
        if (strchr("SVP", *symbol) == NULL)
            p->positions += s->counts[(uint8_t)*symbol] * (strchr("CD", *symbol) != NULL ? 2 : 1);

    if (has_only(s, "9SVP")) {
        p->class = PICTURE_NUMERIC;
        return describe_number(s, p);
    }
    if (has_any(s, "N") && has_only(s, "NB0/"))
        p->class = PICTURE_NATIONAL;
    else if (has_any(s, "G") && has_only(s, "GB"))
        p->class = PICTURE_DBCS;
    else if (has_any(s, "XA") && has_only(s, "XA9B0/"))
        p->class = PICTURE_TEXT;
    else if (has_only(s, "9VPB0/" NUMBER_EDITING))
        p->class = PICTURE_EDITED_NUMBER;
    else if (has_only(s, "S9VPB0/" NUMBER_EDITING))
        return "has an S, but is edited: a stored sign is + or -, and an implied point is V";
    else
        return "mixes symbols that do not go together";
    return NULL;
}

bool picture_parse(struct span text, struct where at, struct picture *picture, struct error *err)
{
    struct symbols symbols = {0};
    const char *fault = read_symbols(text, &symbols);

    *picture = (struct picture){0};
    if (fault == NULL)
        fault = classify(&symbols, picture);
    return fault == NULL ||
           error_set(err, ERROR_INPUT, at,
                     "Correct it, or describe the bytes as PIC X(n) if the field is not needed.",
                     "the picture %.*s %s", (int)MIN(text.size, PICTURE_BYTES_MAX), text.data,
                     fault);
}
