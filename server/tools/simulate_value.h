/* simulate_value.h - valid values that look like their fields, in the fields' own encodings.
 *
 * Each function fills one occurrence of the field, at `to`.
 */
#pragma once

#include "server/tools/simulate_random.h"
#include "server/tools/simulate_words.h"

/* An elementary field, and where its values come from. */
struct value_source {
    const struct field *field;
    const struct vocabulary *vocabulary;
    const struct guess *guess;
    uint8_t digits; /* Of a number: as many as are sure to fit, and at most 18. */
    uint8_t accent_percent;
    uint8_t invalid_percent; /* Of zoned and packed values. */
};

struct value_source value_source_of(const struct field *field, const struct vocabulary *v);

void value_put_random(const struct value_source *s, struct random *r, uint8_t *to);
void value_put_count(const struct value_source *s, uint64_t count, uint8_t *to);

/* For keys: ordinals below the capacity all give different values. */
uint64_t value_capacity(const struct value_source *s);
void value_put_ordinal(const struct value_source *s, uint64_t ordinal, uint8_t *to);
