/* Lays the known layouts over a log record, and points out landmarks in the bytes between. */
#include "server/tools/inspect_fields.h"
#include "server/tools/inspect_units.h"

#define SURE FIELD_STRUCTURE
#define UNSURE FIELD_UNCONFIRMED
#define FUNCTION_BYTES 4
#define BASE_MAX (CALL_KNOWN_BYTES + 2)

static const struct field_shape prefix_fields[] = {
    {CAPTURE_REGION_AT, 2, "region (PST)", FORM_NUMBER},
    {CAPTURE_TOKEN_AT, LOG_TOKEN_BYTES, "recovery token", FORM_HEX},
    {CAPTURE_STCK_AT, 8, "clock of the call", FORM_CLOCK},
    {0},
};

static const struct field_shape capd_fields[] = {
    {0, 8, "pointers", FORM_HEX},
    {CAPD_EXIT_AT, 8, "exit", FORM_NAME},
    {CAPD_DATABASE_AT, 8, "database", FORM_NAME},
    {CAPD_DATABASE_AT + 8, 4, "pointer", FORM_HEX},
    {CAPD_SEGMENT_AT, 8, "segment", FORM_NAME},
    {CAPD_SEGMENT_CODE_AT, 1, "segment code", FORM_NUMBER, SURE},
    {CAPD_FLAGS_AT, 1, "80 DEDB, 40 key, 20 data, 10 path", FORM_HEX, SURE},
    {CAPD_FLAGS_AT + 1, 2, "reserved", FORM_HEX},
    {CAPD_CALL_FUNCTION_AT, FUNCTION_BYTES, "call function", FORM_FUNCTION},
    {0},
};

static const struct field_shape capd_data_fields[] = {
    {0, CAPD_DATA_SEGMENT_AT, "pointer, reserved", FORM_HEX},
    {CAPD_DATA_SEGMENT_AT, 8, "segment", FORM_NAME},
    {CAPD_DATA_LEVEL_AT, 1, "level", FORM_NUMBER, SURE},
    {CAPD_DATA_LEVEL_AT + 1, 1, "command codes", FORM_HEX},
    {CAPD_DATA_TYPE_AT, 1, "0 own, 1 before, 2 cascade, 3 path, 4 twin", FORM_NUMBER, SURE},
    {CAPD_DATA_FLAGS_AT, 1, "data flags", FORM_HEX, SURE},
    {CAPD_DATA_LP_KEY_BYTES_AT, 2, "logical parent's key length", FORM_NUMBER, SURE},
    {CAPD_DATA_KEY_BYTES_AT, 2, "key length", FORM_NUMBER, SURE},
    {CAPD_DATA_KEY_OFFSET_AT, 2, "key offset", FORM_NUMBER, SURE},
    {ASSUMED_SEGMENT_BYTES_AT, 2, "segment length", FORM_NUMBER, UNSURE},
    {0},
};

static const char *const element_names[] = {
    [ELEMENT_CAPD] = "CAPD",
    [ELEMENT_VERSION] = "DBD version",
    [ELEMENT_KEY] = "concatenated key",
    [ELEMENT_CAPD_DATA] = "CAPD_DATA",
    [ELEMENT_SEGMENT] = "segment data",
    [ELEMENT_BEFORE] = "before image",
};

static const char *element_name(uint8_t kind)
{
    return kind < COUNT_OF(element_names) ? element_names[kind] : NULL;
}

/* ---- Landmarks: where bytes that are not understood hold something that is known already ---- */

static bool is_origin(const struct census *c, const uint8_t *bytes)
{
    const uint64_t origin = load_be64(bytes);

    return origin != 0 && c->finder.origins[token_origin_slot(origin)] == origin;
}

static bool is_token(const struct census *c, const uint8_t *bytes)
{
    return *open_units_link(&c->open, bytes) != NULL ||
           (c->last.has_unit && memcmp(bytes, c->last.token, LOG_TOKEN_BYTES) == 0);
}

static void mark_known(const struct census *c, struct view *v, size_t start, size_t end)
{
    for (size_t at = start; at + FUNCTION_BYTES <= end; at++) {
        const uint8_t *const bytes = v->bytes.data + at;

        if (call_function_is_known(load_be32(bytes)) && bytes[0] != FUNCTION_GET_INITIAL)
            view_landmark(v, at, "a DL/I function");
        else if (end - at >= LOG_TOKEN_BYTES && is_origin(c, bytes) && is_token(c, bytes))
            view_landmark(v, at, "the token of an open unit");
        else if (end - at >= sizeof(uint64_t) && is_origin(c, bytes))
            view_landmark(v, at, "the first half of a token");
    }
}

static void mark_halfwords(struct view *v, size_t start, size_t value, const char *what,
                           size_t less)
{
    for (size_t at = start; value != 0 && at + sizeof(uint16_t) <= v->bytes.size; at++)
        if (load_be16(v->bytes.data + at) == value)
            view_landmark(v, at, "a halfword equal to %s, less %zu", what, less);
}

static void view_rest(const struct census *c, struct view *v)
{
    const size_t start = v->done;

    view_unknown_to(v, v->bytes.size);
    mark_known(c, v, start, v->bytes.size);
}

/* ---- Elements ---- */

/* Whether elements fill it exactly. Only then are their lengths surely not data. */
static bool is_chain(struct span rest, bool known_kinds_only)
{
    struct element e;

    while (element_next(&rest, &e))
        if (known_kinds_only && (element_name(e.kind) == NULL || e.size == 0))
            return false;
    return rest.size == 0;
}

static size_t next_image_bytes(struct census *c, struct span rest)
{
    struct span image;
    struct element e;

    return element_next(&rest, &e) && e.kind == ELEMENT_SEGMENT &&
                   element_contents(e, buffer_reserve(&c->scratch, EXPAND_ROOM_BYTES), &image)
               ? image.size
               : 0;
}

static void view_contents(struct census *c, struct view *v, uint8_t kind, struct span rest)
{
    if (kind == ELEMENT_CAPD) {
        view_fields(v, capd_fields);
        if (c->calls.physical_function_at != 0)
            view_field(v, (struct field_shape){c->calls.physical_function_at, FUNCTION_BYTES,
                                               "physical function", FORM_FUNCTION, UNSURE});
        view_unknown_to(v, v->bytes.size);
        if (!v->is_trusted || c->calls.physical_function_at == 0)
            mark_known(c, v, 0, v->bytes.size);
    } else if (kind == ELEMENT_CAPD_DATA) {
        view_fields(v, capd_data_fields);
        view_unknown_to(v, v->bytes.size);
        if (v->in->is_report)
            mark_halfwords(v, CAPD_DATA_KNOWN_BYTES, next_image_bytes(c, rest),
                           "the length of the segment", 0);
    } else {
        view_field(v, (struct field_shape){0, v->bytes.size, "contents", FORM_BYTES});
    }
}

static void view_element(struct census *c, struct view *v, struct element e, struct span rest)
{
    const char *const name = element_name(e.kind);
    struct span contents;

    view_field(v, (struct field_shape){v->done, ELEMENT_HEADER_BYTES, name ?: "unknown element",
                                       FORM_HEX, name != NULL ? SURE : 0});
    if (e.kind == ELEMENT_BEFORE && e.size >= BEFORE_OFFSET_BYTES) {
        view_field(v, (struct field_shape){v->done, BEFORE_OFFSET_BYTES, "offset in the segment",
                                           FORM_NUMBER, SURE});
        e.data += BEFORE_OFFSET_BYTES;
        e.size -= BEFORE_OFFSET_BYTES;
    }
    if (!element_contents(e, call_room(&c->calls), &contents)) {
        view_field(v, (struct field_shape){v->done, e.size, "compressed, not valid", FORM_BYTES});
        if (e.size > 0 && e.data[0] == RUN_MARK)
            view_landmark(v, v->done - e.size, "the mark of run-length data");
        return;
    }
    if (e.compressed)
        view_landmark(v, v->done, "%u bytes of runs, expanded", e.size);

    struct view inner = view_inside(v, contents);
    view_contents(c, &inner, e.kind, rest);
    v->done += e.size;
}

static void view_elements(struct census *c, struct view *v, bool is_decoded)
{
    struct span rest = span_from(v->bytes, v->done);
    struct element e;

    v->is_trusted = is_decoded;
    if (!v->in->is_report || is_chain(rest, !is_decoded))
        while (!view_is_full(v) && element_next(&rest, &e))
            view_element(c, v, e, rest);
    view_rest(c, v);
}

/* ---- X'9904' ---- */

/* For a record in which no valid CAPD was found: where elements seem to start, or 0. */
static size_t guess_start(struct span body)
{
    for (size_t at = CALL_KNOWN_BYTES; at + CAPD_KNOWN_BYTES <= body.size; at++)
        if (body.data[at] == ELEMENT_CAPD && is_chain(span_from(body, at), true))
            return at;
    return 0;
}

/* What was learned stays as it was: showing a record must not change how the next is read. */
static size_t find_start(struct census *c, struct span record)
{
    struct call_reader trial = c->calls;
    struct span elements;
    const char *const fault = call_find_elements(&trial, record, &elements);

    c->calls.room = trial.room;
    return fault == NULL ? (size_t)(elements.data - record.data) : 0;
}

static void view_call_header(struct census *c, struct view *v, size_t start)
{
    struct view header = *v;

    header.bytes.size = start;
    if (c->calls.field_count > 0)
        view_field(&header, (struct field_shape){c->calls.fields[0].at, 2, "offset of the elements",
                                                 FORM_NUMBER, UNSURE});
    view_field(&header, (struct field_shape){ASSUMED_USER_AT, 8, "user", FORM_NAME, UNSURE});
    if ((v->bytes.data[CALL_FLAGS_AT] & CALL_FIRST_IN_UNIT) &&
        start >= CALL_KNOWN_BYTES + ASSUMED_INQUIRY_BYTES)
        view_field(&header,
                   (struct field_shape){start - ASSUMED_INQUIRY_BYTES, ASSUMED_INQUIRY_BYTES,
                                        "PSB, transaction and user", FORM_NAME, UNSURE});
    view_unknown_to(&header, start);
    for (size_t base = 0; v->in->is_report && base <= MIN(start, (size_t)BASE_MAX); base += 2)
        mark_halfwords(&header, CALL_KNOWN_BYTES, start - base, "the offset of the elements", base);
    v->done = start;
}

static void view_call(struct census *c, struct view *v, struct span record)
{
    const uint8_t flags = record.data[CALL_FLAGS_AT];
    const bool is_whole = (flags & CALL_FIRST_RECORD) && (flags & CALL_LAST_RECORD);
    const size_t start = find_start(c, record) ?: guess_start(v->bytes);

    view_field(v, (struct field_shape){CALL_FLAGS_AT, 1, "80 last, 40 first, 20 new unit, 04 error",
                                       FORM_HEX, SURE});
    view_field(v, (struct field_shape){CALL_FORMAT_AT, 1, "format flags", FORM_HEX, SURE});
    if (start == 0)
        return;
    view_call_header(c, v, start);
    if (is_whole)
        view_elements(c, v, c->last.fault == NULL && !(flags & CALL_ERROR_LOG));
    else
        view_field(
            v, (struct field_shape){start, v->bytes.size - start, "a piece of a call", FORM_BYTES});
}

/* ---- Any record ---- */

static void view_body(struct census *c, struct view *v, struct span record)
{
    const uint16_t type = record_type(record);
    const uint8_t subcode = (uint8_t)type;
    const enum sync_kind kind = sync_kind_of(record);

    view_field(v, (struct field_shape){LOG_CODE_AT, subcode != 0 ? 2 : 1, "code", FORM_HEX, SURE});
    if (type >> 8 == LOG_CAPTURE && (subcode == CAPTURE_CHANGE || subcode == CAPTURE_JOB_END ||
                                     subcode == CAPTURE_SETS || subcode == CAPTURE_ROLS)) {
        view_fields(v, prefix_fields);
        if (subcode == CAPTURE_CHANGE && record.size >= CALL_RECORD_BYTES_MIN)
            view_call(c, v, record);
        else if (subcode != CAPTURE_JOB_END)
            view_field(v, (struct field_shape){CAPTURE_SAVEPOINT_AT, 4, "savepoint", FORM_NAME});
    } else if (kind != SYNC_NONE && c->finder.offsets[kind] != 0) {
        view_field(v, (struct field_shape){c->finder.offsets[kind], LOG_TOKEN_BYTES,
                                           "recovery token", FORM_HEX, UNSURE});
    } else if (kind == SYNC_NONE && subcode == 0 && type >> 8 != LOG_CHECKPOINT) {
        view_unknown_to(v, v->bytes.size); /* Not even landmarks, in a message or an update. */
    }
    view_rest(c, v);
}

json_t *describe_log_record(struct census *c, struct span record)
{
    const size_t suffix_at = record.size - LOG_SUFFIX_BYTES;
    const struct log_id id = log_record_id(record);
    size_t left_bytes;
    struct view v;
    json_t *const shown = view_record(&v, c->in, record, &left_bytes);

    json_set(shown, "code", record_type_code(record_type(record)));
    json_set(shown, "name", json_string(record_type_name(record_type(record))));
    json_set(shown, "lsn", inspect_lsn(c->in, id.lsn));
    json_set(shown, "time", inspect_time(c->in, id.stck));
    json_set(shown, "fault", json_string(c->last.fault));

    v.bytes.size = suffix_at;
    view_body(c, &v, record);
    v.bytes = record;
    view_field(&v, (struct field_shape){suffix_at, sizeof id.stck, "clock", FORM_CLOCK});
    view_field(&v, (struct field_shape){v.done, sizeof id.lsn, "LSN", FORM_NUMBER});
    if (c->last.joined.size > 0) {
        struct view call = view_inside(&v, c->last.joined);

        view_landmark(&v, record.size, "the whole call, joined from its pieces");
        view_elements(c, &call, c->last.fault == NULL);
    }
    return shown;
}
