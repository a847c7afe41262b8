/* check_fields.h - how well the records of one description fit it, and why not. */
#pragma once

#include "server/tools/check_findings.h"

struct assay;

/* NULL on error. */
struct assay *assay_create(const struct description *d, struct error *err);
void assay_free(struct assay *a); /* Accepts NULL. */
void assay_add(struct assay *a, struct span record);
uint64_t assay_record_count(const struct assay *a);
/* Adds the likely cause, if there is one, and then each field that had invalid values. */
void assay_report(struct assay *a, struct findings *findings);

/* For a flat extract that could not be cut into records: looks at its first bytes for the cause. */
void assay_explain_file(const struct description *d, const char *path, struct findings *findings);
