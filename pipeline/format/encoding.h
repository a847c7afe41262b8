/* encoding.h - what format.c and each output format share. */
#pragma once

#include "pipeline/format/tag.h"
#include "pipeline/format/verdict.h"

struct encoding {
    /* Returns the format's `compiled`, built in its arena; NULL on error. */
    const void *(*compile)(struct format *f, struct error *err);
    /* Appends one message's value, and gives each part's faults to the verdict. If that is not
     * FORMAT_WRITTEN in the end, the caller takes the value back. */
    void (*write)(struct formatter *f, const struct record *r, struct buffer *to,
                  struct error *err);
};

struct format {
    struct arena arena;
    const struct engine_conf *conf;
    const struct datastore *target;
    struct court court;
    const struct encoding *encoding;
    const void *compiled;
};

struct formatter {
    const struct format *format;
    struct walk walk;
    struct verdict verdict;
    struct calendar calendar;
};

extern const struct encoding encoding_json;
