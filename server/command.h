/* command.h - the verbs of the weir program. */
#pragma once

#include "server/option.h"

struct command {
    const char *name;
    const char *summary;
    const char *usage;   /* What follows "weir NAME": one form a line. */
    const char *details; /* Paragraphs, one a line; help wraps them. */
    const struct option_group *options;
    size_t settings_bytes; /* Of the struct that the options fill. */
    /* The kind of the error decides the exit status. */
    bool (*run)(void *settings, const struct arguments *arguments, struct error *err);
};

/* In the order that help lists them; NULL ends it. */
extern const struct command *const commands[];

#define COMMAND(name) extern const struct command name##_command;
#include "server/commands.def"
#undef COMMAND
