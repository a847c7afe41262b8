/* image.h - a record, written as one Avro record.
 *
 * As in JSON, the skeleton is the output with every table full and every value left out. Here it
 * holds only branch bytes and the counts and ends of arrays, so most gaps between slots are empty.
 * Each slot has a step, which writes its value straight from valid bytes; anything else is left
 * to the walk and its decoders.
 *
 * Ownership: an Avro plan lives in the arena that it was compiled in, and never changes.
 */
#pragma once

#include "pipeline/format/avro/avro.h"
#include "pipeline/format/message/literal.h"
#include "pipeline/format/message/parts.h"
#include "pipeline/format/plan/glyph_rows.h"
#include "pipeline/format/plan/lanes.h"

#define NOT_NARROW 0x80
#define WORD_BYTES 8

enum shape {
    SHAPE_OTHER,
    SHAPE_TEXT,
    SHAPE_PACKED,
    SHAPE_LONG_PACKED,
    SHAPE_ZONED,
    SHAPE_LONG_ZONED,
    SHAPE_BINARY,
};

/* The characters of a code page that are one or two bytes of UTF-8. */
struct narrow_alphabet {
    struct table bytes;        /* With NOT_NARROW set, unless the character is this one byte. */
    struct table second_bytes; /* 0 unless it has just two. */
    struct alphabet trimming;
    struct glyph_rows rows;
};

/* A part of a panel, as a bit for each lane and word. */
struct share {
    uint64_t lanes;
    uint8_t words;
};

/* Digits are read a word at a time, by loads that end where they do. */
struct digits {
    uint64_t mask;       /* Of the field's bytes, in its first word. */
    uint64_t zones;      /* Those of the first word that must be F, */
    uint64_t last_zones; /* and of a second. */
    const int8_t *signs; /* By the byte that holds the sign: 1, -1, or 0 if that is invalid. */
};

struct avro_step {
    enum shape shape;
    bool is_decimal;    /* Not an int or a long. */
    bool is_signed;     /* Binary. */
    uint8_t spare_bits; /* Binary: 64 less its own. */
    uint32_t offset;    /* Of text; of a number, of the byte with its sign. */
    uint32_t end;       /* Of the text or the digits. */
    struct span gap;    /* The skeleton between it and the slot before. */
    union {
        struct digits digits;
        const struct narrow_alphabet *alphabet;
    };
    const struct avro_panel *panel; /* Or NULL. */
    struct share from;              /* Its own, and that of the steps after it. */
    struct share to;                /* Its own, and that of the steps before it. */
};

struct avro_node {
    struct avro_type type;
    struct span lead; /* Of a fixed node: the skeleton up to its first value. */
    struct span tail; /* And after its last. */
};

struct avro_plan;

/* Writes the slots from `first` up to `end`, which lie `shift` bytes before their offsets. */
typedef uint8_t *avro_run_writer(uint8_t *to, const struct avro_plan *p, struct walk *w,
                                 uint32_t first, uint32_t end, uint32_t shift);

/* What Avro asks of an instruction set. */
struct avro_kernel {
    avro_run_writer *put_run;
    bool has_panels;
};

struct avro_plan {
    const struct plan *plan;
    const struct avro_node *nodes; /* By node index. */
    const struct avro_step *steps; /* By slot. */
    struct span lead;              /* Of the whole. */
    struct span tail;
    struct span nulls;    /* One for each member of its record. */
    uint32_t added_nulls; /* For members that follow those of its plan. */
    bool is_key;          /* It has all its fields, or none. */
    size_t room_bytes;    /* Enough for any record, slack included. */
    avro_run_writer *put_run;
};

/* The plans of ROLE_IMAGE and ROLE_KEY_IMAGE write the same type of record. */
const struct avro_plan *avro_plan_compile(struct arena *arena, const struct plans *plans,
                                          enum plan_role role, const struct avro_kernel *kernel);
/* Sets all but their gaps and panels. */
void avro_steps_compile(struct arena *arena, const struct avro_plan *p, struct avro_step *steps);

avro_run_writer avro_put_run_portable;
/* One value, by the walk. */
uint8_t *avro_put_slot(uint8_t *to, const struct avro_plan *p, struct walk *w, struct slot at);
/* Begins the walk, for a record that is not one run of all the slots. Here as for a run, bytes up
 * to BLOCK_SLACK_BYTES from either end of the record must be readable. */
uint8_t *avro_put_moves(uint8_t *to, const struct avro_plan *p, struct walk *w, struct span record);
