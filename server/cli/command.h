/* command.h - what a verb of the weir program declares about itself. */
#pragma once

#include "server/cli/option.h"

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
