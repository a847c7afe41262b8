/* call_parts.h - what the call reader's own files share. */
#pragma once

#include "pipeline/ims/call.h"

#define CALL_BAD_RUNS "the compressed data of an element is not valid, or expands past 32,767 bytes"

/* ---- Decoding ---- */

static inline struct span call_body(struct span record)
{
    return span_of(record.data, record.size - LOG_SUFFIX_BYTES);
}

/* Where the field says that the elements start, or 0 if they cannot start there. */
static inline size_t call_start_by(struct offset_field field, struct span body)
{
    const size_t field_end = field.at + sizeof(uint16_t);

    if (field_end > body.size)
        return 0;

    const size_t start = (size_t)load_be16(body.data + field.at) + field.base;
    return start >= field_end && start <= MIN(body.size, (size_t)ASSUMED_ELEMENTS_AT_MAX) ? start
                                                                                          : 0;
}

/* Whether there are fields, and they all say the same of this record. */
bool call_fields_agree(const struct call_reader *r, struct span body);

/* `data` is the contents of a CAPD_DATA. */
static inline const char *call_read_data_type(struct span data, const struct ims_name *segment,
                                              uint8_t *type)
{
    if (data.size < CAPD_DATA_KNOWN_BYTES)
        return "a CAPD_DATA element is too short";
    *type = data.data[CAPD_DATA_TYPE_AT];
    if (*type > DATA_NEXT_TWIN)
        return "a CAPD_DATA element has an unknown data type";
    if (*type < DATA_PATH &&
        memcmp(data.data + CAPD_DATA_SEGMENT_AT, segment, sizeof *segment) != 0)
        return "a CAPD_DATA element names another segment than its CAPD";
    return NULL;
}

/* ---- Storing ---- */

#define CALL_SHORT_BYTES 16 /* Most versions and keys fit one move of this size. */

/* The most that an element can come to. */
static inline size_t call_room_for(struct element e)
{
    return e.compressed ? MIN((size_t)e.size * (RUN_COUNT_MAX / 2 + 1), ELEMENT_EXPANDED_MAX)
                        : e.size;
}

/* With what may be written past them. */
static inline size_t call_room_for_images(struct element image, struct element before)
{
    return call_room_for(image) + EXPAND_SLACK_BYTES +
           (before.data != NULL ? call_room_for(image) + call_room_for(before) : 0);
}

/* The segment that a delete logs is its before image. */
static inline uint32_t *call_image_length(struct change *c, uint8_t operation)
{
    return operation == OPERATION_DELETE ? &c->before_bytes : &c->after_bytes;
}

/* Writes what needs no look into the elements: the operation, flags and names. */
void call_put_header(const struct logged_change *from, struct change *c);
/* For a change that is written up to `*end`, the end of its key. Either image may be absent. */
const char *call_put_images(struct call_reader *r, const struct element *image,
                            const struct element *before, uint8_t **end, struct change *c);

/* Pads a change, and gives its size. */
static inline size_t call_end_change(struct change *c, uint8_t *end)
{
    memset(end, 0, ENTRY_ALIGNMENT);
    c->size_bytes = (uint32_t)ROUND_UP((size_t)(end - (uint8_t *)c), ENTRY_ALIGNMENT);
    return c->size_bytes;
}
