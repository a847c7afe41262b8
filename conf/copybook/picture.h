/* picture.h - what a PICTURE string says of a field, whatever its usage. */
#pragma once

#include "base/error.h"
#include "base/span.h"

enum picture_class {
    PICTURE_NONE,
    PICTURE_NUMERIC,
    PICTURE_EDITED_NUMBER, /* External floating point too. */
    PICTURE_TEXT,          /* X and A, edited or not. */
    PICTURE_NATIONAL,      /* N */
    PICTURE_DBCS,          /* G */
};

struct picture {
    enum picture_class class;
    uint64_t positions; /* Characters or digits that take room: not S, V or P. */
    int8_t scale;       /* Of a numeric one, as in `struct field`. */
    bool is_signed;
};

MUST_USE bool picture_parse(struct span text, struct where at, struct picture *picture,
                            struct error *err);
