#include "base/codepage.h"

#include "base/memory.h"

#include <pthread.h>
#include <stdio.h>
#include <unicode/ucnv.h>
#include <unicode/ustring.h>

struct cached_page {
    struct codepage page;
    struct cached_page *next;
};

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static struct cached_page *cache;

/* Leaves the fault as it is. ICU's own callback for stopping drops invisible characters. */
static void stop_encoding(const void *context UNUSED, UConverterFromUnicodeArgs *arguments UNUSED,
                          const UChar *units UNUSED, int32_t count UNUSED, UChar32 c UNUSED,
                          UConverterCallbackReason reason UNUSED, UErrorCode *status UNUSED)
{
}

/* A converter that stops at a code without a mapping, where ICU would put a substitute. */
static UConverter *open_converter(uint16_t ccsid)
{
    UErrorCode status = U_ZERO_ERROR;
    UConverter *const converter = ucnv_openCCSID(ccsid, UCNV_IBM, &status);

    ucnv_setToUCallBack(converter, UCNV_TO_U_CALLBACK_STOP, NULL, NULL, NULL, &status);
    ucnv_setFromUCallBack(converter, stop_encoding, NULL, NULL, NULL, &status);
    return converter;
}

static struct glyph glyph_of(UConverter *converter, const uint8_t *code, int32_t code_bytes)
{
    UErrorCode status = U_ZERO_ERROR;
    struct glyph glyph = {0};
    UChar units[4];
    int32_t size = 0;

    const int32_t count =
        ucnv_toUChars(converter, units, COUNT_OF(units), (const char *)code, code_bytes, &status);
    u_strToUTF8((char *)glyph.utf8, sizeof glyph.utf8, &size, units, count, &status);
    glyph.size = U_SUCCESS(status) ? (uint8_t)size : 0;
    return glyph;
}

static void build_tables(struct codepage *page, UConverter *converter)
{
    for (size_t code = 0; code < COUNT_OF(page->single); code++)
        page->single[code] = glyph_of(converter, (const uint8_t[]){(uint8_t)code}, 1);
    if (ucnv_getType(converter) != UCNV_EBCDIC_STATEFUL)
        return;

    struct glyph *const pairs = NEW_ARRAY(struct glyph, UINT16_MAX + 1);
    for (size_t code = EBCDIC_BLANK << 8; code <= UINT16_MAX; code++) {
        const uint8_t shifted[] = {EBCDIC_SHIFT_OUT, (uint8_t)(code >> 8), (uint8_t)code};

        pairs[code] = glyph_of(converter, shifted, sizeof shifted);
    }
    page->pairs = pairs;
}

static bool is_ebcdic(UConverter *converter)
{
    const struct glyph blank = glyph_of(converter, (const uint8_t[]){EBCDIC_BLANK}, 1);

    return blank.size == 1 && blank.utf8[0] == ' ';
}

const struct codepage *codepage_get(uint16_t ccsid, struct error *err)
{
    pthread_mutex_lock(&cache_lock);
    struct cached_page *found = cache;
    while (found != NULL && found->page.ccsid != ccsid)
        found = found->next;

    UConverter *const converter = found == NULL ? open_converter(ccsid) : NULL;
    if (converter != NULL && is_ebcdic(converter)) {
        found = NEW(struct cached_page);
        found->page.ccsid = ccsid;
        build_tables(&found->page, converter);
        found->next = cache;
        cache = found;
    }
    ucnv_close(converter);
    pthread_mutex_unlock(&cache_lock);

    if (found != NULL)
        return &found->page;
    error_fill(err, ERROR_INPUT, NOWHERE,
               "Name the CCSID of the data, such as 37, 273, 500, 1047, 1140 or 939.",
               "%u is not an EBCDIC code page that Weir knows", ccsid);
    return NULL;
}

static bool convert(uint16_t from_ccsid, uint16_t to_ccsid, struct span text, struct buffer *to)
{
    /* No code page takes more for one byte of another, shifts included. */
    const size_t room = 4 * text.size + 4;
    UConverter *const reader = open_converter(from_ccsid);
    UConverter *const writer = open_converter(to_ccsid);
    const char *source = text.size > 0 ? (const char *)text.data : "";
    char *const start = (char *)buffer_reserve(to, room);
    char *target = start;
    UErrorCode status = U_ZERO_ERROR;

    ucnv_convertEx(writer, reader, &target, start + room, &source, source + text.size, NULL, NULL,
                   NULL, NULL, true, true, &status);
    ucnv_close(reader);
    ucnv_close(writer);
    if (U_FAILURE(status))
        return false;
    to->size += (size_t)(target - start);
    return true;
}

bool codepage_to_utf8(uint16_t ccsid, struct span text, struct buffer *to)
{
    return convert(ccsid, CCSID_UTF8, text, to);
}

bool codepage_from_utf8(uint16_t ccsid, struct span utf8, struct buffer *to)
{
    return convert(CCSID_UTF8, ccsid, utf8, to);
}

/* The assembler knows @ # $ by their codes in the US code pages, whatever the data's page is. */
static const struct codepage *name_page(void)
{
    struct error err;
    const struct codepage *const page = codepage_get(CCSID_DEFAULT, &err);

    ASSERT(page != NULL);
    return page;
}

struct ims_name ims_name_from_text(const char *text)
{
    const struct codepage *const page = name_page();
    struct ims_name name;

    memset(name.bytes, EBCDIC_BLANK, sizeof name.bytes);
    for (size_t i = 0; i < IMS_NAME_BYTES && text[i] != '\0'; i++)
        for (size_t code = 0; code < COUNT_OF(page->single); code++)
            if (page->single[code].size == 1 && page->single[code].utf8[0] == (uint8_t)text[i])
                name.bytes[i] = (uint8_t)code;
    return name;
}

struct phrase ims_name_text(struct ims_name name)
{
    const struct codepage *const page = name_page();
    struct phrase p = {0};
    size_t length = IMS_NAME_BYTES;

    while (length > 0 && name.bytes[length - 1] == EBCDIC_BLANK)
        length--;
    for (size_t i = 0; i < length; i++) {
        const uint8_t first = page->single[name.bytes[i]].utf8[0];

        p.text[i] = (char)(first >= ' ' && first <= '~' ? first : '?');
    }
    return p;
}
