/* continuity.h - refuses a cab with which an engine could not go on from its checkpoint without
 * losing or repeating a change.
 *
 * The state keeps a copy of the cab that was last accepted, so that an edit by hand is held to the
 * same checks as one by a verb.
 *
 * A checkpoint that cannot be read is passed over here, since its engine refuses to start.
 */
#pragma once

#include "server/agent/site.h"

struct edited_engine {
    size_t index;
    bool is_redescribed; /* Any version of its descriptions is changed, added or withdrawn. */
    bool has_moment;     /* And that is not simply the one in force. */
    bool accepts_repeats;
};

/* Holds an interpreted site against the cab that was last accepted. `engine` may be NULL. */
MUST_USE bool continuity_check_edit(struct site *s, const struct edited_engine *engine,
                                    struct error *err);
/* Carries out --accept-repeats, once the cab is stored. */
MUST_USE bool continuity_accept_repeats(struct site *s, size_t engine, struct error *err);
/* Takes the cab that is stored as the one to hold the next against. */
MUST_USE bool continuity_accept_cab(struct site *s, struct error *err);

/* For what no verb saw: an edit by hand, a cab from a backup, or a source under another name. If
 * the site is locked, its cab is then accepted. */
MUST_USE bool continuity_check_start(struct site *s, const struct subscriber_conf *engines,
                                     struct error *err);
