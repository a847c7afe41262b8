#include "pipeline/ims/dialect_write.h"

#include "pipeline/ims/log_format.h"

/* Takes the next digit of a number whose every place has its own radix. */
static unsigned take(uint64_t *number, unsigned radix)
{
    const unsigned digit = (unsigned)(*number % radix);

    *number /= radix;
    return digit;
}

struct log_dialect log_dialect(uint64_t number)
{
    static const uint16_t offset_places[] = {ASSUMED_DATA_OFFSET_AT, 38, 42};
    static const uint16_t offset_bases[] = {0, RDW_BYTES, CAPTURE_PREFIX_BYTES};
    struct log_dialect d;

    d.data_offset_at = offset_places[take(&number, COUNT_OF(offset_places))];
    d.data_offset_base = offset_bases[take(&number, COUNT_OF(offset_bases))];
    d.call_header_bytes = (uint16_t)(ASSUMED_CALL_HEADER_BYTES + 4 * take(&number, 4));
    d.physical_function_at = (uint16_t)(ASSUMED_PHYSICAL_FUNCTION_AT + 4 * take(&number, 3));
    d.capd_bytes = (uint16_t)(ASSUMED_CAPD_BYTES + d.physical_function_at -
                              ASSUMED_PHYSICAL_FUNCTION_AT + 8 * (int)take(&number, 3));
    d.capd_data_bytes = (uint16_t)(ASSUMED_CAPD_DATA_BYTES + 8 * take(&number, 3));
    d.commit_token_at = (uint16_t)(ASSUMED_OUTCOME_TOKEN_AT + 2 * take(&number, 16));
    d.abort_token_at = (uint16_t)(ASSUMED_OUTCOME_TOKEN_AT + take(&number, 32));
    d.fast_path_token_at = (uint16_t)(ASSUMED_OUTCOME_TOKEN_AT + 4 * take(&number, 8));
    d.phase_token_at = (uint16_t)(ASSUMED_PHASE_TOKEN_AT + 4 * take(&number, 4));
    d.marks_runs = take(&number, 2) == 0;
    return d;
}
