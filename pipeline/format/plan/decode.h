/* decode.h - the bytes of one elementary field, as an exact number or as UTF-8.
 *
 * These define what every value is. A vector kernel must agree with them, or leave the field to
 * them. They read no byte outside the field, and allocate nothing.
 */
#pragma once

#include "base/codepage.h"
#include "conf/layout.h"

#define DECIMAL_DIGITS_MAX 32
/* A sign, the digits, a point, and the zeros of any scale that a field can have. */
#define DECIMAL_TEXT_MAX (2 + DECIMAL_DIGITS_MAX + 1 + 128)
#define WORD_LIMIT 100000000 /* The numbers whose digits fit a 64-bit word. */
#define EIGHT_ZEROS (UINT64_MAX / 0xFF * '0')
/* A bit for each nibble that can be such a sign. */
#define SIGNS_ANY 0xFC00U
#define SIGNS_NEGATIVE (1U << 0xB | 1U << 0xD)
#define SIGNS_NONE (1U << 0xC | 1U << 0xF)
#define SIGN_PLUS 0xC
#define SIGN_MINUS 0xD
/* The room that decoding needs for each byte of text, and once more for the whole. */
#define TEXT_ROOM_PER_BYTE sizeof(struct glyph)

/* The integer that `digits` spell, times 10^-scale. */
struct decimal {
    uint8_t digits[DECIMAL_DIGITS_MAX]; /* ASCII, without leading zeros. */
    uint8_t count;                      /* 0 for zero. */
    bool is_negative;                   /* Never of zero. */
    int16_t scale;
};

/* How the bytes of a text field become characters. */
struct alphabet {
    struct glyph single[256];
    const struct glyph *pairs; /* Of a mixed code page; else NULL. */
    bool nulls_are_blanks;
    bool maps_every_byte;
};

static inline bool field_is_decimal(const struct field *f)
{
    return f->type == FIELD_ZONED || f->type == FIELD_PACKED || f->type == FIELD_BINARY;
}

/* Whether PSEUDO NULL makes it null. A binary or floating zero is all X'00' too, and stays 0. */
static inline bool field_is_pseudo_null(const struct field *f, struct span bytes)
{
    if (f->type == FIELD_BINARY || f->type == FIELD_HEX_FLOAT)
        return false;
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.data[i] != 0)
            return false;
    return true;
}

/* The most digits that the stored integer can have, which may be more than its picture's. */
unsigned field_digits_held(const struct field *f);

/* Of a zoned, packed or binary field, with the field's scale. False if it is invalid. */
MUST_USE bool decode_decimal(const struct field *f, const uint8_t *bytes, struct decimal *number);
/* The shortest decimal that reads back as the same 8-byte hexadecimal float. */
void decode_hex_float(struct span bytes, struct decimal *number);

void alphabet_init(struct alphabet *a, const struct codepage *page, bool nulls_are_blanks);
/* Of a text, national, DBCS or bytes field; the last comes out in hex. Returns the end of what it
 * wrote, or NULL if the field is invalid. */
uint8_t *decode_text(enum field_type type, const struct alphabet *a, struct span bytes,
                     uint8_t *to);
struct span text_without_trailing_blanks(enum field_type type, const struct alphabet *a,
                                         struct span bytes);

/* Writes it in full, with all its decimals: -0.00123, 12000. Returns the end. */
uint8_t *decimal_put(uint8_t *to, const struct decimal *number);
/* Takes [+-]digits[.digits], at this scale. False if it is no number, or would lose digits. */
MUST_USE bool decimal_parse(const char *text, int16_t scale, struct decimal *number);
void decimal_set(struct decimal *number, uint64_t magnitude, bool is_negative, int16_t scale);

/* The two digits of a number below 100. */
static inline void put_digit_pair(uint8_t *to, size_t number)
{
    extern const char digit_pairs[];

    memcpy(to, &digit_pairs[2 * number], 2);
}

/* A number below 10^8 as a byte for each digit, the highest at the top. Each division is by a
 * reciprocal, on all the parts at once. */
static inline uint64_t spread_digits(uint32_t number)
{
    const uint64_t fours = number + (uint64_t)(number / 10000) * ((UINT64_C(1) << 32) - 10000);
    const uint64_t twos = fours + (fours * 5243 >> 19 & 0x7F0000007F) * ((1 << 16) - 100);

    return twos + (twos * 103 >> 10 & 0xF000F000F000F) * ((1 << 8) - 10);
}

/* A number below 10^8, without leading zeros. Writes 8 bytes, and returns its end. */
static inline uint8_t *put_leading_digits(uint8_t *to, uint32_t number)
{
    const uint64_t digits = spread_digits(number);
    const unsigned zeros = (unsigned)__builtin_clzll(digits | 1) / 8;

    store_be64(to, digits << 8 * zeros | EIGHT_ZEROS);
    return to + sizeof digits - zeros;
}

/* The same, but always from 1 to 8 digits. */
static inline uint8_t *put_last_digits(uint8_t *to, uint32_t number, size_t count)
{
    store_be64(to, spread_digits(number) << (64 - 8 * count) | EIGHT_ZEROS);
    return to + count;
}

uint8_t *put_long_integer(uint8_t *to, uint64_t number);

/* Writes at least 8 bytes, and returns its end. */
static inline uint8_t *put_integer(uint8_t *to, uint64_t number)
{
    return number < WORD_LIMIT ? put_leading_digits(to, (uint32_t)number)
                               : put_long_integer(to, number);
}

/* Writes all 8 bytes of the glyph, which is faster than writing only its own. */
static inline uint8_t *glyph_put(uint8_t *to, const struct glyph *g)
{
    memcpy(to, g, sizeof *g);
    return to + g->size;
}
