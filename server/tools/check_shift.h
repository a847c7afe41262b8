/* check_shift.h - finds the field from which on a layout is some bytes off its data. */
#pragma once

#include "server/tools/check_findings.h"
#include "server/tools/check_sample.h"

/* The shifts that are tried, besides the difference in length: 1, -1, 2, -2 and so on. */
#define SHIFT_TRIALS 32

static inline int32_t shift_of_trial(unsigned trial)
{
    return (int32_t)(trial / 2 + 1) * (trial % 2 == 0 ? 1 : -1);
}

/* `spare_bytes` is how much longer the records are than the layout, or are supposed to be. Returns
 * whether a shift explains the sample better than none. Either way it may add a finding. */
bool shift_check(const struct description *d, const struct sample *sample, int32_t spare_bytes,
                 bool is_length_known, struct findings *findings);

/* Why a zoned or packed field's bytes are no number. */
enum number_flaw {
    NUMBER_FLAW_NONE,
    NUMBER_FLAW_BLANKS,
    NUMBER_FLAW_LOW_VALUES,
    NUMBER_FLAW_HIGH_VALUES,
    NUMBER_FLAW_SIGN,
    NUMBER_FLAW_OTHER
};

enum number_flaw number_flaw(const struct field *f, struct span bytes);
