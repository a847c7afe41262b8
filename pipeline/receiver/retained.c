#include "pipeline/receiver/retained.h"

#include "pipeline/change/soundness.h"
#include "pipeline/receiver/shelf.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#define MAGIC "WEIRRCVR"
#define FORMAT_VERSION 1
#define RESTORE "Restore the receiver from where it was saved."

enum { ORDER_LITTLE_ENDIAN = 'L', ORDER_BIG_ENDIAN = 'B' };

/* A note is a skippable frame that holds a body and its checksum. */
#define NOTE_MAGIC (ZSTD_MAGIC_SKIPPABLE_START + 1)
#define NOTE_LEAD_BYTES 8
#define NOTE_BYTES(body_bytes) (NOTE_LEAD_BYTES + (body_bytes) + sizeof(uint64_t))
#define HEAD_BYTES 125
#define LABEL_BYTES 49

static size_t begin_note(struct buffer *to, size_t body_bytes)
{
    const uint32_t lead[] = {htole32(NOTE_MAGIC),
                             htole32((uint32_t)(body_bytes + sizeof(uint64_t)))};

    buffer_add(to, span_of(lead, sizeof lead));
    return to->size - sizeof lead;
}

static void end_note(struct buffer *to, size_t start, size_t body_bytes)
{
    buffer_add_be64(to, XXH3_64bits(to->data + start, to->size - start));
    ASSERT(to->size - start == NOTE_BYTES(body_bytes));
}

void retained_add_head(struct buffer *to, uint64_t number, const struct position *after)
{
    const size_t start = begin_note(to, HEAD_BYTES);
    struct retained_head head = {0};

    if (number > 1)
        snprintf(head.previous, sizeof head.previous,
                 RETAINED_NAME ".%010" PRIu64 "." RETAINED_EXTENSION, number - 1);
    buffer_add_text(to, MAGIC);
    buffer_add_be32(to, FORMAT_VERSION);
    buffer_add_byte(to, ORDER_LITTLE_ENDIAN);
    buffer_add_be64(to, number);
    position_save(after, to);
    buffer_add(to, span_of(head.previous, sizeof head.previous));
    end_note(to, start, HEAD_BYTES);
}

void retained_add_label(struct buffer *to, const struct block *b, size_t frame_bytes)
{
    const size_t start = begin_note(to, LABEL_BYTES);

    position_save(&b->restart.released, to);
    buffer_add_be32(to, b->change_count);
    buffer_add_byte(to, b->ends_inside_unit != 0);
    buffer_add_be32(to, (uint32_t)frame_bytes);
    end_note(to, start, LABEL_BYTES);
}

static bool has_name(const char *path)
{
    return text_ends_with(path, "." RETAINED_EXTENSION) ||
           text_ends_with(path, "." RETAINED_EXTENSION ATTACHED_SUFFIX);
}

static bool check_magic(const struct file *f, struct error *err)
{
    char start[NOTE_LEAD_BYTES + sizeof MAGIC - 1] = {0};
    size_t got;

    return file_read(f, 0, start, sizeof start, &got, err) &&
           (memcmp(start + NOTE_LEAD_BYTES, MAGIC, strlen(MAGIC)) == 0 ||
            error_set(err, ERROR_INPUT, where_file(f->path),
                      "Give receivers and logs to separate runs.",
                      "the file is not a logstream receiver"));
}

bool retained_has_magic(const char *path)
{
    struct file f = {0};
    struct error ignored; /* Whoever reads it next will say. */
    const bool found = path_kind(path) == PATH_FILE && file_open(&f, path, FILE_READ, &ignored) &&
                       f.seekable && check_magic(&f, &ignored);

    file_close(&f);
    return found;
}

bool retained_list(const char *folder, path_list *paths, struct error *err)
{
    path_list names = {0};
    const bool ok = folder_list(folder, &names, err);

    for (size_t i = 0; i < names.count; i++)
        if (has_name(names.items[i]))
            *LIST_ADD(paths) = path_join(folder, names.items[i]);
    path_list_free(&names);
    return ok;
}

static enum retained_result refuse(const struct retained_file *f, uint64_t offset,
                                   const char *cause, struct error *err)
{
    error_fill(err, ERROR_INPUT, where_byte(f->file.path, offset), RESTORE, "%s", cause);
    return RETAINED_FAILED;
}

static enum retained_result cut_short(const struct retained_file *f, struct error *err)
{
    return f->is_attached ? RETAINED_END : refuse(f, f->offset, "the receiver is cut short", err);
}

static enum retained_result read_note(const struct retained_file *f, uint8_t *note, size_t size,
                                      struct cursor *body, struct error *err)
{
    size_t got;

    if (!file_read(&f->file, f->offset, note, size, &got, err))
        return RETAINED_FAILED;
    if (got < size || f->offset + size > f->size_bytes)
        return cut_short(f, err);

    const size_t summed = size - sizeof(uint64_t);
    if (load_be64(note + summed) != XXH3_64bits(note, summed))
        return refuse(f, f->offset, "an entry of the receiver fails its checksum", err);
    *body = cursor_over(span_from(span_of(note, summed), NOTE_LEAD_BYTES));
    return RETAINED_FOUND;
}

static bool decode_head(struct retained_file *f, struct cursor *body, struct error *err)
{
    cursor_skip(body, strlen(MAGIC));

    const uint32_t version = cursor_be32(body);
    if (version != FORMAT_VERSION)
        return error_set(err, ERROR_INPUT, where_file(f->file.path), "Run the Weir that wrote it.",
                         "the receiver has format %u, but this Weir reads only format %d", version,
                         FORMAT_VERSION);
    f->codec.reads_big_endian = cursor_u8(body) == ORDER_BIG_ENDIAN;
    f->head.number = cursor_be64(body);
    f->head.after = position_load(body);
    cursor_copy(body, f->head.previous, sizeof f->head.previous - 1);
    f->offset = NOTE_BYTES(HEAD_BYTES);
    return true;
}

static bool open_under_either_name(struct retained_file *f, const char *path, struct error *err)
{
    f->is_attached = text_ends_with(path, ATTACHED_SUFFIX);
    if (file_open(&f->file, path, FILE_READ, err))
        return true;
    if (!f->is_attached || err->system_code != ENOENT)
        return false;

    char *const detached =
        memory_printf("%.*s", (int)(strlen(path) - strlen(ATTACHED_SUFFIX)), path);
    const bool ok = open_under_either_name(f, detached, err);
    free(detached);
    return ok;
}

enum retained_result retained_open(struct retained_file *f, const char *path, struct error *err)
{
    uint8_t note[NOTE_BYTES(HEAD_BYTES)];
    struct cursor body;

    *f = (struct retained_file){0};
    if (!open_under_either_name(f, path, err) || !file_size(&f->file, &f->size_bytes, err))
        return RETAINED_FAILED;
    if (f->size_bytes >= sizeof note && !check_magic(&f->file, err))
        return RETAINED_FAILED;

    const enum retained_result result = read_note(f, note, sizeof note, &body, err);
    return result == RETAINED_FOUND && !decode_head(f, &body, err) ? RETAINED_FAILED : result;
}

void retained_close(struct retained_file *f)
{
    file_close(&f->file);
    frame_codec_free(&f->codec);
}

enum retained_result retained_next(struct retained_file *f, struct retained_label *label,
                                   struct error *err)
{
    uint8_t note[NOTE_BYTES(LABEL_BYTES)];
    struct cursor body;

    if (f->offset == f->size_bytes)
        return RETAINED_END;

    const enum retained_result result = read_note(f, note, sizeof note, &body, err);
    if (result != RETAINED_FOUND)
        return result;
    label->last = position_load(&body);
    label->change_count = cursor_be32(&body);
    label->ends_inside_unit = cursor_u8(&body);
    label->block_offset = f->offset + sizeof note;

    const uint64_t end = label->block_offset + cursor_be32(&body);
    if (end > f->size_bytes)
        return cut_short(f, err);
    f->offset = end;
    return RETAINED_FOUND;
}

struct block *retained_block(struct retained_file *f, const struct retained_label *label,
                             struct pool *pool, struct error *err)
{
    uint64_t offset = label->block_offset;
    struct block *b = NULL;

    if (!frame_read(&f->file, &offset, &f->codec, pool, &b, err)) {
        if (err->kind == ERROR_INPUT)
            error_hint(err, RESTORE);
        return NULL;
    }
    if (b->size_bytes > 0 && block_is_sound(b) && b->change_count == label->change_count &&
        b->ends_inside_unit == label->ends_inside_unit &&
        position_compare(&b->restart.released, &label->last) == 0)
        return b;
    free(b);
    refuse(f, label->block_offset, "a block of the receiver is malformed", err);
    return NULL;
}
