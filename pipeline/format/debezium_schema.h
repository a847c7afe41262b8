/* debezium_schema.h - Kafka Connect's schemas for Debezium's keys and values.
 *
 * Each function appends {"schema":...,"payload":{ for a message to go on from. It fails for a field
 * that has no one type.
 */
#pragma once

#include "pipeline/format/message/key.h"

MUST_USE bool debezium_add_key_opening(struct buffer *to, const struct engine_conf *conf,
                                       const struct key_plan *key, bool allows_nulls,
                                       struct error *err);
/* A row is those fields of the concatenated key that its image lacks, and then the image. */
MUST_USE bool debezium_add_value_opening(struct buffer *to, const struct engine_conf *conf,
                                         const struct key_plan *concatenated,
                                         const struct plan *image, struct error *err);

static inline const char *debezium_source_name(const struct engine_conf *conf)
{
    return conf->job_name != NULL ? conf->job_name : "weir";
}
