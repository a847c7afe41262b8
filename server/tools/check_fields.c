#include "server/tools/check_fields.h"

#include "base/file.h"
#include "pipeline/format/kernel/kernel.h"
#include "server/tools/check_shift.h"

#include <ctype.h>
#include <stdlib.h>

#define EXAMPLES_MAX 3
#define EXAMPLE_BYTES_MAX 64
#define HEAD_BYTES (256 * KIB)

/* Of a field with invalid values. */
struct fault_count {
    uint64_t invalid;
    uint64_t lost; /* To a bad DEPENDING ON count. */
    uint64_t by_flaw[NUMBER_FLAW_OTHER + 1];
    struct span examples[EXAMPLES_MAX];
    size_t example_count;
};

struct assay {
    const struct description *description;
    struct arena arena;
    const struct json_plan *json;
    struct buffer image;
    struct walk walk;
    bool conceals;          /* Then no bytes are shown: a shifted field could hold any other's. */
    uint64_t *value_counts; /* By field index. Those of runs are added for the report. */
    struct fault_count **faults; /* Likewise; NULL for a field with none. */
    int64_t *run_edges; /* By slot: the runs that started there, less those that ended before it. */
    struct sample sample;
};

static bool compile(struct assay *a, struct error *err)
{
    static const struct output_options plain = {.strip_trailing_blanks = true};
    const struct plan_request request = {a->description->layout, NULL, a->description->codepage,
                                         &plain};
    const struct kernel *const kernel = kernel_choose(err);
    const struct plan *const plan = kernel != NULL ? plan_compile(&a->arena, &request, err) : NULL;

    if (plan == NULL)
        return false;
    a->json = json_plan_compile(&a->arena, plan, &kernel->json);
    a->run_edges = ARENA_ARRAY(&a->arena, int64_t, plan->slot_count + 1);
    return true;
}

struct assay *assay_create(const struct description *d, struct error *err)
{
    struct assay *const a = NEW(struct assay);

    a->description = d;
    a->value_counts = ARENA_ARRAY(&a->arena, uint64_t, d->layout->field_count);
    a->faults = ARENA_ARRAY(&a->arena, struct fault_count *, d->layout->field_count);
    for (size_t i = 0; i < d->layout->field_count; i++)
        a->conceals |= d->rules[i].conceal != CONCEAL_NONE;
    if (compile(a, err))
        return a;
    assay_free(a);
    return NULL;
}

void assay_free(struct assay *a)
{
    if (a == NULL)
        return;
    sample_free(&a->sample);
    walk_free(&a->walk);
    buffer_free(&a->image);
    arena_free(&a->arena);
    free(a);
}

static void keep_example(struct assay *a, struct fault_count *faults, struct span bytes)
{
    bytes.size = MIN(bytes.size, EXAMPLE_BYTES_MAX);
    if (a->conceals || bytes.size == 0 || faults->example_count == EXAMPLES_MAX)
        return;
    for (size_t i = 0; i < faults->example_count; i++)
        if (span_equal(faults->examples[i], bytes))
            return;
    faults->examples[faults->example_count++] = span_of(arena_copy(&a->arena, bytes), bytes.size);
}

static void count_fault(struct assay *a, const struct fault *fault)
{
    const struct field *const field = fault->at.node->field;
    const struct span bytes = walk_bytes(&a->walk, fault->at);
    struct fault_count **const faults = &a->faults[field->index];

    if (*faults == NULL)
        *faults = ARENA_NEW(&a->arena, struct fault_count);
    (*faults)->invalid++;
    if (fault->is_lost) {
        (*faults)->lost++;
    } else {
        (*faults)->by_flaw[number_flaw(field, bytes)]++;
        keep_example(a, *faults, bytes);
    }
}

static void count_run(struct assay *a, uint32_t first_slot, uint32_t count)
{
    a->run_edges[first_slot]++;
    a->run_edges[first_slot + count]--;
}

static void count_moves(struct assay *a)
{
    for (size_t i = 0; i < a->walk.moves.count; i++) {
        const struct move *const m = &a->walk.moves.items[i];

        if (m->kind == MOVE_RUN)
            count_run(a, m->first_slot, m->count);
        else if (m->kind == MOVE_VALUE)
            a->value_counts[m->at.node->field->index]++;
    }
}

static void settle_runs(struct assay *a)
{
    const struct plan *const plan = a->json->plan;
    int64_t runs = 0;

    for (size_t i = 0; i < plan->slot_count; i++) {
        runs += a->run_edges[i];
        a->run_edges[i] = 0;
        a->value_counts[plan->slots[i].node->field->index] += (uint64_t)runs;
    }
}

/* The JSON is thrown away. Its kernel is the quickest judge of the fields, and it is convert's. */
void assay_add(struct assay *a, struct span record)
{
    const struct plan *const plan = a->json->plan;

    json_put_image(buffer_reserve(&a->image, a->json->room_bytes), a->json, &a->walk, record);
    if (record.size >= plan->whole_bytes)
        count_run(a, 0, plan->slot_count);
    else
        count_moves(a);
    for (size_t i = 0; i < a->walk.faults.count; i++)
        count_fault(a, &a->walk.faults.items[i]);
    sample_offer(&a->sample, record);
}

uint64_t assay_record_count(const struct assay *a)
{
    return a->sample.seen;
}

/* Of the bytes other than zero. EBCDIC keeps its letters and digits above X'7F', and its blank is
 * ASCII's '@'. */
struct census {
    uint64_t total;
    uint64_t ascii;
};

static void census_add(struct census *c, struct span bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        c->total += bytes.data[i] != 0;
        c->ascii += bytes.data[i] == ' ' || isalnum(bytes.data[i]);
    }
}

static bool report_ascii(const struct census *c, const struct description *d, struct where at,
                         struct findings *findings)
{
    if (c->ascii * 3 <= c->total * 2)
        return false;
    findings_add(findings, SEVERITY_WARNING, "text_transfer", d, at,
                 "the data of %s is ASCII, not EBCDIC: it looks as if it was transferred as text",
                 description_title(d))
        ->hint = "Transfer it again in binary mode. Translation ruins packed and binary fields.";
    return true;
}

static bool check_for_ascii(const struct assay *a, struct findings *findings)
{
    const struct layout *const layout = a->description->layout;
    struct census census = {0};

    for (size_t i = 0; i < layout->field_count; i++) {
        const struct field *const f = layout->fields[i];

        if ((f->type != FIELD_TEXT && f->type != FIELD_ZONED) || f->redefines != NULL)
            continue;
        for (size_t r = 0; r < a->sample.count; r++) {
            const struct span record = buffer_span(&a->sample.records[r]);

            if (f->offset + f->size_bytes <= record.size)
                census_add(&census, span_slice(record, f->offset, f->size_bytes));
        }
    }
    return report_ascii(&census, a->description, NOWHERE, findings);
}

/* What the records have beyond the layout, if they are all of one length. */
static int32_t spare_bytes(const struct assay *a)
{
    const struct segment *const segment = a->description->segment;
    const size_t size = a->sample.records[0].size;

    if (segment != NULL && segment->is_variable)
        return (int32_t)segment->max_bytes - (int32_t)a->description->layout->size_bytes;
    for (size_t i = 1; i < a->sample.count; i++)
        if (a->sample.records[i].size != size)
            return 0;
    return (int32_t)size - (int32_t)a->description->layout->size_bytes;
}

/* Mostly invalid, and not just because it is seldom filled. */
static bool is_broken(const struct fault_count *faults, uint64_t value_count)
{
    return faults != NULL && faults->invalid * 2 > value_count &&
           faults->by_flaw[NUMBER_FLAW_OTHER] * 10 > value_count;
}

static void check_for_misfit(const struct assay *a, struct findings *findings)
{
    const struct description *const d = a->description;
    size_t numbers = 0;
    size_t broken = 0;

    for (size_t i = 0; i < d->layout->field_count; i++) {
        const enum field_type type = d->layout->fields[i]->type;

        if ((type != FIELD_ZONED && type != FIELD_PACKED) || a->value_counts[i] == 0)
            continue;
        numbers++;
        broken += is_broken(a->faults[i], a->value_counts[i]);
    }
    if (broken * 2 > numbers)
        findings_add(findings, SEVERITY_WARNING, "misfit", d, d->layout->root->where,
                     "the data does not fit %s: %zu of its %s are mostly invalid",
                     description_title(d), broken, text_count(numbers, "decimal field").text)
            ->hint = "Check that the description is this data's, and of the same release.";
}

static const char *explain(const struct fault_count *faults)
{
    static const char *const hints[NUMBER_FLAW_OTHER] = {
        [NUMBER_FLAW_BLANKS] = "All are blanks: the field was probably never filled.",
        [NUMBER_FLAW_LOW_VALUES] = "All are low-values: the field was probably never filled.",
        [NUMBER_FLAW_HIGH_VALUES] = "All are high-values, which programs use as a marker.",
        [NUMBER_FLAW_SIGN] = "All would be valid with a sign: the picture may lack its S.",
    };

    for (enum number_flaw flaw = NUMBER_FLAW_BLANKS; flaw < NUMBER_FLAW_OTHER; flaw++)
        if (faults->by_flaw[flaw] == faults->invalid)
            return hints[flaw];
    return faults->lost > 0 ? "A DEPENDING ON count at or before it is invalid or out of range."
                            : NULL;
}

static void report_field(const struct assay *a, const struct field *field,
                         struct findings *findings)
{
    const struct fault_count *const faults = a->faults[field->index];
    struct span *const examples = ARENA_ARRAY(&findings->arena, struct span, EXAMPLES_MAX);
    struct finding *const f =
        findings_add(findings, SEVERITY_WARNING, "invalid_values", a->description, field->where,
                     "%s of %s, %s at offset %u, is invalid in %s of %s", field->name,
                     description_title(a->description), field_type_name(field).text, field->offset,
                     text_count(faults->invalid, "").text,
                     text_count(a->value_counts[field->index], "value").text);

    for (size_t i = 0; i < faults->example_count; i++)
        examples[i] =
            span_of(arena_copy(&findings->arena, faults->examples[i]), faults->examples[i].size);
    f->field = field;
    f->count = faults->invalid;
    f->samples = examples;
    f->sample_count = faults->example_count;
    f->hint = explain(faults);
}

void assay_report(struct assay *a, struct findings *findings)
{
    const struct description *const d = a->description;
    /* A DBD's fields each say where they start, so one cannot push the others. */
    const bool can_shift = d->segment == NULL || d->layout != d->segment->layout;

    if (a->sample.count == 0)
        return;
    settle_runs(a);
    if (!check_for_ascii(a, findings) &&
        !(can_shift && shift_check(d, &a->sample, spare_bytes(a), true, findings)))
        check_for_misfit(a, findings);
    for (size_t i = 0; i < d->layout->field_count; i++)
        if (a->faults[i] != NULL)
            report_field(a, d->layout->fields[i], findings);
}

static bool try_record_length(const struct description *d, const char *path, struct span head,
                              int32_t spare, struct findings *findings)
{
    const size_t length = (size_t)((int64_t)d->layout->size_bytes + spare);
    struct sample *const sample = NEW(struct sample);

    for (size_t at = 0; head.size - at >= length; at += length)
        sample_offer(sample, span_slice(head, at, length));

    const bool explained = sample->count > 0 && shift_check(d, sample, spare, false, findings);
    if (explained)
        findings_add(findings, SEVERITY_NOTE, "record_length", d, where_file(path),
                     "that is if its records have %s, which divides its size",
                     text_count(length, "byte").text);
    sample_free(sample);
    free(sample);
    return explained;
}

static void explain_head(const struct description *d, const char *path, struct span head,
                         uint64_t file_bytes, struct findings *findings)
{
    struct census census = {0};

    census_add(&census, head);
    if (report_ascii(&census, d, where_file(path), findings) ||
        file_bytes % d->layout->size_bytes == 0)
        return;
    for (unsigned i = 0; i < SHIFT_TRIALS; i++) {
        const int64_t length = (int64_t)d->layout->size_bytes + shift_of_trial(i);

        if (length > 0 && file_bytes % (uint64_t)length == 0 &&
            try_record_length(d, path, head, shift_of_trial(i), findings))
            return;
    }
}

void assay_explain_file(const struct description *d, const char *path, struct findings *findings)
{
    uint8_t *const head = NEW_ARRAY(uint8_t, HEAD_BYTES);
    struct file file = {0};
    struct error ignored; /* The reason why it could not be read is already on its way. */
    uint64_t file_bytes;
    size_t got;

    if (path_kind(path) == PATH_FILE && file_open(&file, path, FILE_READ, &ignored) &&
        file_size(&file, &file_bytes, &ignored) &&
        file_read(&file, 0, head, HEAD_BYTES, &got, &ignored))
        explain_head(d, path, span_of(head, got), file_bytes, findings);
    file_close(&file);
    free(head);
}
