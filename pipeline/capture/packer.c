#include "pipeline/capture/packer.h"

#include "pipeline/capture/preview.h"

#include <stdlib.h>

void packer_init(struct packer *p, const struct capture_conf *conf, size_t inlet,
                 struct stream *stream, struct merge *merge, struct counter *counter)
{
    const struct member_name *const name = &conf->sources[inlet].name;
    const struct member_restart *const start =
        conf->start != NULL ? restart_member(conf->start, name) : NULL;

    *p = (struct packer){.stream = stream,
                         .merge = merge,
                         .inlet = inlet,
                         .keeps_stcks = merge != NULL && merge_needs_stcks(merge),
                         .counter = counter};
    p->restart = p->sent_restart = start != NULL ? *start : (struct member_restart){.name = *name};
}

void packer_destroy(struct packer *p)
{
    stream_free_block(p->stream, p->parcel.block);
    free(p->parcel.stcks.items);
    free(p->parcel.log_path);
}

bool packer_flush(struct packer *p)
{
    bypass_finish();
    if (p->before_sending != NULL && !p->before_sending(p->context))
        return false;
    counter_post(p->counter);
    if (p->parcel.last_unit == NULL) {
        stream_free_block(p->stream, p->parcel.block);
        p->parcel.block = NULL;
        p->room_bytes = 0;
        if (memcmp(&p->restart, &p->sent_restart, sizeof p->restart) == 0)
            return true;
    }

    struct parcel *const parcel = NEW(struct parcel);
    *parcel = p->parcel;
    parcel->after = p->sent_restart = p->restart;
    p->parcel = (struct parcel){0};
    p->room_bytes = 0;
    p->sent_count++;
    if (p->merge == NULL) {
        parcel_free(p->stream, parcel);
        return true;
    }
    return merge_send(p->merge, p->inlet, parcel);
}

bool packer_make_room(struct packer *p, size_t bytes)
{
    if (p->parcel.block != NULL && !packer_flush(p))
        return false;
    p->parcel.block = stream_new_block(p->stream, sizeof(struct unit) + bytes);
    p->room_bytes = p->parcel.block->capacity_bytes;
    free(p->parcel.log_path);
    p->parcel.log_path = p->log_path != NULL ? memory_text(p->log_path) : NULL;
    return true;
}

static bool add_whole(struct packer *p, const struct unit *header, uint64_t stck,
                      struct store *store, const struct holding *changes, struct error *err)
{
    const size_t bytes = (size_t)holding_bytes(changes);

    if (!packer_has_room(p, bytes) && !packer_make_room(p, bytes))
        return false;

    /* The unit is placed last, so that a failed read leaves none of it. */
    uint8_t *to = p->parcel.block->entries + p->parcel.block->size_bytes + sizeof *header;
    for (size_t i = 0; i < holding_chunk_count(changes); i++) {
        struct span chunk;

        if (!holding_read(store, changes, i, &chunk, err))
            return false;
        to = bypass_entries(to, chunk);
    }
    packer_place(p, header, bytes, stck);
    return true;
}

/* A unit on its way into several blocks. */
struct split {
    struct unit next; /* The header of the next part. */
    struct unit *part;
    struct buffer preview; /* Until it is placed. */
    uint32_t preview_count;
};

static bool start_part(struct packer *p, struct split *s, size_t first_change_bytes)
{
    const size_t preview_bytes = s->preview.size > 0 ? sizeof(struct unit) + s->preview.size : 0;

    if (!packer_make_room(p, preview_bytes + first_change_bytes))
        return false;
    p->parcel.is_indivisible = true;
    p->parcel.block->ends_inside_unit = true;
    if (preview_bytes > 0) {
        struct unit preview = s->next;

        preview.flags |= UNIT_PREVIEW;
        preview.change_count = s->preview_count;
        bypass_entries(packer_place(p, &preview, s->preview.size, 0), buffer_span(&s->preview));
        p->parcel.block->change_count = 0; /* Those of a preview do not count. */
        s->preview.size = 0;
    }
    s->part = (struct unit *)(void *)packer_place(p, &s->next, 0, 0) - 1;
    p->parcel.unit_count = 0;
    return true;
}

static bool add_chunk(struct packer *p, struct split *s, struct span chunk)
{
    while (chunk.size > 0) {
        const size_t first_bytes = ((const struct change *)(const void *)chunk.data)->size_bytes;
        uint32_t count = 0;
        uint32_t bytes = 0;

        if ((s->part == NULL || first_bytes > p->room_bytes) && !start_part(p, s, first_bytes))
            return false;

        struct block *const b = p->parcel.block;
        for (; bytes < chunk.size; count++) {
            const struct change *const c = (const void *)(chunk.data + bytes);

            if (bytes + c->size_bytes > p->room_bytes)
                break;
            bypass_entries(b->entries + b->size_bytes + bytes, span_of(c, c->size_bytes));
            bytes += c->size_bytes;
        }
        b->size_bytes += bytes;
        b->change_count += count;
        s->part->size_bytes += bytes;
        s->part->change_count += count;
        s->next.first.index += count;
        p->room_bytes -= bytes;
        chunk = span_from(chunk, bytes);
    }
    return true;
}

static bool add_split(struct packer *p, const struct unit *header, struct store *store,
                      const struct holding *changes, struct error *err)
{
    struct split s = {.next = *header};
    struct span chunk;
    bool ok = preview_build(store, changes, &s.preview, &s.preview_count, err);

    s.next.flags |= UNIT_CONTINUES;
    s.next.change_count = 0;
    for (size_t i = 0; ok && i < holding_chunk_count(changes); i++)
        ok = holding_read(store, changes, i, &chunk, err) && add_chunk(p, &s, chunk);
    buffer_free(&s.preview);
    if (!ok)
        return false;

    ASSERT(s.part != NULL);
    s.part->flags = header->flags;
    p->parcel.block->ends_inside_unit = false;
    p->parcel.unit_count = 1;
    p->room_bytes = 0;
    return true;
}

bool packer_add(struct packer *p, const struct unit *header, uint64_t stck, struct store *store,
                const struct holding *changes, struct error *err)
{
    const bool fits_a_block =
        sizeof *header + holding_bytes(changes) <= stream_block_bytes(p->stream);

    return fits_a_block || header->change_count == 1
               ? add_whole(p, header, stck, store, changes, err)
               : add_split(p, header, store, changes, err);
}
