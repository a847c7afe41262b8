/* edit.h - gives a cab the settings of a command line.
 *
 * Invariant: the cab is changed in memory, checked as the server would, and only then stored.
 */
#pragma once

#include "server/agent/revision.h"

/* Parsed only to check the flags: it is their texts that go into the cab. */
struct edit_flags {
    const char *engine;
    word_list sources;
    word_list unset;
    struct agent_settings agent;
    struct source_flags reading;
    struct engine_settings engine_settings;
    struct revision_flags revision;
    bool accept_repeats;
};

struct edit {
    struct site site;
    const struct edit_flags *flags;
    const struct arguments *arguments;
    struct cab_entry *engine; /* The one that --engine names. */
    struct revision revision;
    bool reloads; /* --load and --from ask for that, and leave the engine's own as they are. */
};

MUST_USE bool edit_apply_and_store(struct edit *e, struct error *err);
