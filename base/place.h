/* place.h - paths as the user can paste them, after the program has left the user's folder.
 *
 * Threads: the folder is set before any other thread starts.
 */
#pragma once

#include "base/span.h"

/* Printed as "%.*s%s". */
struct shown_place {
    struct span folder; /* Empty, or absolute with a slash at its end. */
    const char *rest;
};

#define SHOWN_ARGS(shown) SPAN_ARGS((shown).folder), (shown).rest

/* From now on relative paths start from this folder, which is absolute and has no links in it; but
 * for `typed`, which is as the user gave it. NULL puts that back. */
void place_start_from(const char *folder, const char *typed);

struct shown_place place_of_path(const char *path);
/* The same for the place of an error, or a text that starts with one. That may also be a flag, a
 * URL or a standard stream, which stay as they are. */
struct shown_place place_shown(const char *place);
