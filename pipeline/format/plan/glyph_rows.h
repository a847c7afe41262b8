/* glyph_rows.h - the plain characters of a code page, in tables of 16 bytes. */
#pragma once

#include "base/compiler.h"

#define VECTOR_BYTES 32
#define HALF_BYTES 16
#define MARK_ROW_FIRST 4 /* Of 16 codes each. Those below hold control characters. */
#define MARK_ROW_COUNT 4

/* The glyphs of one byte that a few shuffles can find. EBCDIC scatters its punctuation through the
 * lower half, which has a table for each row. The upper half has letters and digits, which are one
 * run in each row. */
struct glyph_rows {
    /* Each is XORed with the one before it, since a code finds its own row and all of those. */
    uint8_t marks[MARK_ROW_COUNT][HALF_BYTES];
    /* By row. Added to a code, `shifts` takes the run's first to INT8_MIN; `limits` is where that
     * takes the first past the run. */
    uint8_t shifts[HALF_BYTES];
    uint8_t limits[HALF_BYTES];
    uint8_t distances[HALF_BYTES]; /* From a code to its glyph. */
};

/* `glyphs` has the ASCII of each code; or, for one that is not plain, 0 or over 127. */
struct glyph_rows glyph_rows_of(const uint8_t glyphs[256]);
