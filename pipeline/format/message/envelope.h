/* envelope.h - a change's metadata tags and namespace, compiled for one format.
 *
 * Ownership: an envelope lives in the arena that it was compiled in, and never changes.
 */
#pragma once

#include "pipeline/format/message/literal.h"
#include "pipeline/format/message/tag.h"

/* Text that is the same in every change, then the value of a tag that is not. */
struct envelope_piece {
    struct span literal;
    enum tag tag;
};

struct envelope {
    const struct envelope_piece *pieces;
    size_t piece_count;
    struct span ending; /* What follows the last piece. */
    size_t room_bytes;  /* With slack, but without user data. */
};

/* Empties `text`, and makes room for it and the tag that follows it. */
static inline struct span envelope_take_literal(struct arena *arena, struct buffer *text,
                                                struct envelope *e)
{
    const struct span literal = literal_copy(arena, buffer_span(text));

    e->room_bytes += literal.size + TAG_ROOM_BYTES;
    text->size = 0;
    return literal;
}
