/* topics.h - the topics of a Kafka target, and what is known to be in each partition.
 *
 * Invariant: of the target's messages that a partition holds below its `offset`, none is later
 *            than its `arrived` or the checkpoint.
 * Invariant: a topic keeps the partition count that it was first used with, so a message that is
 *            offered again goes to the same partition, and a database record stays in one.
 */
#pragma once

#include "base/map.h"
#include "pipeline/target/kafka/link.h"
#include "pipeline/target/kafka/stamp.h"
#include "pipeline/target/target.h"

#define OFFSET_UNKNOWN (-1)

struct partition {
    struct topic *topic;
    int32_t number;
    int64_t offset;       /* Where reading back starts. */
    int64_t next_offset;  /* What that becomes if the open transaction commits. */
    struct stamp arrived; /* The latest that reading back has found, or zero. */
    int64_t low;          /* Its first offset and its end, as last asked. */
    int64_t high;
};

struct topic {
    struct kafka_topic_name name;
    size_t description_count;
    struct partition *partitions; /* Those in use, which have consecutive numbers. */
    uint32_t partition_count;     /* 0 until it is known. */
    uint32_t former_count;        /* That of the target which this one follows, or 0. */
    rd_kafka_topic_t *handle;     /* The producer's. */
};

/* Zero is empty. */
struct topics {
    const struct kafka_url *url;
    LIST(struct topic *) all;
    struct topic **by_description; /* NULL for those that the target never receives. */
    struct map by_name;
    char cluster_id[UINT8_MAX]; /* Of the cluster that the offsets belong to; empty if unknown. */
};

#define EACH_PARTITION(topics, p)                                                                  \
    for (size_t t_ = 0; t_ < (topics)->all.count; t_++)                                            \
        for (struct partition * (p) = (topics)->all.items[t_]->partitions,                         \
                                *end_ = (p) + (topics)->all.items[t_]->partition_count;            \
             (p) < end_; (p)++)

/* All that the script can ever write to, so that they are checkpointed before any is used. */
void topics_list(struct topics *t, const struct target_conf *conf);
void topics_free(struct topics *t);

void topics_save(const struct topics *t, struct buffer *state);
void topics_load(struct topics *t, struct cursor *state); /* Fails the cursor if it is damaged. */
/* Keeps no more of what was loaded than holds on any cluster: where each key goes. */
void topics_keep_only_counts(struct topics *t);

/* Gives each topic a handle of this producer's, and its partitions if it has none yet. */
MUST_USE bool topics_attach(struct topics *t, struct kafka_link *l, rd_kafka_t *producer);
void topics_detach(struct topics *t);

/* Asks once for each partition's `low` (RD_KAFKA_OFFSET_BEGINNING) or `high` (_END). */
MUST_USE bool topics_ask_offsets(struct topics *t, struct kafka_link *l, rd_kafka_t *client,
                                 int64_t which);
