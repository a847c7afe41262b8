/* script.h - compiles an engine script, in SQData's language, into the description of an engine.
 *
 * Invariant: all that a script says is either run or refused; nothing is passed over.
 * Invariant: with a sealed bundle, the result depends on it and the flags alone, but for the hash
 *            key, which is read afresh.
 */
#pragma once

#include "conf/script/shorthand.h"

/* The flags give the parameters, and those that are set override the script. NULL on error. */
const struct engine_conf *script_parse(struct bundle *bundle, const struct source *source,
                                       const struct shorthand *flags, struct error *err);
