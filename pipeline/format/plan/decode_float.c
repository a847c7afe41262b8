/* An IBM hexadecimal float is a sign, a 7-bit exponent of 16 and a 56-bit fraction, of which
 * COMP-1 stores the first 24. Both sizes are printed to the precision of the longer, which is no
 * less than an IEEE double's: so a reader gets the same value whichever of the three it uses. */
#include "pipeline/format/plan/decode.h"

#include <pthread.h>

#define FRACTION_BITS 56
#define FRACTION_DIGITS (FRACTION_BITS / 4)
#define LEAST_NORMAL (UINT64_C(1) << (FRACTION_BITS - 4))
/* Stored exponents run from 0 to 127, and normalising lowers them by up to 13. */
#define EXPONENT_COUNT (128 + FRACTION_DIGITS)
#define EXPONENT_OF_ONE (64 + 2 * FRACTION_DIGITS) /* Where the fraction's last bit is worth 1. */
#define STEP_POINT 116 /* Bits after the point, which leaves room for a step times 16. */
#define PART_BITS 5    /* Bounds are found in 32nds of a step. */
#define PRODUCT_POINT (STEP_POINT + PART_BITS - 64)

typedef unsigned __int128 wide;

/* The worth of a fraction's last bit at one exponent: from 10 to 100, times 10^-scale. */
struct step_size {
    wide fixed_point;
    int16_t scale;
};

static struct step_size step_sizes[EXPONENT_COUNT];
static pthread_once_t step_sizes_once = PTHREAD_ONCE_INIT;

static void fill_step_sizes_toward(int direction)
{
    const wide ten = (wide)10 << STEP_POINT;
    wide step = ten;
    int16_t scale = 1;

    for (int e = EXPONENT_OF_ONE; e >= 0 && e < EXPONENT_COUNT; e += direction) {
        step_sizes[e] = (struct step_size){step, scale};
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

static wide times(uint64_t parts, const struct step_size *step)
{
    return parts * (step->fixed_point >> 64) + ((wide)parts * (uint64_t)step->fixed_point >> 64);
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

    /* The bounds lie halfway to the neighbours, which just below a power of 16 are 16 times closer.
     * The margin outweighs the error of the step, and keeps ties out. */
    const struct step_size *const step = &step_sizes[exponent];
    const wide one = (wide)1 << PRODUCT_POINT;
    const wide margin = one >> 20;
    const uint64_t parts = fraction << PART_BITS;
    const uint64_t half = 1 << (PART_BITS - 1);
    const wide low = times(parts - (fraction == LEAST_NORMAL ? 1 : half), step) + margin + one;
    const wide near = times(parts, step) + one / 2;
    const wide high = times(parts + half, step) - margin;
    int16_t scale = step->scale;
    const uint64_t digits = shortest_between((uint64_t)(low / one), (uint64_t)(near / one),
                                             (uint64_t)(high / one), &scale);

    decimal_set(number, digits, bits >> 63, scale);
}
