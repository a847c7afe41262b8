/* One container file, or standard output. */
#include "base/avro.h"
#include "pipeline/target/avro_container.h"
#include "pipeline/target/avro_files.h"
#include "pipeline/target/text_files.h"

struct avro_file {
    struct target target;
    struct avro_packer *packer;
    struct avro_container container;
    struct writer *writer;
    int64_t *branches; /* By description: its place in the union. NULL if there is no union. */
    /* Its header waits for a checkpoint, without which a restart would take it for another's. */
    bool owes_header;
};

static bool seal(struct avro_file *f, struct error *err)
{
    return writer_append(f->writer, avro_container_seal(&f->container), err);
}

static bool file_target_write(struct target *t, const struct slice *slice, size_t *taken,
                              struct error *err)
{
    struct avro_file *const f = (struct avro_file *)t;

    *taken = slice->count;
    for (size_t i = 0; i < slice->count; i++) {
        if (f->branches != NULL)
            avro_add_long(&f->container.block, f->branches[slice_message(slice, i)->description]);
        avro_container_add(&f->container, output_values(slice->output, slice->first + i, 1));
        if (f->container.block.size >= AVRO_BLOCK_BYTES && !seal(f, err))
            return false;
    }
    return true;
}

static bool file_target_save(struct target *t, struct buffer *state, struct error *err)
{
    struct avro_file *const f = (struct avro_file *)t;

    if (!seal(f, err) || !writer_sync(f->writer, err))
        return false;
    buffer_add(state, span_of(f->container.sync, AVRO_SYNC_BYTES));
    file_extent_save(writer_extent(f->writer), state);
    return true;
}

static bool write_header(struct avro_file *f, struct error *err)
{
    f->owes_header = false;
    return writer_append(f->writer, buffer_span(&f->container.header), err);
}

static bool file_target_confirm(struct target *t, struct error *err)
{
    struct avro_file *const f = (struct avro_file *)t;

    t->wishes.checkpoint = f->owes_header;
    return !f->owes_header || write_header(f, err);
}

static void file_target_close(struct target *t)
{
    struct avro_file *const f = (struct avro_file *)t;

    writer_close(f->writer);
    avro_container_free(&f->container);
    avro_packer_free(f->packer);
    free(f->branches);
    free(f);
}

static const struct target_operations operations = {
    .write = file_target_write,
    .save = file_target_save,
    .confirm = file_target_confirm,
    .close = file_target_close,
};

static void describe(struct avro_file *f, const struct target_conf *conf)
{
    struct buffer schemas = {0};
    int64_t count = 0;

    f->branches = NEW_ARRAY(int64_t, conf->engine->description_count);
    for (size_t i = 0; i < conf->engine->description_count; i++) {
        if (conf->store->receives[i]) {
            buffer_printf(&schemas, count > 0 ? ",%s" : "%s", conf->schemas[i]);
            f->branches[i] = count++;
        }
    }

    char *const schema =
        memory_printf(count == 1 ? "%s" : "[%s]", count > 0 ? buffer_text(&schemas) : "\"null\"");
    avro_container_init(&f->container, f->packer, schema);
    free(schema);
    buffer_free(&schemas);
    if (count == 1) {
        free(f->branches);
        f->branches = NULL;
    }
}

static bool open_writer(struct avro_file *f, struct target_conf conf, struct error *err)
{
    struct cursor saved = cursor_over(conf.state);
    const struct span sync = cursor_span(&saved, AVRO_SYNC_BYTES);

    if (sync.size > 0 && !span_equal(sync, span_of(f->container.sync, AVRO_SYNC_BYTES)))
        return error_set(err, ERROR_INPUT, where_file(conf.store->location),
                         "Name a new file, or a folder, where a new schema starts a new file.",
                         "the file was begun with another Avro schema or codec");
    conf.state = saved.rest;
    if (!text_file_writer(&conf, &f->writer, err))
        return false;
    f->owes_header = f->writer != NULL && writer_extent(f->writer).size_bytes == 0;
    return !f->owes_header || conf.identity != NULL || write_header(f, err);
}

struct target *avro_file_open(const struct target_conf *conf, struct error *err)
{
    struct avro_file *const f = NEW(struct avro_file);

    f->target.operations = &operations;
    f->packer = avro_packer_create(conf, err);
    if (f->packer != NULL) {
        describe(f, conf);
        if (open_writer(f, *conf, err))
            return &f->target;
    }
    file_target_close(&f->target);
    return NULL;
}
