#include "pipeline/format/message/json.h"

#include <stdlib.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

/* Readers that hold numbers in doubles keep this many digits. */
#define SAFE_DIGITS 15
/* A float is written in full from 10^-6 to 10^21, as JavaScript does. */
#define PLAIN_EXPONENT_MIN (-6)
#define PLAIN_EXPONENT_MAX 20

uint8_t *json_put_code_point(uint8_t *to, uint32_t code_point)
{
    uint8_t unit[2];

    if (code_point > UINT16_MAX)
        return json_put_code_point(json_put_code_point(to, U16_LEAD(code_point)),
                                   U16_TRAIL(code_point));
    store_be16(unit, (uint16_t)code_point);
    *to++ = '\\';
    *to++ = 'u';
    return (uint8_t *)text_put_hex((char *)to, span_of(unit, sizeof unit));
}

/* JSON allows these raw, but some readers of lines would split the line there. */
static bool is_line_break(UChar32 c)
{
    return c == 0x85 || c == 0x2028 || c == 0x2029;
}

/* Whether all eight bytes are printable ASCII other than a quote or a backslash. Each term sets a
 * byte's top bit if it is not; a borrow can only make another byte seem so too. */
static bool are_plain(uint64_t bytes)
{
    const uint64_t ones = UINT64_MAX / 0xFF;

    return ((bytes | (bytes - ones * ' ') | ((bytes ^ ones * '"') - ones) |
             ((bytes ^ ones * '\\') - ones)) &
            ones * 0x80) == 0;
}

static uint8_t *put_escaped(uint8_t *to, struct span utf8, UChar32 raw_max)
{
    static const uint8_t letters[] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
                                      ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};

    for (size_t i = 0; i < utf8.size;) {
        size_t size = 0;
        UChar32 c;

        if (utf8.size - i >= sizeof(uint64_t) && are_plain(load_be64(utf8.data + i))) {
            to = mempcpy(to, utf8.data + i, sizeof(uint64_t));
            i += sizeof(uint64_t);
            continue;
        }
        U8_NEXT_OR_FFFD(utf8.data, i, utf8.size, c);
        if (c < (UChar32)sizeof letters && letters[c] != 0) {
            *to++ = '\\';
            *to++ = letters[c];
        } else if (c < ' ' || c > raw_max || is_line_break(c)) {
            to = json_put_code_point(to, (uint32_t)c);
        } else {
            U8_APPEND_UNSAFE(to, size, (uint32_t)c);
            to += size;
        }
    }
    return to;
}

bool json_utf16_is_plain(struct span bytes)
{
    bool is_plain = true;

    for (size_t i = 0; i + 1 < bytes.size; i += 2) {
        const uint16_t c = load_be16(bytes.data + i);

        is_plain &= (c >= ' ') & (c != '"') & (c != '\\') & !is_line_break(c);
    }
    return is_plain;
}

uint8_t *json_put_escaped(uint8_t *to, struct span utf8)
{
    return put_escaped(to, utf8, INT32_MAX);
}

static void add_quoted(struct buffer *b, struct span utf8, UChar32 raw_max)
{
    buffer_add_byte(b, '"');
    buffer_end_at(b, put_escaped(buffer_reserve(b, JSON_ESCAPE_MAX * utf8.size), utf8, raw_max));
    buffer_add_byte(b, '"');
}

void json_add_string(struct buffer *b, struct span utf8)
{
    add_quoted(b, utf8, INT32_MAX);
}

void json_add_name(struct buffer *b, struct span utf8)
{
    add_quoted(b, utf8, INT8_MAX);
    buffer_add_byte(b, ':');
}

bool json_quotes_number(const struct field *f, const struct output_options *options)
{
    return field_is_decimal(f) && ((options->quote_decimals && f->scale > 0) ||
                                   (int)field_digits_held(f) - MIN(f->scale, 0) > SAFE_DIGITS);
}

static uint8_t *put_float(uint8_t *to, struct decimal number)
{
    const int exponent = number.count - 1 - number.scale;

    if (exponent >= PLAIN_EXPONENT_MIN && exponent <= PLAIN_EXPONENT_MAX)
        return decimal_put(to, &number);
    number.scale = (int16_t)(number.count - 1);
    to = decimal_put(to, &number);
    *to++ = 'e';
    decimal_set(&number, (uint64_t)MAX(exponent, -exponent), exponent < 0, 0);
    return decimal_put(to, &number);
}

uint8_t *json_put_value(uint8_t *to, const struct value *v, bool quotes_number)
{
    const bool is_quoted = v->kind == VALUE_TEXT || quotes_number;

    if (v->kind == VALUE_NULL)
        return mempcpy(to, "null", 4);
    if (v->kind == VALUE_FLOAT)
        return put_float(to, v->number);
    *to = '"';
    to += is_quoted;
    to = v->kind == VALUE_TEXT ? json_put_escaped(to, v->text) : decimal_put(to, &v->number);
    *to = '"';
    return to + is_quoted;
}

size_t json_most_value_bytes(const struct node *n)
{
    const size_t replacement =
        n->rule.on_invalid == INVALID_SET_VALUE ? strlen(n->rule.invalid_value) : 0;
    const size_t padding =
        n->field->type == FIELD_HEX_FLOAT ? DECIMAL_TEXT_MAX : (size_t)abs(n->field->scale);

    return JSON_ESCAPE_MAX * (n->size_bytes + replacement) + padding + sizeof "\"-0.\"" +
           (n->rule.conceal == CONCEAL_HASH ? VALUE_HASH_BYTES : 0) +
           (rule_replaces(&n->rule) ? DECIMAL_DIGITS_MAX : 0);
}
