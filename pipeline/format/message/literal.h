/* literal.h - constant text that is written in moves of a fixed size, which may overrun its end. */
#pragma once

#include "base/memory.h"

#define LITERAL_STEP 32

/* A copy with LITERAL_STEP readable bytes after it. */
static inline struct span literal_copy(struct arena *arena, struct span text)
{
    uint8_t *const copy = arena_zeroed(arena, text.size + LITERAL_STEP, 1);

    memcpy(copy, text.data, text.size);
    return span_of(copy, text.size);
}

/* A vector, since a compiler moves that at once where it would split a memcpy(). */
typedef uint8_t literal_step __attribute__((vector_size(LITERAL_STEP), aligned(1), may_alias));

static inline uint8_t *literal_put(uint8_t *to, struct span literal)
{
    *(literal_step *)to = *(const literal_step *)literal.data;
    for (size_t done = LITERAL_STEP; UNLIKELY(done < literal.size); done += LITERAL_STEP)
        *(literal_step *)(to + done) = *(const literal_step *)(literal.data + done);
    return to + literal.size;
}
