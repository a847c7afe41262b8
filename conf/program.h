/* program.h - what a script does with a change, as a graph of steps without loops.
 *
 * There is one graph for each segment and operation, with all that those two decide already
 * worked out and every procedure put in its place. So a plain REPLICATE is a single step.
 *
 * A value is UTF-8 text, a number's being its digits; a span whose `data` is NULL is null. Values
 * that are worked out for a change are held in numbered slots, which a runner reuses.
 *
 * Ownership: steps live in their bundle, and never change once they are built.
 * Invariant: no step reads a slot that was not set for the same change.
 */
#pragma once

#include "conf/engine.h"

#define NO_VALUE ((struct span){NULL, 0})
#define VALUE_BYTES_MAX MIB
#define ARGUMENTS_MAX 64

enum image { IMAGE_NONE, IMAGE_AFTER, IMAGE_BEFORE };

/* Where a field's bytes are: in the image if the change has it, else in the concatenated key. */
struct field_place {
    const struct field *field; /* NULL for the whole image. */
    const struct field_rule *rule;
    const struct layout *layout;
    const struct codepage *codepage;
    const struct description *description;
    enum image image;
    bool slides; /* It follows a DEPENDING ON table. */
    bool is_in_key;
    bool is_in_view; /* Other fields describe the same bytes, so these need not be valid. */
    uint32_t key_offset;
};

/* Appends its result. False if that is null. */
typedef bool text_function(const struct span *arguments, size_t count, struct buffer *to);

enum term_kind {
    TERM_CONSTANT,
    TERM_VARIABLE,
    TERM_FIELD,
    TERM_STORED_HEX, /* The bytes of `place`. */
    TERM_FUNCTION,
    TERM_STCK,
    TERM_TIMESTAMP,
    TERM_TIMESTAMP_DIGITS,
    TERM_EPOCH,
    TERM_UOW,
};

struct term {
    enum term_kind kind;
    bool is_number; /* A comparison with it is one of numbers. */
    uint32_t slot;
    struct span constant;
    struct field_place place;
    text_function *function;
    const struct term *arguments;
    size_t argument_count;
};

/* How two values can stand to each other. A comparison is the set of those that make it true. */
enum relation {
    RELATION_LESS = 1 << 0,
    RELATION_EQUAL = 1 << 1,
    RELATION_GREATER = 1 << 2,
    RELATION_NONE = 1 << 3, /* One is null, or is not the number that it should be. */
};

enum step_kind {
    STEP_REPLICATE,      /* To `target` as `description`, with `term` as its user data. */
    STEP_COMPARE,        /* `term` with `other`. */
    STEP_COMPARE_BYTES,  /* The same, when equal bytes of `term.place` and `bytes` decide it. */
    STEP_COMPARE_DIGITS, /* The same, when the integer that is stored and `bytes` decide it. */
    STEP_ASSIGN,         /* The first `length` characters of `term` to `slot`. */
    STEP_ROUTE,          /* What goes to `target` now goes to `route`. */
    STEP_NOTE,           /* `term` is a message. */
    STEP_STOP,           /* Likewise, and the engine ends. */
};

struct step {
    enum step_kind kind;
    const struct step *next;      /* NULL at the end. */
    const struct step *otherwise; /* After a comparison that is false. */

    uint8_t relations; /* enum relation; 0 unless it is a comparison. */
    uint8_t target;
    uint8_t route;
    bool is_negative; /* The sign of `bytes`, when they are digits. */
    bool is_routed;   /* A STEP_ROUTE before it has chosen the target. */
    bool is_keyed;    /* `other` is the message's key. */
    uint32_t slot;
    uint32_t length;
    struct span bytes;
    const struct description *description;
    struct term term;
    struct term other;
    struct where where;
};

static inline enum relation relation_of(int order)
{
    return order == 0 ? RELATION_EQUAL : order < 0 ? RELATION_LESS : RELATION_GREATER;
}

/* Text is ordered by code point, as if padded with blanks; numbers exactly. */
enum relation value_compare(struct span a, struct span b, bool as_numbers);
bool value_is_number(struct span value);
struct span value_left(struct span value, size_t characters);

text_function value_abs, value_hex, value_join, value_start, value_end, value_part, value_translate,
    value_trim;
