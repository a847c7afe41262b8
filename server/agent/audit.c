/* The figures are sums of sums, so they are gathered where they end up: in JSON objects. */
#include "server/agent/audit.h"

#include "base/clock.h"
#include "pipeline/engine/ledger.h"
#include "server/cli/print.h"

static const char *const ending_names[ENDING_COUNT] = {"committed", "aborted", "skipped"};
static const char *const handling_names[HANDLING_COUNT] = {"delivered", "filtered", "rejected",
                                                           "undescribed"};
static const char *const operation_names[] = {
    [OPERATION_INSERT] = "insert", [OPERATION_UPDATE] = "update", [OPERATION_DELETE] = "delete"};

/* Makes it if it is not there. */
static json_t *inner(json_t *object, const char *name)
{
    if (json_object_get(object, name) == NULL)
        json_object_set_new(object, name, json_object());
    return json_object_get(object, name);
}

static void add_count(json_t *to, const char *name, uint64_t count)
{
    json_object_set_new(
        to, name, json_integer(json_integer_value(json_object_get(to, name)) + (json_int_t)count));
}

static void add_endings(json_t *to, const uint64_t *counts)
{
    for (size_t ending = 0; ending < ENDING_COUNT; ending++)
        add_count(to, ending_names[ending], counts[ending]);
}

static json_t *add_handlings(json_t *row, const char *engine, const uint64_t *counts)
{
    json_t *const to = inner(inner(row, "engines"), engine);

    for (size_t how = 0; how < HANDLING_COUNT; how++)
        add_count(to, handling_names[how], counts[how]);
    return to;
}

static void add_tally(json_t *row, const char *engine, const struct tally *t)
{
    const uint64_t counts[HANDLING_COUNT] = {
        [HANDLED_DELIVERED] = t->delivered[OPERATION_INSERT] + t->delivered[OPERATION_UPDATE] +
                              t->delivered[OPERATION_DELETE],
        [HANDLED_FILTERED] = t->filtered,
        [HANDLED_REJECTED] = t->rejected,
        [HANDLED_UNDESCRIBED] = t->skipped,
    };
    json_t *const to = add_handlings(row, engine, counts);

    add_count(to, "loaded", t->loaded);
    add_count(to, "invalid_fields", t->invalid_fields);
    for (size_t i = 0; i < COUNT_OF(operation_names); i++)
        add_count(inner(to, "operations"), operation_names[i], t->delivered[i]);
}

struct audit {
    const struct site *site;
    struct file_tallies *by_file; /* By engine. */
    json_t *all;
    json_t *files;
    json_t *segments; /* By DATABASE.SEGMENT. */
};

static json_t *time_of(const struct member_totals *m, struct log_mark mark)
{
    return json_string(
        clock_to_iso8601(stck_to_unix_micros(mark.stck, m->running.clock_ahead_micros)).text);
}

static void add_engines_of_file(const struct audit *a, const struct member_totals *m,
                                const struct file_totals *f, json_t *row)
{
    for (size_t e = 0; e < a->site->engine_count; e++) {
        const char *const engine = a->site->engines[e].entry->name;

        add_handlings(row, engine, (uint64_t[HANDLING_COUNT]){0});
        for (size_t i = 0; i < a->by_file[e].files.count; i++) {
            const struct file_tally *const t = &a->by_file[e].files.items[i];

            if (memcmp(&t->member, &m->name, sizeof m->name) == 0 &&
                (f == &m->remainder || log_mark_compare(t->range.first, f->first) >= 0) &&
                log_mark_compare(t->range.first, f->last) <= 0)
                add_handlings(row, engine, t->changes);
        }
    }
}

static void add_file(struct audit *a, const struct member_totals *m, const struct file_totals *f)
{
    const bool is_remainder = f == &m->remainder;

    if (f->first.clock == 0)
        return;

    json_t *const row =
        json_pack("{ss so sI sI sI so so}", "source", member_name_text(&m->name).text, "name",
                  is_remainder ? json_null() : print_json_string(f->name), "files",
                  (json_int_t)(is_remainder ? m->remainder_count : 1), "first_lsn",
                  (json_int_t)f->first.lsn, "last_lsn", (json_int_t)f->last.lsn, "from",
                  time_of(m, f->first), "until", time_of(m, f->last));
    add_endings(row, f->changes);
    add_endings(inner(row, "units"), f->units);
    add_endings(a->all, f->changes);
    add_endings(inner(a->all, "units"), f->units);
    add_engines_of_file(a, m, f, row);
    json_array_append_new(a->files, row);
}

/* `name` is DATABASE.SEGMENT, or empty. */
static json_t *segment_row(struct audit *a, struct span name)
{
    const uint8_t *const dot = memchr(name.data, '.', name.size);
    char *const key = memory_printf("%.*s", SPAN_ARGS(name));
    json_t *const row = inner(a->segments, key);

    if (json_object_size(row) == 0) {
        if (dot != NULL)
            key[dot - name.data] = '\0';
        json_object_set_new(row, "database", dot != NULL ? print_json_string(key) : json_null());
        json_object_set_new(row, "segment",
                            dot != NULL ? print_json_string(key + strlen(key) + 1) : json_null());
        add_endings(row, (uint64_t[ENDING_COUNT]){0});
        inner(row, "engines");
    }
    free(key);
    return row;
}

static void add_member(struct audit *a, const struct member_totals *m)
{
    add_file(a, m, &m->remainder);
    for (size_t i = 0; i < m->earlier.count; i++)
        add_file(a, m, &m->earlier.items[i]);
    add_file(a, m, &m->running.file);

    for (size_t i = 0; i < m->running.segments.count; i++) {
        const struct segment_totals *const s = &m->running.segments.items[i];
        char *const name =
            memory_printf("%s.%s", ims_name_text(s->database).text, ims_name_text(s->segment).text);

        if (s->changes[ENDING_COMMITTED] + s->changes[ENDING_ABORTED] + s->changes[ENDING_SKIPPED] >
            0)
            add_endings(segment_row(a, span_of_text(i > 0 ? name : "")), s->changes);
        free(name);
    }
}

static void add_ledger(struct audit *a, const char *engine, const struct checkpoint *c)
{
    add_tally(a->all, engine, &(struct tally){0});
    for (size_t i = 0; i < c->sections.count; i++) {
        struct span segment;
        struct tally tally;

        if (!ledger_read_tally(&c->sections.items[i], &segment, &tally))
            continue;
        add_tally(a->all, engine, &tally);
        if (segment.size > 0)
            add_tally(segment_row(a, segment), engine, &tally);
    }
}

json_t *audit_figures(const struct site *site, const struct totals *totals,
                      const struct checkpoint *checkpoints)
{
    struct audit a = {site, NEW_ARRAY(struct file_tallies, site->engine_count), json_object(),
                      json_array(), json_object()};
    json_t *const segments = json_array();
    const char *name;
    json_t *row;

    add_endings(a.all, (uint64_t[ENDING_COUNT]){0});
    add_endings(inner(a.all, "units"), (uint64_t[ENDING_COUNT]){0});
    inner(a.all, "engines");
    for (size_t e = 0; e < site->engine_count; e++)
        file_tallies_load(&a.by_file[e], checkpoint_section(&checkpoints[e], SECTION_FILES));
    for (size_t i = 0; i < totals->members.count; i++)
        add_member(&a, &totals->members.items[i]);
    for (size_t e = 0; e < site->engine_count; e++) {
        add_ledger(&a, site->engines[e].entry->name, &checkpoints[e]);
        free(a.by_file[e].files.items);
    }
    json_object_foreach (a.segments, name, row)
        json_array_append(segments, row);
    json_object_update_new(a.all, json_pack("{so so}", "segments", segments, "files", a.files));
    json_decref(a.segments);
    free(a.by_file);
    return a.all;
}
