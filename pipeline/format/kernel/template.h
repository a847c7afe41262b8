/* template.h - a JSON plan, compiled for a processor that can permute and compress 64 bytes.
 *
 * Consecutive slots form a panel. Each panel loads up to two 64-byte windows of the record, and
 * turns them into lanes:
 *
 *   text     One lane a character, each field reversed, so that the carry of one addition runs
 *            through the trailing blanks of all of them. A plane holds the n-th byte of each
 *            lane's glyph.
 *   numbers  One lane a nibble. One look-up checks and spells digits and signs alike, and the same
 *            addition finds leading zeros. Points and quotes have lanes too, to give way to `null`.
 *
 * Its output is a stencil of 64-byte chunks, in which each byte is itself or, with the top bit set,
 * names a lane. A chunk is filled by one permute, and one compress drops the bytes that are zero.
 * There is a stencil for each width of glyph; a panel takes the narrowest that its text allows.
 * A double byte of a mixed code page has two lanes, which share its glyph.
 *
 * Ownership: a template lives in the arena that it was compiled in, and never changes.
 */
#pragma once

#include "pipeline/format/json/image.h"
#include "pipeline/format/plan/lanes.h"

#define FROM_TEXT 0x80    /* In a chunk: plus the lane. */
#define FROM_NUMBERS 0xC0 /* Likewise. */
#define BAD_LANE 0xFF     /* Which no UTF-8 has. */
#define DIGITS_PER_WORD 8

struct planes {
    struct table narrow; /* The glyphs of one byte; BAD_LANE for the others. */
    struct table second; /* Like of[1], but BAD_LANE unless the glyph has 1 or 2 bytes. */
    struct table of[JSON_ESCAPE_MAX]; /* 0 past a glyph's end; BAD_LANE first if there is none. */
    const struct glyph *pairs;        /* Of a mixed code page; else NULL. */
};

/* What a number lane is, which with its nibble indexes `lane_spellings`. */
enum lane_class {
    LANE_DIGIT = 0x00,
    LANE_HEX = 0x10,
    LANE_SIGN = 0x20,
    LANE_NO_SIGN = 0x30,     /* Of an unsigned packed field. */
    LANE_BINARY_SIGN = 0x40, /* Its first nibble. */
    LANE_EMPTY = 0x50,       /* From here on, constants. */
    LANE_POINT,
    LANE_QUOTE,
    LANE_ZERO,
};

extern const uint8_t lane_spellings[2 * LANES];

enum width { WIDTH_NARROW, WIDTH_DOUBLE, WIDTH_ESCAPED, WIDTH_COUNT };

static inline size_t width_bytes(enum width w)
{
    return w == WIDTH_ESCAPED ? JSON_ESCAPE_MAX : w + 1;
}

struct stencil {
    const struct lanes *chunks;
    /* For each chunk, and each plane after the first: the text bytes that come from that plane. */
    const uint64_t *plane_masks;
    uint32_t chunk_count;
};

/* Every uint64_t below has a bit for each lane. */
struct text_window {
    const struct planes *planes;
    uint32_t offset;
    uint32_t mask_keeps;
    uint64_t used;
    uint64_t starts; /* Each field's last character, if it is to lose its trailing blanks. */
    uint64_t ends;   /* Its first. */
    uint64_t masked; /* One field that a script masks. */
    bool goes_on;    /* It is a piece of one field, and not the last. */
};

struct number_window {
    uint32_t offset;
    uint64_t used;
    uint64_t starts;    /* Of each field. */
    uint64_t ends;      /* Its sign is here, if it has one. */
    uint64_t droppable; /* If it is a leading zero. */
    uint64_t signs;
    uint64_t separate_signs;
    uint64_t binary_bytes; /* In `binary_index`. */
};

/* Eight words, each of which becomes eight digits of a binary field. */
struct binary_words {
    uint8_t is_signed;     /* A bit for each word. */
    uint8_t is_upper;      /* It gives the digits from 10^8 up. */
    uint8_t is_topmost;    /* From 10^16. */
    bool has_long;         /* Some field has over 4 bytes. */
    uint8_t spare_bits[8]; /* 64 less the field's. */
};

/* What is needed only when a number is invalid. */
struct number_faults {
    struct lanes nulls;    /* Each field's lanes, spelling null. */
    uint8_t slots[LANES];  /* By lane: its slot, from the panel's first. */
    uint64_t replaced;     /* Fields that may be something other than null. */
    uint64_t excused;      /* Fields that are never faults. */
    uint64_t zoned_firsts; /* The first and last digits of each zoned field. */
    uint64_t zoned_lasts;
};

enum panel_kind {
    PANEL_LANES,
    PANEL_LONE_TEXT, /* One field that is too long for the lanes, or has only double bytes. */
    PANEL_PORTABLE,
};

/* Its output starts with the gap before its first slot. */
struct panel {
    struct lanes text_index;   /* By lane: its byte of the window. */
    struct lanes number_index; /* Likewise; from LANES on, a digit of the binary words. */
    struct lanes shifts;       /* The bit of its word at which its nibble starts. */
    struct lanes nibbles;      /* X'F', or 0 for a constant. */
    struct lanes floors;       /* The least that its byte may be: X'F0' where there is a zone. */
    struct lanes classes;
    enum panel_kind kind;
    uint32_t first_slot;
    uint32_t end_slot;
    struct binary_words words;
    struct text_window text;
    struct number_window numbers;
    struct stencil stencils[WIDTH_COUNT];
    struct lanes binary_index; /* The bytes of each word's field, at the word's top. */
    struct number_faults faults;
};

/* Where a slot lies in its panel, for a run that starts or ends there. */
struct seat {
    uint32_t panel;
    uint32_t start; /* In the narrow stencil. */
    uint32_t end;
    uint8_t text_start; /* Its lanes. */
    uint8_t text_end;
    uint8_t number_start;
    uint8_t number_end;
};

struct template
{
    const struct panel *panels;
    const struct panel *end;
    uint32_t slot_count;
    const struct seat *seats; /* By slot. */
    /* For sheets: the panels again, with a long text cut into pieces that fit the lanes. None if
     * some panel cannot have lanes. */
    const struct panel *const *pieces;
    size_t piece_count;
    struct stencil bare_text[WIDTH_COUNT]; /* All the text lanes in order, and nothing else. */
};

const struct template *template_compile(struct arena *arena, const struct json_plan *p);
