/* numeral.h - a field's JSON text, character by character, as a template builds it. */
#pragma once

#include "pipeline/format/kernel/template.h"

/* Where one character comes from. */
struct figure {
    enum lane_class class;
    uint8_t byte; /* Of the field; of a binary field, of its words of digits. */
    bool is_high; /* Nibble. */
    bool has_zone;
    bool is_droppable;
};

struct numeral {
    struct figure figures[LANES]; /* The digits, with any point and zeros of scale. */
    size_t count;
    struct figure sign; /* LANE_EMPTY if there is none to show or check. */
    bool has_separate_sign;
};

/* For a decimal field that is not national. False if there are over `most` figures. */
MUST_USE bool numeral_of(const struct field *f, size_t most, struct numeral *n);

static inline bool figure_is_constant(struct figure f)
{
    return f.class >= LANE_EMPTY;
}
