#include "pipeline/capture/roll.h"

#include <errno.h>
#include <stdlib.h>
#include <xxhash.h>

#define MAGIC "WEIRROLL"
#define FORMAT_VERSION 1
#define ROLL_BYTES_MAX (256 * MIB)

static bool parse(struct roll *r, struct span stored, struct error *err)
{
    struct cursor from = cursor_over(stored);
    const struct span magic = cursor_span(&from, strlen(MAGIC));
    const uint32_t version = cursor_be32(&from);
    const uint32_t row_bytes = cursor_be32(&from);

    r->forgotten_clock = cursor_be64(&from);
    if (span_equal(magic, span_of_text(MAGIC)) && version > FORMAT_VERSION)
        return error_set(err, ERROR_INPUT, where_file(r->path), "Run the Weir that wrote it.",
                         "the file has version %u, and this Weir knows only %d", version,
                         FORMAT_VERSION);
    if (r->row_bytes == ROLL_ANY_ROWS)
        r->row_bytes = MAX(row_bytes, 1U);
    while (cursor_left(&from) > sizeof(uint64_t)) {
        const uint64_t word = cursor_be64(&from);

        buffer_add(&r->rows, span_of(&word, sizeof word));
    }

    const uint64_t checksum = cursor_be64(&from);
    return (!cursor_failed(&from) && row_bytes == r->row_bytes && r->rows.size % row_bytes == 0 &&
            checksum == XXH3_64bits(stored.data, stored.size - sizeof checksum)) ||
           error_set(err, ERROR_INPUT, where_file(r->path), "Restore the state from a backup.",
                     "the file is damaged, so it is not known which logs have been read");
}

bool roll_open(struct roll *r, const struct source_conf *source, const char *kind, size_t row_bytes,
               struct error *err)
{
    struct buffer stored = {0};
    struct error why = {.kind = ERROR_NONE};

    *r = (struct roll){.row_bytes = row_bytes};
    if (source->state_folder == NULL)
        return true;
    r->path = memory_printf("%s/source.%s.%s", source->state_folder,
                            member_name_text(&source->name).text, kind);

    const bool ok = file_load(r->path, ROLL_BYTES_MAX, &stored, &why)
                        ? parse(r, buffer_span(&stored), &why)
                        : why.system_code == ENOENT;
    if (!ok) {
        *err = why;
        roll_cut(r, 0);
    }
    buffer_free(&stored);
    return ok;
}

void roll_close(struct roll *r)
{
    free(r->path);
    buffer_free(&r->rows);
    *r = (struct roll){0};
}

static uint64_t word_at(const struct roll *r, size_t offset)
{
    uint64_t word;

    memcpy(&word, r->rows.data + offset, sizeof word);
    return word;
}

bool roll_store(const struct roll *r, struct error *err)
{
    struct buffer stored = {0};

    if (r->path == NULL)
        return true;
    buffer_add_text(&stored, MAGIC);
    buffer_add_be32(&stored, FORMAT_VERSION);
    buffer_add_be32(&stored, (uint32_t)r->row_bytes);
    buffer_add_be64(&stored, r->forgotten_clock);
    for (size_t at = 0; at < r->rows.size; at += sizeof(uint64_t))
        buffer_add_be64(&stored, word_at(r, at));
    buffer_add_be64(&stored, XXH3_64bits(stored.data, stored.size));

    const bool ok = file_replace(r->path, buffer_span(&stored), err);
    buffer_free(&stored);
    return ok;
}

size_t roll_count_through(const struct roll *r, uint64_t clock)
{
    size_t low = 0;

    for (size_t high = roll_count(r); low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (word_at(r, middle * r->row_bytes) <= clock)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void roll_forget(struct roll *r, uint64_t before_clock)
{
    const size_t count = roll_count(r);
    size_t kept = 0;

    if (count / 2 < ROLL_ROWS_KEPT)
        return;
    for (size_t n = 0; n < count; n++) {
        const uint64_t clock = word_at(r, n * r->row_bytes);

        if (n < count - ROLL_ROWS_KEPT && clock < before_clock)
            r->forgotten_clock = MAX(r->forgotten_clock, clock);
        else
            memmove(roll_row(r, kept++), roll_row(r, n), r->row_bytes);
    }
    roll_cut(r, kept);
}
