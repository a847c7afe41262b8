/* program.c - operations on a script's values, for constants and for each change alike. */
#include "conf/program.h"

#include "base/text.h"

/* A decimal number, without the zeros that do not count. */
struct numeral {
    bool negative;
    struct span whole;
    struct span fraction;
};

static struct span trim_end(struct span text, uint8_t byte)
{
    while (text.size > 0 && text.data[text.size - 1] == byte)
        text.size--;
    return text;
}

static struct span trim_start(struct span text, uint8_t byte)
{
    while (text.size > 0 && text.data[0] == byte)
        text = span_from(text, 1);
    return text;
}

static bool take_mark(struct span *text, uint8_t mark)
{
    const bool found = text->size > 0 && text->data[0] == mark;

    *text = span_from(*text, found);
    return found;
}

static struct span take_digits(struct span *text)
{
    struct span digits = span_of(text->data, 0);

    while (digits.size < text->size && (uint8_t)(text->data[digits.size] - '0') <= 9)
        digits.size++;
    *text = span_from(*text, digits.size);
    return digits;
}

static bool read_numeral(struct span text, struct numeral *d)
{
    if (text.data == NULL)
        return false;
    text = trim_start(trim_end(text, ' '), ' ');
    d->negative = !take_mark(&text, '+') && take_mark(&text, '-');

    const struct span whole = take_digits(&text);
    const struct span fraction = take_mark(&text, '.') ? take_digits(&text) : span_of("", 0);
    d->whole = trim_start(whole, '0');
    d->fraction = trim_end(fraction, '0');
    d->negative &= d->whole.size + d->fraction.size > 0;
    return text.size == 0 && whole.size + fraction.size > 0;
}

static int compare_padded(struct span a, struct span b, uint8_t pad)
{
    for (size_t i = 0; i < MAX(a.size, b.size); i++) {
        const int difference = (i < a.size ? a.data[i] : pad) - (i < b.size ? b.data[i] : pad);

        if (difference != 0)
            return difference;
    }
    return 0;
}

static int compare_magnitudes(const struct numeral *a, const struct numeral *b)
{
    if (a->whole.size != b->whole.size)
        return a->whole.size < b->whole.size ? -1 : 1;

    const int order = compare_padded(a->whole, b->whole, '0');
    return order != 0 ? order : compare_padded(a->fraction, b->fraction, '0');
}

enum relation value_compare(struct span a, struct span b, bool as_numbers)
{
    struct numeral x;
    struct numeral y;

    if (!as_numbers)
        return a.data == NULL || b.data == NULL ? RELATION_NONE
                                                : relation_of(compare_padded(a, b, ' '));
    if (!read_numeral(a, &x) || !read_numeral(b, &y))
        return RELATION_NONE;
    if (x.negative != y.negative)
        return x.negative ? RELATION_LESS : RELATION_GREATER;
    return relation_of(x.negative ? compare_magnitudes(&y, &x) : compare_magnitudes(&x, &y));
}

bool value_is_number(struct span value)
{
    struct numeral unused;

    return read_numeral(value, &unused);
}

static bool continues_character(uint8_t byte)
{
    return (byte & 0xC0) == 0x80;
}

struct span value_left(struct span value, size_t characters)
{
    size_t size = 0;

    for (; size < value.size; size++)
        if (!continues_character(value.data[size]) && characters-- == 0)
            break;
    return span_of(value.data, size);
}

static struct span after_characters(struct span text, size_t characters)
{
    return span_from(text, value_left(text, characters).size);
}

static struct span take_character(struct span *text)
{
    const struct span character = value_left(*text, 1);

    *text = span_from(*text, character.size);
    return character;
}

static bool read_count(struct span value, uint64_t *count)
{
    return value.data != NULL && text_to_number(value, 10, count);
}

static bool give(struct span result, struct buffer *to)
{
    buffer_add(to, result);
    return result.data != NULL;
}

bool value_abs(const struct span *arguments, size_t count, struct buffer *to)
{
    ASSERT(count == 1);
    return value_is_number(arguments[0]) &&
           give(trim_start(trim_start(trim_start(arguments[0], ' '), '-'), '+'), to);
}

bool value_hex(const struct span *arguments, size_t count, struct buffer *to)
{
    ASSERT(count == 1);
    if (arguments[0].data != NULL)
        buffer_add_hex(to, arguments[0]);
    return arguments[0].data != NULL;
}

bool value_join(const struct span *arguments, size_t count, struct buffer *to)
{
    for (size_t i = 0; i < count; i++)
        buffer_add(to, arguments[i]);
    return true;
}

bool value_trim(const struct span *arguments, size_t count, struct buffer *to)
{
    ASSERT(count == 1);
    return give(trim_start(trim_end(arguments[0], ' '), ' '), to);
}

bool value_start(const struct span *arguments, size_t count, struct buffer *to)
{
    uint64_t wanted;

    ASSERT(count == 2);
    return read_count(arguments[1], &wanted) && give(value_left(arguments[0], wanted), to);
}

bool value_end(const struct span *arguments, size_t count, struct buffer *to)
{
    const struct span text = arguments[0];
    size_t start = text.size;
    uint64_t wanted;

    ASSERT(count == 2);
    if (text.data == NULL || !read_count(arguments[1], &wanted))
        return false;
    while (start > 0 && wanted > 0)
        wanted -= !continues_character(text.data[--start]);
    return give(span_from(text, start), to);
}

bool value_part(const struct span *arguments, size_t count, struct buffer *to)
{
    uint64_t wanted = VALUE_BYTES_MAX;
    uint64_t first;

    return arguments[0].data != NULL && read_count(arguments[1], &first) && first > 0 &&
           (count < 3 || read_count(arguments[2], &wanted)) &&
           give(value_left(after_characters(arguments[0], first - 1), wanted), to);
}

/* The character of `to` that stands where this one does in `from`: none if `to` is too short. */
static struct span translated(struct span character, struct span from, struct span to)
{
    while (from.size > 0) {
        const struct span replacement = take_character(&to);

        if (span_equal(take_character(&from), character))
            return replacement;
    }
    return character;
}

bool value_translate(const struct span *arguments, size_t count, struct buffer *to)
{
    ASSERT(count == 3);
    if (arguments[0].data == NULL || arguments[1].data == NULL || arguments[2].data == NULL)
        return false;
    for (struct span text = arguments[0]; text.size > 0;)
        buffer_add(to, translated(take_character(&text), arguments[1], arguments[2]));
    return true;
}
