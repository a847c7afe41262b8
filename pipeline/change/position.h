/* position.h - a change's place in the one order of all changes.
 *
 * A position is a pure function of the input, so a rerun gives the same ones. Its text sorts in
 * byte order as position_compare() does: CLOCK-MEMBER-LSN-INDEX, with numbers in fixed-width hex.
 *
 * Rows of an unload or extract have the clock of --from (or zero), no member, and row_lsn() of
 * their root, so they come before every later commit. A unit that came after the merge had passed
 * it has the clock at which it was let in, and POSITION_LATE_SIGN and a number for its member.
 *
 * No LSN lies between two that follow each other, and clocks can tie. So the units of a reload take
 * the place of the unit that they follow, with a fraction after its LSN: CLOCK-MEMBER-LSN.N-INDEX.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/text.h"

#define MEMBER_NAME_BYTES 16
#define POSITION_INDEX_DIGITS 8
#define POSITION_LATE_SIGN '~' /* Sorts after all that a member's name can have. */
#define POSITION_FRACTION_BYTES (1 + 8)
#define POSITION_TEXT_MAX                                                                          \
    (16 + 1 + MEMBER_NAME_BYTES + 1 + 16 + POSITION_FRACTION_BYTES + 1 + POSITION_INDEX_DIGITS)

/* Padded with NULs; not a string when it is full. */
struct member_name {
    char text[MEMBER_NAME_BYTES];
};

/* Zero comes before every change. */
struct position {
    uint64_t clock; /* Ordered (clock.h): the member's running maximum at the commit record. */
    struct member_name member;
    uint64_t lsn;      /* Of the commit record. */
    uint32_t index;    /* Among the unit's surviving changes, from 1. */
    uint32_t fraction; /* 0, or its number among the units put in after the one with this LSN. */
};

static inline uint64_t row_lsn(uint16_t unload_number, uint64_t row)
{
    return (uint64_t)unload_number << 48 | row;
}

static inline int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Orders the units that two positions lie in. */
static inline int position_compare_units(const struct position *a, const struct position *b)
{
    if (a->clock != b->clock)
        return compare_numbers(a->clock, b->clock);

    const int members = memcmp(&a->member, &b->member, sizeof a->member);
    if (members != 0)
        return members;
    return a->lsn != b->lsn ? compare_numbers(a->lsn, b->lsn)
                            : compare_numbers(a->fraction, b->fraction);
}

static inline int position_compare(const struct position *a, const struct position *b)
{
    const int units = position_compare_units(a, b);

    return units != 0 ? units : compare_numbers(a->index, b->index);
}

static inline bool position_is_zero(const struct position *p)
{
    return position_compare(p, &(struct position){0}) == 0;
}

static inline struct position position_later(struct position a, struct position b)
{
    return position_compare(&a, &b) > 0 ? a : b;
}

static inline bool position_is_late(const struct position *p)
{
    return p->member.text[0] == POSITION_LATE_SIGN && p->member.text[1] != POSITION_LATE_SIGN;
}

/* Whether position_after_clock() made it. */
static inline bool position_is_time(const struct position *p)
{
    return p->member.text[1] == POSITION_LATE_SIGN;
}

/* After every unit that committed by this ordered clock, and before all others. */
struct position position_after_clock(uint64_t clock);

char *position_put_text(char *to, const struct position *p); /* With no NUL. Returns the end. */
struct phrase position_text(const struct position *p);
MUST_USE bool position_parse(const char *text, struct position *p);

/* The form that checkpoints store. */
void position_save(const struct position *p, struct buffer *to);
struct position position_load(struct cursor *from);

/* Letters, digits and _ . @, which all sort after the '-' that follows a name in a position. */
MUST_USE bool member_name_parse(struct span text, struct member_name *name);
struct phrase member_name_text(const struct member_name *name);
