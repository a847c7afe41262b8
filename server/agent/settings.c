#include "server/agent/settings.h"

const struct option state_options[] = {
    {"state", "DIR", OPTION_TEXT, offsetof(struct agent_settings, state), .is_path = true,
     .help = "The folder of the checkpoints, offloaded blocks and control socket. Default: as the "
             "cab says, else its name with .state added."},
    {0},
};

const struct option logstream_options[] = {
    {"size", "SIZE", OPTION_SIZE, offsetof(struct agent_settings, size_bytes), .preset = "256M",
     .min = "64K", .max = "1T", .help = "The memory of the logstream."},
    {"highoffload", "PERCENT", OPTION_NUMBER, offsetof(struct agent_settings, high_percent),
     .preset = "80", .min = "1", .max = "100",
     .help = "The use of the logstream at which capture is held, or blocks are offloaded."},
    {"lowoffload", "PERCENT", OPTION_NUMBER, offsetof(struct agent_settings, low_percent),
     .preset = "50", .max = "99", .help = "The use at which that ends."},
    {"retpd", "DAYS", OPTION_LIMIT, offsetof(struct agent_settings, retention_days), .max = "36500",
     .help = "Keep every committed change in receivers for this many days, and for as long as an "
             "engine needs it. Engines catch up from those, so logs can be deleted sooner. "
             "Default: no retention."},
    {0},
};

const struct option metrics_options[] = {
    {"metrics", "HOST:PORT", OPTION_TEXT, offsetof(struct agent_settings, metrics),
     .help = "Serve Prometheus metrics at /metrics, and a health check at /health, to anyone who "
             "can reach this address. Default: listen nowhere."},
    {0},
};

const struct option subscription_options[] = {
    {"from", "TIME", OPTION_TEXT, offsetof(struct engine_settings, from),
     .help = "Start with the units committed after this ISO 8601 time, store clock or position. "
             "Default: the oldest log there."},
    {"load", "UNLOAD", OPTION_LIST, offsetof(struct engine_settings, loads), .is_path = true,
     .help = "An HD unload to deliver first, which shows the database as it was at --from. "
             "Repeats. For an engine that has begun, the two reload that one database."},
    {"max-rate", "N", OPTION_NUMBER, offsetof(struct engine_settings, max_rate),
     .max = "1000000000", .help = "The most changes to deliver in a second; 0 for no limit."},
    {0},
};

static const struct option source_paths[] = {
    {"path", "DIR", OPTION_LIST, offsetof(struct source_settings, paths)},
    {0},
};

static const struct option engine_records[] = {
    {"id", "HEX", OPTION_TEXT, offsetof(struct engine_settings, id)},
    {"reload", "RECORD", OPTION_LIST, offsetof(struct engine_settings, reloads)},
    {"parameter", "NAME=value", OPTION_LIST,
     offsetof(struct engine_settings, description.parameters)},
    {0},
};

const struct option_group agent_entry_groups[] = {
    AGENT_SETTING_GROUPS(0), LOGSTREAM_CHAIN_GROUP(0), {0}};

const struct option_group source_entry_groups[] = {
    {source_paths, 0},
    {source_options, offsetof(struct source_settings, reading)},
    {0},
};

const struct option_group engine_entry_groups[] = {
    {engine_records, 0},
    ENGINE_SETTING_GROUPS(0),
    {0},
};
