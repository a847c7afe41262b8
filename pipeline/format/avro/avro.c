#include "pipeline/format/avro/avro.h"

#include <stdlib.h>

#define INT_DIGITS 9
#define LONG_DIGITS 18
#define PRECISION_MAX 38 /* What 16 bytes hold, and the most that common readers take. */

/* A binary field has its own bounds, which are tighter than those of its digits. */
static enum avro_kind integer_kind(const struct field *f, int digits)
{
    const bool is_binary =
        f->type == FIELD_BINARY && f->scale == 0 && digits == (int)field_digits_held(f);
    const size_t bits = 8 * f->size_bytes + (f->sign == SIGN_NONE);

    if (is_binary ? bits <= 32 : digits <= INT_DIGITS)
        return AVRO_INT;
    return (is_binary ? bits <= 64 : digits <= LONG_DIGITS) ? AVRO_LONG : AVRO_DECIMAL;
}

struct avro_type avro_type_of(const struct node *n, const struct output_options *options)
{
    const struct field *const f = n->field;
    struct decimal replacement = {0};

    if (n->rule.conceal != CONCEAL_NONE || (!field_is_decimal(f) && f->type != FIELD_HEX_FLOAT))
        return (struct avro_type){AVRO_STRING};

    const bool is_text = rule_replaces(&n->rule) && !rule_gives_number(&n->rule, f, &replacement);
    if (f->type == FIELD_HEX_FLOAT)
        return (struct avro_type){AVRO_DOUBLE, .has_replacement = is_text};

    /* A replacement as long as a binary field's digits may still be past its bounds. */
    const int replaced_digits = is_text ? 0 : replacement.count + (f->type == FIELD_BINARY);
    const int digits = MAX((int)field_digits_held(f), replaced_digits) - MIN(f->scale, 0);
    const int precision = MAX(digits, f->scale);
    if (precision > PRECISION_MAX || (options->quote_decimals && f->scale > 0))
        return (struct avro_type){AVRO_STRING};
    return (struct avro_type){f->scale > 0 ? AVRO_DECIMAL : integer_kind(f, digits),
                              (uint8_t)precision, (uint8_t)MAX(f->scale, 0), is_text};
}

static __int128 unscaled_of(const struct decimal *number)
{
    __int128 magnitude = 0;

    for (size_t i = 0; i < number->count; i++)
        magnitude = magnitude * 10 + (number->digits[i] - '0');
    for (int zeros = -number->scale; zeros > 0; zeros--)
        magnitude *= 10;
    return number->is_negative ? -magnitude : magnitude;
}

static uint8_t *put_wide_decimal(uint8_t *to, __int128 unscaled)
{
    if (unscaled == (int64_t)unscaled)
        return avro_put_decimal(to, (int64_t)unscaled);

    const int64_t upper = (int64_t)(unscaled >> 64);
    uint8_t *const end = avro_put_decimal(to, upper);

    *to += 2 * sizeof(uint64_t);
    store_be64(end, (uint64_t)unscaled);
    return end + sizeof(uint64_t);
}

/* The double that a reader of the same value in JSON would get. */
static uint8_t *put_double(uint8_t *to, struct decimal number)
{
    uint8_t text[2 * DECIMAL_TEXT_MAX];
    const int exponent = -number.scale;

    number.scale = 0;

    uint8_t *end = decimal_put(text, &number);
    *end++ = 'e';
    decimal_set(&number, (uint64_t)abs(exponent), exponent < 0, 0);
    *decimal_put(end, &number) = '\0';

    const double value = strtod((const char *)text, NULL);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = htole64(bits);
    return mempcpy(to, &bits, sizeof bits);
}

uint8_t *avro_put_value(uint8_t *to, const struct value *v, struct avro_type type)
{
    uint8_t text[DECIMAL_TEXT_MAX];

    if (v->kind == VALUE_NULL) {
        *to = BRANCH_NULL;
        return to + 1;
    }
    if (v->kind == VALUE_TEXT) {
        ASSERT(type.kind == AVRO_STRING || type.has_replacement);
        *to = type.kind == AVRO_STRING ? BRANCH_VALUE : BRANCH_REPLACEMENT;
        return avro_put_string(to + 1, v->text);
    }
    *to++ = BRANCH_VALUE;
    if (type.kind == AVRO_STRING)
        return avro_put_string(to, span_of(text, (size_t)(decimal_put(text, &v->number) - text)));
    if (type.kind == AVRO_DOUBLE)
        return put_double(to, v->number);
    return type.kind == AVRO_DECIMAL ? put_wide_decimal(to, unscaled_of(&v->number))
                                     : avro_put_long(to, (int64_t)unscaled_of(&v->number));
}
