/* call_shapes.h - stores the usual X'9904' record without decoding it again.
 *
 *     CAPD [version] [key] CAPD_DATA | segment [CAPD_DATA before]
 *     \___________ front ___________/
 *
 * A program does the same few things to the same few segment types, again and again. A shape is
 * every byte of a front on which call_decode() bases its verdict, with the header that came of it.
 *
 * Invariant: a record is stored here only as call_decode_record() and call_store_change() would
 *            have stored it, and only if they would have found no fault and learned nothing.
 */
#pragma once

#include "pipeline/ims/call_parts.h"

#define CALL_SHAPE_BITS 8
#define CAPD_BYTES_LEAST (ELEMENT_HEADER_BYTES + CAPD_KNOWN_BYTES)

/* Four bytes as they lie, at an offset in a call's elements. */
struct landmark {
    uint32_t at;
    uint32_t word;
};

struct call_shape {
    struct change header;
    uint32_t front_bytes;
    uint32_t capd_header;
    uint32_t call_function;
    uint32_t data_type;
    struct landmark physical_function;
    /* The headers of elements. That of the CAPD stands in for one that is absent. */
    struct landmark version;
    struct landmark key;
    struct landmark data;
};

/* Zero knows none. */
struct call_shapes {
    struct call_shape by_hash[1 << CALL_SHAPE_BITS];
};

/* For a record that call_decode_record() has just decoded. */
void call_shapes_learn(struct call_shapes *known, const struct call_reader *r, struct span record);

/* ---- The steps of call_shapes_store(), which is inline for the tracker's loop ---- */

static inline uint32_t shape_word(const uint8_t *bytes)
{
    uint32_t word;

    memcpy(&word, bytes, sizeof word);
    return word;
}

/* The record's elements, unless they are too few for a CAPD or the reader's fields disagree. */
ALWAYS_INLINE bool shape_find_elements(const struct call_reader *r, struct span record,
                                       struct span *elements)
{
    const struct span body = call_body(record);
    const size_t start = call_start_by(r->fields[0], body);

    if (UNLIKELY(start == 0) || (UNLIKELY(r->field_count != 1) && !call_fields_agree(r, body)))
        return false;
    *elements = span_from(body, start);
    return elements->size >= CAPD_BYTES_LEAST;
}

static inline size_t shape_slot(struct span elements)
{
    const uint8_t *const capd = elements.data + ELEMENT_HEADER_BYTES;
    uint64_t database;
    uint64_t segment;

    memcpy(&database, capd + CAPD_DATABASE_AT, sizeof database);
    memcpy(&segment, capd + CAPD_SEGMENT_AT, sizeof segment);

    const uint64_t mixed = database * 3 + segment + shape_word(capd + CAPD_CALL_FUNCTION_AT);

    return (size_t)(mixed * 0x9E3779B97F4A7C15 >> (64 - CALL_SHAPE_BITS));
}

static inline bool shape_has_landmark(struct span elements, struct landmark mark)
{
    return shape_word(elements.data + mark.at) == mark.word;
}

static inline bool shape_has_name(const uint8_t *at, const struct ims_name *name)
{
    return memcmp(at, name, sizeof *name) == 0;
}

ALWAYS_INLINE bool shape_fits(const struct call_reader *r, struct span elements,
                              const struct call_shape *s)
{
    const uint8_t *const capd = elements.data + ELEMENT_HEADER_BYTES;

    /* This also refuses an empty slot. */
    if (s->physical_function.at != ELEMENT_HEADER_BYTES + r->physical_function_at ||
        s->front_bytes > elements.size)
        return false;

    const uint8_t *const data = capd + s->data.at;
    return shape_word(elements.data) == s->capd_header &&
           shape_has_name(capd + CAPD_DATABASE_AT, &s->header.database) &&
           shape_has_name(capd + CAPD_SEGMENT_AT, &s->header.segment) &&
           shape_word(capd + CAPD_CALL_FUNCTION_AT) == s->call_function &&
           shape_has_landmark(elements, s->physical_function) &&
           shape_has_landmark(elements, s->version) && shape_has_landmark(elements, s->key) &&
           shape_has_landmark(elements, s->data) &&
           shape_has_name(data + CAPD_DATA_SEGMENT_AT, &s->header.segment) &&
           data[CAPD_DATA_TYPE_AT] == s->data_type;
}

/* May read and write CALL_SHORT_BYTES more. Gives the end. */
ALWAYS_INLINE uint8_t *shape_put_short(uint8_t *to, const uint8_t *from, size_t size)
{
    memcpy(to, from, CALL_SHORT_BYTES);
    for (size_t at = CALL_SHORT_BYTES; UNLIKELY(at < size); at += CALL_SHORT_BYTES)
        memcpy(to + at, from + at, CALL_SHORT_BYTES);
    return to + size;
}

/* Gives the end of the key. */
ALWAYS_INLINE uint8_t *shape_put_front(const struct call_shape *s, struct span elements,
                                       uint64_t stck, struct change *c)
{
    const uint8_t *const contents = elements.data + ELEMENT_HEADER_BYTES;

    *c = s->header;
    c->stck = stck;

    uint8_t *const key =
        shape_put_short((uint8_t *)(c + 1), contents + s->version.at, s->header.version_bytes);
    return shape_put_short(key, contents + s->key.at, s->header.key_bytes);
}

/* For an image that is compressed, or has a before image after it. */
bool shape_store_any(const struct call_shape *s, struct call_reader *r, struct span elements,
                     uint64_t stck, struct buffer *to);

/* ---- Storing ---- */

/* Appends the one change of a record that holds a whole call. If false, nothing has been added:
 * decode the record. */
ALWAYS_INLINE bool call_shapes_store(const struct call_shapes *known, struct call_reader *r,
                                     struct span record, struct buffer *to)
{
    struct span elements;

    if (UNLIKELY(!shape_find_elements(r, record, &elements)))
        return false;

    const struct call_shape *const s = &known->by_hash[shape_slot(elements)];
    if (UNLIKELY(!shape_fits(r, elements, s)))
        return false;

    const uint64_t stck = load_be64(record.data + CAPTURE_STCK_AT);
    const uint8_t *const image = elements.data + s->front_bytes;
    const size_t image_bytes = elements.size - s->front_bytes - ELEMENT_HEADER_BYTES;
    if (UNLIKELY(image_bytes > UINT16_MAX ||
                 load_be32(image) != (ELEMENT_SEGMENT << 24 | image_bytes)))
        return shape_store_any(s, r, elements, stck, to);

    /* The front is longer than the header, version and key that it becomes. */
    struct change *const c = (void *)buffer_reserve(to, elements.size + CALL_SHORT_BYTES);
    uint8_t *const end = shape_put_front(s, elements, stck, c);
    *call_image_length(c, s->header.operation) = (uint32_t)image_bytes;
    to->size += call_end_change(c, end + image_bytes);
    memmove(end, image + ELEMENT_HEADER_BYTES, image_bytes);
    return true;
}
