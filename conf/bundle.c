#include "conf/bundle.h"

#include "base/codepage.h"
#include "base/file.h"

#include <stdlib.h>
#include <unicode/utf8.h>

#define CCSID_UTF16 1204 /* With the byte order that its mark gives. */
#define CARD_BYTES 80
#define CARD_NUMBER_BYTES 8
#define NEXT_LINE 0x85 /* What iconv makes of EBCDIC's new line. */
#define EBCDIC_NEW_LINE 0x15
#define EBCDIC_LINE_FEED 0x25

void bundle_add(struct bundle *b, const char *path, struct span bytes)
{
    struct bundle_file *const file = ARENA_NEW(&b->arena, struct bundle_file);

    file->path = arena_copy(&b->arena, span_of_text(path));
    file->bytes = span_of(arena_copy(&b->arena, bytes), bytes.size);
    *LIST_ADD(&b->files) = file;
    *map_slot(&b->by_path, span_of_text(path)) = file;
}

bool bundle_has(const struct bundle *b, const char *path)
{
    return map_get(&b->by_path, span_of_text(path)) != NULL ||
           (!b->sealed && path_kind(path) == PATH_FILE);
}

bool bundle_bytes(struct bundle *b, const char *path, struct span *bytes, struct error *err)
{
    if (map_get(&b->by_path, span_of_text(path)) == NULL) {
        if (b->sealed)
            return error_set(err, ERROR_INPUT, where_file(path),
                             "Give the engine its descriptions again with weir modify.",
                             "the engine's stored descriptions do not hold this file");

        struct buffer loaded = {0};
        const bool ok = file_load(path, SOURCE_BYTES_MAX, &loaded, err);
        if (ok)
            bundle_add(b, path, buffer_span(&loaded));
        buffer_free(&loaded);
        if (!ok)
            return false;
    }
    *bytes = ((const struct bundle_file *)map_get(&b->by_path, span_of_text(path)))->bytes;
    return true;
}

static bool starts_with(struct span text, const char *mark)
{
    return text.size >= strlen(mark) && memcmp(text.data, mark, strlen(mark)) == 0;
}

/* Any source has blanks between its words, and X'20' is a control code in EBCDIC. */
static bool looks_like_ebcdic(struct span text)
{
    size_t ebcdic_blanks = 0;
    size_t ascii_blanks = 0;
    size_t high_bytes = 0;

    for (size_t i = 0; i < text.size; i++) {
        ebcdic_blanks += text.data[i] == EBCDIC_BLANK;
        ascii_blanks += text.data[i] == ' ';
        high_bytes += text.data[i] >= 0x80;
    }
    return ebcdic_blanks > ascii_blanks && high_bytes > ascii_blanks;
}

/* A binary transfer of a library member has 80-byte cards and no line ends. */
static bool decode_ebcdic(uint16_t ccsid, struct span text, struct buffer *to)
{
    const bool cards = text.size % CARD_BYTES == 0 &&
                       memchr(text.data, EBCDIC_NEW_LINE, text.size) == NULL &&
                       memchr(text.data, EBCDIC_LINE_FEED, text.size) == NULL;
    struct buffer lines = {0};

    for (size_t i = 0; i < text.size; i++) {
        buffer_add_byte(&lines, text.data[i] == EBCDIC_NEW_LINE ? EBCDIC_LINE_FEED : text.data[i]);
        if (cards && (i + 1) % CARD_BYTES == 0)
            buffer_add_byte(&lines, EBCDIC_LINE_FEED);
    }

    const bool ok = codepage_to_utf8(ccsid, buffer_span(&lines), to);
    buffer_free(&lines);
    return ok;
}

static bool refuse_binary(const char *path, struct span text, struct error *err)
{
    const uint8_t *const nul = memchr(text.data, '\0', text.size);

    return nul == NULL || error_set(err, ERROR_INPUT, where_byte(path, (size_t)(nul - text.data)),
                                    "Name the source text, not a load module, a log or other data.",
                                    "the file is not text: it holds X'00'");
}

static bool decode(const struct bundle *b, const char *path, struct span bytes, struct buffer *to,
                   struct error *err)
{
    if (starts_with(bytes, "\xFF\xFE") || starts_with(bytes, "\xFE\xFF"))
        return codepage_to_utf8(CCSID_UTF16, bytes, to) ||
               error_set(err, ERROR_INPUT, where_file(path), "Save the file as UTF-8.",
                         "the file starts as UTF-16 but is not valid UTF-16");
    if (!looks_like_ebcdic(bytes)) {
        buffer_add(to, starts_with(bytes, "\xEF\xBB\xBF") ? span_from(bytes, 3) : bytes);
        return true;
    }
    if (!refuse_binary(path, bytes, err))
        return false;
    if (b->source_ccsid == 0)
        return error_set(err, ERROR_INPUT, where_file(path),
                         "Name its code page with --source-ccsid, such as --source-ccsid=1047, or "
                         "transfer it again as text.",
                         "the source is still in EBCDIC");
    return decode_ebcdic(b->source_ccsid, bytes, to) ||
           error_set(err, ERROR_INPUT, where_file(path), "Check --source-ccsid.",
                     "the source is not valid in code page %u", b->source_ccsid);
}

/* Whether `card`, of 80 characters, ends with blanks or a sequence number. */
static bool ends_like_card(struct span card)
{
    char tail[CARD_NUMBER_BYTES + 1] = {0};

    memcpy(tail, card.data + card.size - CARD_NUMBER_BYTES, CARD_NUMBER_BYTES);
    return strspn(tail, " ") == CARD_NUMBER_BYTES || strspn(tail + 4, "0123456789") == 4;
}

/* A host's text that went through iconv has its own line ends, or is cards with none. */
static void restore_line_ends(struct buffer *text)
{
    struct buffer lines = {0};
    struct buffer cards = {0};
    bool is_cards = true;
    size_t count = 0;

    for (int32_t at = 0; at < (int32_t)text->size;) {
        const int32_t start = at;
        UChar32 c;

        U8_NEXT(text->data, at, (int32_t)text->size, c);

        const struct span character = span_of(text->data + start, (size_t)(at - start));
        const bool ends_line = c == NEXT_LINE || text->data[start] == NEXT_LINE;
        buffer_add(&lines, ends_line ? span_of_text("\n") : character);
        buffer_add(&cards, character);
        is_cards &= !ends_line;
        if (++count % CARD_BYTES == 0) {
            is_cards &= ends_like_card(buffer_span(&cards));
            buffer_add_byte(&cards, '\n');
        }
    }
    text->size = 0;
    buffer_add(text, buffer_span(is_cards && count % CARD_BYTES == 0 ? &cards : &lines));
    buffer_free(&lines);
    buffer_free(&cards);
}

static bool has_line_ends(struct span text)
{
    return memchr(text.data, '\n', text.size) != NULL || memchr(text.data, '\r', text.size) != NULL;
}

bool bundle_source(struct bundle *b, const char *path, struct source *source, struct error *err)
{
    struct buffer text = {0};
    struct span bytes;
    const bool ok = bundle_bytes(b, path, &bytes, err) && decode(b, path, bytes, &text, err) &&
                    refuse_binary(path, buffer_span(&text), err);

    while (text.size > 0 && strchr("\r\n\x1A", text.data[text.size - 1]) != NULL)
        text.size--;
    if (ok && text.size > 0 && !has_line_ends(buffer_span(&text)))
        restore_line_ends(&text);
    if (ok)
        *source = bundle_inline(b, path, 1, buffer_span(&text));
    buffer_free(&text);
    return ok;
}

struct source bundle_inline(struct bundle *b, const char *path, uint32_t first_line,
                            struct span text)
{
    char *rest = arena_copy(&b->arena, text);
    size_t most_lines = 1;
    size_t count = 0;

    for (size_t i = 0; i < text.size; i++)
        most_lines += text.data[i] == '\n' || text.data[i] == '\r';

    struct source_line *const lines = ARENA_ARRAY(&b->arena, struct source_line, most_lines);
    while (*rest != '\0') {
        char *const end = rest + strcspn(rest, "\r\n");

        lines[count++] = (struct source_line){rest, (size_t)(end - rest)};
        rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
    }
    return (struct source){arena_copy(&b->arena, span_of_text(path)), first_line, lines, count};
}

void bundle_free(struct bundle *b)
{
    free(b->files.items);
    map_free(&b->by_path);
    arena_free(&b->arena);
    *b = (struct bundle){0};
}

size_t source_column_offset(const struct source_line *line, size_t column)
{
    const uint8_t *const text = (const uint8_t *)line->text;
    int32_t offset = 0;

    for (size_t at = 1; at < column && (size_t)offset < line->size; at++)
        U8_FWD_1(text, offset, (int32_t)line->size);
    return (size_t)offset;
}
