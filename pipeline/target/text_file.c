/* One file, or standard output. */
#include "pipeline/target/text_files.h"

struct text_file {
    struct target target;
    struct writer *writer;
    /* It has no state until it first has something to write. So whatever is in the file before
     * that is refused, not cut off as the work of a run that crashed. */
    char *unclaimed_path;
};

static bool check_new(const char *path, struct error *err)
{
    struct stat status;

    return stat(path, &status) != 0 || (status.st_size == 0 && S_ISREG(status.st_mode)) ||
           error_set(err, ERROR_INPUT, where_file(path),
                     "Move it away, or name a new file or a folder.",
                     "the target exists, and this engine has no record of writing it");
}

static bool claim(struct text_file *f, struct error *err)
{
    const bool ok = check_new(f->unclaimed_path, err);

    free(f->unclaimed_path);
    f->unclaimed_path = NULL;
    f->target.wishes.checkpoint = true;
    return ok;
}

static bool file_target_write(struct target *t, const struct slice *slice, size_t *taken,
                              struct error *err)
{
    struct text_file *const f = (struct text_file *)t;

    *taken = f->unclaimed_path != NULL ? 0 : slice->count;
    return f->unclaimed_path != NULL
               ? claim(f, err)
               : writer_append(f->writer, output_values(slice->output, slice->first, slice->count),
                               err);
}

static bool file_target_save(struct target *t, struct buffer *state, struct error *err)
{
    const struct text_file *const f = (struct text_file *)t;

    if (!writer_sync(f->writer, err))
        return false;
    if (f->unclaimed_path == NULL)
        file_extent_save(writer_extent(f->writer), state);
    return true;
}

static void file_target_close(struct target *t)
{
    struct text_file *const f = (struct text_file *)t;

    writer_close(f->writer);
    free(f->unclaimed_path);
    free(f);
}

static const struct target_operations operations = {
    .write = file_target_write,
    .save = file_target_save,
    .close = file_target_close,
};

static bool open_at(const struct target_conf *conf, const char *path, struct writer **writer,
                    struct error *err)
{
    struct cursor saved = cursor_over(conf->state);
    const struct file_extent extent = file_extent_load(&saved);

    if (conf->state.size > 0 && conf->survey != NULL) {
        *LIST_ADD(conf->survey) = (struct stored_file){memory_text(path), .starts_chain = true,
                                                       .is_attached = true, .extent = extent};
        return true;
    }
    if (conf->state.size > 0)
        return (*writer = writer_resume(path, extent, err)) != NULL;
    if (conf->identity != NULL && !check_new(path, err))
        return false;
    if (conf->survey != NULL)
        return true;
    if ((*writer = writer_create(path, FILE_OVERWRITE, err)) != NULL && conf->identity != NULL)
        writer_keep_fingerprint(*writer);
    return *writer != NULL;
}

bool text_file_writer(const struct target_conf *conf, struct writer **writer, struct error *err)
{
    char *const path = path_join(conf->folder, conf->store->location);
    const bool ok = open_at(conf, path, writer, err);

    free(path);
    return ok;
}

struct target *text_file_open(const struct target_conf *conf, struct error *err)
{
    struct writer *writer = NULL;

    if (!text_file_writer(conf, &writer, err))
        return NULL;

    struct text_file *const file = NEW(struct text_file);
    *file = (struct text_file){{.operations = &operations}, writer};
    if (conf->identity != NULL && conf->state.size == 0)
        file->unclaimed_path = path_join(conf->folder, conf->store->location);
    return &file->target;
}
