/* Lays out a logged change as the logstream holds it. */
#include "pipeline/ims/call.h"

static const char bad_runs[] = "the compressed data of an element is not valid";

/* Appends the contents of an element, which may be absent, and gives their size. */
ALWAYS_INLINE bool add_contents(struct call_reader *r, struct element e, struct buffer *to,
                                uint32_t *size)
{
    struct span contents;

    if (!element_contents(e, e.compressed ? call_room(r) : NULL, &contents))
        return false;
    buffer_add(to, contents);
    *size = (uint32_t)contents.size;
    return true;
}

/* The logged bytes of a before image, and where in the segment they go. */
static const char *read_before(struct call_reader *r, struct element e, size_t *offset,
                               struct span *part)
{
    *offset = 0;
    if (e.kind == ELEMENT_BEFORE) {
        if (e.size < BEFORE_OFFSET_BYTES)
            return "a before image has no offset";
        *offset = load_be16(e.data);
        e.data += BEFORE_OFFSET_BYTES;
        e.size -= BEFORE_OFFSET_BYTES;
    }
    return element_contents(e, call_room(r), part) ? NULL : bad_runs;
}

/* Bytes outside the logged part did not change: they come from the after image, just stored. */
static const char *add_before(struct call_reader *r, struct element e, struct buffer *to,
                              struct change *c)
{
    const size_t after_bytes = e.kind == ELEMENT_BEFORE ? c->after_bytes : 0;
    struct span part;
    size_t offset;
    const char *const fault = read_before(r, e, &offset, &part);

    if (fault != NULL)
        return fault;
    if (offset > after_bytes)
        return "a before image starts beyond the end of its segment";
    c->before_bytes = (uint32_t)MAX(after_bytes, offset + part.size);

    uint8_t *const before = buffer_extend(to, c->before_bytes);
    memcpy(before, before - after_bytes, after_bytes);
    memcpy(before + offset, part.data, part.size);
    c->flags |= CHANGE_HAS_BEFORE;
    return NULL;
}

/* call_decode() has checked these elements. */
static const char *add_path(struct call_reader *r, struct span elements, struct buffer *to)
{
    struct ancestor ancestor = {0};
    bool is_ancestor = false;
    struct span data;
    struct element e;

    while (element_next(&elements, &e)) {
        if (e.kind != ELEMENT_CAPD_DATA && !(e.kind == ELEMENT_SEGMENT && is_ancestor))
            continue;
        if (!element_contents(e, call_room(r), &data))
            return bad_runs;
        if (e.kind == ELEMENT_CAPD_DATA) {
            is_ancestor = data.data[CAPD_DATA_TYPE_AT] == DATA_PATH;
            memcpy(&ancestor.segment, data.data + CAPD_DATA_SEGMENT_AT, sizeof ancestor.segment);
        } else {
            ancestor.image_bytes = (uint32_t)data.size;
            buffer_add(to, span_of(&ancestor, sizeof ancestor));
            buffer_add(to, data);
        }
    }
    return NULL;
}

ALWAYS_INLINE const char *add_images(struct call_reader *r, const struct logged_change *from,
                                     struct buffer *to, struct change *c)
{
    const bool is_delete = from->operation == OPERATION_DELETE;
    uint32_t size;

    if (from->image.data == NULL)
        return is_delete && from->before.data != NULL ? add_before(r, from->before, to, c) : NULL;
    if (!add_contents(r, from->image, to, &size))
        return bad_runs;
    c->flags |= is_delete ? CHANGE_HAS_BEFORE : CHANGE_HAS_AFTER;
    c->before_bytes = is_delete ? size : 0;
    c->after_bytes = is_delete ? 0 : size;
    if (from->before.data == NULL || is_delete)
        return NULL;
    c->operation = OPERATION_UPDATE; /* Whatever the call was, a segment was there before. */
    return add_before(r, from->before, to, c);
}

const char *call_store_change(struct call_reader *r, const struct logged_change *change,
                              uint64_t stck, struct buffer *to)
{
    const size_t start = to->size;
    const bool cascade = change->cascade && change->operation == OPERATION_DELETE;
    struct change c = {
        .operation = change->operation,
        .flags = (uint8_t)((change->key.data != NULL ? CHANGE_HAS_KEY : 0) |
                           (change->version.data != NULL ? CHANGE_HAS_VERSION : 0) |
                           (cascade ? CHANGE_CASCADE : 0)),
        .path_count = change->path_count,
        .database = change->database,
        .segment = change->segment,
        .stck = stck,
    };
    uint32_t version_bytes = 0;
    const char *fault;

    buffer_extend(to, sizeof c);
    if (!add_contents(r, change->version, to, &version_bytes) ||
        !add_contents(r, change->key, to, &c.key_bytes))
        fault = bad_runs;
    else if (version_bytes > VERSION_BYTES_MAX || c.key_bytes > CONCATENATED_KEY_BYTES_MAX)
        fault = "a DBD version or a concatenated key is longer than IMS allows";
    else
        fault = add_images(r, change, to, &c);

    const size_t path_start = to->size;
    if (fault == NULL && change->path_count > 0)
        fault = add_path(r, change->path, to);
    c.path_bytes = (uint32_t)(to->size - path_start);
    c.version_bytes = (uint8_t)version_bytes;
    c.size_bytes = (uint32_t)ROUND_UP(to->size - start, ENTRY_ALIGNMENT);

    memset(buffer_reserve(to, ENTRY_ALIGNMENT), 0, ENTRY_ALIGNMENT);
    memcpy(to->data + start, &c, sizeof c);
    to->size = start + (fault == NULL ? c.size_bytes : 0);
    return fault;
}
