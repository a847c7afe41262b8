/* Problems, samples, and the values that a report leaves out. */
#include "server/tools/inspect.h"

#include "base/clock.h"
#include "base/codepage.h"
#include "server/cli/print.h"

#include <inttypes.h>

#define PROBLEMS_OF_A_CAUSE 10
#define SAMPLES_OF_A_SHAPE 2
#define SAMPLES_MAX 200
#define PRINT_BYTES (64 * KIB)

static uint64_t *tally(struct inspection *in, struct span key)
{
    void **const slot = map_slot(&in->tallies, key);

    if (*slot == NULL)
        *slot = ARENA_NEW(&in->arena, uint64_t);
    return *slot;
}

json_t *inspect_private(const struct inspection *in, json_t *value)
{
    if (!in->is_report)
        return value;
    json_decref(value);
    return NULL;
}

json_t *inspect_file_name(const struct inspection *in, const struct input_file *f)
{
    return in->is_report ? json_sprintf("file-%zu", f->number) : print_json_string(f->path);
}

json_t *inspect_time(const struct inspection *in, uint64_t stck)
{
    return inspect_private(
        in,
        stck == 0 ? json_null() : json_string(clock_to_iso8601(stck_to_unix_micros(stck, 0)).text));
}

json_t *inspect_lsn(const struct inspection *in, uint64_t lsn)
{
    return inspect_private(in, lsn <= INT64_MAX ? json_count(lsn) : json_sprintf("%" PRIu64, lsn));
}

json_t *inspect_name(struct inspection *in, const char *kind, const uint8_t *name)
{
    struct {
        char kind;
        struct ims_name name;
    } key = {kind[0]};

    memcpy(&key.name, name, sizeof key.name);
    if (!in->is_report)
        return json_string(ims_name_text(key.name).text);

    uint64_t *const number = tally(in, span_of(&key, sizeof key));
    if (*number == 0)
        *number = ++*tally(in, span_of(&key.kind, 1));
    return json_sprintf("%s-%" PRIu64, kind, *number);
}

void inspect_problem(struct inspection *in, enum problem_kind kind, const char *cause)
{
    static const char *const names[] = {"damage", "hole", "note"};

    in->problem_counts[kind]++;
    if (++*tally(in, span_of_text(cause)) > PROBLEMS_OF_A_CAUSE)
        return;
    json_array_append_new(
        in->problems,
        json_pack("{so so so* ss ss}", "file", inspect_file_name(in, in->file), "offset",
                  json_count(in->offset), "lsn",
                  in->lsn != NULL ? inspect_lsn(in, *in->lsn) : inspect_private(in, json_null()),
                  "kind", names[kind], "cause", cause));
}

static bool is_within(struct range range, uint64_t value)
{
    return value >= range.first && value <= range.last;
}

bool inspect_selects(const struct inspection *in, struct span record)
{
    const struct selection *const s = &in->selection;

    return s->is_active && is_within(s->numbers, in->file->record_count) &&
           is_within(s->lsns, in->lsn != NULL ? *in->lsn : 0) &&
           is_within(s->types, load_be16(record.data + LOG_CODE_AT)) &&
           (!s->has_token || memmem(record.data, record.size, s->token, sizeof s->token) != NULL) &&
           json_array_size(in->samples) < SAMPLES_MAX;
}

bool inspect_wants_sample(struct inspection *in, uint64_t shape)
{
    return in->is_report && !in->selection.is_active &&
           json_array_size(in->samples) < SAMPLES_MAX &&
           ++*tally(in, span_of(&shape, sizeof shape)) <= SAMPLES_OF_A_SHAPE;
}

void inspect_show(struct inspection *in, json_t *record)
{
    if (in->is_report) {
        json_array_append_new(in->samples, record);
        return;
    }
    if (in->is_json)
        print_add_json_line(&in->text, record, JSON_COMPACT);
    else
        inspect_render_record(record, &in->text);
    json_decref(record);
    if (in->text.size >= PRINT_BYTES && !print_text(&in->text, &in->failure))
        ASSERT(inspect_has_failed(in));
}
