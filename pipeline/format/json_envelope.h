/* json_envelope.h - the opening of a change's JSON object: its metadata tags and namespace.
 *
 * Ownership: an envelope lives in the arena that it was compiled in, and never changes.
 */
#pragma once

#include "pipeline/format/json.h"
#include "pipeline/format/tag.h"

/* Text that is the same in every change, then the value of a tag that is not. */
struct envelope_piece {
    struct span literal;
    enum tag tag;
};

struct envelope {
    const struct envelope_piece *pieces; /* And one more, with a tag that is constant. */
    size_t piece_count;
    struct span ending; /* With a comma after the last member, if there is any. */
    size_t room_bytes;  /* With slack, but without user data. */
};

struct envelope envelope_compile(struct arena *arena, const struct output_options *options,
                                 const struct description *d, enum operation operation,
                                 bool is_row);

/* All but its ending. The usual tags, in their usual order, take one turn of the loop. */
ALWAYS_INLINE uint8_t *envelope_put_pieces(uint8_t *to, const struct envelope *e,
                                           const struct record *r,
                                           const struct output_options *options,
                                           struct calendar *calendar)
{
    for (const struct envelope_piece *p = e->pieces;;) {
        if (LIKELY(p->tag == TAG_TIMESTAMP))
            to = tag_put_timestamp(literal_put(to, p++->literal), r, options, calendar);
        if (LIKELY(p->tag == TAG_UOW))
            to = tag_put_uow(literal_put(to, p++->literal), r);
        if (LIKELY(p->tag == TAG_SEQ))
            to = tag_put_seq(literal_put(to, p++->literal), r);
        if (LIKELY(p->tag == TAG_POSITION))
            to = tag_put_position(literal_put(to, p++->literal), r);
        if (LIKELY(p == e->pieces + e->piece_count))
            return to;
        if (p->tag == TAG_STCK)
            to = tag_put_stck(literal_put(to, p++->literal), r);
        if (p->tag == TAG_USER_DATA)
            to = json_put_escaped(literal_put(to, p++->literal), r->user_data);
    }
}
