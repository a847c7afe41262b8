/* schema.h - the Avro schema of a description's changes.
 *
 * Its names and nesting are those of JSON under USE AVRO COMPATIBLE NAMES. Where JSON leaves a
 * member out, Avro has null.
 */
#pragma once

#include "base/memory.h"
#include "conf/engine.h"

/* By description, each as one line of JSON. No two of them define the same name, so that they can
 * be the branches of a union. NULL on error. */
const char *const *avro_schemas(struct arena *arena, const struct engine_conf *conf,
                                struct error *err);
