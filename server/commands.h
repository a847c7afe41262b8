/* commands.h - every verb of the weir program. */
#pragma once

#include "server/cli/command.h"

/* In the order that help lists them; NULL ends it. */
extern const struct command *const commands[];

#define COMMAND(name) extern const struct command name##_command;
#include "server/commands.def"
#undef COMMAND
