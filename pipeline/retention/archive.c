#include "pipeline/retention/archive.h"

#include <stdlib.h>

#define CHAIN_SECTION "chain"

bool archive_open(struct archive *a, const struct retention_conf *conf,
                  const struct capture_conf *capture, struct error *err)
{
    struct checkpoint *const c = &a->progress;

    *a = (struct archive){.conf = conf, .capture = capture};
    if (!checkpoint_store_open(&a->store, conf->state_folder, RETENTION_IDENTITY, c, err))
        return false;

    struct position floor = capture->from;
    if (!c->loaded) {
        c->restart = capture->start != NULL ? *capture->start : (struct restart){0};
        floor = holdings_need(&capture->from, &c->restart);
    }
    if (position_compare(&floor, &c->done) > 0)
        c->newest = c->done = floor;
    c->loaded = true;
    return checkpoint_store_write(&a->store, c, err);
}

/* One that cannot be read goes when a later one may. */
static bool read_heads(struct archive *a, struct error *err)
{
    path_list paths = {0};
    const bool ok = retained_list(a->conf->receiver_folder, &paths, err);

    for (size_t i = 0; i < paths.count; i++) {
        struct retained_file f;
        struct error fault;
        const enum retained_result result = retained_open(&f, paths.items[i], &fault);

        if (result == RETAINED_FOUND)
            *LIST_ADD(&a->heads) = f.head;
        else if (result == RETAINED_FAILED)
            report_warning(where_file(fault.place), "%s", fault.cause);
        retained_close(&f);
    }
    path_list_free(&paths);
    return ok;
}

static struct chain *open_chain(const struct retention_conf *conf, const struct checkpoint *c,
                                stored_files *survey, struct error *err)
{
    const struct chain_conf chain = {.folder = conf->receiver_folder,
                                     .name = RETAINED_NAME,
                                     .extension = RETAINED_EXTENSION,
                                     .rules = &conf->rules,
                                     .holds_back = true,
                                     .survey = survey};

    return chain_open(&chain, checkpoint_section(c, CHAIN_SECTION), err);
}

bool archive_survey(const struct retention_conf *conf, const struct checkpoint *c,
                    stored_files *files, struct error *err)
{
    struct chain *const chain = open_chain(conf, c, files, err);
    const bool ok = chain != NULL;

    chain_close(chain);
    return ok;
}

bool archive_attach(struct archive *a, struct error *err)
{
    a->chain = open_chain(a->conf, &a->progress, NULL, err);
    if (a->chain == NULL || !read_heads(a, err))
        return false;
    /* Only a head can say that the chain starts again. */
    if (position_compare(&a->progress.newest, &a->progress.done) == 0)
        chain_insist(a->chain, &a->wishes);
    return archive_save(a, err);
}

void archive_close(struct archive *a)
{
    chain_close(a->chain);
    for (size_t i = 0; i < COUNT_OF(a->codecs); i++)
        frame_codec_free(&a->codecs[i]);
    buffer_free(&a->notes);
    free(a->heads.items);
    checkpoint_free(&a->progress);
    checkpoint_store_close(&a->store);
    *a = (struct archive){0};
}

bool archive_save(struct archive *a, struct error *err)
{
    if (a->inside_unit)
        return true;
    a->unsaved = false;
    a->progress.seen = a->progress.restart;
    checkpoint_clear_sections(&a->progress);
    if (a->capture->totals != NULL)
        totals_save(a->capture->totals, checkpoint_add_section(&a->progress, SECTION_TOTALS));
    return chain_save(a->chain, checkpoint_add_section(&a->progress, CHAIN_SECTION), err) &&
           checkpoint_store_write(&a->store, &a->progress, err) && chain_confirm(a->chain, err);
}

bool archive_review(struct archive *a, enum change_reason asked, struct error *err)
{
    bool vetoed = false;

    do {
        a->wishes = (struct chain_wishes){.vetoed = vetoed};
        if (!a->inside_unit && !chain_review(a->chain, asked, &a->wishes, err))
            return false;
        if (a->wishes.checkpoint && !archive_save(a, err))
            return false;
        vetoed = a->wishes.vetoed;
        asked = REASON_NONE;
    } while (a->wishes.checkpoint);
    return true;
}

static bool is_wanted(const struct archive *a, const struct block *b)
{
    return b->size_bytes > 0 &&
           position_compare_units(&b->restart.released, &a->progress.done) >= 0;
}

static bool append(struct archive *a, const struct block *b, struct span frame, struct error *err)
{
    a->notes.size = 0;
    if (chain_attached_bytes(a->chain) == 0) {
        const uint64_t number = chain_attached_number(a->chain);

        *LIST_ADD(&a->heads) = (struct retained_head){number, a->progress.done};
        retained_add_head(&a->notes, number, &a->progress.done);
    }
    retained_add_label(&a->notes, b, frame.size);
    a->inside_unit = b->ends_inside_unit;
    a->progress.changes += b->change_count;
    if (!a->inside_unit)
        a->progress.done = b->restart.released;
    return chain_append(a->chain, buffer_span(&a->notes), 0, err) &&
           chain_append(a->chain, frame, b->change_count, err);
}

struct batch {
    struct archive *archive;
    const struct block *const *blocks;
};

static void compress(void *context, size_t i)
{
    const struct batch *const batch = context;

    if (is_wanted(batch->archive, batch->blocks[i]))
        frame_compress(&batch->archive->codecs[i], batch->blocks[i]);
}

bool archive_add(struct archive *a, const struct block *const *blocks, size_t count,
                 struct error *err)
{
    ASSERT(count <= ARCHIVE_BATCH_MAX);
    pool_run(a->capture->pool, compress, &(struct batch){a, blocks}, count);
    for (size_t i = 0; i < count; i++) {
        const struct block *const b = blocks[i];

        if (is_wanted(a, b) && !append(a, b, buffer_span(&a->codecs[i].frame), err))
            return false;
        a->progress.restart = b->restart;
        a->unsaved = true;
        if (!archive_review(a, REASON_NONE, err))
            return false;
    }
    return true;
}

void archive_keep_after(struct archive *a, const struct position *need)
{
    struct retained_head *const heads = a->heads.items;
    size_t passed = 0;

    while (passed + 1 < a->heads.count && position_compare(&heads[passed + 1].after, need) <= 0)
        passed++;
    if (passed > 0) {
        a->heads.count -= passed;
        memmove(heads, heads + passed, a->heads.count * sizeof *heads);
    }
    if (position_compare(need, &a->progress.done) >= 0)
        chain_keep_from(a->chain, chain_attached_number(a->chain));
    else if (a->heads.count > 0 && position_compare(&heads->after, need) <= 0)
        chain_keep_from(a->chain, heads->number);
}
