/* galley.h - a JSON plan, compiled for a processor that shuffles only within 16 bytes.
 *
 * Consecutive slots form a section. Its text and numbers are first spelt into a galley of 32-byte
 * vectors, at full width, with the top bit set in any lane that is not plain or not valid. Then
 * each step finds its value's length, and moves the value and the text after it into place.
 *
 * Ownership: a galley plan lives in the arena that it was compiled in, and never changes.
 * Invariant: a run of slots loads nothing further than BLOCK_SLACK_BYTES from its fields.
 */
#pragma once

#include "pipeline/format/json/image.h"
#include "pipeline/format/plan/glyph_rows.h"

#define SECTION_VECTORS 32 /* Of each kind. */

/* A lane is (nibble_traits[its nibble] & traits) + base. */
struct number_vector {
    _Alignas(VECTOR_BYTES) uint8_t index[VECTOR_BYTES]; /* Each lane's byte of its half's load. */
    uint8_t high[VECTOR_BYTES];                         /* X'F' if it takes that nibble. */
    uint8_t low[VECTOR_BYTES];
    uint8_t zones[VECTOR_BYTES]; /* The bits that its byte must have. */
    uint8_t traits[VECTOR_BYTES];
    uint8_t bases[VECTOR_BYTES];
    uint32_t offsets[2]; /* Of each half's load. */
};

extern const uint8_t nibble_traits[HALF_BYTES];

enum method { BY_TEXT, BY_NUMBER, BY_TWO_VECTORS, BY_BINARY, BY_LONG_TEXT, BY_PORTABLE };

/* Its masks have a bit for each lane from the step's first. */
struct number_step {
    uint32_t digits;
    uint32_t droppable;   /* If they are leading zeros. */
    uint8_t figure_count; /* Its sign's lane, if it has one, follows them. */
    bool is_signed;
};

struct binary_step {
    uint32_t offset;
    uint32_t one; /* Ten to the power of its decimals. */
    uint8_t decimals;
    uint8_t spare_bits; /* 64 less its own. */
    bool is_signed;
};

struct galley_step {
    /* Up to the next value: its own closing quote, the gap, and the next one's opening quote. */
    const uint8_t *after;
    uint32_t after_bytes;
    uint32_t lanes; /* Its own; of two vectors, those in the second. */
    uint16_t at;    /* In the galley, which has the text and then the numbers. */
    uint8_t method; /* enum method */
    bool is_quoted;
    union {
        struct number_step number;
        struct binary_step binary;
    };
};

struct vector_range {
    uint8_t text_start;
    uint8_t text_end;
    uint8_t number_start;
    uint8_t number_end;
};

struct galley_section {
    struct glyph_rows rows;
    const uint32_t *text_offsets; /* By vector. */
    const struct number_vector *numbers;
    uint32_t end_slot;
};

/* For a run of slots: its first's starts, and its last's ends, are the vectors that it needs. */
struct galley_seat {
    uint32_t section;
    struct vector_range vectors;
};

struct galley_plan {
    const struct galley_section *sections;
    const struct galley_step *steps; /* By slot. */
    const struct galley_seat *seats; /* Likewise. */
    uint8_t blank;                   /* The glyph that text loses at its end, else 0. */
};

const struct galley_plan *galley_compile(struct arena *arena, const struct json_plan *p);
