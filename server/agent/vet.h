/* vet.h - finds, when a cab is edited, what would otherwise stop the server later. */
#pragma once

#include "server/agent/site.h"

MUST_USE bool vet_sources(const struct site *s, struct error *err);
MUST_USE bool vet_engine(struct site *s, size_t engine, struct error *err);
/* Says what a new --from cannot do for an engine that has delivered changes. */
MUST_USE bool vet_warn_if_started(const struct site *s, size_t engine, struct error *err);
