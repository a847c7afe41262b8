/* check_data.h - reads the inputs as `weir convert` would, and holds them against the engine. */
#pragma once

#include "pipeline/capture/capture.h"
#include "server/tools/check_findings.h"

/* Fills in `record_counts`, by description. False if convert would stop; the findings then cover
 * what could be read. */
MUST_USE bool data_check(const struct engine_conf *engine, const struct capture_conf *inputs,
                         uint64_t *record_counts, struct findings *findings, struct error *err);
