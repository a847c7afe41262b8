/* walk.h - what one record shows under a plan, whatever the format.
 *
 *     walk_begin()   finds its shape: presence, counts and chosen views, as a list of moves
 *     walk_value()   gives each value in turn, under its rules, and notes those that are invalid
 *     walk_end()     drops the notes that another view excuses; the rest are its `faults`
 *
 * Threads:   a walk belongs to one thread, and serves any number of plans. Zero is a new one.
 *            It grows to fit the largest, and then allocates nothing.
 * Invariant: the values of a record are asked for once each, in the order of its moves.
 */
#pragma once

#include "pipeline/format/plan/plan.h"

enum move_kind {
    MOVE_OPEN, /* Of an object or an array. The root has none. */
    MOVE_CLOSE,
    MOVE_VALUE,  /* For walk_value(). It may be an array with a bad count, which is null. */
    MOVE_RUN,    /* Fixed siblings, or elements, that the record carries whole. */
    MOVE_ABSENT, /* A member that the record does not carry, or a view that is not chosen. */
};

struct move {
    enum move_kind kind;
    bool is_lost; /* A value: a bad count came before it, so that its place is unknown. */
    /* The node, or a run's first. Its offset is the one in this record. */
    struct slot at;
    uint32_t count; /* The elements of an array that opens; the slots of a run. */
    /* Of a run: */
    uint32_t first_slot;
    uint32_t shift; /* Its slots lie this much before their offsets in the plan. */
    const struct node *last;
};

enum value_kind {
    VALUE_NULL,
    VALUE_DECIMAL,
    VALUE_FLOAT,
    /* Also a number that is concealed, or that a rule replaced with blanks, its bytes or text. */
    VALUE_TEXT,
};

struct value {
    enum value_kind kind;
    struct decimal number; /* Of a decimal or a float. */
    struct span text;      /* UTF-8, until the walk's next value. */
};

/* An invalid field. */
struct fault {
    struct slot at;
    uint32_t size_bytes; /* As far as the record carries it. */
    bool is_lost;
    bool is_excused;
    bool is_replaced; /* By its rule, so that it was not delivered as null. */
};

struct walk {
    const struct plan *plan;
    struct span record;
    LIST(struct move) moves;
    LIST(struct fault) faults;

    /* The rest is private. */
    bool wants_runs;
    bool enters_every_view;
    bool is_lost;
    uint32_t shift;
    size_t settled_count; /* Of the faults that were found ahead of the values. */
    uint64_t stamp;       /* Of this record. */
    LIST(uint64_t) unfit; /* By view instance: the stamp of the last record that it did not fit. */
    LIST(uint32_t) anchor_offsets;
    struct buffer text;
};

/* Without `wants_runs`, every value has a move of its own. */
void walk_begin(struct walk *w, const struct plan *plan, struct span record, bool wants_runs);
void walk_value(struct walk *w, struct slot at, bool is_lost, struct value *value);
/* In place of walk_value(), for a caller that has found the bytes invalid and written null. The
 * field's rule must not replace it. */
void walk_note_invalid(struct walk *w, struct slot at);
void walk_drop_excused(struct walk *w);
void walk_free(struct walk *w);

#define VALUE_HASH_BYTES 64
/* What HASH makes of a text: its HMAC-SHA-256, in hex. Returns the end. */
uint8_t *value_put_hash(uint8_t *to, struct span text, struct span key);

/* In place of walk_begin(), for a record of at least `plan.whole_bytes`: it has no moves but is
 * one run of all the slots. */
static inline void walk_begin_whole(struct walk *w, const struct plan *plan, struct span record)
{
    w->plan = plan;
    w->record = record;
    w->stamp++;
    w->faults.count = w->settled_count = 0;
}

static inline void walk_end(struct walk *w)
{
    if (UNLIKELY(w->faults.count > 0))
        walk_drop_excused(w);
}

/* The bytes of a node that the record carries. */
static inline struct span walk_bytes(const struct walk *w, struct slot at)
{
    const size_t start = MIN(at.offset, w->record.size);

    return span_slice(w->record, start, MIN(at.node->size_bytes, w->record.size - start));
}

static inline struct slot slot_shifted(struct slot s, uint32_t shift)
{
    s.offset -= shift;
    return s;
}

/* Whether the bytes of a fault must not be shown. Those of a lost field could be any field's. */
static inline bool fault_is_concealed(const struct plan *plan, const struct fault *f)
{
    return f->is_lost ? plan->conceals : f->at.node->rule.conceal != CONCEAL_NONE;
}
