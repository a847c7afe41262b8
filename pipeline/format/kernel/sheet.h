/* sheet.h - one template for all of a line after its envelope.
 *
 * It joins the stencils of every part's panels, and the text between them, into one row of full
 * chunks. All the windows are spelt first, each into a vector of its own, and a chunk draws on any
 * two of those. So a plain change is three loops with no decision in them. There is a second row
 * for text with glyphs of two bytes, in which each text window takes two vectors. A change that has
 * an invalid number, a wider glyph or a short image is left to the panels.
 *
 * Ownership: a sheet lives in the arena of its line, and never changes.
 */
#pragma once

#include "pipeline/format/kernel/template.h"
#include "pipeline/format/message/line.h"

/* For all the changes that are spelt together. A line that needs more by itself is long enough that
 * its panels' overhead does not matter. */
#define SHEET_VECTORS_MAX 128
#define VECTORS_PER_TEXT ((size_t)2) /* Of each window; the narrow row uses the first. */

struct sheet_window {
    const struct panel *panel;
    uint32_t offset;     /* From the change's key. */
    uint32_t after_mask; /* All ones if the after image lies between them too. */
};

/* In a chunk, FROM_TEXT names a lane of the first vector and FROM_NUMBERS one of the second. */
struct sheet_sources {
    uint32_t first; /* In bytes, among the vectors. */
    uint32_t second;
};

struct sheet_row {
    const struct lanes *chunks;
    const struct sheet_sources *sources; /* By chunk. */
    size_t chunk_count;
};

struct sheet {
    /* Those of numbers, then those of text; the vectors are in the same order. */
    const struct sheet_window *windows;
    const struct sheet_window *text_windows;
    const struct sheet_window *windows_end;
    const struct planes *planes; /* Of all its text. */
    struct sheet_row rows[WIDTH_DOUBLE + 1];
    uint32_t vector_count; /* Of one change. */
    uint32_t change_count; /* How many can be spelt together. */
    size_t after_bytes;    /* The least that each image must have. */
    size_t before_bytes;
};

/* From the end of the first part's literal through the newline. NULL if the line can have none. */
const struct sheet *sheet_compile(struct arena *arena, const struct line *line);
