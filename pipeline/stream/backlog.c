#include "pipeline/stream/backlog.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#define FILE_BYTES (64 * MIB)
#define FILE_SUFFIX ".offload"

/* Holds the blocks from `first` to just before `end`. */
struct backlog_file {
    uint64_t first;
    uint64_t end;
    uint64_t block_bytes;
};

struct backlog {
    char *folder;
    struct pool *pool;
    pthread_mutex_t lock; /* For changing `files`, and for reading it from another thread. */
    LIST(struct backlog_file) files;
    struct file attached; /* The last of them, while it may grow. */
    uint64_t attached_bytes;
    const struct block *const *batch;
    struct frame_codec codecs[BACKLOG_BATCH_MAX];
};

static char *file_path(const struct backlog *b, uint64_t first)
{
    return memory_printf("%s/%020" PRIu64 FILE_SUFFIX, b->folder, first);
}

static bool remove_leftovers(const char *folder, struct error *err)
{
    path_list names = {0};
    bool ok = folder_list(folder, &names, err);

    for (size_t i = 0; ok && i < names.count; i++) {
        char *const path = path_join(folder, names.items[i]);

        ok = !text_ends_with(path, FILE_SUFFIX) || path_remove(path, err);
        free(path);
    }
    path_list_free(&names);
    return ok;
}

struct backlog *backlog_create(const char *folder, struct pool *pool, struct error *err)
{
    if (!folder_create(folder, err) || !remove_leftovers(folder, err))
        return NULL;

    struct backlog *const b = NEW(struct backlog);
    b->folder = memory_text(folder);
    b->pool = pool;
    pthread_mutex_init(&b->lock, NULL);
    return b;
}

void backlog_destroy(struct backlog *b)
{
    if (b == NULL)
        return;
    backlog_remove_before(b, UINT64_MAX);
    for (size_t i = 0; i < BACKLOG_BATCH_MAX; i++)
        frame_codec_free(&b->codecs[i]);
    pthread_mutex_destroy(&b->lock);
    free(b->files.items);
    free(b->folder);
    free(b);
}

static bool attach(struct backlog *b, uint64_t first, struct error *err)
{
    if (file_is_open(&b->attached) && b->attached_bytes < FILE_BYTES &&
        b->files.items[b->files.count - 1].end == first)
        return true;

    char *const path = file_path(b, first);
    file_close(&b->attached);
    const bool ok = file_open(&b->attached, path, FILE_PRIVATE, err);
    free(path);
    if (!ok)
        return false;
    b->attached_bytes = 0;
    pthread_mutex_lock(&b->lock);
    *LIST_ADD(&b->files) = (struct backlog_file){.first = first, .end = first};
    pthread_mutex_unlock(&b->lock);
    return true;
}

static void compress_one(void *context, size_t i)
{
    struct backlog *const b = context;

    frame_compress(&b->codecs[i], b->batch[i]);
}

bool backlog_append(struct backlog *b, uint64_t first, const struct block *const *blocks,
                    size_t count, bool hurried, struct error *err)
{
    if (!attach(b, first, err))
        return false;
    b->batch = blocks;
    for (size_t i = 0; i < count; i++)
        b->codecs[i].hurried = hurried;
    pool_run(b->pool, compress_one, b, count);

    uint64_t offset = b->attached_bytes;
    uint64_t block_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (!file_write(&b->attached, offset, buffer_span(&b->codecs[i].frame), err))
            return false;
        offset += b->codecs[i].frame.size;
        block_bytes += block_stored_bytes(blocks[i]);
    }
    b->attached_bytes = offset;
    pthread_mutex_lock(&b->lock);
    b->files.items[b->files.count - 1].end += count;
    b->files.items[b->files.count - 1].block_bytes += block_bytes;
    pthread_mutex_unlock(&b->lock);
    return true;
}

uint64_t backlog_next_obsolete(struct backlog *b)
{
    pthread_mutex_lock(&b->lock);
    /* A file that no write has succeeded in yet waits for its first block to be let go. */
    const uint64_t number =
        b->files.count > 0 ? MAX(b->files.items[0].end, b->files.items[0].first + 1) : UINT64_MAX;
    pthread_mutex_unlock(&b->lock);
    return number;
}

uint64_t backlog_remove_before(struct backlog *b, uint64_t number)
{
    uint64_t block_bytes = 0;
    size_t removed = 0;

    for (; removed < b->files.count && b->files.items[removed].end <= number; removed++) {
        char *const path = file_path(b, b->files.items[removed].first);
        struct error err;

        if (!path_remove(path, &err)) /* Costs only space, until the next start. */
            report_warning(where_file(path), "%s", err.cause);
        block_bytes += b->files.items[removed].block_bytes;
        free(path);
    }
    if (removed == b->files.count)
        file_close(&b->attached);
    pthread_mutex_lock(&b->lock);
    b->files.count -= removed;
    if (removed > 0)
        memmove(b->files.items, b->files.items + removed, b->files.count * sizeof *b->files.items);
    pthread_mutex_unlock(&b->lock);
    return block_bytes;
}

static uint64_t first_of_file_with(struct backlog *b, uint64_t number)
{
    size_t i = 0;

    pthread_mutex_lock(&b->lock);
    while (i + 1 < b->files.count && b->files.items[i].end <= number)
        i++;
    ASSERT(b->files.items[i].first <= number && number < b->files.items[i].end);
    const uint64_t first = b->files.items[i].first;
    pthread_mutex_unlock(&b->lock);
    return first;
}

static bool open_at_or_before(struct backlog *b, struct backlog_cursor *c, uint64_t number,
                              struct error *err)
{
    const uint64_t first = first_of_file_with(b, number);

    if (file_is_open(&c->file) && c->file_first == first && c->number <= number)
        return true;

    char *const path = file_path(b, first);
    file_close(&c->file);
    const bool ok = file_open(&c->file, path, FILE_READ, err);
    free(path);
    c->file_first = c->number = first;
    c->offset = 0;
    return ok;
}

struct block *backlog_read(struct backlog *b, struct backlog_cursor *c, uint64_t number,
                           struct error *err)
{
    struct block *block = NULL;
    bool ok = open_at_or_before(b, c, number, err);

    while (ok && c->number <= number) {
        ok = frame_read(&c->file, &c->offset, &c->codec, b->pool,
                        c->number == number ? &block : NULL, err);
        c->number += ok;
    }
    if (!ok)
        error_hint(err, "Run weir stop and weir start, with no --engine: the logs are read again.");
    return block;
}

void backlog_cursor_free(struct backlog_cursor *c)
{
    file_close(&c->file);
    frame_codec_free(&c->codec);
}
