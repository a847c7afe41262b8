/* verdict.h - what the invalid fields of one change come to, whatever the format.
 *
 * Threads: a verdict belongs to one thread, and is used again for each change. Zero is a new one.
 */
#pragma once

#include "pipeline/format/message/parts.h"
#include "pipeline/format/plan/walk.h"

/* A field that is delivered as null for being invalid. Its two texts are in `verdict.text`. */
struct listed_field {
    size_t path_at;
    size_t hex_at; /* Its bytes, or an asterisk for each digit if they are concealed. */
    size_t end;
};

struct verdict {
    enum format_result result;
    uint64_t invalid_count;
    LIST(struct listed_field) listed;
    struct buffer text;
};

/* What a verdict needs to know of the target. */
struct court {
    const struct plans *plans; /* By description. */
    bool holds_rejects;
};

static inline void verdict_begin(struct verdict *v)
{
    v->result = FORMAT_WRITTEN;
    v->invalid_count = v->listed.count = v->text.size = 0;
}

/* Takes the faults of a part whose walk has ended. Sets the error when the result becomes STOPPED.
 */
void verdict_add(struct verdict *v, const struct court *court, const struct record *r,
                 const struct part *part, const struct walk *w, struct error *err);
void verdict_free(struct verdict *v);

static inline struct span verdict_path(const struct verdict *v, const struct listed_field *f)
{
    return span_of(v->text.data + f->path_at, f->hex_at - f->path_at);
}

static inline struct span verdict_hex(const struct verdict *v, const struct listed_field *f)
{
    return span_of(v->text.data + f->hex_at, f->end - f->hex_at);
}
