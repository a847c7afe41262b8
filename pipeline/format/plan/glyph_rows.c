#include "pipeline/format/plan/glyph_rows.h"

#include <string.h>

static uint8_t plain_glyph(const uint8_t *glyphs, size_t code)
{
    return glyphs[code] <= INT8_MAX ? glyphs[code] : 0;
}

static void find_longest_run(const uint8_t *glyphs, size_t row, struct glyph_rows *rows)
{
    const size_t row_end = (row + 1) * HALF_BYTES;
    size_t longest = 0;

    for (size_t start = row * HALF_BYTES; start < row_end; start++) {
        const uint8_t first = plain_glyph(glyphs, start);
        size_t size = 0;

        while (first != 0 && start + size < row_end &&
               plain_glyph(glyphs, start + size) == first + size)
            size++;
        if (size > longest) {
            longest = size;
            rows->shifts[row] = (uint8_t)(0x80 - start);
            rows->limits[row] = (uint8_t)(0x80 + size);
            rows->distances[row] = (uint8_t)(first - start);
        }
    }
}

struct glyph_rows glyph_rows_of(const uint8_t glyphs[256])
{
    struct glyph_rows rows = {0};

    memset(rows.limits, 0x80, sizeof rows.limits);
    for (size_t i = 0; i < sizeof rows.marks; i++) {
        const size_t code = MARK_ROW_FIRST * HALF_BYTES + i;

        rows.marks[i / HALF_BYTES][i % HALF_BYTES] =
            plain_glyph(glyphs, code) ^
            (i >= HALF_BYTES ? plain_glyph(glyphs, code - HALF_BYTES) : 0);
    }
    for (size_t row = MARK_ROW_FIRST + MARK_ROW_COUNT; row < HALF_BYTES; row++)
        find_longest_run(glyphs, row, &rows);
    return rows;
}
