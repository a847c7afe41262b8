/* Runs a sheet, which sheet.h explains. */
#include "pipeline/format/kernel/sheet.h"

#ifdef __x86_64__

#include "pipeline/format/json/record.h"
#include "pipeline/format/kernel/avx512_spell.h"

#define CHANGES_WORTH_JOINING 4 /* Fewer are as quickly spelt one by one. */

STEP const uint8_t *window_of(const struct sheet_window *w, const struct change *c)
{
    return change_key(c).data + (w->offset + (c->after_bytes & w->after_mask));
}

STEP bool is_empty(__m512i lanes)
{
    return _mm512_test_epi8_mask(lanes, lanes) == 0;
}

/* Spells a window of all the changes before the next, so that its masks and indexes are loaded
 * once. False if any lane is invalid or wide. */
STEP bool spell_changes(const struct sheet *sheet, const struct record *r, size_t count,
                        __m512i *restrict vectors)
{
    const size_t stride = sheet->vector_count;
    const size_t change_bytes = record_stride_bytes(r);
    const struct sheet_window *w = sheet->windows;
    __m512i all = _mm512_setzero_si512();

    for (; w != sheet->text_windows; w++, vectors++) {
        const uint8_t *const window = window_of(w, r->change);

        for (size_t i = 0; i < count; i++)
            all |= vectors[i * stride] = spell_numbers(w->panel, load(window + i * change_bytes));
    }
    /* Backwards, since a piece of a field keeps its blanks if the next has anything left. */
    vectors += VECTORS_PER_TEXT * (size_t)(sheet->windows_end - w);
    for (w = sheet->windows_end; w != sheet->text_windows;) {
        const uint8_t *const window = window_of(--w, r->change);
        const struct text_window *const text = &w->panel->text;

        vectors -= VECTORS_PER_TEXT;
        for (size_t i = 0; i < count; i++) {
            __m512i *const own = &vectors[i * stride];
            const bool is_last = LIKELY(!text->goes_on) || is_empty(own[VECTORS_PER_TEXT]);

            all |= *own = spell_text(w->panel, sheet->planes, load(window + i * change_bytes),
                                     text->starts * is_last);
        }
    }
    return _mm512_movepi8_mask(all) == 0;
}

/* Gives each text lane two bytes. False if some glyph needs more, or is one of a masked field. */
STEP bool widen_text(const struct sheet *sheet, const struct change *c, __m512i *text)
{
    const __m512i lower = interleaving();
    const __m512i upper = _mm512_add_epi8(lower, splat(LANES / 2));
    uint64_t unfit = 0;

    for (const struct sheet_window *w = sheet->text_windows; w != sheet->windows_end;
         w++, text += VECTORS_PER_TEXT) {
        const __m512i codes = text_codes(w->panel, load(window_of(w, c)));
        const uint64_t wide = _mm512_movepi8_mask(text[0]);
        const __m512i firsts =
            _mm512_mask_mov_epi8(text[0], wide, look_up(&sheet->planes->of[0], codes));
        const __m512i seconds = _mm512_maskz_mov_epi8(wide, look_up(&sheet->planes->second, codes));

        unfit |= _mm512_cmpeq_epi8_mask(seconds, splat(BAD_LANE)) | (wide & w->panel->text.masked);
        text[0] = _mm512_permutex2var_epi8(firsts, lower, seconds);
        text[1] = _mm512_permutex2var_epi8(firsts, upper, seconds);
    }
    return unfit == 0;
}

/* The row for a change that may not be plain, with its vectors made ready; or NULL. */
KERNEL static const struct sheet_row *choose_row(const struct sheet *sheet, const struct change *c,
                                                 __m512i *vectors)
{
    __m512i *const text = vectors + (sheet->text_windows - sheet->windows);
    __m512i all = _mm512_setzero_si512();

    for (const __m512i *v = vectors; v != text; v++)
        all |= *v;
    if (_mm512_movepi8_mask(all) != 0)
        return NULL;
    for (const __m512i *v = text; v != vectors + sheet->vector_count; v += VECTORS_PER_TEXT)
        all |= *v;
    if (_mm512_movepi8_mask(all) == 0)
        return &sheet->rows[WIDTH_NARROW];
    /* What is wide in a mixed code page is nearly always a shift, which has no glyph. */
    return sheet->planes->pairs == NULL && widen_text(sheet, c, text) ? &sheet->rows[WIDTH_DOUBLE]
                                                                      : NULL;
}

STEP uint8_t *put_row(uint8_t *to, const struct sheet_row *row, const __m512i *vectors)
{
    const struct lanes *const end = row->chunks + row->chunk_count;
    const struct sheet_sources *from = row->sources;
    const uint8_t *const spelt = (const uint8_t *)vectors;

    for (const struct lanes *chunk = row->chunks; chunk != end; chunk++, from++)
        to = put_bytes(
            to, fill_chunk(load(chunk), load(spelt + from->first), load(spelt + from->second)),
            UINT64_MAX);
    return to;
}

/* The record and `count` - 1 of its followers. */
STEP enum format_result write_changes(struct formatter *f, struct record *r,
                                      const struct line *line, size_t count, struct output *out,
                                      uint64_t *invalid_count, struct error *err)
{
    const struct sheet *const sheet = line->sheet;
    __m512i vectors[SHEET_VECTORS_MAX];
    const bool are_plain = spell_changes(sheet, r, count, vectors);

    for (__m512i *own = vectors;; own += sheet->vector_count, record_advance(r)) {
        const struct sheet_row *const row =
            LIKELY(are_plain) ? &sheet->rows[WIDTH_NARROW] : choose_row(sheet, r->change, own);

        if (LIKELY(row != NULL)) {
            uint8_t *const to = json_open_record(f, r, line, &out->values);

            buffer_end_at(&out->values, put_row(literal_put(to, line->parts->literal), row, own));
            format_end_message(r, out);
        } else {
            const enum format_result result = formatter_write_plain(f, r, out, invalid_count, err);

            if (result != FORMAT_WRITTEN)
                return result;
        }
        if (--count == 0)
            return FORMAT_WRITTEN;
    }
}

KERNEL enum format_result avx512_write_by_sheet(struct formatter *f, struct record *r,
                                                struct output *out, uint64_t *invalid_count,
                                                struct error *err)
{
    const struct line *const line = lines_find(&f->lines, json_lay_out, f->format, r);
    const struct sheet *const sheet = line->sheet;

    if (UNLIKELY(sheet == NULL || r->change->after_bytes < sheet->after_bytes ||
                 r->before.size < sheet->before_bytes))
        return formatter_write_plain(f, r, out, invalid_count, err);

    const size_t count = MIN(r->followers + 1, sheet->change_count);
    return count < CHANGES_WORTH_JOINING
               ? write_changes(f, r, line, 1, out, invalid_count, err)
               : write_changes(f, r, line, count, out, invalid_count, err);
}

#endif
