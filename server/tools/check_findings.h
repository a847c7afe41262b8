/* check_findings.h - what `weir check` has to say, kept until the report is printed.
 *
 * Ownership: findings and their texts live in the list's arena. Zero is an empty list.
 */
#pragma once

#include "conf/engine.h"

enum severity {
    SEVERITY_NOTE,
    SEVERITY_WARNING,
    SEVERITY_ERROR, /* weir convert would stop. */
};

struct finding {
    enum severity severity;
    const char *kind; /* A stable word, for programs. */
    struct where where;
    const char *message;

    /* NULL or 0 where they do not apply. */
    const char *hint;
    const struct dbd *dbd;
    const struct segment *segment;
    const struct field *field;
    uint64_t count;
    const struct span *samples; /* Of the field's bytes. */
    size_t sample_count;
    int32_t shift_bytes;                 /* How much later the data lies than the layout says. */
    const struct field *const *suspects; /* One of these has the wrong size. */
    size_t suspect_count;
};

struct findings {
    struct arena arena;
    LIST(struct finding *) list;
};

/* `about` may be NULL. The caller fills in the rest. */
struct finding *findings_add(struct findings *all, enum severity severity, const char *kind,
                             const struct description *about, struct where at, const char *message,
                             ...) PRINTF(6, 7);
void findings_free(struct findings *all);
