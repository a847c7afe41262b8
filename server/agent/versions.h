/* versions.h - compiles the versions of an engine's descriptions that a cab holds.
 *
 * The first is in the engine's own entry. Each later one is an entry of its own, with the settings
 * that describe data, its copies, and its exact moment as `from`; the engine gives the rest.
 *
 * Ownership: what is compiled lives as long as the site.
 */
#pragma once

#include "pipeline/engine/edition.h"
#include "server/agent/site.h"

bool version_has_setting(const char *name);

/* One edition for each version, the engine's own first, from the cab's copies. NULL on error. */
const struct edition *versions_compile(struct site *s, const struct cab_entry *engine,
                                       struct error *err);
/* Reads a version from its files, and replaces its copies. With `keeps_missing`, the copy stands
 * in for a file that is gone. NULL on error. */
const struct engine_conf *version_refresh(struct site *s, const struct cab_entry *engine,
                                          struct cab_entry *version, bool keeps_missing,
                                          struct error *err);
/* Reads the TIME of a flag as the end of a unit. */
MUST_USE bool version_parse_moment(const char *flag, const char *text,
                                   const struct engine_conf *conf, struct position *moment,
                                   struct error *err);
/* Gives the setup the descriptions in force after `from`, and those that follow. */
void versions_apply(const struct edition *first, const struct position *from,
                    struct engine_setup *setup);
