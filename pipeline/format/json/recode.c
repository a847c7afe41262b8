#include "pipeline/format/json/recode.h"

#include "pipeline/format/message/json.h"

#include <unicode/utf8.h>

struct recoding {
    uint8_t codes[UINT16_MAX + 1]; /* By code point; 0 for none, since JSON has no raw NUL. */
};

static void learn_code(struct recoding *r, uint16_t ccsid, uint8_t code, struct buffer *scratch)
{
    struct buffer back = {0};
    size_t taken = 0;
    UChar32 c;

    scratch->size = 0;
    if (!codepage_to_utf8(ccsid, span_of(&code, 1), scratch) || scratch->size == 0)
        return;
    U8_NEXT_OR_FFFD(scratch->data, taken, scratch->size, c);
    if (c <= UINT16_MAX && taken == scratch->size &&
        codepage_from_utf8(ccsid, buffer_span(scratch), &back) && back.size == 1)
        r->codes[c] = back.data[0];
    buffer_free(&back);
}

const struct recoding *recoding_compile(struct arena *arena, uint16_t ccsid, struct error *err)
{
    struct recoding *const r = ARENA_NEW(arena, struct recoding);
    struct buffer scratch = {0};

    for (unsigned code = 1; code <= UINT8_MAX; code++)
        learn_code(r, ccsid, (uint8_t)code, &scratch);
    buffer_free(&scratch);
    for (const char *c = "{}[]\":,\\\n.-0123456789ABCDEFbeflnrtu"; *c != '\0'; c++) {
        if (r->codes[(uint8_t)*c] == 0) {
            error_fill(err, ERROR_INPUT, NOWHERE,
                       "Set APPLICATION ENCODING SCHEME to 1208 (UTF-8), or to a page such as 819, "
                       "1252 or 1047.",
                       "JSON cannot be written in code page %u", ccsid);
            return NULL;
        }
    }
    return r;
}

void recode(const struct recoding *r, struct buffer *text, size_t start)
{
    const size_t size = text->size - start;
    uint8_t *const recoded = buffer_reserve(text, JSON_ESCAPE_MAX * size);
    const uint8_t *const utf8 = text->data + start;
    uint8_t *to = recoded;

    for (size_t i = 0; i < size;) {
        UChar32 c;

        U8_NEXT_UNSAFE(utf8, i, c);
        if (LIKELY(c <= UINT16_MAX && r->codes[c] != 0)) {
            *to++ = r->codes[c];
            continue;
        }
        for (const uint8_t *const end = json_put_code_point(to, (uint32_t)c); to != end; to++)
            *to = r->codes[*to];
    }
    memmove(text->data + start, recoded, (size_t)(to - recoded));
    text->size = start + (size_t)(to - recoded);
}
