/* mistake.h - what to say of a command that does not exist, or a flag of another command. */
#pragma once

#include "server/commands.h"

/* `words` start with the one that is no command. */
void mistake_of_command(const char *const *words, size_t count, struct error *err);
/* False if one of the words is a flag that only other commands have. */
MUST_USE bool mistake_check_flags(const struct command *command, const char *const *words,
                                  size_t count, struct error *err);
