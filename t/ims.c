/* The run-length vectors, and the bounds that expansion keeps. */
#include "pipeline/ims/element.h"
#include "t/lib/unit.h"

#define BYTES(text) span_of(text, sizeof(text) - 1)

static uint8_t room[EXPAND_ROOM_BYTES];

static bool expand(struct span runs, size_t *size)
{
    struct buffer with_slack = {0};

    buffer_add(&with_slack, runs);
    memset(buffer_reserve(&with_slack, RECORD_SLACK_BYTES), 1, RECORD_SLACK_BYTES);

    const bool ok = expand_runs(buffer_span(&with_slack), room, size);
    buffer_free(&with_slack);
    return ok;
}

static void expands_to(struct span runs, struct span expected)
{
    size_t size;

    assert_true(expand(runs, &size));
    assert_true(span_equal(span_of(room, size), expected));
}

static void is_refused(struct span runs)
{
    size_t size;

    assert_false(expand(runs, &size));
}

UNIT_TEST(runs_expand_with_or_without_their_mark)
{
    uint8_t blanks[130];
    uint8_t literal[2 + 127] = {0x80, 0x7F};

    expands_to(BYTES("\x80\x03\xC1\xC2\xC3"), BYTES("\xC1\xC2\xC3"));
    expands_to(BYTES("\x03\xC1\xC2\xC3"), BYTES("\xC1\xC2\xC3"));
    expands_to(BYTES("\x80\x85\x40"), BYTES("\x40\x40\x40\x40\x40"));
    expands_to(BYTES("\x80\x02\xC1\xC2\x84\x00\x01\xC3"), BYTES("\xC1\xC2\0\0\0\0\xC3"));
    expands_to(BYTES("\x80\x83\x80"), BYTES("\x80\x80\x80"));
    expands_to(BYTES("\x80\xFF\x40\x83\x40"), span_of(memset(blanks, 0x40, 130), 130));
    for (size_t i = 2; i < sizeof literal; i++)
        literal[i] = (uint8_t)i;
    for (uint8_t count = 127; count > 0; count--) {
        literal[1] = count;
        expands_to(span_of(literal, 2U + count), span_of(literal + 2, count));
        is_refused(span_of(literal, 1U + count));
    }
}

UNIT_TEST(short_runs_and_zero_counts_are_refused)
{
    is_refused(BYTES("\x80\x05\xC1\xC2"));
    is_refused(BYTES("\x80\x85"));
    is_refused(BYTES("\x80\x00"));
    is_refused(BYTES("\x80\x80\x40"));
}

UNIT_TEST(expansion_ends_at_32767_bytes)
{
    uint8_t runs[2 * 259];
    size_t size;

    memset(runs, 0xFF, sizeof runs);
    runs[2 * 258] = 0x81; /* 258 * 127 + 1 */
    assert_true(expand(span_of(runs, sizeof runs), &size));
    assert_int_equal(size, 32767);
    runs[2 * 258] = 0x82;
    is_refused(span_of(runs, sizeof runs));
}

UNIT_MAIN(cmocka_unit_test(runs_expand_with_or_without_their_mark),
          cmocka_unit_test(short_runs_and_zero_counts_are_refused),
          cmocka_unit_test(expansion_ends_at_32767_bytes))
