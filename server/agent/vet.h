/* vet.h - finds, when a cab is edited, what would otherwise stop the server later. */
#pragma once

#include "server/agent/site.h"

MUST_USE bool vet_sources(const struct site *s, struct error *err);
/* Refuses a new source while its units might be taken for ones that Kafka already has. */
MUST_USE bool vet_new_source(const struct site *s, struct error *err);
MUST_USE bool vet_engine(struct site *s, size_t engine, struct error *err);
/* Says what a new --from cannot do for an engine that has delivered changes. */
MUST_USE bool vet_warn_if_started(const struct site *s, size_t engine, struct error *err);
/* Refuses an engine that writes a file that one of the others does. A folder can be shared. */
MUST_USE bool vet_files_apart(const struct subscriber_conf *others, size_t other_count,
                              const struct subscriber_conf *engine, struct error *err);
