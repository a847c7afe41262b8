/* inspect.h - what the parts of `weir inspect` share: the files, the problems met, the records
 * shown.
 *
 * Findings are built once, as JSON; the text for people is a rendering of that.
 *
 * Invariant: under `is_report` nothing that an input holds reaches the output, unless it is known
 *            to be structure. Every other value passes inspect_private() or inspect_fields.h.
 */
#pragma once

#include "base/map.h"
#include "pipeline/ims/framing.h"

#include <jansson.h>

#define LISTED_MAX 100 /* Of gaps or open units. All are counted. */

enum input_kind { INPUT_UNKNOWN, INPUT_UNLOAD, INPUT_LOG, INPUT_RECEIVER };

struct input_file {
    char *path;
    size_t number; /* From 1, in the order given. */
    enum input_kind kind;
    enum framing framing;
    struct records records; /* Open while it is read; a pipe, from when it is recognised. */
    struct log_id first;
    bool overlaps; /* Its first record was met in another file. */
    uint64_t record_count;
    uint64_t read_bytes;
    uint64_t skipped_bytes;
};

struct range {
    uint64_t first;
    uint64_t last;
};

/* Which records to show: those that meet every condition. */
struct selection {
    bool is_active;
    struct range numbers;
    struct range lsns;
    struct range types; /* The code, then the subcode. */
    bool has_token;
    uint8_t token[LOG_TOKEN_BYTES];
};

enum problem_kind {
    PROBLEM_DAMAGE, /* Bytes that could not be read. Only this kind makes the status 1. */
    PROBLEM_HOLE,   /* The bytes are sound, but changes are missing. */
    PROBLEM_NOTE,
};

struct inspection {
    bool is_json;
    bool is_report;
    bool is_batch;
    struct selection selection;
    LIST(struct input_file) files;

    struct input_file *file; /* The one being read, */
    uint64_t offset;         /* and where. */
    const uint64_t *lsn;     /* Of the record there, or NULL. */

    json_t *summary;
    json_t *problems;
    json_t *samples;
    struct map tallies; /* Of each cause of a problem, and of each shape of a sample. */
    struct arena arena;
    uint64_t problem_counts[PROBLEM_NOTE + 1];
    struct buffer text;
    struct error failure; /* Of reading or printing. It ends the inspection. */
};

static inline bool inspect_has_failed(const struct inspection *in)
{
    return in->failure.kind != ERROR_NONE;
}

static inline bool inspect_shows_records(const struct inspection *in)
{
    return in->selection.is_active || in->is_report;
}

/* ---- inspect_{log,unload,receiver}.c: each reads all the files of a kind into the summary ---- */

void inspect_logs(struct inspection *in, struct input_file *files, size_t count);
void inspect_unloads(struct inspection *in, struct input_file *files, size_t count);
void inspect_receivers(struct inspection *in, struct input_file *files, size_t count);

/* ---- inspect_read.c ---- */

/* Whether `record` is surely one. LOG_SUFFIX_BYTES before `start`, its own or its block's, are
 * readable. */
typedef bool record_test(const void *context, const uint8_t *start, struct span record);

MUST_USE bool inspect_open(struct inspection *in, struct input_file *f);
void inspect_close(struct inspection *in);
/* The next record, not yet passed. Damage is noted and skipped. False at the end. */
bool inspect_peek(struct inspection *in, record_test *test, const void *context,
                  struct span *record);
/* Moves on to the next record that passes the test, or to the end. */
void inspect_skip_damage(struct inspection *in, record_test *test, const void *context);
/* Reads until the window holds two records of any length, or the rest of the file. */
void inspect_read_ahead(struct inspection *in);

/* ---- inspect_findings.c ---- */

/* At the place being read. The cause holds nothing from the input. */
COLD void inspect_problem(struct inspection *in, enum problem_kind kind, const char *cause);
/* Takes the value, and in a report gives NULL instead, which "o*" and json_set() leave out. */
json_t *inspect_private(const struct inspection *in, json_t *value);
json_t *inspect_file_name(const struct inspection *in, const struct input_file *f);
json_t *inspect_time(const struct inspection *in, uint64_t stck);
json_t *inspect_lsn(const struct inspection *in, uint64_t lsn);
/* In a report, a database or segment is called by its kind and a number. */
json_t *inspect_name(struct inspection *in, const char *kind, const uint8_t *name);
bool inspect_selects(const struct inspection *in, struct span record);
/* Whether a report wants one more sample of this shape. */
bool inspect_wants_sample(struct inspection *in, uint64_t shape);
/* Takes an annotated record: a report keeps it, a dump prints it. */
void inspect_show(struct inspection *in, json_t *record);

static inline void json_set(json_t *object, const char *key, json_t *value)
{
    if (value != NULL)
        json_object_set_new(object, key, value);
}

static inline json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)count);
}

/* ---- inspect_text.c ---- */

void inspect_render_summary(json_t *summary, struct buffer *to);
void inspect_render_record(json_t *record, struct buffer *to);
