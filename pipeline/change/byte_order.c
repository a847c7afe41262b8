/* One walk goes both ways. It needs each header's sizes in this machine's order, so it takes them
 * from before the swap if the block `was_native`, and else from after. At a size that makes no
 * sense it stops, and leaves the refusal to block_is_sound(). */
#include "pipeline/change/byte_order.h"

#include "pipeline/change/soundness.h"

#include <byteswap.h>

#define SWAP(bits, number) ((number) = bswap_##bits(number))

static void swap_position(struct position *p)
{
    SWAP(64, p->clock);
    SWAP(64, p->lsn);
    SWAP(32, p->index);
    SWAP(32, p->fraction);
}

static void swap_mark(struct log_mark *m)
{
    SWAP(64, m->clock);
    SWAP(64, m->lsn);
    SWAP(64, m->stck);
}

static void swap_restart(struct restart *r)
{
    swap_position(&r->released);
    SWAP(64, r->member_count);
    for (struct member_restart *m = r->members; m < r->members + MEMBERS_MAX; m++) {
        swap_mark(&m->begin);
        SWAP(64, m->begin_offset);
        swap_mark(&m->settled);
        swap_mark(&m->origin);
        SWAP(64, m->run_clock);
        for (size_t i = 0; i < COUNT_OF(m->token_offsets); i++)
            SWAP(16, m->token_offsets[i]);
    }
}

static struct change swap_change(struct change *c, bool was_native)
{
    const struct change was = *c;

    SWAP(32, c->size_bytes);
    SWAP(64, c->stck);
    SWAP(32, c->key_bytes);
    SWAP(32, c->path_bytes);
    SWAP(32, c->after_bytes);
    SWAP(32, c->before_bytes);
    return was_native ? was : *c;
}

static struct unit swap_unit(struct unit *u, bool was_native)
{
    const struct unit was = *u;

    swap_position(&u->first);
    SWAP(32, u->size_bytes);
    SWAP(32, u->change_count);
    SWAP(64, u->flags);
    return was_native ? was : *u;
}

/* `c` is a native copy of the header at `entry`. */
static void swap_path(uint8_t *entry, const struct change *c, bool was_native)
{
    uint64_t at = sizeof *c + c->version_bytes + c->key_bytes + c->after_bytes + c->before_bytes;

    for (size_t i = 0; i < c->path_count && at + sizeof(struct ancestor) <= c->size_bytes; i++) {
        struct ancestor a;

        memcpy(&a, entry + at, sizeof a);

        const uint32_t image_bytes = was_native ? a.image_bytes : bswap_32(a.image_bytes);
        SWAP(32, a.image_bytes);
        memcpy(entry + at, &a, sizeof a);
        at += sizeof a + image_bytes;
    }
}

/* `u` is a native copy of the header at `entry`. */
static void swap_contents(uint8_t *entry, const struct unit *u, bool was_native)
{
    size_t at = sizeof *u;

    for (uint32_t i = 0; i < u->change_count && at + sizeof(struct change) <= u->size_bytes; i++) {
        const struct change c = swap_change((void *)(entry + at), was_native);

        if (!is_entry_size(c.size_bytes, sizeof c, u->size_bytes - at))
            return;
        if (!(u->flags & UNIT_PREVIEW))
            swap_path(entry + at, &c, was_native);
        at += c.size_bytes;
    }
    if ((u->flags & UNIT_HAS_ORIGIN) && at + sizeof(struct origin) == u->size_bytes) {
        struct origin *const origin = (void *)(entry + at);

        SWAP(64, origin->clock);
        SWAP(64, origin->lsn);
    }
}

static void swap_block(struct block *b, size_t entry_bytes, bool was_native)
{
    SWAP(32, b->size_bytes);
    SWAP(32, b->capacity_bytes);
    SWAP(32, b->change_count);
    SWAP(16, b->ends_inside_unit);
    SWAP(16, b->is_overtaking);
    swap_restart(&b->restart);
    for (size_t at = 0; at + sizeof(struct unit) <= entry_bytes;) {
        const struct unit u = swap_unit((void *)(b->entries + at), was_native);

        if (!is_entry_size(u.size_bytes, sizeof u, entry_bytes - at))
            return;
        swap_contents(b->entries + at, &u, was_native);
        at += u.size_bytes;
    }
}

void block_make_foreign(struct block *b)
{
    swap_block(b, b->size_bytes, true);
}

void block_make_native(struct block *b, size_t stored_bytes)
{
    swap_block(b, stored_bytes - sizeof *b, false);
}
