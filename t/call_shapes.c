/* A remembered shape must never take a record that decoding would refuse or read otherwise. */
#include "pipeline/ims/call_shapes.h"

#include "t/lib/unit.h"

#define BYTES(text) span_of(text, sizeof(text) - 1)

static const uint8_t custdb[] = {0xC3, 0xE4, 0xE2, 0xE3, 0xC4, 0xC2, 0x40, 0x40};
static const uint8_t customer[] = {0xC3, 0xE4, 0xE2, 0xE3, 0xD6, 0xD4, 0xC5, 0xD9};

struct sample {
    uint32_t call_function;
    uint32_t physical_function;
    enum data_type type;
    uint16_t version_bytes; /* 0 for none. */
    uint16_t key_bytes;
    bool is_compressed;
    bool has_before;
};

static const struct sample samples[] = {
    {FUNCTION_ISRT, FUNCTION_ISRT, DATA_SEGMENT, 13, 4},
    {FUNCTION_ISRT, FUNCTION_ISRT, DATA_SEGMENT, 0, 0, .is_compressed = true},
    {FUNCTION_REPL, FUNCTION_REPL, DATA_SEGMENT, 17, 35, .has_before = true},
    {FUNCTION_DLET, FUNCTION_DLET, DATA_SEGMENT, 2, 0},
    {FUNCTION_CASC, FUNCTION_DLET, DATA_CASCADE, 0, 16},
};

static uint8_t *add_zeros(struct buffer *record, size_t size)
{
    return memset(buffer_extend(record, size), 0, size);
}

/* Gives its contents, which count up from 1. */
static uint8_t *add_element(struct buffer *record, enum element_kind kind, size_t size)
{
    buffer_add_be32(record, (uint32_t)kind << 24 | (uint32_t)size);

    uint8_t *const contents = buffer_extend(record, size);
    for (size_t i = 0; i < size; i++)
        contents[i] = (uint8_t)(i + 1);
    return contents;
}

static void add_capd_data(struct buffer *record, enum data_type type)
{
    uint8_t *const data = add_element(record, ELEMENT_CAPD_DATA, ASSUMED_CAPD_DATA_BYTES);

    memcpy(data + CAPD_DATA_SEGMENT_AT, customer, IMS_NAME_BYTES);
    data[CAPD_DATA_TYPE_AT] = (uint8_t)type;
}

static void write_sample(const struct sample *s, struct buffer *record)
{
    uint8_t *const header = add_zeros(record, ASSUMED_CALL_HEADER_BYTES);

    header[CALL_FLAGS_AT] = CALL_FIRST_RECORD | CALL_LAST_RECORD;
    store_be16(header + ASSUMED_DATA_OFFSET_AT, ASSUMED_CALL_HEADER_BYTES);

    uint8_t *const capd = add_element(record, ELEMENT_CAPD, ASSUMED_CAPD_BYTES);
    memcpy(capd + CAPD_DATABASE_AT, custdb, IMS_NAME_BYTES);
    memcpy(capd + CAPD_SEGMENT_AT, customer, IMS_NAME_BYTES);
    store_be32(capd + CAPD_CALL_FUNCTION_AT, s->call_function);
    store_be32(capd + ASSUMED_PHYSICAL_FUNCTION_AT, s->physical_function);
    if (s->version_bytes > 0)
        add_element(record, ELEMENT_VERSION, s->version_bytes);
    if (s->key_bytes > 0)
        add_element(record, ELEMENT_KEY, s->key_bytes);
    add_capd_data(record, s->type);
    if (s->is_compressed)
        buffer_add(record, BYTES("\x10\x20\x00\x06\x80\x02\xC1\xC2\x8B\x40"));
    else
        add_element(record, ELEMENT_SEGMENT, 21);
    if (s->has_before) {
        add_capd_data(record, DATA_BEFORE);
        buffer_add(record, BYTES("\x14\x00\x00\x05\x00\x04\xC1\xC2\xC3"));
    }
    add_zeros(record, LOG_SUFFIX_BYTES);
    buffer_reserve(record, RECORD_SLACK_BYTES);
}

/* Whether the shapes took the record. If so, decoding agrees. */
static bool is_taken(const struct call_shapes *shapes, struct call_reader *r, struct span record)
{
    const size_t field_count = r->field_count;
    struct buffer quick = {0};
    struct buffer decoded = {0};
    const bool taken = call_shapes_store(shapes, r, record, &quick);

    if (taken) {
        assert_null(call_decode_record(r, record));
        assert_int_equal(r->changes.count, 1);
        assert_null(call_store_change(r, r->changes.items, load_be64(record.data + CAPTURE_STCK_AT),
                                      &decoded));
        assert_int_equal(r->field_count, field_count);
        assert_int_equal(r->physical_function_at, ASSUMED_PHYSICAL_FUNCTION_AT);
        assert_int_equal(r->unknown_elements + r->guessed_functions, 0);
    }
    assert_true(span_equal(buffer_span(&quick), buffer_span(&decoded)));
    buffer_free(&quick);
    buffer_free(&decoded);
    return taken;
}

static void vary(const struct call_shapes *shapes, struct call_reader *r, struct buffer *record)
{
    for (size_t at = 0; at < record->size; at++) {
        for (unsigned step = 0; step <= UINT8_MAX; step++) {
            record->data[at]++;
            (void)is_taken(shapes, r, buffer_span(record));
        }
    }
    for (size_t size = CALL_RECORD_BYTES_MIN; size < record->size; size++)
        (void)is_taken(shapes, r, span_of(record->data, size));
}

UNIT_TEST(every_wrong_byte_and_cut_is_declined_or_stored_as_decoded)
{
    static struct call_shapes shapes;

    for (const struct sample *s = samples; s < samples + COUNT_OF(samples); s++) {
        struct call_reader r = {0};
        struct buffer record = {0};

        write_sample(s, &record);
        assert_false(is_taken(&shapes, &r, buffer_span(&record)));
        assert_null(call_decode_record(&r, buffer_span(&record)));
        call_shapes_learn(&shapes, &r, buffer_span(&record));
        assert_true(is_taken(&shapes, &r, buffer_span(&record)));
        vary(&shapes, &r, &record);
        buffer_free(&record);
        call_reader_free(&r);
    }
}

UNIT_MAIN(cmocka_unit_test(every_wrong_byte_and_cut_is_declined_or_stored_as_decoded))
