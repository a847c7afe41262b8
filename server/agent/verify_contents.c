#include "server/agent/verify_contents.h"

#include "base/avro.h"
#include "base/codepage.h"
#include "pipeline/receiver/retained.h"
#include "pipeline/receiver/shelf.h"
#include "pipeline/target/avro_container.h"

#include <inttypes.h>
#include <jansson.h>

#define PIECE_BYTES (256 * KIB)
#define LINE_BYTES_MAX GIB
#define POSITION_MEMBER "\"position\":\""

struct reading {
    struct file file;
    uint64_t size_bytes;
    struct span tail; /* Stands in for the file's last bytes, as it will after a start. */
    bool is_sealed;
    uint16_t ccsid; /* Of JSON. */
    struct error *err;
};

static bool refuse(const struct reading *r, uint64_t offset, const char *cause)
{
    return error_set(r->err, ERROR_INPUT, where_byte(r->file.path, offset), RESTORE_RECEIVER, "%s",
                     cause);
}

/* Appends that many bytes, or all that there are. */
static bool read_at(const struct reading *r, uint64_t offset, size_t size, struct buffer *to)
{
    const uint64_t tail_offset = r->size_bytes - r->tail.size;
    const uint64_t end = MIN(offset + size, r->size_bytes);
    const uint64_t split = MIN(MAX(offset, tail_offset), end);
    const size_t wanted = split - offset;
    size_t got;

    if (!file_read(&r->file, offset, buffer_reserve(to, wanted), wanted, &got, r->err))
        return false;
    to->size += got;
    if (split < end)
        buffer_add(to, span_slice(r->tail, split - tail_offset, end - split));
    return got == wanted || refuse(r, offset + got, "the file was cut while it was read");
}

/* JSON lines. */

struct lines {
    const struct reading *reading;
    struct buffer text;    /* From the start of a line. */
    size_t searched_bytes; /* Of that, in which no line ends. */
    uint64_t offset;       /* Of the text in the file or, if that is compressed, of its frame. */
    uint64_t count;
    ZSTD_DCtx *expander; /* NULL unless it is compressed. */
    bool is_inside_frame;
    uint8_t line_end;
    struct buffer recoded; /* A line, unless the file is UTF-8. */
    struct position *last;
};

static bool refuse_line(const struct lines *l, const char *fault)
{
    return error_set(l->reading->err, ERROR_INPUT, where_byte(l->reading->file.path, l->offset),
                     RESTORE_RECEIVER, "line %" PRIu64 " %s", l->count + 1, fault);
}

/* False if it has none, as a script may decide. */
static bool find_position(struct span line, struct position *p)
{
    const uint8_t *const member =
        memmem(line.data, line.size, POSITION_MEMBER, strlen(POSITION_MEMBER));
    char text[POSITION_TEXT_MAX + 1] = "";

    if (member == NULL)
        return false;

    const struct span rest =
        span_from(line, (size_t)(member - line.data) + strlen(POSITION_MEMBER));
    memcpy(text, rest.data, MIN(rest.size, sizeof text - 1));
    *strchrnul(text, '"') = '\0';
    return position_parse(text, p);
}

static bool is_json(struct span line)
{
    json_t *const value = json_loadb((const char *)line.data, line.size,
                                     JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    const bool is_valid = value != NULL;

    json_decref(value);
    return is_valid;
}

static bool check_line(struct lines *l, struct span line)
{
    struct position position;

    if (l->reading->ccsid != CCSID_UTF8) {
        l->recoded.size = 0;
        if (!codepage_to_utf8(l->reading->ccsid, line, &l->recoded))
            return refuse_line(l, "is not valid in the output's code page");
        line = buffer_span(&l->recoded);
    }
    if (!l->reading->is_sealed && !is_json(line))
        return refuse_line(l, "is not valid JSON");
    if (!find_position(line, &position))
        return true;

    /* A script may write one change several times, but no unit is in two files. */
    const int order = position_compare(&position, l->last);
    *l->last = position;
    return order > 0 || (order == 0 && l->count > 0) ||
           refuse_line(l, "has a position that does not follow the one before it");
}

static bool check_whole_lines(struct lines *l)
{
    struct span rest = buffer_span(&l->text);
    const uint8_t *end =
        memchr(rest.data + l->searched_bytes, l->line_end, rest.size - l->searched_bytes);

    for (; end != NULL; end = memchr(rest.data, l->line_end, rest.size)) {
        const size_t size = (size_t)(end - rest.data) + 1;

        if (!check_line(l, span_slice(rest, 0, size)))
            return false;
        l->count++;
        l->offset += l->expander == NULL ? size : 0;
        rest = span_from(rest, size);
    }
    if (rest.size < l->text.size)
        memmove(l->text.data, rest.data, rest.size);
    l->text.size = l->searched_bytes = rest.size;
    return rest.size <= LINE_BYTES_MAX || refuse_line(l, "has no end");
}

static bool expand_lines(struct lines *l, uint64_t offset, struct span piece)
{
    ZSTD_inBuffer in = {piece.data, piece.size, 0};

    /* zstd takes a frame's last byte only once it has given out all of the frame. */
    while (in.pos < in.size) {
        ZSTD_outBuffer out = {buffer_reserve(&l->text, PIECE_BYTES), PIECE_BYTES, 0};
        const size_t result = ZSTD_decompressStream(l->expander, &out, &in);

        if (ZSTD_isError(result))
            return refuse(l->reading, l->offset, "a compressed frame is damaged");
        l->text.size += out.pos;
        if (!check_whole_lines(l))
            return false;
        if (!(l->is_inside_frame = result != 0))
            l->offset = offset + in.pos;
    }
    return true;
}

static bool check_lines(const struct reading *r, bool is_compressed, struct position *last)
{
    struct lines l = {.reading = r, .last = last};
    struct buffer piece = {0};
    bool ok = true;

    ASSERT(codepage_from_utf8(r->ccsid, span_of_text("\n"), &piece));
    l.line_end = piece.data[0];
    if (is_compressed && (l.expander = ZSTD_createDCtx()) == NULL)
        memory_exhausted();
    for (uint64_t offset = 0; ok && offset < r->size_bytes; offset += PIECE_BYTES) {
        piece.size = 0;
        ok =
            read_at(r, offset, PIECE_BYTES, is_compressed ? &piece : &l.text) &&
            (is_compressed ? expand_lines(&l, offset, buffer_span(&piece)) : check_whole_lines(&l));
    }
    ok = ok && (!l.is_inside_frame || refuse(r, l.offset, "a compressed frame is cut short")) &&
         (l.text.size == 0 || refuse_line(&l, "is cut short"));
    ZSTD_freeDCtx(l.expander);
    buffer_free(&l.recoded);
    buffer_free(&l.text);
    buffer_free(&piece);
    return ok;
}

/* Avro containers. */

/* As a cursor, it fails for good, and then gives zeros. */
struct container {
    const struct reading *reading;
    uint64_t offset;
    struct buffer bytes;
    bool is_malformed;
    bool is_unreadable;
};

static bool is_sound(const struct container *c)
{
    return !c->is_malformed && !c->is_unreadable;
}

static void skip_bytes(struct container *c, uint64_t size)
{
    c->is_malformed |= size > c->reading->size_bytes - c->offset;
    c->offset += is_sound(c) ? size : 0;
}

/* Valid until the next call. */
static struct span peek_bytes(struct container *c, size_t size)
{
    c->bytes.size = 0;
    c->is_unreadable |= is_sound(c) && !read_at(c->reading, c->offset, size, &c->bytes);
    return buffer_span(&c->bytes);
}

static void expect_bytes(struct container *c, struct span bytes)
{
    c->is_malformed |= !span_equal(peek_bytes(c, bytes.size), bytes);
    skip_bytes(c, bytes.size);
}

/* A long, which in Weir's headers and blocks is never negative. */
static uint64_t take_count(struct container *c)
{
    const struct span bytes = peek_bytes(c, AVRO_LONG_BYTES_MAX);
    uint64_t zigzag = 0;

    for (size_t i = 0; i < bytes.size; i++) {
        zigzag |= (uint64_t)(bytes.data[i] & 0x7F) << (7 * i);
        if (bytes.data[i] < 0x80 && zigzag % 2 == 0) {
            skip_bytes(c, i + 1);
            return zigzag / 2;
        }
        if (bytes.data[i] < 0x80)
            break;
    }
    c->is_malformed = true;
    return 0;
}

static void read_header(struct container *c, uint8_t *sync)
{
    expect_bytes(c, span_of_text(AVRO_MAGIC));
    for (uint64_t strings = 2 * take_count(c); strings > 0 && is_sound(c); strings--)
        skip_bytes(c, take_count(c));
    c->is_malformed |= take_count(c) != 0;

    struct cursor marker = cursor_over(peek_bytes(c, AVRO_SYNC_BYTES));
    cursor_copy(&marker, sync, AVRO_SYNC_BYTES);
    skip_bytes(c, AVRO_SYNC_BYTES);
}

static bool check_container(const struct reading *r)
{
    struct container c = {r};
    uint8_t sync[AVRO_SYNC_BYTES];
    uint64_t start = 0;

    read_header(&c, sync);
    while (is_sound(&c) && c.offset < r->size_bytes) {
        start = c.offset;
        c.is_malformed |= take_count(&c) == 0;
        skip_bytes(&c, take_count(&c));
        expect_bytes(&c, span_of(sync, sizeof sync));
    }
    buffer_free(&c.bytes);
    if (c.is_unreadable || !c.is_malformed)
        return !c.is_unreadable;
    return refuse(r, start,
                  start == 0 ? "the header of the Avro container is damaged or cut short"
                             : "a block of the Avro container is damaged or cut short");
}

static bool open_checked(struct reading *r, const struct stored_file *file)
{
    if (file->is_attached) {
        r->size_bytes = file->extent.size_bytes;
        r->tail = file->extent.tail;
        r->is_sealed = file->extent.has_fingerprint;
        return file_extent_check(file->extent, file->path, r->err) &&
               file_open(&r->file, file->path, FILE_READ, r->err);
    }
    return receiver_check_seal(file->path, file->number, &r->is_sealed, r->err) &&
           file_open(&r->file, file->path, FILE_READ, r->err) &&
           file_size(&r->file, &r->size_bytes, r->err) &&
           (r->size_bytes > 0 || refuse(r, 0, "the receiver is empty"));
}

bool verify_output(const struct stored_file *file, const struct datastore *store, uint16_t ccsid,
                   struct chain_reading *chain, struct error *err)
{
    const bool is_compressed =
        file->number > 0 && text_ends_with(file->path, file->is_attached ? ".zst.open" : ".zst");
    struct reading r = {.ccsid = ccsid, .err = err};
    uint64_t found_bytes = 0;
    bool ok = open_checked(&r, file) && file_size(&r.file, &found_bytes, err);

    if (ok && store->format != FORMAT_AVRO)
        ok = check_lines(&r, is_compressed, &chain->last);
    else if (ok && store->avro_framing != AVRO_PLAIN)
        ok = check_container(&r);
    chain->bytes += r.size_bytes;
    chain->unconfirmed_bytes += MAX(found_bytes, r.size_bytes) - r.size_bytes;
    chain->unsealed_count += !r.is_sealed;
    file_close(&r.file);
    return ok;
}

/* Logstream receivers. */

static bool check_head(const struct retained_file *f, const struct stored_file *file,
                       const struct position *started, const struct position *last,
                       struct error *err)
{
    if (f->head.number != file->number)
        return error_set(err, ERROR_INPUT, where_file(file->path), "Give it its own name back.",
                         "the receiver was written as number %" PRIu64, f->head.number);
    return position_is_zero(last) || position_compare(&f->head.after, last) == 0 ||
           position_compare(&f->head.after, started) <= 0 ||
           error_set(
               err, ERROR_INPUT, where_file(file->path),
               "Restore those that are missing from where they were saved, or delete the older "
               "ones.",
               "the receiver does not follow the one before it, so a replay would stop there");
}

static bool check_blocks(struct retained_file *f, struct position *last, struct error *err)
{
    struct retained_label label = {.last = f->head.after};
    enum retained_result result;

    while ((result = retained_next(f, &label, err)) == RETAINED_FOUND) {
        struct block *const b = retained_block(f, &label, NULL, err);

        if (b == NULL)
            return false;
        free(b);
    }
    if (result != RETAINED_END)
        return false;
    *last = label.last;
    return f->is_attached || !label.ends_inside_unit ||
           error_set(err, ERROR_INPUT, where_byte(f->file.path, f->offset), RESTORE_RECEIVER,
                     "the receiver is cut short, inside a unit");
}

bool verify_retained(const struct stored_file *file, const struct position *started,
                     struct chain_reading *chain, struct error *err)
{
    /* A start restores the last, partial sector. */
    const uint64_t whole_bytes = file->extent.size_bytes - file->extent.tail.size;
    const struct position last = chain->last;
    struct retained_file f;

    chain->last = (struct position){0};
    chain->bytes += file->extent.size_bytes;
    if (file->is_attached && !file_extent_check(file->extent, file->path, err))
        return false;
    if (file->is_attached && whole_bytes == 0)
        return true;

    bool ok = retained_open(&f, file->path, err) == RETAINED_FOUND;
    if (file->is_attached)
        f.size_bytes = whole_bytes;
    else
        chain->bytes += f.size_bytes;
    ok = ok && check_head(&f, file, started, &last, err) && check_blocks(&f, &chain->last, err);
    retained_close(&f);
    return ok;
}
