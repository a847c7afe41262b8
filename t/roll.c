/* What capture remembers of old logs stays bounded, and what it forgets is never taken as read. */
#include "base/clock.h"
#include "pipeline/capture/leaps.h"
#include "t/lib/unit.h"

#include <stdlib.h>

#define KEPT ((uint64_t)ROLL_ROWS_KEPT)

static const struct source_conf stateless = {.name = {"IMS1"}, .filtered = true};

static void fill(struct roll *r, uint64_t count, uint64_t oldest_needed)
{
    struct error err;

    assert_true(roll_open(r, &stateless, "test", sizeof(uint64_t), &err));
    for (uint64_t clock = 1; clock <= count; clock++)
        roll_add(r, &clock);
    roll_forget(r, oldest_needed);
}

UNIT_TEST(the_newest_rows_are_kept)
{
    struct roll r;

    fill(&r, 3 * KEPT, UINT64_MAX);
    assert_int_equal(roll_count(&r), KEPT);
    assert_int_equal(r.forgotten_clock, 2 * KEPT);
    assert_int_equal(roll_count_through(&r, 2 * KEPT + 5), 5);
    roll_close(&r);
}

UNIT_TEST(so_are_those_of_logs_that_are_still_there)
{
    struct roll r;

    fill(&r, 3 * KEPT, 11);
    assert_int_equal(roll_count(&r), 3 * KEPT - 10);
    assert_int_equal(r.forgotten_clock, 10);
    roll_close(&r);
}

UNIT_TEST(a_log_from_before_them_is_refused)
{
    struct log_file old = {.path = memory_text("old")};
    struct catalog catalog;
    struct log_id unseen;
    struct roll leaps;
    struct error err;

    catalog_init(&catalog, &stateless, FRAMING_RDW, true);
    assert_true(leaps_open(&leaps, &stateless, (struct log_mark){0}, false, &err));
    for (uint64_t n = 10; n < 100 * KEPT; n += 10) {
        const struct log_mark from = {n, n, stck_from_ordered(n)};
        const struct log_id to = {n + 5, stck_from_ordered(n + 5)};

        assert_true(leaps_add(&leaps, &catalog, from, to, false, &err));
        assert_true(roll_count(&leaps) < 2 * KEPT);
    }
    old.first = (struct log_id){12, stck_from_ordered(12)};
    assert_false(leaps_find_unseen(&leaps, &catalog, &old, &unseen, &err));
    assert_non_null(strstr(err.cause, "no longer known"));
    roll_close(&leaps);
    catalog_destroy(&catalog);
    free(old.path);
}

UNIT_MAIN(cmocka_unit_test(the_newest_rows_are_kept),
          cmocka_unit_test(so_are_those_of_logs_that_are_still_there),
          cmocka_unit_test(a_log_from_before_them_is_refused))
