/* engine_flags.h - the flags of an engine that its script does not hold. */
#pragma once

#include "pipeline/engine/engine.h"
#include "server/cli/option.h"

struct engine_flags {
    uint64_t thread_count;
    struct target_settings targets;
};

extern const struct option engine_options[]; /* Fills a struct engine_flags. */
extern const struct option chain_options[];  /* Fills a struct chain_rules. */

#define ENGINE_OPTION_GROUPS(at)                                                                   \
    OPTION_GROUP(engine_options, at),                                                              \
        OPTION_GROUP(chain_options, (at) + offsetof(struct engine_flags, targets.chain))

/* Sets the parts of the setup that these flags decide. Its description must be set. */
MUST_USE bool engine_flags_apply(const struct engine_flags *flags, struct engine_setup *setup,
                                 struct error *err);
