/* One file, or standard output. */
#include "pipeline/target/text_files.h"

struct text_file {
    struct target target;
    struct writer *writer;
};

static bool file_target_write(struct target *t, const struct slice *slice, size_t *taken,
                              struct error *err)
{
    *taken = slice->count;
    return writer_append(((struct text_file *)t)->writer,
                         output_values(slice->output, slice->first, slice->count), err);
}

static bool file_target_save(struct target *t, struct buffer *state, struct error *err)
{
    struct writer *const writer = ((struct text_file *)t)->writer;

    if (!writer_sync(writer, err))
        return false;
    file_extent_save(writer_extent(writer), state);
    return true;
}

static void file_target_close(struct target *t)
{
    writer_close(((struct text_file *)t)->writer);
    free(t);
}

static const struct target_operations operations = {
    .write = file_target_write,
    .save = file_target_save,
    .close = file_target_close,
};

static struct writer *open_at(const struct target_conf *conf, const char *path, struct error *err)
{
    struct cursor saved = cursor_over(conf->state);
    struct stat status;

    if (conf->state.size > 0)
        return writer_resume(path, file_extent_load(&saved), err);
    if (conf->identity != NULL && stat(path, &status) == 0 &&
        (status.st_size > 0 || !S_ISREG(status.st_mode))) {
        error_fill(err, ERROR_INPUT, where_file(path),
                   "Move it away, or name a new file or a folder.",
                   "the target exists, and this engine has no record of writing it");
        return NULL;
    }
    return writer_create(path, FILE_OVERWRITE, err);
}

struct writer *text_file_writer(const struct target_conf *conf, struct error *err)
{
    char *const path = path_join(conf->folder, conf->store->location);
    struct writer *const writer = open_at(conf, path, err);

    free(path);
    return writer;
}

struct target *text_file_open(const struct target_conf *conf, struct error *err)
{
    struct writer *const writer = text_file_writer(conf, err);

    if (writer == NULL)
        return NULL;

    struct text_file *const file = NEW(struct text_file);
    *file = (struct text_file){{.operations = &operations}, writer};
    return &file->target;
}
