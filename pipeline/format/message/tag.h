/* tag.h - the values of a change's metadata tags, as text, whatever the format.
 *
 * A `put` function may write up to TAG_ROOM_BYTES, and returns the end of the text. None of these
 * texts needs an escape. They are inline because each is only a few instructions.
 */
#pragma once

#include "base/clock.h"
#include "pipeline/format/message/record.h"
#include "pipeline/format/plan/decode.h"

#define MICRO_DIGITS 6
#define TAG_ROOM_BYTES 80
#define DATE_AND_TIME_BYTES (sizeof "2023-10-27T04:12:52." - 1)

/* The last second that was spelt out. Zero is a new one; it belongs to one thread and format. */
struct calendar {
    int64_t start_micros;
    uint64_t span_micros;
    struct phrase text;
};

/* Whether the tag has one value for all the changes of a description that have this operation
 * and are, or are not, rows. `*text` is then that value, which is NULL for null. */
bool tag_is_constant(enum tag tag, const struct output_options *options,
                     const struct description *d, enum operation operation, bool is_row,
                     const char **text);
COLD void calendar_turn(struct calendar *c, int64_t unix_micros);

/* 16 bytes as 32 hex digits. The compiler turns these into the vector instructions at hand. */
typedef uint8_t bytes16 __attribute__((vector_size(16)));
typedef int8_t signed16 __attribute__((vector_size(16)));
typedef uint64_t words2 __attribute__((vector_size(16)));

struct hex32 {
    bytes16 first;
    bytes16 second;
};

static inline bytes16 hex_of_nibbles(bytes16 nibbles)
{
    return nibbles + '0' + ((bytes16)((signed16)nibbles > 9) & ('A' - '9' - 1));
}

static inline struct hex32 hex_of_bytes(bytes16 b)
{
    const bytes16 high = b >> 4;
    const bytes16 low = b & 0xF;

    return (struct hex32){
        hex_of_nibbles(__builtin_shufflevector(high, low, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21,
                                               6, 22, 7, 23)),
        hex_of_nibbles(__builtin_shufflevector(high, low, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13,
                                               29, 14, 30, 15, 31)),
    };
}

static inline uint8_t *put_bytes16(uint8_t *to, bytes16 b)
{
    memcpy(to, &b, sizeof b);
    return to + sizeof b;
}

static inline uint8_t *put_hex64(uint8_t *to, uint64_t number)
{
    return put_bytes16(to, hex_of_bytes((bytes16)(words2){htobe64(number), 0}).first);
}

static inline uint8_t *tag_put_stck(uint8_t *to, const struct record *r)
{
    return put_hex64(to, r->change->stck);
}

static inline uint8_t *tag_put_uow(uint8_t *to, const struct record *r)
{
    bytes16 token;

    memcpy(&token, r->unit->token, sizeof token);

    const struct hex32 hex = hex_of_bytes(token);
    return put_bytes16(put_bytes16(to, hex.first), hex.second);
}

static inline size_t bytes_before_padding(const char *eight)
{
    const uint64_t word = load_be64(eight);

    return word != 0 ? sizeof word - (size_t)__builtin_ctzll(word) / 8 : 0;
}

/* The same as position_text(). */
static inline uint8_t *tag_put_position(uint8_t *to, const struct record *r)
{
    const struct position *const p = &r->unit->first;
    const struct hex32 hex = hex_of_bytes((bytes16)(words2){htobe64(p->clock), htobe64(p->lsn)});

    to = put_bytes16(to, hex.first);
    *to++ = '-';
    memcpy(to, p->member.text, MEMBER_NAME_BYTES);
    to += bytes_before_padding(p->member.text) + bytes_before_padding(p->member.text + 8);
    *to++ = '-';
    to = put_bytes16(to, hex.second);
    if (UNLIKELY(p->fraction != 0)) {
        *to = '.';
        put_hex64(to + 1, (uint64_t)p->fraction << 32);
        to += POSITION_FRACTION_BYTES;
    }
    *to++ = '-';
    put_hex64(to, (uint64_t)r->index << 32);
    return to + POSITION_INDEX_DIGITS;
}

static inline uint8_t *tag_put_seq(uint8_t *to, const struct record *r)
{
    if (LIKELY(r->index < 100)) {
        const bool is_one_digit = r->index < 10;

        put_digit_pair(to, is_one_digit ? 10 * r->index : r->index);
        return to + 2 - is_one_digit;
    }
    return put_integer(to, r->index);
}

static inline uint8_t *tag_put_timestamp(uint8_t *to, const struct record *r,
                                         const struct output_options *options, struct calendar *c)
{
    const int64_t micros = stck_to_unix_micros(r->change->stck, options->clock_ahead_micros);

    if (UNLIKELY((uint64_t)(micros - c->start_micros) >= c->span_micros))
        calendar_turn(c, micros);

    const uint32_t fraction = (uint32_t)(micros - c->start_micros);
    memcpy(to, c->text.text, ROUND_UP(DATE_AND_TIME_BYTES, sizeof(bytes16)));
    to += DATE_AND_TIME_BYTES;
    put_last_digits(to, fraction, MICRO_DIGITS);
    to += options->time_digits - (options->time_digits == 0);
    *to = 'Z';
    return to + 1;
}
