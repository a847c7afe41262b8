/* line.h - all the bytes of a change's JSON object, or Avro datum, that its shape alone decides.
 *
 * Changes of one shape have the same description, operation and flags, a key of the same size and
 * the same ancestors in their path. A source has few shapes, so each formatter lays out a line
 * when it first meets one, and keeps it.
 *
 * Threads: a `struct lines` belongs to one thread and format. Zero is an empty one.
 */
#pragma once

#include "base/map.h"
#include "pipeline/format/message/envelope.h"
#include "pipeline/format/message/parts.h"

#define OPERATION_COUNT 3

enum part_source { SOURCE_AFTER, SOURCE_BEFORE, SOURCE_KEY, SOURCE_PATH };

struct line_part {
    struct span literal; /* From the end of what comes before, through its plan's lead. */
    struct span tail;    /* Its plan's, like whole_bytes. */
    size_t whole_bytes;
    union {
        const struct json_plan *json;
        const struct avro_plan *avro;
    } plan;
    enum part_source source;
    uint32_t key_offset;
    struct part part; /* Of its bytes only the size holds, and only for a key. */
};

struct format;
struct sheet;

struct line {
    uint64_t shape;
    uint32_t key_bytes;
    const struct sheet *sheet; /* Or NULL. */
    struct envelope envelope;  /* Its ending is in the literal that follows it. */
    const struct line_part *parts;
    const struct line_part *parts_end;
    struct span ending; /* Up to where its invalid fields are listed. */
    size_t room_bytes;  /* With slack, but without user data or invalid fields. */
};

/* Sets all of a new line but its shape, from a change that has that shape. */
typedef void line_maker(struct arena *arena, const struct format *f, const struct record *r,
                        struct line *line);

struct lines {
    struct arena arena;
    struct map by_shape;
    LIST(const struct line *) latest; /* By description, then operation; or NULL. */
};

uint64_t line_path_shape(const struct record *r);
/* All but its plan, and what comes from that. */
struct line_part line_part_of(const struct record *r, const struct part *part);
const struct line *lines_look_up(struct lines *lines, line_maker *lay_out, const struct format *f,
                                 const struct record *r, uint64_t shape);
void lines_free(struct lines *lines);

static inline const struct line *lines_find(struct lines *lines, line_maker *lay_out,
                                            const struct format *f, const struct record *r)
{
    const struct change *const c = r->change;
    const size_t kind = (size_t)r->description->index * OPERATION_COUNT + c->operation;
    const uint64_t shape = (uint64_t)c->key_bytes << 32 |
                           (c->path_count > 0 ? line_path_shape(r) << 16 : 0) |
                           (uint64_t)c->flags << 8 | (r->unit->flags & (UNIT_ROWS | UNIT_LATE));
    const struct line *const latest = kind < lines->latest.count ? lines->latest.items[kind] : NULL;

    return LIKELY(latest != NULL && latest->shape == shape)
               ? latest
               : lines_look_up(lines, lay_out, f, r, shape);
}

static inline struct span line_part_bytes(const struct line_part *p, const struct record *r)
{
    if (p->source == SOURCE_AFTER)
        return change_after(r->change);
    if (p->source == SOURCE_KEY)
        return span_slice(change_key(r->change), p->key_offset, p->part.bytes.size);
    if (p->source == SOURCE_BEFORE)
        return r->before;
    return parts_find_ancestor(r->change, p->part.description->segment->ims_name);
}
