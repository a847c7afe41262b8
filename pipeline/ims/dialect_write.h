/* dialect_write.h - one reading of the parts of the log's layout that are unconfirmed.
 *
 * Test logs come in many dialects, so that no reader can pass by sharing the writer's guesses.
 */
#pragma once

#include "base/compiler.h"

struct log_dialect {
    uint16_t data_offset_at;
    uint16_t data_offset_base; /* The place in the record that it counts from. */
    uint16_t call_header_bytes;
    uint16_t physical_function_at;
    uint16_t capd_bytes;
    uint16_t capd_data_bytes;
    uint16_t commit_token_at;
    uint16_t abort_token_at;
    uint16_t fast_path_token_at;
    uint16_t phase_token_at;
    bool marks_runs;
};

/* Dialect 0 is the assumed layout; every other number departs from it in some way. */
struct log_dialect log_dialect(uint64_t number);
