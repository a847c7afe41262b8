/* reloads.h - the reloads that a cab holds for an engine: the latest of each database.
 *
 * The cab says what was asked for, and the checkpoint how far that has come. One that is over stays
 * in the cab, since its time may still lie ahead of the engine.
 *
 * Ownership: what is read lives as long as the site.
 */
#pragma once

#include "pipeline/engine/checkpoint.h"
#include "server/agent/site.h"

#include <jansson.h>

/* Fills in the engine's `reloads`, but for their moments. */
MUST_USE bool reloads_read(struct site *s, struct site_engine *e, struct error *err);
/* Works those out, on the clock of the setup's descriptions, and gives it the reloads. */
MUST_USE bool reloads_apply(struct site *s, struct site_engine *e, struct engine_setup *setup,
                            struct error *err);

/* Whether it is too late for an initial load, so that --load asks for a reload. */
MUST_USE bool reloads_engine_has_begun(struct site *s, const struct cab_entry *engine,
                                       bool *has_begun, struct error *err);
/* Adds one to the cab for each database that the unloads are of. */
MUST_USE bool reloads_add(struct site *s, size_t engine, const word_list *unloads, const char *from,
                          struct error *err);
/* Checks that those that are not over can be carried out. */
MUST_USE bool reloads_vet(const struct site *s, const struct subscriber_conf *conf,
                          struct error *err);

json_t *reloads_figures(const struct site_engine *e, const struct checkpoint *c);
