/* check_report.h - the report of `weir check`, on standard output. */
#pragma once

#include "server/tools/check_findings.h"

struct check_report {
    const struct engine_conf *engine;
    const struct findings *findings;
    const uint64_t *record_counts; /* By description; NULL if no data was given. */
};

/* `is_whole` is false if the data could not be read to its end. */
MUST_USE bool report_as_text(const struct check_report *report, bool is_whole, struct error *err);
MUST_USE bool report_as_json(const struct check_report *report, struct error *err);

/* A layout may have a million fields, so a report is printed whenever it has grown this much. */
#define REPORT_PIECE_BYTES (64 * KIB)

static inline const char *severity_name(enum severity s)
{
    return s == SEVERITY_NOTE ? "note" : s == SEVERITY_WARNING ? "warning" : "error";
}
