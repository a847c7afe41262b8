/* kafka.h - a target that delivers to Kafka topics, exactly once. NULL on error. */
#pragma once

#include "pipeline/target/target.h"

struct target *kafka_open(const struct target_conf *conf, struct error *err);
