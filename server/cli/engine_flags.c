#include "server/cli/engine_flags.h"

#include "ring/thread.h"

/* One member's reader cannot feed more. */
#define DEFAULT_THREADS_MAX 4U

const struct option engine_options[] = {
    {"threads", "N", OPTION_NUMBER, offsetof(struct engine_flags, thread_count), .min = "1",
     .max = "256", .help = "Formatter threads. Default: one for each CPU, up to 4."},
    {"compress", NULL, OPTION_FLAG, offsetof(struct engine_flags, targets.compress),
     .help = "Write the JSON receivers of a folder as .jsonl.zst."},
    {"avro-codec", "null|deflate|zstandard", OPTION_CHOICE,
     offsetof(struct engine_flags, targets.avro_codec),
     .help = "How the blocks of Avro files are compressed. Default: null, not at all."},
    {"kafka-config", "FILE", OPTION_TEXT, offsetof(struct engine_flags, targets.kafka_config),
     .is_path = true,
     .help = "Settings of the Kafka and schema registry clients, a NAME=VALUE a line. Default: "
             "sqdata_kafka_producer.conf, if there is one."},
    {0},
};

#define RULE(member) .offset = offsetof(struct chain_rules, member)

const struct option chain_options[] = {
    {"change-size", "SIZE", OPTION_SIZE, RULE(change_bytes), .preset = "1G", .min = "1",
     .help = "Change the receiver at the first end of a unit at or past this size."},
    {"change-time", "HH:MM|DURATION", OPTION_TEXT, RULE(change_time),
     .help = "Change it at this local time of day, or this long after its first entry."},
    {"change-sequence", "N", OPTION_NUMBER, RULE(change_sequence), .min = "1",
     .help = "Change it once it holds this many changes."},
    {"pre-change-exit", "PROGRAM", OPTION_TEXT, RULE(exits[EXIT_PRE_CHANGE]), .is_path = true,
     .help = "Run as PROGRAM C1 RECEIVER REASON before a change. Any status but 0 prevents it."},
    {"post-change-exit", "PROGRAM", OPTION_TEXT, RULE(exits[EXIT_POST_CHANGE]), .is_path = true,
     .help = "Run with C2 after a change, at least once: the place to save the receiver."},
    {"keep-receivers", "N", OPTION_LIMIT, RULE(keep_receivers), .max = "1000000000",
     .help = "Delete old receivers, but keep the newest N detached ones. Default: delete none."},
    {"keep-days", "N", OPTION_LIMIT, RULE(keep_days), .max = "36500",
     .help = "Delete old receivers, but keep those detached in the last N days."},
    {"keep-unsaved", NULL, OPTION_FLAG, RULE(keep_unsaved),
     .help = "Delete old receivers, but keep those not yet named to weir mark-saved."},
    {"delete-check-exit", "PROGRAM", OPTION_TEXT, RULE(exits[EXIT_DELETE_CHECK]), .is_path = true,
     .help = "Run with D0 before a receiver is judged; it may save it. Any status but 0 keeps it "
             "and all newer ones."},
    {"pre-delete-exit", "PROGRAM", OPTION_TEXT, RULE(exits[EXIT_PRE_DELETE]), .is_path = true,
     .help = "Run with D1 before a delete. Any status but 0 keeps that receiver."},
    {"post-delete-exit", "PROGRAM", OPTION_TEXT, RULE(exits[EXIT_POST_DELETE]), .is_path = true,
     .help = "Run with D2 after a delete. Any status but 0 keeps the newer receivers."},
    {"exit-timeout", "DURATION", OPTION_DURATION, RULE(exit_timeout_micros), .preset = "10m",
     .min = "1ms", .max = "30d",
     .help = "An exit that takes longer is killed, and counts as a veto."},
    {"retry-after", "DURATION", OPTION_DURATION, RULE(retry_after_micros), .preset = "1m",
     .min = "10ms", .max = "30d",
     .help = "When to try a change or a delete again that was prevented."},
    {0},
};

static bool writes_text_receivers(const struct engine_conf *conf)
{
    for (size_t i = 0; i < conf->target_count; i++)
        if (conf->targets[i].kind == TARGET_CHAIN && conf->targets[i].format != FORMAT_AVRO)
            return true;
    return false;
}

bool engine_flags_apply(const struct engine_flags *flags, struct engine_setup *setup,
                        struct error *err)
{
    const unsigned cpu_count = thread_cpu_count();

    setup->targets = flags->targets;
    setup->thread_count = flags->thread_count > 0 ? (unsigned)flags->thread_count
                                                  : MIN(cpu_count, DEFAULT_THREADS_MAX);
    setup->targets.compressor_count =
        setup->thread_count / (unsigned)MAX(setup->conf->target_count, (size_t)1);
    return !flags->targets.compress || writes_text_receivers(setup->conf) ||
           error_set(err, ERROR_USAGE, NOWHERE, "Give --to=DIR/, or for Avro, --avro-codec.",
                     "--compress is for a folder of JSON receivers");
}
