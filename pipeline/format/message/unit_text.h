/* unit_text.h - what the tags of all a unit's changes share, spelt once.
 *
 * Each piece is read at the size that it was written: a wider load would stall.
 */
#pragma once

#include "pipeline/change/block.h"
#include "pipeline/format/message/hex.h"

struct unit_text {
    struct hex32 token; /* Not set for rows, which have none. */
    struct hex32 clock_and_lsn;
    size_t member_bytes;
};

static inline size_t bytes_before_padding(const char *eight)
{
    const uint64_t word = load_be64(eight);

    return word != 0 ? sizeof word - (size_t)__builtin_ctzll(word) / 8 : 0;
}

ALWAYS_INLINE void unit_text_spell(struct unit_text *text, const struct unit *u)
{
    const struct position *const p = &u->first;
    bytes16 token;

    memcpy(&token, u->token, sizeof token);
    if ((u->flags & UNIT_ROWS) == 0)
        text->token = hex_of_bytes(token);
    text->clock_and_lsn = hex_of_bytes((bytes16)(words2){htobe64(p->clock), htobe64(p->lsn)});
    text->member_bytes =
        bytes_before_padding(p->member.text) + bytes_before_padding(p->member.text + 8);
}
