/* prune.h - delete management: removes a chain's oldest receivers, as its rules and exits allow.
 *
 * It keeps no state. A pass that is cut short is simply made again.
 */
#pragma once

#include "pipeline/receiver/rules.h"
#include "pipeline/receiver/shelf.h"

/* Receivers from `needed` on stay. Returns whether something that may change with time, or by
 * someone else's doing, kept one: then another pass is worth making later. A failure costs only
 * space, so it is reported and counts as such a thing. `*count` is how many receivers it found. */
bool prune_receivers(const struct shelf *shelf, const struct chain_rules *rules, uint64_t needed,
                     size_t *count);
