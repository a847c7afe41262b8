/* revision.h - what an edit does to an engine's descriptions: which version its flags change, and
 * whether that could alter the meaning of records that were logged with the old ones. */
#pragma once

#include "server/agent/versions.h"

struct revision_flags {
    const char *effective;
    const char *withdraw;
    bool correct;
};

extern const struct option revision_options[]; /* Fills a struct revision_flags. */

struct revision {
    struct site *site;
    struct cab_entry *engine;
    const struct revision_flags *flags;
    bool describes;   /* The edit has a setting that a version holds. */
    bool names_files; /* --dbd, --copybook or --script. */

    /* Set by revision_begin(). */
    struct cab_entry *version; /* That takes those settings: the engine's entry, or a later. */
    const struct engine_conf *before; /* What it replaces or follows; NULL if that is unreadable. */
    bool has_delivered;               /* By the descriptions that it replaces. */
};

/* Before the flags are applied: adds, chooses or withdraws the version. */
MUST_USE bool revision_begin(struct revision *r, struct error *err);
/* After that: reads and copies its files, and judges the result. */
MUST_USE bool revision_end(const struct revision *r, struct error *err);
