#include "pipeline/receiver/chain.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

#define NUMBER_DIGITS 10
#define ATTACHED_SUFFIX ".open"

struct chain {
    char *folder;
    char *name;
    char *extension;
    const struct chain_rules *rules;
    uint64_t number;           /* Of the attached receiver. */
    struct writer *attached;   /* NULL while it has no bytes. */
    enum change_reason change; /* Decided, and not yet confirmed. */
};

static char *receiver_path(const struct chain *c, uint64_t number, const char *suffix)
{
    char *const name = memory_printf("%s.%0*" PRIu64 ".%s%s", c->name, NUMBER_DIGITS, number,
                                     c->extension, suffix);
    char *const path = path_join(c->folder, name);

    free(name);
    return path;
}

/* The number of the receiver with this file name, or 0 if it is none of this chain's. */
static uint64_t receiver_number(const struct chain *c, const char *file, bool *attached)
{
    const size_t digits_at = strlen(c->name) + 1;
    uint64_t number;

    if (strlen(file) < digits_at + NUMBER_DIGITS ||
        !text_to_number(span_of(file + digits_at, NUMBER_DIGITS), 10, &number))
        return 0;
    *attached = text_ends_with(file, ATTACHED_SUFFIX);

    char *const path = receiver_path(c, number, *attached ? ATTACHED_SUFFIX : "");
    const bool is_ours = strcmp(path_base(path), file) == 0;
    free(path);
    return is_ours ? number : 0;
}

static bool refuse_stranger(const char *path, struct error *err)
{
    return error_set(err, ERROR_INPUT, where_file(path),
                     "Move the receivers away, or name another folder: Weir never overwrites one.",
                     "the folder holds a receiver that this run has no record of writing");
}

/* Files from `first` on hold nothing that a checkpoint vouches for. */
static bool remove_unconfirmed(const struct chain *c, uint64_t first, struct error *err)
{
    path_list names = {0};
    bool ok = folder_list(c->folder, &names, err);

    for (size_t i = 0; ok && i < names.count; i++) {
        bool attached = false;
        const uint64_t number = receiver_number(c, names.items[i], &attached);
        char *const path = path_join(c->folder, names.items[i]);

        if (!attached && number >= c->number)
            ok = refuse_stranger(path, err);
        else if (attached && number >= first)
            ok = path_remove(path, err);
        free(path);
    }
    path_list_free(&names);
    return ok;
}

static bool recover(struct chain *c, struct span state, struct error *err)
{
    struct cursor saved = cursor_over(state);
    const uint64_t number = cursor_be64(&saved);
    const enum change_reason change = cursor_u8(&saved);
    const struct file_extent extent = file_extent_load(&saved);

    c->number = MAX(number, (uint64_t)1); /* No state reads as zeros. */
    char *const path = receiver_path(c, c->number, ATTACHED_SUFFIX);
    const bool renamed = change != REASON_NONE && path_kind(path) == PATH_MISSING;
    const bool resumes = extent.size_bytes > 0 && !renamed;

    c->number += renamed;
    bool ok = remove_unconfirmed(c, c->number + resumes, err);
    if (ok && resumes) {
        c->attached = writer_resume(path, extent, err);
        c->change = change;
        ok = c->attached != NULL && chain_confirm(c, err);
    }
    free(path);
    /* The run that died may have renamed without syncing. */
    return ok && (!renamed || folder_sync(c->folder, err));
}

struct chain *chain_open(const struct chain_conf *conf, struct span state, struct error *err)
{
    struct chain *const c = NEW(struct chain);

    c->folder = memory_text(conf->folder);
    c->name = memory_text(conf->name);
    c->extension = memory_text(conf->extension);
    c->rules = conf->rules;
    if (folder_create(c->folder, err) && recover(c, state, err))
        return c;
    chain_close(c);
    return NULL;
}

void chain_close(struct chain *c)
{
    if (c == NULL)
        return;
    writer_close(c->attached);
    free(c->extension);
    free(c->name);
    free(c->folder);
    free(c);
}

static struct file_extent attached_extent(const struct chain *c)
{
    return c->attached != NULL ? writer_extent(c->attached) : (struct file_extent){0};
}

uint64_t chain_attached_bytes(const struct chain *c)
{
    return attached_extent(c).size_bytes;
}

uint64_t chain_room_bytes(const struct chain *c)
{
    return c->rules->change_bytes - MIN(chain_attached_bytes(c), c->rules->change_bytes);
}

bool chain_append(struct chain *c, struct span bytes, struct error *err)
{
    ASSERT(c->change == REASON_NONE);
    if (bytes.size == 0)
        return true;
    if (c->attached == NULL) {
        char *const path = receiver_path(c, c->number, ATTACHED_SUFFIX);

        c->attached = writer_create(path, FILE_CREATE, err);
        free(path);
    }
    return c->attached != NULL && writer_append(c->attached, bytes, err);
}

bool chain_review(struct chain *c, enum change_reason asked)
{
    if (c->attached != NULL && c->change == REASON_NONE)
        c->change = chain_room_bytes(c) == 0 ? REASON_SIZE : asked;
    return c->change != REASON_NONE;
}

bool chain_save(struct chain *c, struct buffer *state, struct error *err)
{
    if (c->attached != NULL && !writer_sync(c->attached, err))
        return false;
    buffer_add_be64(state, c->number);
    buffer_add_byte(state, (uint8_t)c->change);
    file_extent_save(attached_extent(c), state);
    return true;
}

bool chain_confirm(struct chain *c, struct error *err)
{
    if (c->change == REASON_NONE)
        return true;

    char *const from = receiver_path(c, c->number, ATTACHED_SUFFIX);
    char *const to = receiver_path(c, c->number, "");
    writer_close(c->attached);
    c->attached = NULL;
    c->change = REASON_NONE;
    c->number++;

    const bool ok = path_rename(from, to, err) && folder_sync(c->folder, err);
    free(to);
    free(from);
    return ok;
}
