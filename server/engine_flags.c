#include "server/engine_flags.h"

#include "ring/thread.h"

/* One member's reader cannot feed more. */
#define DEFAULT_THREADS_MAX 4U

const struct option engine_options[] = {
    {"threads", "N", OPTION_NUMBER, offsetof(struct engine_flags, thread_count), .min = "1",
     .max = "256", .help = "Formatter threads. Default: one for each CPU, up to 4."},
    {"avro-codec", "null|deflate|zstandard", OPTION_CHOICE,
     offsetof(struct engine_flags, targets.avro_codec),
     .help = "How the blocks of Avro files are compressed. Default: null, not at all."},
    {"kafka-config", "FILE", OPTION_TEXT, offsetof(struct engine_flags, targets.kafka_config),
     .is_path = true,
     .help = "Settings of the Kafka and schema registry clients, a NAME=VALUE a line. Default: "
             "sqdata_kafka_producer.conf, if there is one."},
    {0},
};

const struct option chain_options[] = {
    {"change-size", "SIZE", OPTION_SIZE, offsetof(struct chain_rules, change_bytes), .preset = "1G",
     .min = "1", .help = "Change the receiver at the first end of a unit at or past this size."},
    {0},
};

void engine_flags_apply(const struct engine_flags *flags, struct engine_setup *setup)
{
    const unsigned cpu_count = thread_cpu_count();

    setup->targets = flags->targets;
    setup->thread_count = flags->thread_count > 0 ? (unsigned)flags->thread_count
                                                  : MIN(cpu_count, DEFAULT_THREADS_MAX);
}
