/* evaluate.h - the value of a script's term for one change.
 *
 * Threads:   an evaluator belongs to one thread.
 * Ownership: a value lasts until its slot is next used. The slots keep their room, so nothing is
 *            allocated once each has held its longest value.
 */
#pragma once

#include "conf/program.h"
#include "pipeline/format/format.h"

struct evaluator;

enum outcome {
    OUTCOME_GO_ON,
    OUTCOME_REJECT, /* A field that was read is invalid, and its rule is EXCEPTION. */
    OUTCOME_STOP,   /* With the error set; the caller adds the position. */
};

struct evaluator *evaluator_create(const struct engine_conf *conf);
void evaluator_free(struct evaluator *e); /* Accepts NULL. */

MUST_USE enum outcome evaluate(struct evaluator *e, const struct term *t, const struct record *r,
                               struct span *value, struct error *err);
MUST_USE enum outcome evaluate_comparison(struct evaluator *e, const struct step *s,
                                          const struct record *r, bool *holds, struct error *err);
void evaluator_assign(struct evaluator *e, uint32_t slot, struct span value);
