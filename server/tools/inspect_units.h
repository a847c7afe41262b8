/* inspect_units.h - counts the units of recovery and the changes in a log, and keeps none of them.
 *
 * It decides by capture's rules, but notes a problem and goes on where capture would stop.
 */
#pragma once

#include "pipeline/capture/unit_rules.h"
#include "pipeline/ims/call_shapes.h"
#include "server/tools/inspect.h"

#define CENSUS_RECENT_BITS 8

enum fate { FATE_COMMITTED, FATE_ABORTED, FATE_UNRESOLVED, FATE_OPEN };

struct segment_count {
    struct ims_name names[2]; /* The database and the segment. */
    uint64_t inserts;
    uint64_t updates;
    uint64_t deletes;
};

/* What was made of the last record. Valid until the next. */
struct reading {
    const char *fault;
    bool has_unit;
    uint8_t token[LOG_TOKEN_BYTES]; /* Of that unit, which may have just ended. */
    struct span joined;             /* The elements of a split call that this record ends. */
};

struct census {
    struct inspection *in;
    struct store store; /* Stays empty. */
    struct open_units open;
    struct token_finder finder;
    struct call_reader calls;
    struct call_shapes shapes;
    struct reading last;
    struct buffer scratch;
    size_t piece_bytes; /* Held by all open units. */

    uint64_t unit_counts[FATE_OPEN + 1];
    uint64_t change_counts[FATE_OPEN + 1];
    uint64_t rolled_back_changes;
    uint64_t partial_units;
    bool saw_checkpoint;
    bool saw_sync_commit;
    size_t outliving_count; /* Of the open units, those that have outlived a run. */
    struct ended_unit {
        uint8_t token[LOG_TOKEN_BYTES];
        bool is_undone;
    } ended[1 << CENSUS_RECENT_BITS];

    LIST(struct segment_count *) segments;
    struct map segments_by_name;
    struct segment_count *recent_segments[1 << CENSUS_RECENT_BITS];
};

void census_init(struct census *c, struct inspection *in);
void census_destroy(struct census *c);
void census_read(struct census *c, struct span record);
void census_cold_start(struct census *c);
/* Adds "units", "open_units", "changes" and "learned". Call it once, at the end. */
void census_summarise(struct census *c, json_t *log);

/* ---- inspect_types.c ---- */

/* The code, then the subcode; or 0 for that where the byte may be data. */
static inline uint16_t record_type(struct span record)
{
    static const uint8_t subcode_masks[UINT8_MAX + 1] = {
        [LOG_CPIC_PROGRAM] = 0xFF, [LOG_COMMIT] = 0xFF,     [LOG_ABORT] = 0xFF,
        [LOG_BACKOUT] = 0xFF,      [LOG_SYNC_PHASE] = 0xFF, [LOG_FAST_PATH] = 0xFF,
        [LOG_CAPTURE] = 0xFF,
    };
    const uint8_t code = record.data[LOG_CODE_AT];

    return (uint16_t)(code << 8 | (record.data[LOG_SUBCODE_AT] & subcode_masks[code]));
}

json_t *record_type_code(uint16_t type);
const char *record_type_name(uint16_t type);

/* ---- inspect_record.c ---- */

/* Annotates the record that was just read. */
json_t *describe_log_record(struct census *c, struct span record);
