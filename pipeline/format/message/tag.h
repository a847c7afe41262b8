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

static inline uint8_t *tag_put_stck(uint8_t *to, const struct record *r)
{
    return put_bytes16(to, hex_of_word(r->change->stck));
}

static inline uint8_t *tag_put_uow(uint8_t *to, const struct record *r)
{
    return put_bytes16(put_bytes16(to, r->unit_text.token.first), r->unit_text.token.second);
}

/* The same as position_text(). */
ALWAYS_INLINE uint8_t *tag_put_position(uint8_t *to, const struct record *r)
{
    const struct position *const p = &r->unit->first;

    to = put_bytes16(to, r->unit_text.clock_and_lsn.first);
    *to++ = '-';
    memcpy(to, p->member.text, MEMBER_NAME_BYTES);
    to += r->unit_text.member_bytes;
    *to++ = '-';
    to = put_bytes16(to, r->unit_text.clock_and_lsn.second);
    if (UNLIKELY(p->fraction != 0)) {
        *to++ = '.';
        to = put_hex32(to, p->fraction);
    }
    *to++ = '-';
    return put_hex32(to, r->index);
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
