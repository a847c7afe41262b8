#include "pipeline/format/kernel/numeral.h"

#define X "\xFF" /* BAD_LANE */
#define O "\0"
/* clang-format off */
const uint8_t lane_spellings[2 * LANES] = /* A row for each enum lane_class: */
    "0123456789" X X X X X X              /* digit */
    "0123456789ABCDEF"                    /* hex */
    X X X X X X X X X X O "-" O "-" O O   /* sign */
    X X X X X X X X X X X X O X X O       /* no sign */
    O O O O O O O O "--------"            /* binary sign */
    O ".\"0";                             /* constants */
/* clang-format on */
#undef X
#undef O

/* The i-th of its `count` digits, from the left. */
static struct figure digit_of(const struct field *f, int i, int count)
{
    const int power = count - 1 - i;

    if (f->type == FIELD_BINARY)
        return (struct figure){LANE_DIGIT, (uint8_t)(power - power % 2), .is_high = power % 2 != 0};
    if (f->type == FIELD_PACKED)
        return (struct figure){LANE_DIGIT, (uint8_t)(i / 2), .is_high = i % 2 == 0};

    const bool holds_sign =
        (f->sign == SIGN_LEADING && i == 0) || (f->sign == SIGN_TRAILING && i == count - 1);
    return (struct figure){LANE_DIGIT, (uint8_t)(i + (f->sign == SIGN_LEADING_SEPARATE)),
                           .has_zone = !holds_sign};
}

static struct figure sign_of(const struct field *f)
{
    const uint8_t last = (uint8_t)(f->size_bytes - 1);
    const bool leads = f->sign == SIGN_LEADING || f->sign == SIGN_LEADING_SEPARATE;

    if (f->type == FIELD_PACKED)
        return (struct figure){f->sign == SIGN_NONE ? LANE_NO_SIGN : LANE_SIGN, last};
    if (f->sign == SIGN_NONE)
        return (struct figure){LANE_EMPTY};
    if (f->type == FIELD_BINARY)
        return (struct figure){LANE_BINARY_SIGN, 0, .is_high = true};
    return (struct figure){LANE_SIGN, leads ? 0 : last, .is_high = true};
}

bool numeral_of(const struct field *f, size_t most, struct numeral *n)
{
    const int digits = (int)field_digits_held(f);
    const int top = MAX(digits - 1 - f->scale, 0);
    const int bottom = MIN(-f->scale, 0);

    if (top - bottom + 1 + (bottom < 0) > (int)most)
        return false;
    n->count = 0;
    n->sign = sign_of(f);
    n->has_separate_sign = f->sign == SIGN_LEADING_SEPARATE || f->sign == SIGN_TRAILING_SEPARATE;
    for (int power = top; power >= bottom; power--) {
        const int i = digits - 1 - f->scale - power;
        struct figure figure =
            i >= 0 && i < digits ? digit_of(f, i, digits) : (struct figure){LANE_ZERO};

        if (power == -1)
            n->figures[n->count++] = (struct figure){LANE_POINT};
        figure.is_droppable = power > 0;
        n->figures[n->count++] = figure;
    }
    return true;
}
