#include "server/tools/simulate_value.h"

#include "base/codepage.h"

#define DIGITS_MAX 18
#define AMOUNT_DIGITS_MAX 6 /* Before the point. */
#define NEGATIVE_PERCENT 15
#define ALPHANUMERIC_KEY_MAX 4 /* A longer text key holds digits only. */
/* Of no issuer: test data never holds a real card. */
#define CARD_PREFIX UINT64_C(999900000000000)
#define CARD_ACCOUNTS UINT64_C(100000000000)

enum { SIGN_PLUS = 0xC, SIGN_MINUS = 0xD, SIGN_ABSENT = 0xF };
enum { EBCDIC_ZERO = 0xF0, DBCS_LATIN_WARD = 0x42 };

static const char alphanumerics[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

static const uint64_t powers_of_ten[DIGITS_MAX + 1] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
};

/* ---- Numbers ---- */

static unsigned sign_code(const struct field *f, bool negative)
{
    if (f->sign == SIGN_NONE)
        return SIGN_ABSENT;
    return negative ? SIGN_MINUS : SIGN_PLUS;
}

static void put_digits(uint8_t *to, size_t count, uint8_t zero, uint64_t value)
{
    for (; count > 0; value /= 10)
        to[--count] = (uint8_t)(zero + value % 10);
}

static void put_packed(const struct field *f, uint64_t value, bool negative, uint8_t *to)
{
    size_t at = f->size_bytes - 1;

    to[at] = (uint8_t)(value % 10 << 4 | sign_code(f, negative));
    for (value /= 10; at > 0; value /= 100)
        to[--at] = (uint8_t)(value % 100 + value % 100 / 10 * 6);
}

static void put_zoned(const struct field *f, uint64_t value, bool negative, uint8_t *to)
{
    const bool leads = f->sign == SIGN_LEADING || f->sign == SIGN_LEADING_SEPARATE;
    const bool separate = f->sign == SIGN_LEADING_SEPARATE || f->sign == SIGN_TRAILING_SEPARATE;
    const size_t width = f->is_national ? f->size_bytes / 2 : f->size_bytes;
    uint8_t *const sign = leads ? to : to + width - 1;

    put_digits(to + (leads && separate), width - separate, f->is_national ? '0' : EBCDIC_ZERO,
               value);
    if (separate && f->is_national)
        *sign = negative ? '-' : '+';
    else if (separate)
        *sign = negative ? EBCDIC_MINUS : EBCDIC_PLUS;
    else if (!f->is_national)
        *sign = (uint8_t)(sign_code(f, negative) << 4 | (*sign & 0xFU));
    for (size_t i = f->is_national ? width : 0; i-- > 0;)
        store_be16(to + 2 * i, to[i]);
}

static void put_binary(uint8_t *to, size_t size, uint64_t value)
{
    for (; size > 0; value >>= 8)
        to[--size] = (uint8_t)value;
}

static void put_number(const struct field *f, uint64_t value, bool negative, uint8_t *to)
{
    if (f->type == FIELD_PACKED)
        put_packed(f, value, negative, to);
    else if (f->type == FIELD_ZONED)
        put_zoned(f, value, negative, to);
    else
        put_binary(to, f->size_bytes, negative ? -value : value);
}

/* As YYYYMMDD. */
static uint32_t random_date(struct random *r)
{
    const uint32_t day = random_below(r, 36 * 12 * 28);

    return (1990 + day / (12 * 28)) * 10000 + (day / 28 % 12 + 1) * 100 + day % 28 + 1;
}

/* As HHMMSS. */
static uint32_t random_time(struct random *r)
{
    const uint32_t second = random_below(r, 24 * 3600);

    return second / 3600 * 10000 + second / 60 % 60 * 100 + second % 60;
}

static uint64_t date_in_digits(struct random *r, unsigned digits)
{
    const uint32_t date = random_date(r);

    if (digits == 4) /* YYMM */
        return date / 100 % 10000;
    if (digits == 5) /* YYDDD */
        return date / 10000 % 100 * 1000 + random_between(r, 1, 365);
    return digits == 6 ? date % 1000000 : date;
}

/* With its Luhn check digit. */
static uint64_t card_number(uint64_t account)
{
    static const uint8_t doubled[10] = {0, 2, 4, 6, 8, 1, 3, 5, 7, 9};
    const uint64_t body = CARD_PREFIX + account % CARD_ACCOUNTS;
    unsigned sum = 0;

    for (uint64_t rest = body; rest > 0; rest /= 100)
        sum += doubled[rest % 10] + (unsigned)(rest / 10 % 10);
    return body * 10 + (10 - sum % 10) % 10;
}

static void put_random_number(const struct value_source *s, struct random *r, uint8_t *to)
{
    const struct field *const f = s->field;
    const enum look look = f->scale > 0 ? LOOK_PLAIN : s->guess->look;
    uint32_t digits = s->digits;
    bool negative = false;
    uint64_t value = random_next(r);

    if (look == LOOK_DATE) {
        value = date_in_digits(r, digits);
    } else if (look == LOOK_TIME && digits <= 7) {
        value = random_time(r);
    } else if (look == LOOK_CARD) {
        value = card_number(value);
    } else if (look == LOOK_COUNT) {
        digits = MIN(digits, 2U);
    } else if (look == LOOK_PLAIN) {
        /* Every length is as likely, as it is in real amounts. */
        const uint32_t decimals = (uint32_t)MAX(f->scale, 0);
        const uint32_t most = MIN(digits, decimals + AMOUNT_DIGITS_MAX);

        digits = random_between(r, MIN(decimals + 1, most), most);
        negative = f->sign != SIGN_NONE && random_percent(r, NEGATIVE_PERCENT);
    }
    put_number(f, value % powers_of_ten[digits], negative, to);
}

/* ---- Text: each of these writes into a field of blanks ---- */

/* Cuts the word to fit, and fills its marks in. */
static void put_word(const struct vocabulary *v, struct span word, struct random *r, uint8_t *to,
                     size_t width)
{
    uint64_t fraction = random_next(r) >> 8; /* Of 2^56. Each use shifts a digit out of it. */

    for (size_t i = 0; i < MIN(word.size, width); i++) {
        const uint8_t code = word.data[i];
        const bool is_digit = code == v->digit_mark;

        to[i] = code;
        if (code == EBCDIC_SHIFT_OUT) { /* Half of a double byte may look like a mark. */
            for (; word.data[i] != EBCDIC_SHIFT_IN; i++)
                to[i + 1] = word.data[i + 1];
        } else if (is_digit || code == v->letter_mark) {
            fraction = (fraction & UINT64_MAX >> 8) * (is_digit ? 10 : 26);
            to[i] = v->from_ascii[(is_digit ? '0' : 'A') + (fraction >> 56)];
        }
    }
}

static struct span choose_word(const struct value_source *s, struct random *r, size_t width)
{
    const struct guess *const g = s->guess;

    if (g->accented.count > 0 && random_percent(r, s->accent_percent)) {
        const struct span word = g->accented.items[random_below(r, g->accented.count)];

        if (word.size <= width) /* Cutting it could split a character. */
            return word;
    }
    return g->plain.items[random_below(r, g->plain.count)];
}

/* Copies the pattern, with the last digits of `value` for its zeros. */
static void put_pattern(const struct vocabulary *v, const char *pattern, uint64_t value,
                        uint8_t *to)
{
    for (size_t i = strlen(pattern); i-- > 0;) {
        const bool is_digit = pattern[i] == '0';

        to[i] = v->from_ascii[(uint8_t)pattern[i] + (is_digit ? value % 10 : 0)];
        value = is_digit ? value / 10 : value;
    }
}

static void put_date(const struct vocabulary *v, struct random *r, uint8_t *to, size_t width)
{
    const unsigned digits = (unsigned)MIN(width, (size_t)8);

    if (width >= sizeof "0000-00-00 00:00:00" - 1)
        put_pattern(v, "0000-00-00 00:00:00", random_date(r) * UINT64_C(1000000), to);
    else if (width >= sizeof "0000-00-00" - 1)
        put_pattern(v, "0000-00-00", random_date(r), to);
    else
        put_digits(to, digits, v->from_ascii['0'], date_in_digits(r, digits));
    if (width >= sizeof "0000-00-00 00:00:00" - 1)
        put_pattern(v, "00:00:00", random_time(r), to + sizeof "0000-00-00");
}

static void put_text(const struct value_source *s, struct random *r, uint8_t *to, size_t width)
{
    const struct vocabulary *const v = s->vocabulary;
    const enum look look = s->guess->look;

    if (look == LOOK_CARD && width >= CARD_DIGITS)
        put_digits(to, CARD_DIGITS, v->from_ascii['0'], card_number(random_next(r)));
    else if (look == LOOK_DATE)
        put_date(v, r, to, width);
    else if (look == LOOK_TIME && width >= 6)
        put_pattern(v, width >= 8 ? "00:00:00" : "000000", random_time(r), to);
    else
        put_word(v, choose_word(s, r, width), r, to, width);
}

/* ---- Any field ---- */

static bool is_number(const struct field *f)
{
    return f->type == FIELD_ZONED || f->type == FIELD_PACKED || f->type == FIELD_BINARY;
}

static size_t text_width(const struct field *f)
{
    return f->type == FIELD_TEXT ? f->size_bytes : f->size_bytes / 2;
}

/* Turns the single bytes at the start of a two-byte field into its characters. Those of a national
 * field are ASCII; in a DBCS field only letters and digits are sure to have a double-byte form. */
static void widen(const struct field *f, uint8_t *to)
{
    for (size_t i = f->type == FIELD_TEXT ? 0 : text_width(f); i-- > 0;) {
        const uint8_t code = to[i];
        const bool has_form = code > 0xC0 && (code & 0xFU) - (code < 0xF0) < 10U - (code < 0xF0);

        if (f->type == FIELD_NATIONAL)
            store_be16(to + 2 * i, code);
        else
            store_be16(to + 2 * i, (uint16_t)(has_form ? DBCS_LATIN_WARD << 8 | code : 0x4040));
    }
}

struct value_source value_source_of(const struct field *field, const struct vocabulary *v)
{
    static const uint8_t binary_digits[] = {0, 2, 4, 6, 9, 11, 14, 16, 18};
    const unsigned room = field->type == FIELD_BINARY ? binary_digits[field->size_bytes] : 18;

    return (struct value_source){
        .field = field,
        .vocabulary = v,
        .guess = vocabulary_guess(v, field),
        .digits = (uint8_t)(field->digits > 0 ? MIN(field->digits, room) : room),
    };
}

static void put_blank(const struct value_source *s, uint8_t *to)
{
    memset(to, s->vocabulary->from_ascii[' '], s->field->size_bytes);
}

void value_put_random(const struct value_source *s, struct random *r, uint8_t *to)
{
    const struct field *const f = s->field;

    if (is_number(f)) {
        if (f->type != FIELD_BINARY && random_percent(r, s->invalid_percent))
            memset(to, f->blank_when_zero ? 0 : EBCDIC_BLANK, f->size_bytes);
        else
            put_random_number(s, r, to);
    } else if (f->type == FIELD_BYTES || f->type == FIELD_HEX_FLOAT) {
        for (size_t i = 0; i < f->size_bytes; i++)
            to[i] = (uint8_t)random_next(r);
        if (f->type == FIELD_HEX_FLOAT) /* Either sign, and below 16^4. */
            to[0] = (uint8_t)((to[0] & 0x83) + 0x41);
    } else {
        put_blank(s, to);
        put_text(s, r, to, text_width(f));
        widen(f, to);
    }
}

void value_put_count(const struct value_source *s, uint64_t count, uint8_t *to)
{
    put_number(s->field, count, false, to);
}

uint64_t value_capacity(const struct value_source *s)
{
    const struct field *const f = s->field;
    const size_t width = text_width(f);
    uint64_t capacity = 1;

    if (s->guess->look == LOOK_CARD)
        return CARD_ACCOUNTS;
    if (is_number(f))
        return powers_of_ten[s->digits];
    if (f->type == FIELD_BYTES || f->type == FIELD_HEX_FLOAT)
        return UINT64_C(1) << 8 * MIN(f->size_bytes, 7U);
    if (width > ALPHANUMERIC_KEY_MAX)
        return powers_of_ten[MIN(width, (size_t)DIGITS_MAX)];
    for (size_t i = 0; i < width; i++)
        capacity *= sizeof alphanumerics - 1;
    return capacity;
}

void value_put_ordinal(const struct value_source *s, uint64_t ordinal, uint8_t *to)
{
    const struct field *const f = s->field;
    const bool is_card = s->guess->look == LOOK_CARD;
    const uint64_t capacity = value_capacity(s);
    /* Real keys seldom start with a row of zeros. */
    const uint64_t start = MIN(capacity / 10, UINT64_C(1000000000));
    uint64_t value = is_card ? card_number(ordinal * 7919) : (start + ordinal) % capacity;
    const size_t width = text_width(f);

    if (is_number(f)) {
        put_number(f, value, false, to);
        return;
    }
    if (f->type == FIELD_BYTES || f->type == FIELD_HEX_FLOAT) {
        put_binary(to, f->size_bytes, value);
        return;
    }
    put_blank(s, to);
    if (width > ALPHANUMERIC_KEY_MAX)
        put_digits(to, MIN(width, is_card ? (size_t)CARD_DIGITS : DIGITS_MAX),
                   s->vocabulary->from_ascii['0'], value);
    else
        for (size_t i = width; i-- > 0; value /= sizeof alphanumerics - 1)
            to[i] =
                s->vocabulary->from_ascii[(int)alphanumerics[value % (sizeof alphanumerics - 1)]];
    widen(f, to);
}
