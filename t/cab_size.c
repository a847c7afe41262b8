/* A cab that could not be read back is never stored. The binary would need seconds to get there. */
#include "base/file.h"
#include "conf/cab.h"
#include "t/lib/unit.h"

#include <stdlib.h>
#include <unistd.h>

UNIT_TEST(a_cab_over_256_mib_is_not_stored)
{
    char folder[] = "/tmp/weir-test-XXXXXX";
    const size_t bytes = 8 * MIB; /* Zeros are stored as hex, so 16 copies make 256 MiB. */
    uint8_t *const zeros = NEW_ARRAY(uint8_t, bytes);
    struct cab cab = {0};
    struct cab_entry *const engine = cab_add(&cab, &cab.engines, "big");
    struct error err;

    assert_non_null(mkdtemp(folder));
    for (unsigned n = 0; n < 16; n++)
        cab_add_copy(&cab, engine, arena_printf(&cab.arena, "%u.cpy", n), span_of(zeros, bytes));

    char *const path = path_join(folder, "big.cab");
    assert_false(cab_store(&cab, path, &err));
    assert_non_null(strstr(err.cause, "over the limit of 256"));
    assert_int_equal(rmdir(folder), 0);
    free(path);
    free(zeros);
    cab_free(&cab);
}

UNIT_MAIN(cmocka_unit_test(a_cab_over_256_mib_is_not_stored))
