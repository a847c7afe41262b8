/* suggest.h - "Did you mean ...?" as the hint of an error.
 *
 * Each replaces the hint and returns true if a word is near; if none is, the hint stays.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

bool suggest_nearest(struct error *err, const struct nearest *n);
/* `choices` are parted by blanks, commas or bars. */
bool suggest_among(struct error *err, const char *word, const char *choices);
