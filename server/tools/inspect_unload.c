/* Reads HD unloads, and holds the segments in each against its trailer. */
#include "server/tools/inspect_fields.h"

#include "pipeline/ims/element.h"
#include "pipeline/ims/unload.h"

#define SEGMENT_TYPES_MAX 255

struct row_count {
    struct unload_entry entry; /* The header's, with the trailer's count. */
    bool is_in_trailer;
    uint64_t rows;
    size_t least_bytes;
    size_t most_bytes;
};

struct unload_scan {
    struct inspection *in;
    struct row_count types[SEGMENT_TYPES_MAX];
    size_t type_count;
    bool has_trailer;
    bool is_adrift; /* The last record was no row that fills it, so the next may be data. */
};

static const struct field_shape row_fields[] = {
    {UNLOAD_CODE_AT, 1, "segment code", FORM_NUMBER, FIELD_STRUCTURE},
    {UNLOAD_FLAGS_AT, 1, "flags", FORM_HEX, FIELD_STRUCTURE},
    {UNLOAD_PREFIX_BYTES_AT, 2, "prefix length", FORM_NUMBER, FIELD_STRUCTURE},
    {UNLOAD_DATA_BYTES_AT, 2, "data length", FORM_NUMBER, FIELD_STRUCTURE},
    {UNLOAD_SEGMENT_AT, IMS_NAME_BYTES, "segment", FORM_NAME},
    {0},
};

static const struct field_shape table_fields[] = {
    {UNLOAD_CODE_AT, 2, "code and flags", FORM_HEX, FIELD_STRUCTURE},
    {UNLOAD_TABLE_BYTES_AT, 2, "table length", FORM_NUMBER, FIELD_STRUCTURE},
    {0},
};

static const struct field_shape entry_fields[] = {
    {0, IMS_NAME_BYTES, "segment", FORM_NAME},
    {UNLOAD_ENTRY_COUNT_AT, 4, "count", FORM_NUMBER},
    {UNLOAD_ENTRY_CODE_AT, 1, "segment code", FORM_NUMBER},
    {UNLOAD_ENTRY_LEVEL_AT, 1, "level", FORM_NUMBER},
    {0},
};

/* `type_count` if the header does not have it. Codes count from 1 in the header's order. */
static size_t find_type(const struct unload_scan *s, struct ims_name name, uint8_t code)
{
    size_t i = code - 1U;

    if (i < s->type_count && ims_name_equal(s->types[i].entry.segment, name))
        return i;
    for (i = 0; i < s->type_count && !ims_name_equal(s->types[i].entry.segment, name);)
        i++;
    return i;
}

static bool is_sure(const void *context, UNUSED const uint8_t *start, struct span record)
{
    const struct unload_scan *const s = context;
    struct unload_row row;

    return unload_is_trailer(record) ||
           (unload_read_row(record, &row) && find_type(s, row.segment, 0) < s->type_count);
}

static const char *read_row(struct unload_scan *s, struct span record)
{
    struct unload_row row;

    if (!unload_read_row(record, &row))
        return "a segment's lengths do not fit its record";

    s->is_adrift = row.data.data + row.data.size + 1 < record.data + record.size;

    const size_t i = find_type(s, row.segment, record.data[UNLOAD_CODE_AT]);
    if (i == s->type_count)
        return "a segment is of a type that the header does not list";

    struct row_count *const t = &s->types[i];
    t->least_bytes = t->rows++ == 0 ? row.data.size : MIN(t->least_bytes, row.data.size);
    t->most_bytes = MAX(t->most_bytes, row.data.size);
    return s->has_trailer ? "a segment comes after the trailer" : NULL;
}

static void read_header(struct unload_scan *s, struct span record)
{
    const size_t count = MIN(unload_entry_count(record), (size_t)SEGMENT_TYPES_MAX);

    for (s->type_count = 0; s->type_count < count; s->type_count++) {
        s->types[s->type_count].entry = unload_entry(record, s->type_count);
        if (!ims_name_is_valid(s->types[s->type_count].entry.segment.bytes))
            break;
    }
}

static const char *read_trailer(struct unload_scan *s, struct span record)
{
    const char *fault = NULL;

    s->has_trailer = true;
    for (size_t n = 0; n < unload_entry_count(record); n++) {
        const struct unload_entry entry = unload_entry(record, n);
        const size_t i = find_type(s, entry.segment, (uint8_t)(n + 1));

        if (i < s->type_count) {
            s->types[i].entry.count = entry.count;
            s->types[i].is_in_trailer = true;
        }
        if (i == s->type_count || entry.count != (uint32_t)s->types[i].rows)
            fault = "the trailer's counts are not those of the segments in the file";
    }
    return fault;
}

static json_t *describe(struct unload_scan *s, struct span record, const char *fault)
{
    const bool has_table = unload_is_header(record) || unload_is_trailer(record);
    struct unload_row row;
    size_t left_bytes;
    struct view v;
    json_t *const shown = view_record(&v, s->in, record, &left_bytes);

    json_set(shown, "name",
             json_string(unload_is_row(record)      ? "segment"
                         : unload_is_header(record) ? "header"
                         : has_table                ? "trailer"
                                                    : "checkpoint"));
    json_set(shown, "fault", json_string(fault));
    v.is_trusted = has_table || is_sure(s, NULL, record);
    view_fields(&v, unload_is_row(record) ? row_fields : table_fields);
    if (unload_is_row(record) && unload_read_row(record, &row))
        view_field(&v, (struct field_shape){(size_t)(row.data.data - record.data), row.data.size,
                                            "segment data", FORM_BYTES});
    for (size_t n = 0; has_table && n < unload_entry_count(record); n++) {
        struct view entry = view_inside(&v, span_slice(record, v.done, UNLOAD_ENTRY_BYTES));

        view_landmark(&v, v.done, "segment type %zu", n + 1);
        view_fields(&entry, entry_fields);
        view_unknown_to(&entry, UNLOAD_ENTRY_BYTES);
        v.done += UNLOAD_ENTRY_BYTES;
    }
    view_unknown_to(&v, record.size);
    return shown;
}

static void read_record(struct unload_scan *s, struct span record)
{
    struct inspection *const in = s->in;
    const char *fault = NULL;

    s->is_adrift = true;
    if (++in->file->record_count == 1 && unload_is_header(record))
        read_header(s, record);
    else if (unload_is_row(record))
        fault = read_row(s, record);
    else if (unload_is_trailer(record))
        fault = read_trailer(s, record);
    if (fault != NULL)
        inspect_problem(in, PROBLEM_DAMAGE, fault);

    const uint64_t shape =
        fault != NULL ? (uintptr_t)fault : (uint64_t)load_be16(record.data + UNLOAD_CODE_AT) << 48;
    if (inspect_selects(in, record) || inspect_wants_sample(in, shape))
        inspect_show(in, describe(s, record, fault));
}

static void summarise(const struct unload_scan *s, json_t *list)
{
    for (size_t i = 0; i < s->type_count; i++) {
        const struct row_count *const t = &s->types[i];

        json_array_append_new(
            list,
            json_pack("{so so si so so* so so}", "file", inspect_file_name(s->in, s->in->file),
                      "segment", inspect_name(s->in, "segment", t->entry.segment.bytes), "level",
                      t->entry.level, "rows", json_count(t->rows), "trailer_rows",
                      t->is_in_trailer ? json_count(t->entry.count) : json_null(), "shortest",
                      json_count(t->least_bytes), "longest", json_count(t->most_bytes)));
    }
}

void inspect_unloads(struct inspection *in, struct input_file *files, size_t count)
{
    json_t *const list = json_array();

    for (size_t i = 0; i < count && inspect_open(in, &files[i]); i++) {
        struct records *const r = &files[i].records;
        struct unload_scan s = {.in = in};
        struct span record;

        while (records_peek_quickly(r, &record) || inspect_peek(in, is_sure, &s, &record)) {
            in->offset = records_offset(r, record.data);
            if (UNLIKELY(s.is_adrift) && !is_sure(&s, NULL, record) && files[i].record_count > 1) {
                inspect_problem(in, PROBLEM_DAMAGE, "no record of an unload starts here");
                inspect_skip_damage(in, is_sure, &s);
                continue;
            }
            records_pass(r, record);
            read_record(&s, record);
        }
        if (!s.has_trailer)
            inspect_problem(in, PROBLEM_DAMAGE, "the unload is cut: it has no trailer");
        summarise(&s, list);
        inspect_close(in);
    }
    json_set(in->summary, "unloaded_segments", list);
}
