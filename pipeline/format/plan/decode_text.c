#include "pipeline/format/plan/decode.h"

#include <unicode/utf16.h>
#include <unicode/utf8.h>

#define DBCS_BLANK (EBCDIC_BLANK << 8 | EBCDIC_BLANK)
#define EIGHT_BLANKS (UINT64_MAX / 0xFF * EBCDIC_BLANK)

void alphabet_init(struct alphabet *a, const struct codepage *page, bool nulls_are_blanks)
{
    memcpy(a->single, page->single, sizeof a->single);
    a->pairs = page->pairs;
    a->nulls_are_blanks = nulls_are_blanks;
    a->maps_every_byte = true;
    for (size_t code = 0; code < COUNT_OF(a->single); code++)
        a->maps_every_byte &= a->single[code].size > 0;
    if (nulls_are_blanks)
        a->single[0] = a->single[EBCDIC_BLANK];
}

static size_t size_without_single_blanks(const struct alphabet *a, struct span bytes)
{
    /* X'00' and the blank differ in one bit, so a mask makes them alike. */
    const uint64_t ignored = a->nulls_are_blanks ? EIGHT_BLANKS : 0;
    size_t size = bytes.size;

    for (; size >= sizeof(uint64_t); size -= sizeof(uint64_t)) {
        const uint64_t others = (load_be64(bytes.data + size - 8) | ignored) ^ EIGHT_BLANKS;

        if (others != 0)
            return size - (size_t)__builtin_ctzll(others) / 8;
    }
    while (size > 0 && (bytes.data[size - 1] | (uint8_t)ignored) == EBCDIC_BLANK)
        size--;
    return size;
}

struct span text_without_trailing_blanks(enum field_type type, const struct alphabet *a,
                                         struct span bytes)
{
    const uint16_t blank = type == FIELD_NATIONAL ? ' ' : DBCS_BLANK;

    if (type == FIELD_TEXT)
        return span_of(bytes.data, size_without_single_blanks(a, bytes));
    for (; type != FIELD_BYTES && bytes.size > 0 && bytes.size % 2 == 0; bytes.size -= 2) {
        const uint16_t last = load_be16(bytes.data + bytes.size - 2);

        if (last != blank && (last != 0 || !a->nulls_are_blanks))
            break;
    }
    return bytes;
}

static uint8_t *decode_singles(const struct alphabet *a, struct span bytes, uint8_t *to)
{
    unsigned least = UINT8_MAX;

    for (size_t i = 0; i < bytes.size; i++) {
        const struct glyph *const g = &a->single[bytes.data[i]];

        least = MIN(least, g->size);
        to = glyph_put(to, g);
    }
    return least > 0 ? to : NULL;
}

/* Takes double bytes for as long as they have a mapping. None begins with a shift. */
static inline uint8_t *take_pairs(const struct alphabet *a, struct span *rest, uint8_t *to)
{
    const struct glyph *const pairs = a->pairs;

    for (; rest->size >= 2; *rest = span_from(*rest, 2)) {
        const uint16_t code = load_be16(rest->data);
        const struct glyph *const g = &pairs[code == 0 && a->nulls_are_blanks ? DBCS_BLANK : code];

        if (g->size == 0)
            break;
        to = glyph_put(to, g);
    }
    return to;
}

/* A field may end without its shift-in, as when a MOVE cut it, but not inside a character. */
static uint8_t *decode_mixed(const struct alphabet *a, struct span rest, uint8_t *to)
{
    while (rest.size > 0) {
        const uint8_t code = rest.data[0];

        rest = span_from(rest, 1);
        if (code == EBCDIC_SHIFT_OUT) {
            to = take_pairs(a, &rest, to);
            if (rest.size > 0 && rest.data[0] != EBCDIC_SHIFT_IN)
                return NULL;
        } else if (a->single[code].size > 0) {
            to = glyph_put(to, &a->single[code]);
        } else if (code != EBCDIC_SHIFT_IN) {
            return NULL;
        }
    }
    return to;
}

/* Of all double bytes, a single-byte page has only the blank. */
static uint8_t *decode_dbcs(const struct alphabet *a, struct span rest, uint8_t *to)
{
    static const struct glyph wide_blank = {"\xE3\x80\x80", 3};

    if (a->pairs != NULL) {
        to = take_pairs(a, &rest, to);
    } else if (text_without_trailing_blanks(FIELD_DBCS, a, rest).size == 0) {
        for (; rest.size > 0; rest = span_from(rest, 2))
            to = glyph_put(to, &wide_blank);
    }
    return rest.size == 0 ? to : NULL;
}

static uint8_t *decode_utf16(const struct alphabet *a, struct span bytes, uint8_t *to)
{
    size_t size = 0;

    if (bytes.size % 2 != 0)
        return NULL;
    for (size_t i = 0; i < bytes.size; i += 2) {
        uint32_t c = load_be16(bytes.data + i);

        if (U16_IS_SURROGATE(c)) {
            i += 2;
            if (!U16_IS_LEAD(c) || i == bytes.size || !U16_IS_TRAIL(load_be16(bytes.data + i)))
                return NULL;
            c = (uint32_t)U16_GET_SUPPLEMENTARY(c, load_be16(bytes.data + i));
        }
        U8_APPEND_UNSAFE(to, size, c == 0 && a->nulls_are_blanks ? ' ' : c);
    }
    return to + size;
}

uint8_t *decode_text(enum field_type type, const struct alphabet *a, struct span bytes, uint8_t *to)
{
    if (type == FIELD_TEXT)
        return a->pairs != NULL ? decode_mixed(a, bytes, to) : decode_singles(a, bytes, to);
    if (type == FIELD_DBCS)
        return decode_dbcs(a, bytes, to);
    if (type == FIELD_NATIONAL)
        return decode_utf16(a, bytes, to);
    return (uint8_t *)text_put_hex((char *)to, bytes);
}
