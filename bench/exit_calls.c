/* Inserts customers of the example bank through the data capture exit.
 *
 *     exit_calls LIBRARY CHANGES UNIT_SIZE
 */
#include "base/codepage.h"
#include "pipeline/capture-exit/weir_exit.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#define CUSTOMER_BYTES 120
#define KEY_BYTES 8
#define EBCDIC_ZERO 0xF0

typedef int entry_point(struct xpcb *xpcb);

/* The library finds these before libc's. What a sync costs is the disk's doing. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
int fdatasync(UNUSED int fd)
{
    return 0;
}

int fsync(UNUSED int fd)
{
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

int main(int argc, char **argv)
{
    ASSERT(argc == 4);

    void *const library = dlopen(argv[1], RTLD_NOW);
    const unsigned long changes = strtoul(argv[2], NULL, 10);
    const unsigned long unit_size = strtoul(argv[3], NULL, 10);
    ASSERT(library != NULL && unit_size > 0);

    entry_point *const call = (entry_point *)dlsym(library, "SQDICDCL");
    entry_point *const commit = (entry_point *)dlsym(library, "SQDICDCL_COMMIT");
    uint8_t customer[CUSTOMER_BYTES];
    const struct xsdb data = {"XSDB", sizeof customer, .segment_name = "CUSTOMER",
                              .segment_ptr = customer};
    struct xpcb xpcb = {
        .eyecatcher = "XPCB",
        .version = "01",
        .database_name = "BANKDB  ",
        .segment_name = "CUSTOMER",
        .call_function = "ISRT",
        .physical_function = "ISRT",
        .conc_key_length = KEY_BYTES,
        .conc_key_ptr = customer,
        .data_xsdb_ptr = &data,
    };

    memset(customer, EBCDIC_ZERO, sizeof customer);
    for (unsigned long done = 1; done <= changes; done++)
        if (call(&xpcb) != XPCB_DONE || (done % unit_size == 0 && commit(&xpcb) != XPCB_DONE))
            return EXIT_FAILURE;
    return commit(&xpcb);
}
