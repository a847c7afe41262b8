/* help.h - what --help prints, from the tables of commands and options. */
#pragma once

#include "server/command.h"

void help_overview(struct buffer *to);
void help_command(const struct command *command, struct buffer *to);
