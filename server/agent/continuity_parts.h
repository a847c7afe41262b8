/* continuity_parts.h - what the files of the continuity checks share.
 *
 * `was` is the site of the cab that was last accepted, and `s` that of the cab as it now is.
 */
#pragma once

#include "pipeline/engine/checkpoint.h"
#include "server/agent/continuity.h"

#define CATCH_UP "weir run --until-idle %s"

/* Zero if it has none that can be read. */
static inline struct checkpoint checkpoint_of(const struct site_engine *e)
{
    struct checkpoint c = {0};
    struct error ignored;

    (void)!checkpoint_load(e->state_folder, e->settings.id, &c, &ignored);
    return c;
}

MUST_USE bool continuity_check_engines(const struct site *was, struct site *s,
                                       const struct edited_engine *edited, bool is_by_hand,
                                       struct error *err);
MUST_USE bool continuity_check_sources(const struct site *was, struct site *s, struct error *err);

/* These need no earlier cab. */
MUST_USE bool continuity_check_cab_age(const struct site *s, const struct subscriber_conf *engines,
                                       struct error *err);
MUST_USE bool continuity_check_source_names(const struct site *s, struct error *err);
