/* Runs a sheet, which sheet.h explains. */
#include "pipeline/format/kernel/sheet.h"

#ifdef __x86_64__

#include "pipeline/format/json/record.h"
#include "pipeline/format/kernel/avx512_spell.h"

/* Changes that do not fit come in runs, as where most names have accents. Each try would then
 * spell the windows twice. */
#define ROUGH_CHANGES 3

STEP __m512i load_window(const struct sheet_window *w, const uint8_t *key, const struct change *c)
{
    return load(key + (w->offset + (c->after_bytes & w->after_mask)));
}

/* False if some lane is invalid or wide. */
STEP bool spell_sheet(const struct sheet *sheet, const struct change *c, struct lanes *vectors)
{
    const uint8_t *const key = change_key(c).data;
    const struct planes *const planes = sheet->planes;
    const struct sheet_window *w = sheet->windows;
    __m512i unusual = _mm512_setzero_si512();

    for (; w != sheet->text_windows; w++)
        *(__m512i *)vectors++ = spell_numbers(w->panel, load_window(w, key, c), &unusual);
    for (; w != sheet->windows_end; w++)
        *(__m512i *)vectors++ = spell_text(w->panel, planes, load_window(w, key, c), &unusual);
    return _mm512_movepi8_mask(unusual) == 0;
}

STEP uint8_t *put_sheet(uint8_t *to, const struct sheet *sheet, const struct lanes *vectors)
{
    const struct lanes *const end = sheet->chunks + sheet->chunk_count;
    const struct sheet_sources *from = sheet->sources;
    const uint8_t *const spelt = (const uint8_t *)vectors;

    for (const struct lanes *chunk = sheet->chunks; chunk != end; chunk++, from++)
        to = put_bytes(
            to, fill_chunk(load(chunk), load(spelt + from->first), load(spelt + from->second)),
            UINT64_MAX);
    return to;
}

KERNEL enum format_result avx512_write_by_sheet(struct formatter *f, const struct record *r,
                                                struct output *out, uint64_t *invalid_count,
                                                struct error *err)
{
    const struct line *const line = lines_find(&f->lines, json_lay_out, f->format, r);
    const struct sheet *const sheet = line->sheet;
    struct lanes vectors[SHEET_VECTORS_MAX];

    if (UNLIKELY(sheet == NULL || f->rough_changes > 0 ||
                 r->change->after_bytes < sheet->after_bytes ||
                 r->before.size < sheet->before_bytes)) {
        f->rough_changes -= f->rough_changes > 0;
        return formatter_write_plain(f, r, out, invalid_count, err);
    }
    if (UNLIKELY(!spell_sheet(sheet, r->change, vectors))) {
        f->rough_changes = ROUGH_CHANGES;
        return formatter_write_plain(f, r, out, invalid_count, err);
    }

    uint8_t *const to = json_open_record(f, r, line, &out->values);
    buffer_end_at(&out->values, put_sheet(literal_put(to, line->parts->literal), sheet, vectors));
    format_end_message(r, out);
    return FORMAT_WRITTEN;
}

#endif
