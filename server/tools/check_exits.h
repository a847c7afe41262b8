/* check_exits.h - whether a DBD makes IMS log every change, and all of each. */
#pragma once

#include "server/tools/check_findings.h"

/* Appends the value of an EXIT= that spells out the segment's settings. */
void exits_describe(const struct segment *segment, struct buffer *to);
/* Looks at the segments that the engine delivers. */
void exits_check(const struct engine_conf *engine, struct findings *findings);
