/* An IBM hexadecimal float is a sign, a 7-bit exponent of 16 and a 56-bit fraction, of which
 * COMP-1 stores the first 24. Both sizes are printed to the precision of the longer, which is no
 * less than an IEEE double's: so a reader gets the same value whichever of the three it uses. */
#include "pipeline/format/decode.h"

#include <pthread.h>

#define FRACTION_BITS 56
#define FRACTION_DIGITS (FRACTION_BITS / 4)
#define LEAST_NORMAL (UINT64_C(1) << (FRACTION_BITS - 4))
/* Stored exponents run from 0 to 127, and normalising lowers them by up to 13. */
#define EXPONENT_COUNT (128 + FRACTION_DIGITS)
#define EXPONENT_OF_ONE (64 + 2 * FRACTION_DIGITS) /* Where the fraction's last bit is worth 1. */
#define STEP_POINT 57                              /* Leaves 7 whole bits, for a step below 100. */
#define WORKING_POINT 116

typedef unsigned __int128 wide;

/* The worth of a fraction's last bit at one exponent: from 10 to 100, times 10^-scale. */
struct step_size {
    uint64_t fixed_point;
    int16_t scale;
};

static struct step_size step_sizes[EXPONENT_COUNT];
static pthread_once_t step_sizes_once = PTHREAD_ONCE_INIT;

static void fill_step_sizes_toward(int direction)
{
    const wide ten = (wide)10 << WORKING_POINT;
    wide step = ten;
    int16_t scale = 1;

    for (int e = EXPONENT_OF_ONE; e >= 0 && e < EXPONENT_COUNT; e += direction) {
        step_sizes[e] = (struct step_size){(uint64_t)(step >> (WORKING_POINT - STEP_POINT)), scale};
        step = direction > 0 ? step * 16 : step / 16;
        for (; step >= 10 * ten; scale--)
            step /= 10;
        for (; step < ten; scale++)
            step *= 10;
    }
}

static void fill_step_sizes(void)
{
    fill_step_sizes_toward(1);
    fill_step_sizes_toward(-1);
}

/* The number from `low` to `high` with the fewest digits, and of those the nearest to `near`. */
static uint64_t shortest_between(uint64_t low, uint64_t near, uint64_t high, int16_t *scale)
{
    bool rounds_up = false;

    for (; high / 10 >= (low + 9) / 10; --*scale) {
        rounds_up = near % 10 >= 5;
        low = (low + 9) / 10;
        near /= 10;
        high /= 10;
    }
    return MIN(MAX(near + rounds_up, low), high);
}

void decode_hex_float(struct span bytes, struct decimal *number)
{
    const uint64_t bits =
        bytes.size == 4 ? (uint64_t)load_be32(bytes.data) << 32 : load_be64(bytes.data);
    uint64_t fraction = bits & ((UINT64_C(1) << FRACTION_BITS) - 1);
    size_t exponent = (bits >> FRACTION_BITS & 0x7F) + FRACTION_DIGITS;

    if (fraction == 0) {
        decimal_set(number, 0, false, 0);
        return;
    }
    for (; fraction < LEAST_NORMAL; exponent--)
        fraction <<= 4;
    pthread_once(&step_sizes_once, fill_step_sizes);

    /* The product is short by less than a half, so `near` is within 1 of the truth. Just below a
     * power of 16 the floats lie 16 times closer, which leaves no room on that side. */
    const struct step_size *const step = &step_sizes[exponent];
    const wide nearly_one = ((wide)15 << STEP_POINT) / 16;
    const uint64_t near =
        (uint64_t)(((wide)fraction * step->fixed_point + nearly_one) >> STEP_POINT);
    const uint64_t room = (step->fixed_point >> STEP_POINT) / 2 - 1;
    const uint64_t low = fraction == LEAST_NORMAL ? near : near - room;
    int16_t scale = step->scale;
    const uint64_t digits = shortest_between(low, near, near + room, &scale);

    decimal_set(number, digits, bits >> 63, scale);
}
