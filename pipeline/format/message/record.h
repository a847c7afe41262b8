/* record.h - what a format is given, and what can come of it. */
#pragma once

#include "conf/engine.h"
#include "pipeline/change/output.h"

/* One change, known to fit its description. */
struct record {
    const struct description *description;
    const struct unit *unit;
    const struct change *change;
    uint32_t index;        /* In the unit. */
    struct span before;    /* Cut to its true size. */
    struct span user_data; /* UTF-8, for TAG_USER_DATA. */
};

enum format_result {
    FORMAT_WRITTEN,
    FORMAT_REJECTED, /* By INVALID_EXCEPTION; nothing was added. */
    FORMAT_STOPPED,  /* By INVALID_STOP; nothing was added, and the error is set. */
};
