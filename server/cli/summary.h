/* summary.h - what a run that has ended tells its user. */
#pragma once

#include "pipeline/pipeline.h"

/* Reports the units that were left out: still open, partial, or held by the merge. */
void summary_report_left_out(const struct capture_conf *conf, const struct capture_status *status);
/* Reports what an engine delivered, after `lead`, and what it did not. */
void summary_report_engine(const char *lead, const struct tally *total);
