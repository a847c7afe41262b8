/* output.h - what one block became for one target: formatted messages, back to back.
 *
 * Ownership: messages point into their block, which is held until they are delivered.
 */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"
#include "pipeline/change/block.h"

#include <stdlib.h>

enum message_flag {
    MESSAGE_KEYED = 1 << 0,
    MESSAGE_TOMBSTONE = 1 << 1,  /* Its value is null, not empty. */
    MESSAGE_EVERYWHERE = 1 << 2, /* Each partition of its topic gets a copy. */
};

struct message {
    const struct unit *unit;
    uint64_t value_end;   /* In `values`. It starts where the message before it ends. */
    uint32_t key_end;     /* Likewise in `keys`. */
    uint32_t index;       /* Of its change in the unit. */
    uint16_t number;      /* Among that change's messages to this target, from 0. */
    uint16_t description; /* Index in the engine's descriptions. */
    uint16_t flags;       /* enum message_flag */
    /* Its part of `keys` starts with so many bytes of its root's key, and the rest is its own key.
     * Only KEYING_DEFAULT needs that, and only where the two differ: with 0, its own key chooses
     * the partition. The root's key is the very bytes that would key the root's own message. */
    uint16_t root_key_bytes;
};

/* Zero is empty. */
struct output {
    struct buffer
        values; /* For a text file, exactly the bytes to write. For Kafka, bare JSON or datums. */
    struct buffer keys; /* Only for Kafka. */
    LIST(struct message) messages;
    bool has_repeats; /* Some change may have more than one message. */
};

/* The values of `count` messages from `first` on. */
static inline struct span output_values(const struct output *o, size_t first, size_t count)
{
    const size_t start = first > 0 ? o->messages.items[first - 1].value_end : 0;
    const size_t end = count > 0 ? o->messages.items[first + count - 1].value_end : start;

    return span_slice(buffer_span(&o->values), start, end - start);
}

/* The root's key, if it is there, and then the message's own. */
static inline struct span output_keys(const struct output *o, size_t index)
{
    const size_t start = index > 0 ? o->messages.items[index - 1].key_end : 0;

    return span_slice(buffer_span(&o->keys), start, o->messages.items[index].key_end - start);
}

static inline struct position message_position(const struct message *m)
{
    return unit_position(m->unit, m->index);
}

/* Keeps the first `count` messages. */
static inline void output_cut(struct output *o, size_t count)
{
    o->messages.count = count;
    o->has_repeats &= count > 0;
    o->values.size = count > 0 ? o->messages.items[count - 1].value_end : 0;
    o->keys.size = count > 0 ? o->messages.items[count - 1].key_end : 0;
}

static inline void output_free(struct output *o)
{
    buffer_free(&o->values);
    buffer_free(&o->keys);
    free(o->messages.items);
    *o = (struct output){0};
}
