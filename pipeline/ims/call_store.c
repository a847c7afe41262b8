/* Lays out a logged change as the logstream holds it. */
#include "pipeline/ims/call_parts.h"

/* Writes the contents of an element, which may be absent, and moves past them. It may write
 * EXPAND_SLACK_BYTES more. */
ALWAYS_INLINE bool put_contents(const struct element *e, uint8_t **to, uint32_t *size)
{
    size_t bytes = e->size;

    *size = 0;
    if (e->data == NULL)
        return true;
    if (UNLIKELY(e->compressed)) {
        if (!expand_runs(span_of(e->data, bytes), *to, &bytes))
            return false;
    } else if (bytes > CALL_SHORT_BYTES) {
        memmove(*to, e->data, bytes); /* Not memcpy, which gcc would inline as a slow `rep`. */
    } else {
        memcpy(*to, e->data, CALL_SHORT_BYTES);
    }
    *to += bytes;
    *size = (uint32_t)bytes;
    return true;
}

/* Bytes outside the logged part did not change: they come from the after image, just written. */
static const char *put_before(struct call_reader *r, struct element e, uint8_t **to,
                              struct change *c)
{
    size_t kept_bytes = 0;
    size_t offset = 0;
    struct span part;

    if (e.kind == ELEMENT_BEFORE) {
        if (e.size < BEFORE_OFFSET_BYTES)
            return "a before image has no offset";
        kept_bytes = c->after_bytes;
        offset = load_be16(e.data);
        e.data += BEFORE_OFFSET_BYTES;
        e.size -= BEFORE_OFFSET_BYTES;
    }
    if (!element_contents(e, call_room(r), &part))
        return CALL_BAD_RUNS;
    if (offset > kept_bytes)
        return "a before image starts beyond the end of its segment";
    memcpy(*to, *to - kept_bytes, kept_bytes);
    memmove(*to + offset, part.data, part.size);
    c->before_bytes = (uint32_t)MAX(kept_bytes, offset + part.size);
    c->flags |= CHANGE_HAS_BEFORE;
    *to += c->before_bytes;
    return NULL;
}

const char *call_put_images(struct call_reader *r, const struct element *image,
                            const struct element *before, uint8_t **end, struct change *c)
{
    const bool is_delete = c->operation == OPERATION_DELETE;

    if (image->data == NULL)
        return is_delete && before->data != NULL ? put_before(r, *before, end, c) : NULL;
    if (!put_contents(image, end, call_image_length(c, c->operation)))
        return CALL_BAD_RUNS;
    if (before->data == NULL || is_delete)
        return NULL;
    c->operation = OPERATION_UPDATE; /* Whatever the call was, a segment was there before. */
    return put_before(r, *before, end, c);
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
            return CALL_BAD_RUNS;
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

void call_put_header(const struct logged_change *from, struct change *c)
{
    const bool is_delete = from->operation == OPERATION_DELETE;
    const enum change_flag has_image = is_delete ? CHANGE_HAS_BEFORE : CHANGE_HAS_AFTER;

    c->operation = from->operation;
    c->flags = (uint8_t)((from->key.data != NULL ? CHANGE_HAS_KEY : 0) |
                         (from->version.data != NULL ? CHANGE_HAS_VERSION : 0) |
                         (from->image.data != NULL ? has_image : 0) |
                         (from->cascade && is_delete ? CHANGE_CASCADE : 0));
    c->path_count = from->path_count;
    c->database = from->database;
    c->segment = from->segment;
    c->path_bytes = c->after_bytes = c->before_bytes = 0;
}

/* Everything but the path, in place: a header that was built aside and copied would stall. */
ALWAYS_INLINE const char *put_change(struct call_reader *r, const struct logged_change *from,
                                     struct change *c, uint8_t **end)
{
    uint32_t version_bytes;

    call_put_header(from, c);
    *end = (uint8_t *)(c + 1);
    if (!put_contents(&from->version, end, &version_bytes) ||
        !put_contents(&from->key, end, &c->key_bytes))
        return CALL_BAD_RUNS;
    if (version_bytes > VERSION_BYTES_MAX || c->key_bytes > CONCATENATED_KEY_BYTES_MAX)
        return "a DBD version or a concatenated key is longer than IMS allows";
    c->version_bytes = (uint8_t)version_bytes;
    return call_put_images(r, &from->image, &from->before, end, c);
}

const char *call_store_change(struct call_reader *r, const struct logged_change *change,
                              uint64_t stck, struct buffer *to)
{
    const size_t start = to->size;
    struct change *c = (void *)buffer_reserve(
        to, sizeof *c + call_room_for(change->version) + call_room_for(change->key) +
                call_room_for_images(change->image, change->before));
    uint8_t *end;
    const char *fault = put_change(r, change, c, &end);

    if (UNLIKELY(fault == NULL && change->path_count > 0)) {
        const size_t path_start = to->size = (size_t)(end - to->data);

        fault = add_path(r, change->path, to);
        end = buffer_reserve(to, ENTRY_ALIGNMENT);
        c = (void *)(to->data + start);
        c->path_bytes = (uint32_t)(to->size - path_start);
    }
    c->stck = stck;
    to->size = start + (fault == NULL ? call_end_change(c, end) : 0);
    return fault;
}
