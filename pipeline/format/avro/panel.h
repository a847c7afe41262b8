/* panel.h - consecutive slots whose Avro fits one vector of 64 lanes, a byte a lane.
 *
 * Each value has lanes for its longest form, and one compress drops those that it does not need.
 *
 *   text     The lanes run backwards, so that the carry of one addition passes through the trailing
 *            blanks of every field. It stops at the last character that is kept, whose lane knows
 *            the field's length if it ends there.
 *   numbers  Up to eight are worked out side by side, each in a word of 64 bits, and then moved
 *            to their lanes.
 *
 * Ownership: a panel lives in the arena that it was compiled in, and never changes.
 */
#pragma once

#include "pipeline/format/avro/image.h"

#define PANEL_WORDS (LANES / WORD_BYTES)
#define NEGATIVE_SIGNS_SHIFT 16
#define LENGTH_BYTE (WORD_BYTES - 1) /* Of a decimal's word. Values are below 2^55. */

struct words {
    _Alignas(LANES) uint64_t of[PANEL_WORDS];
};

/* Which bytes of the window go to which bytes of the words. */
struct gather {
    struct lanes index;
    struct lanes zones; /* Bits that must be set. */
};

struct panel_numbers {
    struct gather units; /* Digits 0, 2, 4 and so on, from the right. */
    struct gather tens;
    struct lanes sign_index; /* The byte with its sign; or all the bytes of a binary field. */
    struct words unit_shifts;
    struct words sign_shifts;
    /* A bit for each nibble that is a valid sign; from NEGATIVE_SIGNS_SHIFT, for each minus. */
    struct words sign_rules;
    uint64_t unit_bytes;
    uint64_t ten_bytes;
    uint64_t sign_bytes;
    uint8_t binaries; /* A bit for each word. */
    uint8_t decimals;
};

struct avro_panel {
    struct lanes index;     /* Of a character, its byte of the window; of a number, of the words. */
    struct lanes constants; /* Branches and gaps. */
    struct lanes lengths;   /* As Avro spells them. */
    uint64_t characters;
    uint64_t strippable;
    uint64_t starts;       /* The last character of each field. */
    uint64_t length_lanes; /* Each follows its field's first character. */
    uint64_t number_lanes;
    uint32_t offset;    /* Of the window. */
    uint8_t blank_bits; /* Those in which X'00' differs from a blank, if it counts as one. */
    const struct narrow_alphabet *alphabet; /* NULL if it has no text. */
    const struct panel_numbers *numbers;    /* Or NULL. */
    const struct avro_step *end;
};

/* Gives a panel to the steps that can have one. */
void avro_panels_compile(struct arena *arena, const struct plan *plan, struct avro_step *steps);
