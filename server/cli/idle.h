/* idle.h - warns of flags that have no effect where they were given.
 *
 * They are not refused: a cab keeps its flags when its target changes, and a script may give the
 * same ones to every command.
 */
#pragma once

#include "server/cli/engine_flags.h"

/* `reason` is a lower-case fact. */
void idle_warn(const char *flag, const char *reason);
/* Of the flags that were given, warns of those that no target of the engine has a use for. */
void idle_warn_of_engine(const struct engine_setup *setup, const struct arguments *given);
