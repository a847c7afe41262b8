#include "pipeline/ims/call_shapes.h"

/* Takes the next element if it is of this kind. With none left, it looks at the slack. */
ALWAYS_INLINE bool take(struct span *rest, enum element_kind kind, struct element *e)
{
    return rest->data[0] == kind && element_next(rest, e);
}

/* Whether what follows a front is an image, perhaps a before image, and no more. */
ALWAYS_INLINE bool take_images(struct span rest, const struct ims_name *segment,
                               struct element *image, struct element *before)
{
    struct element e;
    uint8_t type;

    *before = (struct element){0};
    if (!take(&rest, ELEMENT_SEGMENT, image))
        return false;
    return rest.size == 0 ||
           (take(&rest, ELEMENT_CAPD_DATA, &e) && !e.compressed &&
            call_read_data_type(span_of(e.data, e.size), segment, &type) == NULL &&
            type == DATA_BEFORE && take(&rest, ELEMENT_BEFORE, before) && rest.size == 0);
}

static struct landmark landmark_at(struct span elements, size_t at)
{
    return (struct landmark){(uint32_t)at, shape_word(elements.data + at)};
}

static struct landmark header_of(struct span elements, struct element e)
{
    return landmark_at(
        elements, e.data != NULL ? (size_t)(e.data - elements.data) - ELEMENT_HEADER_BYTES : 0);
}

void call_shapes_learn(struct call_shapes *known, const struct call_reader *r, struct span record)
{
    const struct logged_change *const change = r->changes.items;
    struct element version = {0};
    struct element key = {0};
    struct element capd;
    struct element data;
    struct element image;
    struct element before;
    struct span elements;

    if (r->changes.count != 1 || change->path_count > 0 || change->key.compressed ||
        r->physical_function_at == 0 || !shape_find_elements(r, record, &elements))
        return;

    struct span rest = elements;
    if (!take(&rest, ELEMENT_CAPD, &capd))
        return;
    (void)take(&rest, ELEMENT_VERSION, &version);
    (void)take(&rest, ELEMENT_KEY, &key);
    if (!take(&rest, ELEMENT_CAPD_DATA, &data) ||
        !take_images(rest, &change->segment, &image, &before) || image.data != change->image.data ||
        capd.compressed || version.compressed || key.compressed || data.compressed ||
        version.size > VERSION_BYTES_MAX || key.size > CONCATENATED_KEY_BYTES_MAX)
        return;

    struct call_shape *const s = &known->by_hash[shape_slot(elements)];
    *s = (struct call_shape){
        .header = {.version_bytes = (uint8_t)version.size, .key_bytes = key.size},
        .front_bytes = (uint32_t)(elements.size - rest.size),
        .capd_header = shape_word(elements.data),
        .call_function = shape_word(capd.data + CAPD_CALL_FUNCTION_AT),
        .data_type = data.data[CAPD_DATA_TYPE_AT],
        .physical_function = landmark_at(elements, ELEMENT_HEADER_BYTES + r->physical_function_at),
        .version = header_of(elements, version),
        .key = header_of(elements, key),
        .data = header_of(elements, data),
    };
    call_put_header(change, &s->header);
}

bool shape_store_any(const struct call_shape *s, struct call_reader *r, struct span elements,
                     uint64_t stck, struct buffer *to)
{
    struct element image;
    struct element before;

    if (!take_images(span_from(elements, s->front_bytes), &s->header.segment, &image, &before))
        return false;

    struct change *const c = (void *)buffer_reserve(to, sizeof *c + s->front_bytes +
                                                            call_room_for_images(image, before));
    uint8_t *end = shape_put_front(s, elements, stck, c);
    if (call_put_images(r, &image, &before, &end, c) != NULL)
        return false;
    to->size += call_end_change(c, end);
    return true;
}
