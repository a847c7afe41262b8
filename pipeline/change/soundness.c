#include "pipeline/change/soundness.h"

static bool path_is_sound(const struct change *c)
{
    struct cursor path = cursor_over(change_path(c));

    for (size_t i = 0; i < c->path_count; i++) {
        struct ancestor header;

        cursor_copy(&path, &header, sizeof header);
        cursor_skip(&path, header.image_bytes);
    }
    return !cursor_failed(&path);
}

static bool change_is_sound(const struct change *c, size_t room, bool is_preview)
{
    if (room < sizeof *c)
        return false;

    const uint64_t data_bytes =
        (uint64_t)c->key_bytes + c->after_bytes + c->before_bytes + c->path_bytes;
    const uint64_t least = sizeof *c + c->version_bytes + (is_preview ? 0 : data_bytes);
    return is_entry_size(c->size_bytes, least, room) && c->operation <= OPERATION_DELETE &&
           (is_preview || c->path_count == 0 || path_is_sound(c));
}

static bool unit_is_sound(const struct unit *u, size_t room)
{
    if (room < sizeof *u || !is_entry_size(u->size_bytes, sizeof *u, room) ||
        u->change_count == 0 || u->first.index == 0 ||
        u->first.index > (uint64_t)UINT32_MAX - u->change_count + 1)
        return false;

    const struct change *c = unit_first_change(u);
    size_t left = u->size_bytes - sizeof *u;
    for (uint32_t i = 0; i < u->change_count; i++, c = change_next(c)) {
        if (!change_is_sound(c, left, u->flags & UNIT_PREVIEW))
            return false;
        left -= c->size_bytes;
    }
    return left == (u->flags & UNIT_HAS_ORIGIN ? sizeof(struct origin) : 0);
}

/* It goes into the output unescaped, as part of a position. */
static bool member_is_sound(const struct position *p)
{
    const struct span name = span_of(p->member.text, strnlen(p->member.text, MEMBER_NAME_BYTES));
    struct member_name parsed;

    for (size_t i = name.size; i < MEMBER_NAME_BYTES; i++)
        if (p->member.text[i] != '\0')
            return false;
    return member_name_parse(span_from(name, position_is_late(p)), &parsed);
}

bool block_is_sound(const struct block *b)
{
    struct position last = {0};
    uint64_t change_count = 0;
    bool continues = false;
    size_t left = b->size_bytes;

    for (const struct unit *u = block_first_unit(b); left > 0; u = unit_next(u)) {
        if (!unit_is_sound(u, left) || position_compare(&u->first, &last) <= 0)
            return false;
        if (memcmp(&u->first.member, &last.member, sizeof last.member) != 0 &&
            !member_is_sound(&u->first))
            return false;
        if (!(u->flags & UNIT_PREVIEW)) {
            last = unit_position(u, u->first.index + u->change_count - 1);
            change_count += u->change_count;
        }
        continues = u->flags & UNIT_CONTINUES;
        left -= u->size_bytes;
    }
    return b->restart.member_count <= MEMBERS_MAX && b->change_count == change_count &&
           b->ends_inside_unit == continues && position_compare(&last, &b->restart.released) <= 0;
}
