/* image.h - a record, written as one JSON object.
 *
 * The skeleton is that object with every table full and every value left out. A run of slots is
 * its values, with the gaps of skeleton between them; a kernel writes those, and nothing else.
 *
 * Ownership: a JSON plan lives in the arena that it was compiled in, and never changes.
 */
#pragma once

#include "pipeline/format/message/json.h"

/* How a value can be written straight from its bytes, when those are valid. */
enum shortcut { SHORTCUT_NONE, SHORTCUT_DECIMAL, SHORTCUT_TEXT };

struct json_node {
    struct span name; /* `"name":`, or nothing. */
    struct span lead; /* Of a fixed node: from its name up to its first value. */
    struct span tail; /* And the brackets after its last. */
    enum shortcut shortcut;
    bool quotes_number;
    const struct alphabet *escaped; /* Of a value: its glyphs, as they stand in a string. */
};

struct json_plan;
struct json_kernel;

/* Writes the slots from `first` up to `end`, which lie `shift` bytes before their offsets. */
typedef uint8_t *slot_writer(uint8_t *to, const struct json_plan *p, struct walk *w, uint32_t first,
                             uint32_t end, uint32_t shift);

struct json_plan {
    const struct plan *plan;
    const struct json_node *nodes; /* By node index. */
    const uint8_t *skeleton;
    const uint32_t *slot_at; /* By slot: the place of its value in the skeleton. */
    size_t room_bytes;       /* Enough for any record, slack included. */
    struct span lead;        /* The root's. */
    struct span tail;
    slot_writer *put_slots;
    const void *kernel_plan;
};

const struct json_plan *json_plan_compile(struct arena *arena, const struct plan *plan,
                                          const struct json_kernel *kernel);
/* Begins the walk, and writes the record move by move. */
uint8_t *json_put_moves(uint8_t *to, const struct json_plan *p, struct walk *w, struct span record);

/* Walks the record from beginning to end, so that the walk then holds its faults. Bytes up to
 * BLOCK_SLACK_BYTES from either end of the record must be readable. */
static inline uint8_t *json_put_image(uint8_t *to, const struct json_plan *p, struct walk *w,
                                      struct span record)
{
    if (LIKELY(record.size >= p->plan->whole_bytes)) {
        walk_begin_whole(w, p->plan, record);
        to = p->put_slots(literal_put(to, p->lead), p, w, 0, p->plan->slot_count, 0);
        to = literal_put(to, p->tail);
    } else {
        to = json_put_moves(to, p, w, record);
    }
    walk_end(w);
    return to;
}

/* One value of a run, by the portable decoders. */
uint8_t *json_put_slot(uint8_t *to, const struct json_plan *p, struct walk *w, struct slot at);
slot_writer json_put_slots; /* The portable kernel, on which the others fall back. */

/* The skeleton between a slot and the one before it. */
static inline struct span json_gap_before(const struct json_plan *p, uint32_t slot)
{
    const uint32_t start = p->slot_at[slot > 0 ? slot - 1 : 0];

    return span_of(p->skeleton + start, p->slot_at[slot] - start);
}
