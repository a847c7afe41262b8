/* Clocks, sizes, code pages and positions, against published values and hand calculations. */
#include "t/lib/unit.h"

#include "base/clock.h"
#include "base/codepage.h"
#include "pipeline/change/position.h"

UNIT_TEST(store_clocks_give_their_published_times)
{
    static const struct {
        uint64_t stck;
        const char *time;
    } cases[] = {
        {0xC62D2D082BD70621, "2010-06-24T08:35:01.411184Z"},
        {0x8853BAF0B4000000, "1976-01-01T00:00:00.000000Z"},
        {0xB361183F48000000, "2000-01-01T00:00:00.000000Z"},
        {0xFFFFFFFFFFFFFFFF, "2042-09-17T23:53:47.370495Z"},
        {0x0000000000001000, "2042-09-17T23:53:47.370497Z"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t micros = stck_to_unix_micros(cases[i].stck, 0);

        assert_string_equal(clock_to_iso8601(micros).text, cases[i].time);
        assert_true(clock_from_iso8601(cases[i].time, &micros));
        assert_int_equal(stck_from_unix_micros(micros, 0), cases[i].stck & ~UINT64_C(0xFFF));
    }
    /* The Unix epoch, which the wrap rule reads one whole turn of the clock later. */
    assert_int_equal(stck_to_unix_micros(0x7D91048BCA000000, 0), INT64_C(1) << 52);
    assert_int_equal(UINT64_C(0xF4240000) >> STCK_MICRO_SHIFT, MICROS_PER_SECOND);
}

UNIT_TEST(times_take_zones_and_refuse_impossible_dates)
{
    int64_t micros;

    assert_true(clock_from_iso8601("1970-01-02 01:30+01:30", &micros));
    assert_int_equal(micros, 86400 * MICROS_PER_SECOND);
    assert_true(clock_from_iso8601("1970-01-01T00:00:00.25", &micros));
    assert_int_equal(micros, 250000);
    assert_false(clock_from_iso8601("2023-02-29", &micros));
    assert_false(clock_from_iso8601("2023-00-10", &micros));
    assert_false(clock_from_iso8601("2023-01-10T24:00", &micros));
    assert_false(clock_from_iso8601("2023-01-10T12:00Zx", &micros));
}

UNIT_TEST(sizes_take_suffixes_and_refuse_overflow)
{
    uint64_t bytes;

    assert_true(text_to_size("64m", &bytes));
    assert_int_equal(bytes, 67108864);
    assert_false(text_to_size("-1", &bytes));
    assert_false(text_to_size("16777216T", &bytes));
    assert_string_equal(text_size(1536).text, "1.5 KiB");
    assert_string_equal(text_count(1234567, "unit").text, "1,234,567 units");
}

UNIT_TEST(code_pages_are_ebcdic_or_refused)
{
    struct error err;

    assert_memory_equal(codepage_get(1047, &err)->single[0xAD].utf8, "[", 1);
    assert_memory_equal(codepage_get(1140, &err)->single[0x9F].utf8, "\u20AC", 3);
    assert_memory_equal(codepage_get(939, &err)->pairs[0x4040].utf8, "\u3000", 3);
    assert_null(codepage_get(819, &err));
    assert_null(codepage_get(9999, &err));
    assert_memory_equal(ims_name_from_text("A#1").bytes, "\xC1\x7B\xF1\x40\x40\x40\x40\x40", 8);
}

UNIT_TEST(an_invisible_character_without_a_code_is_not_dropped)
{
    struct buffer codes = {0};

    assert_false(codepage_from_utf8(1047, span_of_text("A\u200BB"), &codes));
    assert_true(codepage_from_utf8(1047, span_of_text("A\u00ADB"), &codes));
    assert_true(span_equal(buffer_span(&codes), span_of_text("\xC1\xCA\xC2")));
    buffer_free(&codes);
}

UNIT_TEST(positions_sort_as_their_texts_do)
{
    static const struct position rising[] = {
        {1, {""}, 9, 1},   {1, {"A"}, 9, 1},   {1, {"A"}, 9, 16},
        {1, {"A"}, 10, 1}, {1, {"A.1"}, 0, 1}, {2, {"0123456789ABCDEF"}, 0, 1},
    };

    for (size_t i = 1; i < COUNT_OF(rising); i++) {
        struct position parsed;

        assert_true(position_compare(&rising[i - 1], &rising[i]) < 0);
        assert_true(strcmp(position_text(&rising[i - 1]).text, position_text(&rising[i]).text) < 0);
        assert_true(position_parse(position_text(&rising[i]).text, &parsed));
        assert_memory_equal(&parsed, &rising[i], sizeof parsed);
    }
}

UNIT_MAIN(cmocka_unit_test(store_clocks_give_their_published_times),
          cmocka_unit_test(times_take_zones_and_refuse_impossible_dates),
          cmocka_unit_test(sizes_take_suffixes_and_refuse_overflow),
          cmocka_unit_test(code_pages_are_ebcdic_or_refused),
          cmocka_unit_test(an_invisible_character_without_a_code_is_not_dropped),
          cmocka_unit_test(positions_sort_as_their_texts_do))
