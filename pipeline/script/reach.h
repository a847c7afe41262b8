/* reach.h - everywhere that a script may send a segment's changes, whatever they hold. */
#pragma once

#include "conf/program.h"

/* For each description that the steps may replicate as, sets a bit for each target. `targets` is
 * by description, and starts as zeros. */
void reach_find(const struct step *first, uint64_t *targets);
