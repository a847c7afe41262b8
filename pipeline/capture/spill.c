#include "pipeline/capture/spill.h"

#include <stdlib.h>
#include <zstd.h>

#define COMPRESSION_LEVEL 1
#define SLOT_SHIFT_LEAST 8
#define SLOT_SHIFT_MOST 32

struct compression {
    ZSTD_CCtx *context;
    struct span from;
    struct buffer to;
};

struct spill {
    const char *folder;
    struct pool *pool;
    struct file file;
    uint64_t end_offset;
    uint64_t frame_count;
    /* A frame lies in a slot whose size is a power of two. These are the free ones of each size. */
    LIST(uint64_t) free_slots[SLOT_SHIFT_MOST + 1];

    struct compression batch[SPILL_BATCH_MAX];
    ZSTD_DCtx *expander;
    struct buffer stored;
    struct buffer expanded;
};

struct spill *spill_create(const char *folder, struct pool *pool)
{
    struct spill *const s = NEW(struct spill);

    s->folder = folder != NULL ? folder : ".";
    s->pool = pool;
    return s;
}

static void discard_file(struct spill *s)
{
    file_close(&s->file);
    s->end_offset = 0;
    for (size_t i = 0; i < COUNT_OF(s->free_slots); i++)
        s->free_slots[i].count = 0;
}

void spill_destroy(struct spill *s)
{
    file_close(&s->file);
    for (size_t i = 0; i < COUNT_OF(s->free_slots); i++)
        free(s->free_slots[i].items);
    for (size_t i = 0; i < SPILL_BATCH_MAX; i++) {
        ZSTD_freeCCtx(s->batch[i].context);
        buffer_free(&s->batch[i].to);
    }
    ZSTD_freeDCtx(s->expander);
    buffer_free(&s->stored);
    buffer_free(&s->expanded);
    free(s);
}

static unsigned slot_shift(size_t bytes)
{
    unsigned shift = SLOT_SHIFT_LEAST;

    while (UINT64_C(1) << shift < bytes)
        shift++;
    return shift;
}

static uint64_t take_slot(struct spill *s, size_t bytes)
{
    const unsigned shift = slot_shift(bytes);
    const uint64_t offset = s->end_offset;

    s->frame_count++;
    if (s->free_slots[shift].count > 0)
        return s->free_slots[shift].items[--s->free_slots[shift].count];
    s->end_offset += UINT64_C(1) << shift;
    return offset;
}

void spill_forget(struct spill *s, struct frame frame)
{
    const unsigned shift = slot_shift(frame.stored_bytes);

    *LIST_ADD(&s->free_slots[shift]) = frame.offset;
    if (--s->frame_count == 0)
        discard_file(s);
}

static void compress(void *context, size_t i)
{
    struct compression *const c = &((struct spill *)context)->batch[i];
    const size_t bound = ZSTD_compressBound(c->from.size);

    if (c->context == NULL && (c->context = ZSTD_createCCtx()) == NULL)
        memory_exhausted();
    ZSTD_CCtx_setParameter(c->context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(c->context, ZSTD_c_checksumFlag, 1);
    c->to.size = 0;

    const size_t size = ZSTD_compress2(c->context, buffer_reserve(&c->to, bound), bound,
                                       c->from.data, c->from.size);
    if (ZSTD_isError(size)) /* With room for the bound, only an allocation can fail. */
        memory_exhausted();
    c->to.size = size;
}

static bool blame_spill(struct error *err)
{
    error_hint(err, "Open units that outgrow --memory go to a temporary file there. Make room for "
                    "it, or raise --memory.");
    return false;
}

bool spill_write(struct spill *s, const struct span *spans, struct frame *frames, size_t count,
                 struct error *err)
{
    if (!file_is_open(&s->file) && !file_open(&s->file, s->folder, FILE_TEMPORARY, err))
        return blame_spill(err);
    for (size_t i = 0; i < count; i++)
        s->batch[i].from = spans[i];
    pool_run(s->pool, compress, s, count);

    for (size_t i = 0; i < count; i++) {
        const struct span stored = buffer_span(&s->batch[i].to);

        frames[i] = (struct frame){take_slot(s, stored.size), (uint32_t)stored.size,
                                   (uint32_t)spans[i].size};
        if (!file_write(&s->file, frames[i].offset, stored, err))
            return blame_spill(err);
    }
    return true;
}

static void expand(void *context, size_t i)
{
    struct spill *const s = context;

    (void)i;
    if (s->expander == NULL && (s->expander = ZSTD_createDCtx()) == NULL)
        memory_exhausted();

    const size_t size = ZSTD_decompressDCtx(s->expander, s->expanded.data, s->expanded.capacity,
                                            s->stored.data, s->stored.size);
    s->expanded.size = ZSTD_isError(size) ? 0 : size;
}

bool spill_read(struct spill *s, struct frame frame, struct span *contents, struct error *err)
{
    s->stored.size = s->expanded.size = 0;
    if (!file_read(&s->file, frame.offset, buffer_reserve(&s->stored, frame.stored_bytes),
                   frame.stored_bytes, &s->stored.size, err))
        return false;
    buffer_reserve(&s->expanded, frame.expanded_bytes);
    pool_run(s->pool, expand, s, 1);
    *contents = buffer_span(&s->expanded);
    return contents->size == frame.expanded_bytes ||
           error_set(err, ERROR_SYSTEM, where_file(s->folder), "Check the disk, then start again.",
                     "a large unit did not read back from its temporary file as it was written");
}
