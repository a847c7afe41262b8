/* settings.h - what a cab can say, as tables of flags. */
#pragma once

#include "server/cli/describe.h"
#include "server/cli/engine_flags.h"
#include "server/cli/inputs.h"

/* Of the capture as a whole. */
struct agent_settings {
    const char *state;
    const char *metrics;
    uint64_t size_bytes;
    uint64_t high_percent;
    uint64_t low_percent;
    uint64_t retention_days; /* RULE_UNSET without retention. */
    struct chain_rules chain;
    struct capture_flags capture;
};

struct source_settings {
    word_list paths;
    struct source_flags reading;
};

struct engine_settings {
    const char *id;
    struct shorthand description;
    struct engine_flags engine;
    const char *from;
    word_list loads;
    word_list reloads; /* See reloads.h. */
    uint64_t max_rate;
};

extern const struct option state_options[]; /* These three fill a struct agent_settings. */
extern const struct option logstream_options[];
extern const struct option metrics_options[];
extern const struct option subscription_options[]; /* Fills a struct engine_settings. */

/* The flags that users give, for a struct of that kind at this offset. */
#define AGENT_SETTING_GROUPS(at)                                                                   \
    OPTION_GROUP(state_options, at), OPTION_GROUP(logstream_options, at),                          \
        OPTION_GROUP(metrics_options, at),                                                         \
        OPTION_GROUP(capture_options, (at) + offsetof(struct agent_settings, capture))
/* Apart, because an engine has the same flags. */
#define LOGSTREAM_CHAIN_GROUP(at)                                                                  \
    OPTION_GROUP(chain_options, (at) + offsetof(struct agent_settings, chain))
#define ENGINE_SETTING_GROUPS(at)                                                                  \
    OPTION_GROUP(description_options, (at) + offsetof(struct engine_settings, description)),       \
        OPTION_GROUP(output_options, (at) + offsetof(struct engine_settings, description)),        \
        OPTION_GROUP(subscription_options, at),                                                    \
        ENGINE_OPTION_GROUPS((at) + offsetof(struct engine_settings, engine))

/* All that an entry of the cab may hold: those flags, and what the verbs add themselves. */
extern const struct option_group agent_entry_groups[];
extern const struct option_group source_entry_groups[];
extern const struct option_group engine_entry_groups[];
