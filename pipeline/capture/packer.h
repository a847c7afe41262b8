/* packer.h - packs one reader's committed units into blocks, and sends those to the merge.
 *
 * A function that gives false with no error set has found the capture to be over.
 */
#pragma once

#include "pipeline/capture/bypass.h"
#include "pipeline/capture/counter.h"
#include "pipeline/capture/merge.h"
#include "pipeline/capture/store.h"

struct packer {
    struct stream *stream;
    struct merge *merge; /* NULL in a probe, which keeps nothing. */
    size_t inlet;
    bool keeps_stcks;
    struct parcel parcel;
    const char *log_path; /* Of the unit that is being added; or NULL. */
    size_t room_bytes;    /* In the parcel's block. */
    /* Goes with the next parcel. Before a call that may send one, the owner makes it right for
     * whoever has the units packed so far. */
    struct member_restart restart;
    struct member_restart sent_restart;
    uint64_t sent_count;
    struct counter *counter;               /* Posted before each parcel. */
    bool (*before_sending)(void *context); /* Or NULL. False ends the capture for this reader. */
    void *context;
};

void packer_init(struct packer *p, const struct capture_conf *conf, size_t inlet,
                 struct stream *stream, struct merge *merge, struct counter *counter);
void packer_destroy(struct packer *p);

/* Sends what there is, if it is any news. */
MUST_USE bool packer_flush(struct packer *p);

/* Whether a unit with this much in changes can be added with no parcel being sent. */
static inline bool packer_has_room(const struct packer *p, uint64_t bytes)
{
    return sizeof(struct unit) + bytes <= p->room_bytes;
}

/* Sends what there is, and starts a block with that room. */
MUST_USE bool packer_make_room(struct packer *p, size_t bytes);

static_assert(offsetof(struct unit, flags) - offsetof(struct unit, size_bytes) == BYPASS_WORD_BYTES,
              "a unit's size and count are one word");

/* Adds a unit for which there is room, with this header but for its size. The caller writes
 * `bytes` of changes at the place given. */
ALWAYS_INLINE uint8_t *packer_place(struct packer *p, const struct unit *header, size_t bytes,
                                    uint64_t stck)
{
    struct block *const b = p->parcel.block;
    const uint32_t size_bytes = (uint32_t)(sizeof *header + bytes);
    uint8_t *to = b->entries + b->size_bytes;

    b->size_bytes += size_bytes;
    b->change_count += header->change_count;
    p->room_bytes -= size_bytes;
    p->parcel.last_unit = (const void *)to;
    p->parcel.unit_count++;
    if (p->keeps_stcks)
        *LIST_ADD(&p->parcel.stcks) = stck;
    to = bypass_header(to, header, offsetof(struct unit, size_bytes));
    to = bypass_halves(to, size_bytes, header->change_count);
    return bypass_word(to, &header->flags);
}

/* Adds a unit of any size. The last of it stays unsent, until the restart point is past it. */
MUST_USE bool packer_add(struct packer *p, const struct unit *header, uint64_t stck,
                         struct store *store, const struct holding *changes, struct error *err);
