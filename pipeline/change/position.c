#include "pipeline/change/position.h"

#include <ctype.h>

static_assert(POSITION_TEXT_MAX < sizeof(struct phrase), "a position fits a phrase");

struct position position_after_clock(uint64_t clock)
{
    struct position p = {.clock = clock, .lsn = UINT64_MAX, .index = UINT32_MAX};

    memset(&p.member, POSITION_LATE_SIGN, sizeof p.member);
    return p;
}

static char *put_hex(char *to, uint64_t number, size_t digits)
{
    uint8_t bytes[sizeof number];

    store_be64(bytes, number);
    return text_put_hex(to, span_from(span_of(bytes, sizeof bytes), sizeof bytes - digits / 2));
}

char *position_put_text(char *to, const struct position *p)
{
    to = put_hex(to, p->clock, 16);
    *to++ = '-';
    to = mempcpy(to, p->member.text, strnlen(p->member.text, MEMBER_NAME_BYTES));
    *to++ = '-';
    to = put_hex(to, p->lsn, 16);
    if (p->fraction != 0) {
        *to++ = '.';
        to = put_hex(to, p->fraction, POSITION_FRACTION_BYTES - 1);
    }
    *to++ = '-';
    return put_hex(to, p->index, POSITION_INDEX_DIGITS);
}

struct phrase position_text(const struct position *p)
{
    struct phrase text;

    *position_put_text(text.text, p) = '\0';
    return text;
}

static bool parse_member(struct span text, struct member_name *name)
{
    const bool is_late = text.size > 1 && text.data[0] == POSITION_LATE_SIGN;

    if (text.size > MEMBER_NAME_BYTES ||
        (text.size > 0 && !member_name_parse(span_from(text, is_late), name)))
        return false;
    memcpy(name->text, text.data, text.size);
    return true;
}

/* Takes a mark and then so many hex digits off the end of the text. */
static bool take_last_number(struct span *text, char mark, size_t digits, uint64_t *number)
{
    if (text->size <= digits || text->data[text->size - digits - 1] != (uint8_t)mark ||
        !text_to_number(span_from(*text, text->size - digits), 16, number))
        return false;
    text->size -= digits + 1;
    return true;
}

bool position_parse(const char *text, struct position *p)
{
    struct span rest = span_of_text(text);
    uint64_t index;
    uint64_t fraction = 0;

    if (!take_last_number(&rest, '-', POSITION_INDEX_DIGITS, &index))
        return false;
    (void)take_last_number(&rest, '.', POSITION_FRACTION_BYTES - 1, &fraction);
    *p = (struct position){.index = (uint32_t)index, .fraction = (uint32_t)fraction};
    return take_last_number(&rest, '-', 16, &p->lsn) && rest.size >= 17 && text[16] == '-' &&
           text_to_number(span_slice(rest, 0, 16), 16, &p->clock) &&
           parse_member(span_from(rest, 17), &p->member);
}

void position_save(const struct position *p, struct buffer *to)
{
    buffer_add_be64(to, p->clock);
    buffer_add(to, span_of(&p->member, sizeof p->member));
    buffer_add_be64(to, p->lsn);
    buffer_add_be32(to, p->fraction);
    buffer_add_be32(to, p->index);
}

struct position position_load(struct cursor *from)
{
    struct position p = {.clock = cursor_be64(from)};

    cursor_copy(from, &p.member, sizeof p.member);
    p.lsn = cursor_be64(from);
    p.fraction = cursor_be32(from);
    p.index = cursor_be32(from);
    return p;
}

bool member_name_parse(struct span text, struct member_name *name)
{
    *name = (struct member_name){0};
    if (text.size == 0 || text.size > MEMBER_NAME_BYTES)
        return false;
    for (size_t i = 0; i < text.size; i++) {
        const uint8_t c = text.data[i];

        if (!isalnum(c) && c != '_' && c != '.' && c != '@')
            return false;
        name->text[i] = (char)c;
    }
    return true;
}

struct phrase member_name_text(const struct member_name *name)
{
    struct phrase p = {0};

    memcpy(p.text, name->text, MEMBER_NAME_BYTES);
    return p;
}
