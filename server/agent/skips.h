/* skips.h - the holes that operators have accepted, as a cab's state keeps them. */
#pragma once

#include "server/agent/site.h"

#include <jansson.h>

/* The records, oldest first; none if there is no file. NULL on error. */
json_t *skips_load(struct site *site, struct error *err);
/* Gives each of the site's sources its own. */
MUST_USE bool skips_apply(struct site *site, struct error *err);
/* Adds a record, durably. The site must be locked. Takes `about`, the rest of the record, away. */
MUST_USE bool skips_add(struct site *site, size_t source, const struct skip *skip, json_t *about,
                        struct error *err);

MUST_USE bool skip_parse_unit(const char *text, struct skip *skip);
MUST_USE bool skip_parse_lsns(const char *text, struct skip *skip);
