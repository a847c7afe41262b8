#include "pipeline/change/position.h"

#include <ctype.h>

static_assert(POSITION_TEXT_MAX < sizeof(struct phrase), "a position fits a phrase");

struct position position_after_clock(uint64_t clock)
{
    struct position p = {.clock = clock, .lsn = UINT64_MAX, .index = UINT32_MAX};

    memset(&p.member, '~', sizeof p.member);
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
    *to++ = '-';
    return put_hex(to, p->index, POSITION_INDEX_DIGITS);
}

struct phrase position_text(const struct position *p)
{
    struct phrase text;

    *position_put_text(text.text, p) = '\0';
    return text;
}

bool position_parse(const char *text, struct position *p)
{
    const size_t fixed_bytes = POSITION_TEXT_MAX - MEMBER_NAME_BYTES;
    const struct span all = span_of_text(text);

    if (all.size < fixed_bytes)
        return false;

    const struct span member = span_slice(all, 17, all.size - fixed_bytes);
    const struct span tail = span_from(all, 17 + member.size);
    *p = (struct position){0};
    return text[16] == '-' && tail.data[0] == '-' && tail.data[17] == '-' &&
           text_to_number(span_slice(all, 0, 16), 16, &p->clock) &&
           (member.size == 0 || member_name_parse(member, &p->member)) &&
           text_to_number(span_slice(tail, 1, 16), 16, &p->lsn) &&
           text_to_number(span_from(tail, 18), 16, &p->index);
}

void position_save(const struct position *p, struct buffer *to)
{
    buffer_add_be64(to, p->clock);
    buffer_add(to, span_of(&p->member, sizeof p->member));
    buffer_add_be64(to, p->lsn);
    buffer_add_be64(to, p->index);
}

struct position position_load(struct cursor *from)
{
    struct position p = {.clock = cursor_be64(from)};

    cursor_copy(from, &p.member, sizeof p.member);
    p.lsn = cursor_be64(from);
    p.index = cursor_be64(from);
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
