/* encode.c - a script's literals as the bytes that a field would hold, so that a change can be
 * tested without decoding it. */
#include "conf/script/parser.h"

#define NUMBER_DIGITS_MAX 64
#define ZONE_OF_DIGITS 0xF0

/* A value as the integer that is stored for it. */
struct stored {
    bool negative;
    bool is_zero;
    uint8_t digits[NUMBER_DIGITS_MAX]; /* The least significant first. */
    size_t count;                      /* Without leading zeros. */
};

static struct span keep(struct parser *p, struct span bytes)
{
    return span_of(arena_copy(p->arena, bytes), bytes.size);
}

struct span encode_text(struct parser *p, const struct description *d, const struct field *f,
                        struct span value)
{
    const uint16_t ccsid = f->type == FIELD_NATIONAL ? CCSID_UTF16_BE
                           : f->ccsid != 0           ? f->ccsid
                                                     : d->codepage->ccsid;
    struct buffer bytes = {0};
    struct buffer blank = {0};
    struct span result = NO_VALUE;

    while (value.size > 0 && value.data[value.size - 1] == ' ')
        value.size--;
    if (parser_spend(p, f->where, 100 + f->size_bytes) &&
        codepage_from_utf8(ccsid, value, &bytes) &&
        codepage_from_utf8(ccsid, span_of_text(" "), &blank)) {
        while (bytes.size < f->size_bytes)
            buffer_add(&bytes, buffer_span(&blank));
        if (bytes.size == f->size_bytes)
            result = keep(p, buffer_span(&bytes));
    }
    buffer_free(&bytes);
    buffer_free(&blank);
    return result;
}

/* One byte stands for a field that is full of it, like LOW-VALUES. */
static struct span encode_hex(struct parser *p, const struct field *f, struct token literal)
{
    const size_t digits = strlen(literal.text);
    uint64_t byte;

    if ((digits != 2 && digits != 2 * (size_t)f->size_bytes) ||
        !parser_spend(p, literal.where, f->size_bytes))
        return NO_VALUE;

    uint8_t *const bytes = ARENA_ARRAY(p->arena, uint8_t, f->size_bytes);
    for (size_t i = 0; i < f->size_bytes; i++) {
        if (!text_to_number(span_of(literal.text + 2 * i % digits, 2), 16, &byte))
            return NO_VALUE;
        bytes[i] = (uint8_t)byte;
    }
    return span_of(bytes, f->size_bytes);
}

static bool to_stored(const char *text, int scale, struct stored *s)
{
    const char *const digits = text + strspn(text, " +-");
    int place = (int)strspn(digits, "0123456789") + scale;

    *s = (struct stored){.negative = strchr(text, '-') != NULL, .is_zero = true};
    for (const char *c = digits; *c != '\0' && *c != ' '; c++) {
        place -= *c != '.';
        if (*c == '.' || *c == '0')
            continue;
        if (place < 0 || place >= NUMBER_DIGITS_MAX)
            return false;
        s->digits[place] = (uint8_t)(*c - '0');
        s->count = MAX(s->count, (size_t)place + 1);
        s->is_zero = false;
    }
    s->negative &= !s->is_zero;
    return true;
}

struct span encode_digits(struct parser *p, const struct field *f, struct span value,
                          bool *is_negative)
{
    uint8_t digits[NUMBER_DIGITS_MAX];
    struct stored s;

    if (!to_stored(arena_copy(p->arena, value), f->scale, &s))
        return NO_VALUE;
    for (size_t i = 0; i < s.count; i++)
        digits[s.count - 1 - i] = (uint8_t)('0' + s.digits[i]);
    *is_negative = s.negative;
    return keep(p, span_of(digits, s.count));
}

static bool sign_suits(const struct field *f, const struct stored *s, uint8_t sign)
{
    if (f->sign == SIGN_NONE)
        return !s->negative && (sign == 0xF || (sign == 0xC && f->type == FIELD_PACKED));
    return s->is_zero || s->negative == (sign == 0xB || sign == 0xD);
}

static void add_packed(struct parser *p, const struct field *f, const struct stored *s,
                       uint8_t sign, span_list *to)
{
    uint8_t bytes[NUMBER_DIGITS_MAX] = {0};

    if (s->count >= 2 * f->size_bytes)
        return;
    bytes[f->size_bytes - 1] = sign;
    for (size_t i = 0; i < s->count; i++)
        bytes[f->size_bytes - 1 - (i + 1) / 2] |= (uint8_t)(s->digits[i] << (i % 2 == 0 ? 4 : 0));
    *LIST_ADD(to) = keep(p, span_of(bytes, f->size_bytes));
}

/* Also with blanks for its leading zeros, which read the same. */
static void add_zoned(struct parser *p, const struct field *f, const struct stored *s, uint8_t sign,
                      span_list *to)
{
    const bool separate = f->sign == SIGN_LEADING_SEPARATE || f->sign == SIGN_TRAILING_SEPARATE;
    const bool leading = f->sign == SIGN_LEADING || f->sign == SIGN_LEADING_SEPARATE;
    const size_t first = separate && leading;
    const size_t count = f->size_bytes - separate;
    uint8_t bytes[NUMBER_DIGITS_MAX] = {0};
    uint8_t *const sign_byte = &bytes[leading ? 0 : f->size_bytes - 1];

    if (s->count > count || (separate && sign != 0xC && sign != 0xD))
        return;
    for (size_t i = 0; i < count; i++)
        bytes[first + count - 1 - i] = ZONE_OF_DIGITS | s->digits[i];
    if (separate)
        *sign_byte = sign == 0xC ? EBCDIC_PLUS : EBCDIC_MINUS;
    else
        *sign_byte = (uint8_t)(sign << 4 | (*sign_byte & 0xF));
    *LIST_ADD(to) = keep(p, span_of(bytes, f->size_bytes));
    for (size_t i = 0; f->sign != SIGN_LEADING && i + MAX(s->count, (size_t)1) < count; i++) {
        bytes[first + i] = EBCDIC_BLANK;
        *LIST_ADD(to) = keep(p, span_of(bytes, f->size_bytes));
    }
}

static void add_binary(struct parser *p, const struct field *f, const struct stored *s,
                       span_list *to)
{
    const uint64_t all = UINT64_MAX >> (64 - 8 * f->size_bytes);
    uint8_t bytes[sizeof(uint64_t)];
    uint64_t magnitude = 0;

    for (size_t i = s->count; i-- > 0;)
        if (__builtin_mul_overflow(magnitude, 10, &magnitude) ||
            __builtin_add_overflow(magnitude, s->digits[i], &magnitude))
            return;
    if (f->sign == SIGN_NONE ? s->negative || magnitude > all : magnitude > all / 2 + s->negative)
        return;
    store_be64(bytes, s->negative ? -magnitude : magnitude);
    *LIST_ADD(to) = keep(p, span_of(bytes + sizeof bytes - f->size_bytes, f->size_bytes));
}

static void add_number(struct parser *p, const struct field *f, const char *text, span_list *to)
{
    struct stored s;

    if (f->is_national || f->size_bytes > NUMBER_DIGITS_MAX / 2 ||
        !value_is_number(span_of_text(text)) || !to_stored(text, f->scale, &s))
        return;
    if (f->type == FIELD_BINARY)
        add_binary(p, f, &s, to);
    for (uint8_t sign = 0xA; sign <= 0xF; sign++) {
        if (f->type == FIELD_PACKED && sign_suits(f, &s, sign))
            add_packed(p, f, &s, sign, to);
        if (f->type == FIELD_ZONED && sign_suits(f, &s, sign))
            add_zoned(p, f, &s, sign, to);
    }
    if (f->blank_when_zero && s.is_zero)
        *LIST_ADD(to) = encode_hex(p, f, (struct token){TOKEN_HEX, "40", f->where});
}

void encode_literal(struct parser *p, const struct description *d, const struct field *f,
                    struct token literal, span_list *to)
{
    const size_t before = to->count;
    struct span bytes = NO_VALUE;

    if (literal.kind == TOKEN_HEX)
        bytes = encode_hex(p, f, literal);
    else if (field_is_number(f))
        add_number(p, f, literal.text, to);
    else if (f->type == FIELD_TEXT || f->type == FIELD_NATIONAL)
        bytes = encode_text(p, d, f, span_of_text(literal.text));
    if (bytes.data != NULL)
        *LIST_ADD(to) = bytes;
    if (parser_spend(p, literal.where, 100 * (to->count - before)) && to->count == before)
        parser_fail(p, literal.where, "Give a value that fits it, or its bytes as X'C1C2'.",
                    "%s (%s, %s) cannot hold this value", f->name, field_type_name(f).text,
                    text_size(f->size_bytes).text);
}
