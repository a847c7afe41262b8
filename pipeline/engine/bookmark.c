#include "pipeline/engine/bookmark.h"

#include <xxhash.h>

#define SECTION_BOOKMARK "bookmark"

struct bookmark bookmark_load(const struct checkpoint *c)
{
    struct cursor saved = cursor_over(checkpoint_section(c, SECTION_BOOKMARK));
    struct bookmark b = {.root = position_load(&saved)};

    b.checksum = cursor_be64(&saved);
    b.is_awaited = !cursor_failed(&saved);
    return b;
}

void bookmark_save(const struct bookmark *b, struct checkpoint *c)
{
    if (position_is_zero(&b->root))
        return;

    struct buffer *const section = checkpoint_add_section(c, SECTION_BOOKMARK);
    position_save(&b->root, section);
    buffer_add_be64(section, b->checksum);
}

static bool starts_with_root(const struct unit *u)
{
    return (u->flags & (UNIT_ROWS | UNIT_PREVIEW)) == UNIT_ROWS && u->first.index == 1;
}

static uint64_t checksum_of_root(const struct unit *u)
{
    const struct span image = change_after(unit_first_change(u));

    return XXH3_64bits(image.data, image.size);
}

static bool refuse_unload(const struct bookmark *b, struct error *err)
{
    return error_set(err, ERROR_INPUT, NOWHERE,
                     "Put that one back, or reload from this one with weir modify. An initial load "
                     "must first be given up, with --unset=load and a run.",
                     "the unload is not the one whose rows were delivered, up to %s",
                     position_text(&b->root).text);
}

bool bookmark_check(struct bookmark *b, const struct block *block, struct error *err)
{
    for (const struct unit *u = block_first_unit(block); b->is_awaited && u != block_end(block);
         u = unit_next(u)) {
        const int order = position_compare(&u->first, &b->root);

        if (order < 0 || !starts_with_root(u))
            continue;
        if (order > 0 || checksum_of_root(u) != b->checksum)
            return refuse_unload(b, err);
        b->is_awaited = false;
    }
    return true;
}

void bookmark_advance(struct bookmark *b, const struct block *block, const struct position *until)
{
    const struct unit *last = NULL;

    for (const struct unit *u = block_first_unit(block);
         u != block_end(block) && position_compare_units(&u->first, until) <= 0; u = unit_next(u))
        if (starts_with_root(u))
            last = u;
    if (last != NULL && position_compare(&last->first, &b->root) > 0)
        *b = (struct bookmark){last->first, checksum_of_root(last)};
}

bool bookmark_end(struct bookmark *b, struct error *err)
{
    if (b->is_awaited)
        return refuse_unload(b, err);
    *b = (struct bookmark){0};
    return true;
}
