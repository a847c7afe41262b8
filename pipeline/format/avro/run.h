/* run.h - the loop that writes a run of slots, for each kernel to compile with its own
 * ways of writing text and panels.
 *
 * Invariant: a step gives the bytes that the decoders would, or leaves its field to them.
 */
#pragma once

#include "pipeline/format/avro/panel.h"

#define EACH_BYTE(byte) (UINT64_MAX / 0xFF * (byte))
#define PACKED_WORD_LIMIT INT64_C(1000000000000000) /* A word holds 15 digits and a sign. */

/* False if some character is not narrow. */
typedef bool translator(uint8_t *to, struct span codes, const struct table *narrow);
/* NULL leaves the field to the decoders. */
typedef uint8_t *text_writer(uint8_t *to, const struct narrow_alphabet *a, struct span codes,
                             bool strips);
/* NULL if some field in the share is invalid or unusual. */
typedef uint8_t *panel_writer(uint8_t *to, const struct avro_panel *p, const uint8_t *window,
                              struct share share);

/* Offsets of a run whose first slots are missing elements may lie before the record. */
struct place_in_record {
    const uint8_t *record;
    uint32_t shift;
};

ALWAYS_INLINE const uint8_t *at_offset(struct place_in_record r, uint32_t offset)
{
    return r.record + ((ptrdiff_t)offset - r.shift);
}

/* Each of these joins neighbouring numbers, by taking off what the upper was worth too much. */
ALWAYS_INLINE uint64_t join_digit_pairs(uint64_t pairs)
{
    pairs -= (256 - 100) * (pairs >> 8 & UINT64_C(0x00FF00FF00FF00FF));
    pairs -= (65536 - 10000) * (pairs >> 16 & UINT64_C(0x0000FFFF0000FFFF));
    return pairs - ((UINT64_C(1) << 32) - 100000000) * (pairs >> 32);
}

ALWAYS_INLINE uint64_t value_of_nibbles(uint64_t nibbles, uint64_t *faults)
{
    *faults |= nibbles & (nibbles << 1 | nibbles << 2) & EACH_BYTE(0x88);
    return join_digit_pairs(nibbles - (16 - 10) * (nibbles >> 4 & EACH_BYTE(0x0F)));
}

ALWAYS_INLINE uint64_t value_of_zoned(uint64_t word, uint64_t zones, uint64_t *faults)
{
    uint64_t digits = word & EACH_BYTE(0x0F);

    *faults |= (~word & zones) | ((digits + EACH_BYTE(6)) & EACH_BYTE(0x10));
    digits -= (256 - 10) * (digits >> 8 & UINT64_C(0x00FF00FF00FF00FF));
    digits -= (65536 - 100) * (digits >> 16 & UINT64_C(0x0000FFFF0000FFFF));
    return digits - ((UINT64_C(1) << 32) - 10000) * (digits >> 32);
}

/* False if it is invalid, unusual or too large. */
ALWAYS_INLINE bool read_number(const struct avro_step *s, enum shape shape,
                               struct place_in_record r, int64_t *number)
{
    const struct digits *const d = &s->digits;
    const uint8_t *const end = at_offset(r, s->end);
    const uint64_t last = load_be64(end - WORD_BYTES);
    uint64_t faults = 0;
    uint64_t magnitude;

    if (shape == SHAPE_BINARY) {
        *number = s->is_signed ? (int64_t)(last << s->spare_bits) >> s->spare_bits
                               : (int64_t)(last & d->mask);
        return s->is_signed || *number >= 0;
    }
    if (shape == SHAPE_PACKED) {
        magnitude = value_of_nibbles((last & d->mask) >> 4, &faults);
    } else if (shape == SHAPE_ZONED) {
        magnitude = value_of_zoned(last & d->mask, d->zones, &faults);
    } else if (shape == SHAPE_LONG_PACKED) {
        const uint64_t first = load_be64(end - 2 * WORD_BYTES) & d->mask;

        faults = first >> 12; /* 18 digits are sure to fit. */
        magnitude = value_of_nibbles(first, &faults) * PACKED_WORD_LIMIT;
        magnitude += value_of_nibbles(last >> 4, &faults);
    } else {
        magnitude = value_of_zoned(load_be64(end - 2 * WORD_BYTES) & d->mask, d->zones, &faults);
        magnitude = magnitude * WORD_LIMIT + value_of_zoned(last, d->last_zones, &faults);
    }

    const int64_t sign = (int64_t)d->signs[*at_offset(r, s->offset)];
    *number = (int64_t)(magnitude * (uint64_t)sign);
    return faults == 0 && sign != 0;
}

ALWAYS_INLINE uint8_t *put_number(uint8_t *to, const struct avro_step *s, enum shape shape,
                                  struct place_in_record r)
{
    int64_t number;

    if (UNLIKELY(!read_number(s, shape, r, &number)))
        return NULL;
    *to = BRANCH_VALUE;
    return s->is_decimal ? avro_put_decimal(to + 1, number) : avro_put_long(to + 1, number);
}

ALWAYS_INLINE bool translate_by_table(uint8_t *restrict to, struct span codes,
                                      const struct table *narrow)
{
    unsigned seen = 0;

    /* In whole steps, since most fields then take the same number whatever their length. */
    for (size_t done = 0; done < codes.size; done += WORD_BYTES) {
        uint64_t word = 0;

#pragma GCC unroll 8
        for (size_t i = 0; i < WORD_BYTES; i++)
            word |= (uint64_t)narrow->bytes[codes.data[done + i]] << 8 * i;

        const size_t spare_bits = 8 * (WORD_BYTES - MIN(codes.size - done, (size_t)WORD_BYTES));
        seen |= (word << spare_bits & EACH_BYTE(NOT_NARROW)) != 0;
        word = htole64(word);
        memcpy(to + done, &word, sizeof word);
    }
    return seen == 0;
}

ALWAYS_INLINE uint8_t *put_translated(uint8_t *to, const struct narrow_alphabet *a,
                                      struct span codes, bool strips, translator *translate)
{
    if (strips)
        codes = text_without_trailing_blanks(FIELD_TEXT, &a->trimming, codes);
    to[0] = BRANCH_VALUE;
    to[1] = (uint8_t)(2 * codes.size);
    to = codes.size < 64 ? to + 2 : avro_put_long(to + 1, (int64_t)codes.size);
    return translate(to, codes, &a->bytes) ? to + codes.size : NULL;
}

ALWAYS_INLINE uint8_t *put_text_by_table(uint8_t *to, const struct narrow_alphabet *a,
                                         struct span codes, bool strips)
{
    return put_translated(to, a, codes, strips, translate_by_table);
}

/* NULL leaves the field to the decoders. */
ALWAYS_INLINE uint8_t *put_step(uint8_t *to, const struct avro_step *s, struct place_in_record r,
                                const struct avro_plan *p, text_writer *put_text)
{
    if (s->shape == SHAPE_PACKED)
        return put_number(to, s, SHAPE_PACKED, r);
    if (s->shape == SHAPE_ZONED)
        return put_number(to, s, SHAPE_ZONED, r);
    if (s->shape == SHAPE_TEXT)
        return put_text(to, s->alphabet, span_of(at_offset(r, s->offset), s->end - s->offset),
                        p->plan->options->strip_trailing_blanks);
    if (s->shape == SHAPE_BINARY)
        return put_number(to, s, SHAPE_BINARY, r);
    if (s->shape == SHAPE_LONG_PACKED)
        return put_number(to, s, SHAPE_LONG_PACKED, r);
    return s->shape == SHAPE_LONG_ZONED ? put_number(to, s, SHAPE_LONG_ZONED, r) : NULL;
}

ALWAYS_INLINE uint8_t *avro_run(uint8_t *to, const struct avro_plan *p, struct walk *w,
                                uint32_t first, uint32_t end, uint32_t shift, text_writer *put_text,
                                panel_writer *put_panel)
{
    const struct place_in_record r = {w->record.data, shift};
    const struct avro_step *const stop = p->steps + end;
    const struct avro_panel *declined = NULL;

    for (const struct avro_step *s = p->steps + first;;) {
        const struct avro_step *next = s + 1;
        uint8_t *written = NULL;

        if (put_panel != NULL && s->panel != NULL && s->panel != declined) {
            const struct avro_step *const last = MIN(s->panel->end, stop) - 1;
            const struct share share = {s->from.lanes & last->to.lanes,
                                        s->from.words & last->to.words};

            written = put_panel(to, s->panel, at_offset(r, s->panel->offset), share);
            if (LIKELY(written != NULL))
                next = last + 1;
            else
                declined = s->panel;
        }
        if (written == NULL)
            written = put_step(to, s, r, p, put_text);
        if (UNLIKELY(written == NULL))
            written = avro_put_slot(to, p, w, slot_shifted(p->plan->slots[s - p->steps], shift));
        if (next == stop)
            return written;
        s = next;
        to = s->gap.size > 0 ? literal_put(written, s->gap) : written;
    }
}
