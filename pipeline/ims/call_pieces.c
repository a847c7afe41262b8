/* Finds the elements in X'9904' records, and joins those of a call that spans several. */
#include "pipeline/ims/call_parts.h"

#include <stdlib.h>

/* An offset might count from the LL, from the log code, or from the end of the prefix. */
static const uint16_t bases[] = {0, RDW_BYTES, CAPTURE_PREFIX_BYTES};

void call_reader_free(struct call_reader *r)
{
    free(r->changes.items);
    buffer_free(&r->room);
    *r = (struct call_reader){0};
}

bool call_fields_agree(const struct call_reader *r, struct span body)
{
    for (size_t i = 1; i < r->field_count; i++)
        if (call_start_by(r->fields[i], body) != call_start_by(r->fields[0], body))
            return false;
    return r->field_count > 0;
}

/* Whether whole elements fill it exactly. */
static bool is_chain(struct span elements)
{
    struct element e;

    while (element_next(&elements, &e))
        continue;
    return elements.size == 0;
}

static bool starts_call(struct call_reader *r, struct span body, size_t start)
{
    const bool whole = body.data[CALL_FLAGS_AT] & CALL_LAST_RECORD;
    struct span rest = span_from(body, start);
    struct element e;
    struct span capd;

    return element_next(&rest, &e) && e.kind == ELEMENT_CAPD && (!whole || is_chain(rest)) &&
           element_contents(e, call_room(r), &capd) && capd.size >= CAPD_KNOWN_BYTES &&
           ims_name_is_valid(capd.data + CAPD_DATABASE_AT) &&
           ims_name_is_valid(capd.data + CAPD_SEGMENT_AT) &&
           call_function_is_known(load_be32(capd.data + CAPD_CALL_FUNCTION_AT));
}

/* A search that passed over a damaged first change would find the second, and lose the first. */
static bool follows_a_change(struct span body, size_t start)
{
    for (size_t at = CALL_KNOWN_BYTES; at + CAPD_KNOWN_BYTES < start; at++) {
        struct span rest = span_slice(body, at, start - at);
        struct element e;

        if (element_next(&rest, &e) && e.size >= CAPD_KNOWN_BYTES && rest.size > 0 &&
            rest.data[0] >= ELEMENT_VERSION && rest.data[0] <= ELEMENT_CAPD_DATA && is_chain(rest))
            return true;
    }
    return false;
}

static size_t search_start(struct call_reader *r, struct span body)
{
    const size_t last = MIN(body.size, (size_t)ASSUMED_ELEMENTS_AT_MAX);

    for (size_t i = 0; i < r->field_count; i++) {
        const size_t start = call_start_by(r->fields[i], body);

        if (start != 0 && starts_call(r, body, start))
            return start;
    }
    for (size_t start = CALL_KNOWN_BYTES; start <= last; start++)
        if (starts_call(r, body, start))
            return follows_a_change(body, start) ? 0 : start;
    return 0;
}

/* Keeps the fields that agree with this record. If none does, all that do are candidates. */
static void learn_start(struct call_reader *r, struct span body, size_t start)
{
    size_t kept = 0;

    for (size_t i = 0; i < r->field_count; i++)
        if (call_start_by(r->fields[i], body) == start)
            r->fields[kept++] = r->fields[i];
    r->field_count = kept;

    for (size_t at = CALL_KNOWN_BYTES; kept == 0 && at < start; at++) {
        for (size_t i = 0; i < COUNT_OF(bases) && r->field_count < OFFSET_FIELDS_MAX; i++) {
            const struct offset_field field = {(uint16_t)at, bases[i]};

            if (call_start_by(field, body) == start)
                r->fields[r->field_count++] = field;
        }
    }
}

/* With no whole CAPD to check against, every field that could be right must say the same. */
static size_t agreed_start(const struct call_reader *r, struct span body)
{
    size_t agreed = 0;

    for (size_t i = 0; i < r->field_count; i++) {
        const size_t start = call_start_by(r->fields[i], body);

        if (start != 0 && r->fields[i].at == ASSUMED_DATA_OFFSET_AT)
            return start;
        if (start != 0 && agreed != 0 && start != agreed)
            return 0;
        agreed = MAX(agreed, start);
    }
    return agreed;
}

/* A first piece may end inside its CAPD. The call is checked in full once it is joined. */
static size_t start_of_cut_capd(struct call_reader *r, struct span body)
{
    if (r->field_count == 0)
        r->fields[r->field_count++] = (struct offset_field){ASSUMED_DATA_OFFSET_AT, 0};

    const size_t start = agreed_start(r, body);
    struct span rest = span_from(body, start);
    struct element e;
    return element_next(&rest, &e) ? 0 : start;
}

const char *call_find_elements(struct call_reader *r, struct span record, struct span *elements)
{
    const uint8_t flags = record.data[CALL_FLAGS_AT];
    const struct span body = call_body(record);
    size_t start;

    if (flags & CALL_FIRST_RECORD) {
        start = search_start(r, body);
        if (start != 0)
            learn_start(r, body, start);
        else if (!(flags & CALL_LAST_RECORD))
            start = start_of_cut_capd(r, body);
        if (start == 0)
            return "it has no valid CAPD element with a whole chain of elements after it";
    } else if ((start = agreed_start(r, body)) == 0) {
        return "it continues a call, and nothing in its header says where its elements start";
    }
    *elements = span_from(body, start);
    return NULL;
}

const char *call_decode_record(struct call_reader *r, struct span record)
{
    const struct span body = call_body(record);
    const size_t start = r->field_count > 0 ? call_start_by(r->fields[0], body) : 0;
    struct span elements;

    /* Decoding checks all that a search would. */
    if (LIKELY(start != 0 && call_decode(r, span_from(body, start)) == NULL)) {
        if (UNLIKELY(r->field_count > 1))
            learn_start(r, body, start);
        return NULL;
    }

    const char *const fault = call_find_elements(r, record, &elements);
    return fault != NULL ? fault : call_decode(r, elements);
}

/* IMS may give each part of a split element a header of its own. */
static bool continues_element(const struct call_pieces *pieces, struct span elements)
{
    if (pieces->whole_bytes == 0 || pieces->whole_bytes != pieces->elements.size ||
        elements.size < ELEMENT_HEADER_BYTES)
        return false;

    const uint8_t kind = elements.data[0];
    return kind == pieces->elements.data[pieces->last_at] &&
           (kind == ELEMENT_KEY || kind == ELEMENT_SEGMENT || kind == ELEMENT_BEFORE);
}

const char *call_join(struct call_pieces *pieces, struct span elements)
{
    struct element e;

    if (pieces->elements.size + elements.size > CALL_BYTES_MAX)
        return "its call is over the limit of 256 MiB";
    if (continues_element(pieces, elements)) {
        uint8_t *const header = pieces->elements.data + pieces->last_at;
        const size_t size = (size_t)load_be16(header + 2) + load_be16(elements.data + 2);

        if (size > UINT16_MAX || ((header[1] ^ elements.data[1]) & ELEMENT_COMPRESSED))
            return "the parts of an element do not fit together";
        store_be16(header + 2, (uint16_t)size);
        pieces->whole_bytes = pieces->last_at;
        elements = span_from(elements, ELEMENT_HEADER_BYTES);
    }
    buffer_add(&pieces->elements, elements);
    memset(buffer_reserve(&pieces->elements, RECORD_SLACK_BYTES), 0, RECORD_SLACK_BYTES);

    struct span rest = span_from(buffer_span(&pieces->elements), pieces->whole_bytes);
    while (element_next(&rest, &e)) {
        pieces->last_at = pieces->whole_bytes;
        pieces->whole_bytes = pieces->elements.size - rest.size;
    }
    return NULL;
}
