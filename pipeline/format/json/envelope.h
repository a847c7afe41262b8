/* envelope.h - the opening of a change's JSON object: its metadata tags and namespace. */
#pragma once

#include "pipeline/format/message/envelope.h"
#include "pipeline/format/message/json.h"

/* It has one more piece, whose tag is constant. Its ending has a comma after any last member. */
struct envelope json_envelope_compile(struct arena *arena, const struct output_options *options,
                                      const struct description *d, enum operation operation,
                                      bool is_row);

/* All but its ending. The usual tags, in their usual order, take one turn of the loop. */
ALWAYS_INLINE uint8_t *json_put_envelope(uint8_t *to, const struct envelope *e,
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
