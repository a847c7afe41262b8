/* avro.h - the Avro type of a field, and how values are spelt in Avro's binary encoding.
 *
 * Every member of a record is a union with null first, so it starts with one of the branch bytes.
 * A `put` function writes where the caller has reserved room, and returns the end. It may write
 * up to AVRO_SLACK_BYTES past that end.
 */
#pragma once

#include "base/avro.h"
#include "pipeline/format/message/parts.h"
#include "pipeline/format/plan/walk.h"

#define AVRO_SLACK_BYTES 128

/* The index of a union's branch, as a long. */
enum avro_branch { BRANCH_NULL = 0, BRANCH_VALUE = 2, BRANCH_REPLACEMENT = 4 };

#define AVRO_END_OF_BLOCKS 0 /* Of an array or a map. */

enum avro_kind { AVRO_STRING, AVRO_INT, AVRO_LONG, AVRO_DECIMAL, AVRO_DOUBLE };

struct avro_type {
    enum avro_kind kind;
    uint8_t precision; /* Of a decimal. */
    uint8_t scale;
    bool has_replacement; /* A number that an INVALID rule may replace with a string. */
};

struct avro_type avro_type_of(const struct node *n, const struct output_options *options);
/* With its branch. */
uint8_t *avro_put_value(uint8_t *to, const struct value *v, struct avro_type type);

/* The unscaled integer of a decimal, in the fewest bytes of two's complement. */
static inline uint8_t *avro_put_decimal(uint8_t *to, int64_t unscaled)
{
    const unsigned size = 8 - (unsigned)__builtin_clrsbll(unscaled) / 8;

    *to = (uint8_t)(2 * size);
    store_be64(to + 1, (uint64_t)unscaled << (64 - 8 * size));
    return to + 1 + size;
}

static inline bool avro_tag_is_nullable(enum tag tag)
{
    return tag == TAG_DATABASE || tag == TAG_TIMESTAMP || tag == TAG_STCK || tag == TAG_UOW;
}

static inline bool avro_has_section(const struct description *d,
                                    const struct output_options *options, enum section s)
{
    if (section_is_of_ancestors(s))
        return d->parent != NULL;
    return s == SECTION_AFTER ? !options->omit_after : !options->omit_before;
}
