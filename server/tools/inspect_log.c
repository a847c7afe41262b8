/* Reads logs as one member's: their range, their gaps and their types of record. */
#include "server/tools/inspect_units.h"

#include "pipeline/capture/survey.h"

#include <stdlib.h>

#define CLOCK_ERA_SHIFT 48 /* Leaves a count of 19 hours. */

struct type_count {
    uint64_t records;
    uint64_t bytes;
    uint32_t least_bytes;
    uint32_t most_bytes;
};

struct log_scan {
    struct inspection *in;
    struct input_file *unmet; /* The next file, whose first record would show an overlap. */
    struct input_file *end;
    struct log_id first;
    struct log_id last;
    uint64_t record_count;
    uint64_t repeated_count;
    uint64_t gap_count;
    json_t *gaps;
    struct census census;
    struct type_count types[UINT16_MAX + 1];
};

static const bool decides_units[UINT8_MAX + 1] = {
    [LOG_CAPTURE] = true,     [LOG_COMMIT] = true,       [LOG_ABORT] = true,
    [LOG_FAST_PATH] = true,   [LOG_BACKOUT] = true,      [LOG_SYNC_PHASE] = true,
    [LOG_PROGRAM_END] = true, [LOG_CPIC_PROGRAM] = true, [LOG_CHECKPOINT] = true,
};

/* ---- Telling records from damage ---- */

static bool could_follow(struct log_id before, struct log_id id)
{
    const uint16_t eras =
        (uint16_t)((id.stck >> CLOCK_ERA_SHIFT) - (before.stck >> CLOCK_ERA_SHIFT));

    return id.lsn - before.lsn - 1 < UINT32_MAX && (uint16_t)(eras + 1) <= 2 &&
           id.stck >> CLOCK_ERA_SHIFT != 0;
}

/* Data can look like a length, so a sure record also comes straight after the suffix before it. */
static bool follows_suffix(UNUSED const void *context, const uint8_t *start, struct span record)
{
    const struct log_id before = log_record_id(span_of(start - LOG_SUFFIX_BYTES, LOG_SUFFIX_BYTES));
    const struct log_id id = log_record_id(record);

    return could_follow(before, id) && id.lsn - before.lsn <= UINT16_MAX && before.lsn >> 48 == 0;
}

/* A length that is wrong but valid makes a suffix of data. One that does not follow the last is
 * believed if the next follows it, or if the file ends with it. This may move the record. */
COLD static bool is_vouched_for(struct inspection *in, struct span *record)
{
    struct error ignored;
    struct span next;

    inspect_read_ahead(in);
    record->data = in->file->records.at;

    struct records ahead = in->file->records;
    records_pass(&ahead, *record);
    if (records_peek(&ahead, &next, &ignored) == RECORD_READY)
        return could_follow(log_record_id(*record), log_record_id(next));
    return log_record_id(*record).lsn >> 48 == 0 &&
           (records_unread(&ahead).size == 0 || in->file->record_count == 0);
}

/* ---- The sequence ---- */

COLD static void note_break(struct log_scan *s, struct log_id id)
{
    struct inspection *const in = s->in;

    if (id.lsn <= s->last.lsn && log_id_starts_run(id)) {
        inspect_problem(in, PROBLEM_NOTE,
                        "the LSNs start again: a cold start, another job or another member");
        census_cold_start(&s->census);
    } else if (id.lsn <= s->last.lsn) {
        inspect_problem(in, PROBLEM_NOTE,
                        "the LSN goes back: old blocks of an OLDS, or another member's log");
    } else if (s->gap_count++ < LISTED_MAX) {
        inspect_problem(in, PROBLEM_HOLE, "records are missing before this one");
        json_array_append_new(
            s->gaps,
            json_pack("{so so so* so* so* so*}", "file", inspect_file_name(in, in->file), "offset",
                      json_count(in->offset), "after_lsn", inspect_lsn(in, s->last.lsn),
                      "before_lsn", inspect_lsn(in, id.lsn), "after_time",
                      inspect_time(in, s->last.stck), "before_time", inspect_time(in, id.stck)));
    } else {
        in->problem_counts[PROBLEM_HOLE]++;
    }
}

/* For a record that is not simply the next. False if it was dealt with, and passed. */
static bool admit(struct log_scan *s, struct span *record)
{
    struct inspection *const in = s->in;
    const struct log_id id = log_record_id(*record);

    if (in->file->overlaps && id.lsn <= s->last.lsn && id.lsn >= in->file->first.lsn) {
        in->file->overlaps = id.lsn < s->last.lsn;
        in->file->record_count++;
        s->repeated_count++;
        records_pass(&in->file->records, *record);
        return false;
    }
    if (!(s->record_count > 0 && could_follow(s->last, id)) && !is_vouched_for(in, record)) {
        in->lsn = NULL;
        inspect_problem(in, PROBLEM_DAMAGE, "a record does not end with a valid clock and LSN");
        inspect_skip_damage(in, follows_suffix, NULL);
        return false;
    }
    in->lsn = &id.lsn;
    if (s->record_count == 0)
        s->first = id;
    else
        note_break(s, id);
    in->lsn = NULL;
    return true;
}

/* ---- Records ---- */

/* Records of one shape teach the same about the layout. */
static uint64_t shape_of(const struct census *c, struct span record)
{
    const uint16_t type = record_type(record);
    uint64_t shape = type | (uint64_t)c->last.has_unit << 16;

    if (c->last.fault != NULL)
        return (uintptr_t)c->last.fault;
    if (type == (LOG_CAPTURE << 8 | CAPTURE_CHANGE)) {
        const uint8_t flags = record.data[CALL_FLAGS_AT];

        shape |= (uint64_t)flags << 24;
        if ((flags & CALL_LAST_RECORD) && c->calls.changes.count > 0)
            shape |= (uint64_t)c->calls.changes.items[0].operation << 32;
    }
    return shape;
}

static bool is_sample(struct log_scan *s, struct span record)
{
    const struct census *const c = &s->census;
    const uint8_t code = record.data[LOG_CODE_AT];

    return decides_units[code] && (code == LOG_CAPTURE || c->last.has_unit || c->open.count > 0) &&
           inspect_wants_sample(s->in, shape_of(c, record));
}

static void show(struct log_scan *s, struct span record)
{
    if (!decides_units[record.data[LOG_CODE_AT]])
        s->census.last = (struct reading){0};
    if (inspect_selects(s->in, record) || (s->in->is_report && is_sample(s, record)))
        inspect_show(s->in, describe_log_record(&s->census, record));
}

static void count_record(struct log_scan *s, struct span record)
{
    struct type_count *const t = &s->types[record_type(record)];
    const uint32_t size = (uint32_t)record.size;

    t->least_bytes = t->records++ == 0 ? size : MIN(t->least_bytes, size);
    t->most_bytes = MAX(t->most_bytes, size);
    t->bytes += size;
    s->last = log_record_id(record);
    s->record_count++;
    while (UNLIKELY(s->unmet < s->end && log_id_equal(s->unmet->first, s->last)))
        s->unmet++->overlaps = true;
}

static void read_file(struct log_scan *s, struct input_file *f)
{
    struct inspection *const in = s->in;
    const bool shows = inspect_shows_records(in);
    struct records *const r = &f->records;
    struct span record;

    while (LIKELY(records_peek_quickly(r, &record)) ||
           inspect_peek(in, follows_suffix, NULL, &record)) {
        in->offset = records_offset(r, record.data);
        if (UNLIKELY(log_record_id(record).lsn != s->last.lsn + 1 || s->record_count == 0) &&
            !admit(s, &record))
            continue;
        records_pass(r, record);
        f->record_count++;
        in->lsn = &s->last.lsn;
        count_record(s, record);
        if (decides_units[record.data[LOG_CODE_AT]])
            census_read(&s->census, record);
        if (UNLIKELY(shows))
            show(s, record);
    }
}

static json_t *list_types(const struct log_scan *s)
{
    json_t *const list = json_array();

    for (size_t type = 0; type < COUNT_OF(s->types); type++) {
        const struct type_count *const t = &s->types[type];

        if (t->records > 0)
            json_array_append_new(
                list,
                json_pack("{so so so so so ss}", "code", record_type_code((uint16_t)type),
                          "records", json_count(t->records), "bytes", json_count(t->bytes),
                          "shortest", json_count(t->least_bytes), "longest",
                          json_count(t->most_bytes), "name", record_type_name((uint16_t)type)));
    }
    return list;
}

static json_t *summarise(struct log_scan *s)
{
    const struct inspection *const in = s->in;
    json_t *const log = json_pack(
        "{so so so* so* so* so* so so so}", "records", json_count(s->record_count),
        "repeated_records", json_count(s->repeated_count), "first_time",
        inspect_time(in, s->first.stck), "last_time", inspect_time(in, s->last.stck), "first_lsn",
        inspect_lsn(in, s->first.lsn), "last_lsn", inspect_lsn(in, s->last.lsn), "gap_count",
        json_count(s->gap_count), "gaps", s->gaps, "record_types", list_types(s));

    census_summarise(&s->census, log);
    return log;
}

void inspect_logs(struct inspection *in, struct input_file *files, size_t count)
{
    struct log_scan *const s = NEW(struct log_scan);

    s->in = in;
    s->unmet = files;
    s->end = files + count;
    s->gaps = json_array();
    census_init(&s->census, in);
    for (struct input_file *f = files; f < s->end && inspect_open(in, f); f++) {
        s->unmet = MAX(s->unmet, f + 1);
        read_file(s, f);
        inspect_close(in);
    }
    json_set(in->summary, "log", summarise(s));
    census_destroy(&s->census);
    free(s);
}
