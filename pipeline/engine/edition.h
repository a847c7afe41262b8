/* edition.h - the versions of an engine's descriptions, each in force after a moment.
 *
 * Users call them versions; here that word is taken by the DBD version that IMS logs.
 *
 * Invariant: an engine checkpoints a boundary as `done` before it writes anything past it. So the
 *            checkpoint alone says which edition to start with, however the last run ended.
 */
#pragma once

#include "pipeline/engine/checkpoint.h"
#include "pipeline/engine/engine.h"

struct edition {
    struct position after; /* The end of a unit. Rises along the list. */
    const struct engine_conf *conf;
    const struct edition *next;
};

uint64_t edition_name(const struct position *after); /* As checkpoints know it. */
/* Gives the setup the descriptions that are in force for what follows `done`. */
void edition_advance(struct engine_setup *setup, const struct position *done);
/* Whether every description has the same Avro schema in both. */
bool edition_keeps_schemas(const struct engine_conf *before, const struct engine_conf *after);
/* The earliest moment at which an edition can still take effect. */
struct position edition_earliest(const struct checkpoint *c);
/* As --effective takes it: a time if one says exactly that, else a position. */
struct phrase edition_moment_text(const struct position *moment, const struct engine_conf *conf);
/* Makes the hint of a job's misfit the command that lets the engine go on. */
void edition_advise(const struct engine_setup *setup, const struct checkpoint *c,
                    const struct script_job *job, struct error *err);
