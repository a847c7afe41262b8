/* Each number in a block is turned round for a machine of the other byte order, and nothing else.
 */
#include "pipeline/change/byte_order.h"
#include "t/lib/unit.h"

#include <stdlib.h>

/* The stored layout. A digit is a number of that many bytes, and a dot is a byte of text. */
#define EIGHT "........"
#define POSITION "8" EIGHT EIGHT "844"
#define MEMBER                                                                                     \
    EIGHT EIGHT "888"                                                                              \
                "8"                                                                                \
                "888"                                                                              \
                "888"                                                                              \
                "8"                                                                                \
                "2222"
#define UNIT POSITION EIGHT EIGHT "448"
#define CHANGE "41111" EIGHT EIGHT "84444"
#define ANCESTOR EIGHT "4"
#define ORIGIN EIGHT EIGHT "88"
#define ENTRIES UNIT CHANGE UNIT CHANGE "......" ANCESTOR "....." ANCESTOR "....." ORIGIN
#define ENTRY_BYTES (72 + 48 + 72 + 48 + 40 + 32)

/* A preview, and then a unit with an origin and one change that has two ancestors. */
static struct block *sample(void)
{
    struct block *const b = block_create(ENTRY_BYTES);

    for (size_t i = 0; i < sizeof *b + ENTRY_BYTES; i++)
        ((uint8_t *)b)[i] = (uint8_t)i;
    b->size_bytes = ENTRY_BYTES;

    struct unit *u = (void *)b->entries;
    struct change *c = (void *)(u + 1);
    *u = (struct unit){u->first, .size_bytes = 120, .change_count = 1, .flags = UNIT_PREVIEW};
    c->size_bytes = 48;

    u = (void *)(c + 1);
    c = (void *)(u + 1);
    *u = (struct unit){u->first, .size_bytes = 192, .change_count = 1, .flags = UNIT_HAS_ORIGIN};
    *c = (struct change){.size_bytes = 88,
                         .version_bytes = 1,
                         .path_count = 2,
                         .stck = c->stck,
                         .key_bytes = 2,
                         .after_bytes = 1,
                         .before_bytes = 2,
                         .path_bytes = 34};
    for (size_t i = 0; i < c->path_count; i++)
        memcpy((uint8_t *)(c + 1) + 6 + 17 * i, &(struct ancestor){.image_bytes = 5}, 12);
    return b;
}

static uint8_t *reverse_numbers(uint8_t *at, const char *layout)
{
    for (; *layout != '\0'; layout++) {
        const size_t width = *layout == '.' ? 1 : (size_t)(*layout - '0');
        uint8_t was[8];

        memcpy(was, at, width);
        for (size_t i = width; i > 0; i--)
            *at++ = was[i - 1];
    }
    return at;
}

UNIT_TEST(there_and_back)
{
    struct block *const b = sample();
    struct block *const native = sample();
    struct block *const foreign = sample();
    const size_t size = block_stored_bytes(b);
    uint8_t *at = reverse_numbers((uint8_t *)foreign, "44422" POSITION "8");

    for (size_t i = 0; i < MEMBERS_MAX; i++)
        at = reverse_numbers(at, MEMBER);
    assert_ptr_equal(reverse_numbers(at, ENTRIES), (uint8_t *)foreign + size);
    block_make_foreign(b);
    assert_memory_equal(b, foreign, size);
    block_make_native(b, size);
    assert_memory_equal(b, native, size);
    free(b);
    free(native);
    free(foreign);
}

UNIT_TEST(wrong_sizes_never_lead_outside_the_block)
{
    for (size_t at = 0; at < ENTRY_BYTES; at++) {
        for (unsigned bit = 0; bit < 8; bit++) {
            struct block *const b = sample();
            uint8_t beyond[BLOCK_SLACK_BYTES];

            for (size_t i = 0; i < sizeof beyond; i++)
                beyond[i] = b->entries[ENTRY_BYTES + i] = (uint8_t)i;
            block_make_foreign(b);
            b->entries[at] ^= (uint8_t)(1U << bit);
            block_make_native(b, sizeof *b + ENTRY_BYTES);
            assert_memory_equal(b->entries + ENTRY_BYTES, beyond, sizeof beyond);
            free(b);
        }
    }
}

UNIT_MAIN(cmocka_unit_test(there_and_back),
          cmocka_unit_test(wrong_sizes_never_lead_outside_the_block))
