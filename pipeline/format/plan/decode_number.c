#include "pipeline/format/plan/decode.h"

#define ZONE_UNSIGNED 0xF

#define TEN(tens)                                                                                  \
    tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"
const char digit_pairs[] =
    TEN("0") TEN("1") TEN("2") TEN("3") TEN("4") TEN("5") TEN("6") TEN("7") TEN("8") TEN("9");

static bool has_separate_sign(const struct field *f)
{
    return f->sign == SIGN_LEADING_SEPARATE || f->sign == SIGN_TRAILING_SEPARATE;
}

unsigned field_digits_held(const struct field *f)
{
    static const uint8_t of_signed[] = {0, 3, 5, 7, 10, 12, 15, 17, 19};
    static const uint8_t of_unsigned[] = {0, 3, 5, 8, 10, 13, 15, 17, 20};

    if (f->type == FIELD_BINARY)
        return (f->sign == SIGN_NONE ? of_unsigned : of_signed)[f->size_bytes];
    if (f->type == FIELD_PACKED)
        return 2 * f->size_bytes - 1;
    return f->size_bytes / (f->is_national ? 2 : 1) - has_separate_sign(f);
}

/* Digits gathered from the left. A leading zero is written and then overwritten, since a branch
 * on it would be mispredicted once in every number. */
struct gathering {
    uint8_t *digits;
    unsigned count;
    unsigned seen;    /* Not zero once any digit was not. */
    unsigned carries; /* Has bit 4 set once any digit was over 9. */
};

static inline void gather(struct gathering *g, unsigned digit)
{
    g->digits[g->count] = (uint8_t)('0' + digit);
    g->seen |= digit;
    g->carries |= digit + 6;
    g->count += g->seen != 0;
}

static inline bool finish(const struct gathering *g, unsigned sign, struct decimal *number)
{
    number->count = (uint8_t)g->count;
    number->is_negative = (SIGNS_NEGATIVE >> sign & 1) & (g->count > 0);
    return (SIGNS_ANY >> sign & 1) && (g->carries & 0x10) == 0;
}

static bool decode_packed(const struct field *f, const uint8_t *bytes, struct decimal *number)
{
    const size_t last = f->size_bytes - 1;
    const unsigned sign = bytes[last] & 0xF;
    struct gathering g = {.digits = number->digits};

    for (size_t i = 0; i < last; i++) {
        gather(&g, bytes[i] >> 4);
        gather(&g, bytes[i] & 0xF);
    }
    gather(&g, bytes[last] >> 4);
    return finish(&g, sign, number) && (f->sign != SIGN_NONE || (SIGNS_NONE >> sign & 1));
}

static size_t count_leading_blanks(struct span bytes)
{
    size_t count = 0;

    while (count < bytes.size && bytes.data[count] == EBCDIC_BLANK)
        count++;
    return count;
}

/* Takes a separate sign off the digits, and gives it as a sign nibble; 0 if it is neither. */
static unsigned take_separate_sign(const struct field *f, struct span *digits)
{
    const bool leads = f->sign == SIGN_LEADING_SEPARATE;
    const uint8_t sign = digits->data[leads ? 0 : digits->size - 1];

    *digits = span_slice(*digits, leads, digits->size - 1);
    return sign == EBCDIC_PLUS ? SIGN_PLUS : sign == EBCDIC_MINUS ? SIGN_MINUS : 0;
}

static bool decode_zoned(const struct field *f, struct span bytes, struct decimal *number)
{
    struct gathering g = {.digits = number->digits};
    unsigned sign = ZONE_UNSIGNED;
    unsigned zones = ZONE_UNSIGNED;

    if (UNLIKELY(f->blank_when_zero) && count_leading_blanks(bytes) == bytes.size)
        return finish(&g, sign, number);
    if (has_separate_sign(f))
        sign = take_separate_sign(f, &bytes);

    const size_t first = count_leading_blanks(bytes);
    const size_t signed_at = f->sign == SIGN_TRAILING  ? bytes.size - 1
                             : f->sign == SIGN_LEADING ? 0
                                                       : SIZE_MAX;
    for (size_t i = first; i < bytes.size; i++) {
        if (i == signed_at)
            sign = bytes.data[i] >> 4;
        else
            zones &= bytes.data[i] >> 4;
        gather(&g, bytes.data[i] & 0xF);
    }
    return finish(&g, sign, number) && zones == ZONE_UNSIGNED && first < bytes.size;
}

static uint8_t ebcdic_of_national(uint16_t unit)
{
    if (unit >= '0' && unit <= '9')
        return (uint8_t)(ZONE_UNSIGNED << 4 | (unit - '0'));
    return unit == ' ' ? EBCDIC_BLANK : unit == '+' ? EBCDIC_PLUS : unit == '-' ? EBCDIC_MINUS : 0;
}

static bool decode_national(const struct field *f, const uint8_t *bytes, struct decimal *number)
{
    uint8_t zoned[DECIMAL_DIGITS_MAX] = {0};
    const size_t size = f->size_bytes / 2;

    for (size_t i = 0; i < size; i++)
        zoned[i] = ebcdic_of_national(load_be16(bytes + 2 * i));
    return decode_zoned(f, span_of(zoned, size), number);
}

uint8_t *put_long_integer(uint8_t *to, uint64_t number)
{
    return put_last_digits(put_integer(to, number / WORD_LIMIT), (uint32_t)(number % WORD_LIMIT),
                           sizeof(uint64_t));
}

void decimal_set(struct decimal *number, uint64_t magnitude, bool is_negative, int16_t scale)
{
    number->is_negative = is_negative && magnitude > 0;
    number->scale = scale;
    number->count =
        magnitude > 0 ? (uint8_t)(put_integer(number->digits, magnitude) - number->digits) : 0;
}

static void decode_binary(const struct field *f, const uint8_t *bytes, struct decimal *number)
{
    const bool is_negative = f->sign != SIGN_NONE && bytes[0] >= 0x80;
    uint64_t bits = is_negative ? UINT64_MAX : 0;

    for (size_t i = 0; i < f->size_bytes; i++)
        bits = bits << 8 | bytes[i];
    decimal_set(number, is_negative ? -bits : bits, is_negative, f->scale);
}

bool decode_decimal(const struct field *f, const uint8_t *bytes, struct decimal *number)
{
    number->scale = (int16_t)f->scale;
    if (f->type == FIELD_PACKED)
        return decode_packed(f, bytes, number);
    if (f->type == FIELD_BINARY) {
        decode_binary(f, bytes, number);
        return true;
    }
    return f->is_national ? decode_national(f, bytes, number)
                          : decode_zoned(f, span_of(bytes, f->size_bytes), number);
}

static uint8_t *put_zeros(uint8_t *to, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *to++ = '0';
    return to;
}

uint8_t *decimal_put(uint8_t *to, const struct decimal *number)
{
    const size_t count = number->count;
    const size_t decimals = (size_t)MAX(number->scale, 0);

    *to = '-';
    to += number->is_negative;
    if (count <= decimals) {
        *to++ = '0';
        *to = '.';
        to = put_zeros(to + (decimals > 0), decimals - count);
        memcpy(to, number->digits, DECIMAL_DIGITS_MAX);
        return to + count;
    }
    memcpy(to, number->digits, DECIMAL_DIGITS_MAX);
    if (decimals == 0)
        return put_zeros(to + count, (size_t)-number->scale);
    to += count - decimals;
    *to++ = '.';
    memcpy(to, number->digits + count - decimals, decimals);
    return to + decimals;
}

bool decimal_parse(const char *text, int16_t scale, struct decimal *number)
{
    const bool is_negative = *text == '-';

    text += *text == '-' || *text == '+';

    const long whole = (long)strspn(text, "0123456789");
    const char *const fraction = text + whole + (text[whole] == '.');
    const long length = whole + (long)strspn(fraction, "0123456789");
    struct gathering g = {.digits = number->digits};

    for (long i = 0; i < MAX(length, whole + scale); i++) {
        const int digit = i < whole ? text[i] - '0' : i < length ? fraction[i - whole] - '0' : 0;

        if (i < whole + scale && g.count < FIELD_DIGITS_MAX)
            gather(&g, (unsigned)digit);
        else if (i < whole + scale || digit != 0)
            return false;
    }
    number->scale = scale;
    return finish(&g, is_negative ? SIGN_MINUS : SIGN_PLUS, number) && length > 0 &&
           fraction[length - whole] == '\0';
}
