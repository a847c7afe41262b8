/* debezium.h - a change in Debezium's envelope: before, after, source, op and ts_ms. */
#pragma once

#include "pipeline/format/json/kernel.h"

MUST_USE bool debezium_compile(struct format *f, const struct json_kernel *kernel,
                               struct error *err);
