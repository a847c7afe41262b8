/* shorthand.h - the flags that stand for an engine script, and the one way to an engine. */
#pragma once

#include "conf/engine.h"
#include "conf/word_list.h"

/* NULL, zero and false mean that the flag was not given. */
struct shorthand {
    const char *script;   /* --script: it excludes --dbd and --copybook; others override it. */
    word_list parameters; /* NAME=value, for a script. */
    word_list dbds;
    word_list copybooks; /* FILE, SEGMENT=FILE or DATABASE.SEGMENT=FILE */
    const char *to;
    const char *format;
    uint64_t ccsid;
    uint64_t source_ccsid;
    uint64_t leap_seconds;
    int64_t clock_offset_micros;
    bool has_leap_seconds; /* A zero that is given overrides a script too. */
    bool has_clock_offset;
    bool strict;
    bool strip_nulls;
    bool with_schema;
};

/* Appends the script that the flags stand for. */
MUST_USE bool shorthand_script(const struct shorthand *flags, struct bundle *bundle,
                               struct buffer *script, struct error *err);
/* Compiles the named script, or the one that the flags stand for. NULL on error. */
const struct engine_conf *shorthand_engine(const struct shorthand *flags, struct bundle *bundle,
                                           struct error *err);
