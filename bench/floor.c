/* The least that any converter must do: read the inputs, and write so many bytes the way Weir does.
 *
 *     floor OUTPUT OUTPUT_BYTES INPUT...
 */
#include "base/text.h"
#include "base/writer.h"

#include <stdlib.h>

#define CHUNK_BYTES (256 * KIB)

struct copy {
    struct writer *out;
    uint64_t bytes_owed;
    double output_per_input; /* Writes keep step with reads, so that the two can overlap. */
    uint8_t chunk[CHUNK_BYTES];
};

static bool write_some(struct copy *c, uint64_t bytes, struct error *err)
{
    bytes = MIN(bytes, c->bytes_owed);
    c->bytes_owed -= bytes;
    for (size_t size; bytes > 0; bytes -= size) {
        size = (size_t)MIN(bytes, CHUNK_BYTES);
        if (!writer_append(c->out, span_of(c->chunk, size), err))
            return false;
    }
    return true;
}

static bool read_all(struct copy *c, const struct file *in, struct error *err)
{
    size_t got = CHUNK_BYTES;

    for (uint64_t offset = 0; got == CHUNK_BYTES; offset += got)
        if (!file_read(in, offset, c->chunk, CHUNK_BYTES, &got, err) ||
            !write_some(c, (uint64_t)((double)got * c->output_per_input), err))
            return false;
    return true;
}

static bool copy_files(struct copy *c, char *const *paths, size_t count, struct error *err)
{
    struct file *const inputs = NEW_ARRAY(struct file, count);
    uint64_t input_bytes = 1;
    bool ok = true;

    for (size_t i = 0; ok && i < count; i++) {
        uint64_t size = 0;

        ok = file_open(&inputs[i], paths[i], FILE_READ, err) && file_size(&inputs[i], &size, err);
        input_bytes += size;
    }
    c->output_per_input = (double)c->bytes_owed / (double)input_bytes;
    for (size_t i = 0; i < count; i++) {
        ok = ok && read_all(c, &inputs[i], err);
        file_close(&inputs[i]);
    }
    free(inputs);
    return ok && write_some(c, c->bytes_owed, err) && writer_sync(c->out, err);
}

int main(int argc, char **argv)
{
    static struct copy copy;
    struct error err = {0};

    if (argc < 4 || !text_to_size(argv[2], &copy.bytes_owed)) {
        report_info("usage: floor OUTPUT OUTPUT_BYTES INPUT...");
        return EXIT_FAILURE;
    }
    copy.out = writer_create(argv[1], FILE_OVERWRITE, &err);

    const bool ok = copy.out != NULL && copy_files(&copy, argv + 3, (size_t)argc - 3, &err);
    if (!ok)
        report_error(&err);
    writer_close(copy.out);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
