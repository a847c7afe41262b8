#include "pipeline/ims/change_write.h"

#include "pipeline/ims/runs_write.h"

struct element_writer {
    const struct change_to_log *change;
    const struct log_dialect *dialect;
    struct buffer *call;
};

/* Returns its zeroed body. */
static uint8_t *add_element(struct buffer *call, enum element_kind kind, size_t size)
{
    uint8_t *const element = buffer_extend(call, ELEMENT_HEADER_BYTES + size);

    store_be32(element, (uint32_t)kind << 24 | (uint32_t)size);
    return memset(element + ELEMENT_HEADER_BYTES, 0, size);
}

/* Appends the data as runs, unless they would be no shorter. */
static bool add_runs(const struct element_writer *w, struct span data)
{
    const size_t start = w->call->size;

    if (w->dialect->marks_runs)
        buffer_add_byte(w->call, RUN_MARK);
    runs_compress(data, w->call);
    if (w->call->size - start < data.size)
        return true;
    w->call->size = start;
    return false;
}

/* An element of variable content. Only a before image has an `offset`. */
static void add_content(const struct element_writer *w, enum element_kind kind, size_t offset,
                        struct span data)
{
    const size_t start = w->call->size;

    (void)add_element(w->call, kind, 0);
    if (kind == ELEMENT_BEFORE)
        buffer_add_be16(w->call, (uint16_t)offset);
    if (w->change->compresses && add_runs(w, data))
        w->call->data[start + 1] = ELEMENT_COMPRESSED;
    else
        buffer_add(w->call, data);
    store_be16(w->call->data + start + 2, (uint16_t)(w->call->size - start - ELEMENT_HEADER_BYTES));
}

static void add_capd(const struct element_writer *w, const struct capture_exit *exit,
                     const struct exit_content *content)
{
    const struct change_to_log *const c = w->change;
    uint8_t *const capd = add_element(w->call, ELEMENT_CAPD, w->dialect->capd_bytes);

    if (exit->name[0] == '*')
        memset(capd + CAPD_EXIT_AT, EBCDIC_BLANK, IMS_NAME_BYTES);
    else
        memcpy(capd + CAPD_EXIT_AT, exit->ims_name.bytes, IMS_NAME_BYTES);
    memcpy(capd + CAPD_DATABASE_AT, c->dbd->ims_name.bytes, IMS_NAME_BYTES);
    memcpy(capd + CAPD_SEGMENT_AT, c->segment->ims_name.bytes, IMS_NAME_BYTES);
    capd[CAPD_SEGMENT_CODE_AT] = c->segment->code;
    capd[CAPD_FLAGS_AT] =
        (uint8_t)((strcmp(c->dbd->access, "DEDB") == 0 ? CAPD_DEDB : 0) |
                  (content->key ? CAPD_KEY : 0) | (content->data ? CAPD_DATA : 0) |
                  (content->path ? CAPD_PATH : 0));
    store_be32(capd + CAPD_CALL_FUNCTION_AT, c->call_function);
    store_be32(capd + w->dialect->physical_function_at, c->physical_function);
}

static void add_capd_data(const struct element_writer *w, const struct segment *segment,
                          enum data_type type, size_t image_bytes)
{
    uint8_t *const data = add_element(w->call, ELEMENT_CAPD_DATA, w->dialect->capd_data_bytes);

    memcpy(data + CAPD_DATA_SEGMENT_AT, segment->ims_name.bytes, IMS_NAME_BYTES);
    data[CAPD_DATA_LEVEL_AT] = segment->level;
    data[CAPD_DATA_TYPE_AT] = (uint8_t)type;
    store_be16(data + CAPD_DATA_KEY_BYTES_AT, (uint16_t)segment->key_bytes);
    store_be16(data + CAPD_DATA_KEY_OFFSET_AT, (uint16_t)segment->key_offset);
    store_be16(data + ASSUMED_SEGMENT_BYTES_AT, (uint16_t)image_bytes);
}

static void add_image(const struct element_writer *w, const struct segment *segment,
                      enum data_type type)
{
    const struct span image = w->change->images[segment->level - 1];

    add_capd_data(w, segment, type, image.size);
    add_content(w, ELEMENT_SEGMENT, 0, image);
}

static void add_path(const struct element_writer *w, const struct segment *ancestor)
{
    if (ancestor == NULL)
        return;
    add_path(w, ancestor->parent);
    add_image(w, ancestor, DATA_PATH);
}

static void add_before(const struct element_writer *w)
{
    const struct change_to_log *const c = w->change;
    const struct span after = c->images[c->segment->level - 1];
    size_t start = 0;
    size_t end = c->before.size;

    /* At least a byte is logged, even of a replace that changed nothing. */
    if (c->trims_before) {
        while (end > 1 && end <= after.size && c->before.data[end - 1] == after.data[end - 1])
            end--;
        while (start + 1 < MIN(end, after.size) && c->before.data[start] == after.data[start])
            start++;
    }
    add_capd_data(w, c->segment, DATA_BEFORE, c->before.size);
    add_content(w, ELEMENT_BEFORE, start, span_slice(c->before, start, end - start));
}

void change_write(const struct change_to_log *change, const struct capture_exit *exit,
                  const struct log_dialect *dialect, struct buffer *call)
{
    const struct element_writer w = {change, dialect, call};
    const bool cascades = change->call_function == FUNCTION_CASC;
    const struct exit_content *const content = exit_content_of(exit, change->call_function);

    add_capd(&w, exit, content);
    add_content(&w, ELEMENT_VERSION, 0, change->version);
    if (content->key && change->key.size > 0)
        add_content(&w, ELEMENT_KEY, 0, change->key);
    if (content->path)
        add_path(&w, change->segment->parent);
    if (content->data)
        add_image(&w, change->segment, cascades ? DATA_CASCADE : DATA_SEGMENT);
    if (exit_takes_before(exit, change->physical_function))
        add_before(&w);
}
