#include "pipeline/ims/element.h"

/* A move of a constant size is a few instructions. One of a run's own size would be mispredicted.
 */
#define STRIDE_BYTES RECORD_SLACK_BYTES

static_assert(RUN_COUNT_MAX <= 2 * STRIDE_BYTES && 2 * STRIDE_BYTES <= EXPAND_SLACK_BYTES,
              "two strides make any run");

bool expand_runs(struct span runs, uint8_t *to, size_t *size)
{
    size_t in = runs.size > 0 && runs.data[0] == RUN_MARK;
    size_t out = 0;

    while (in < runs.size) {
        const uint8_t control = runs.data[in++];
        const size_t count = control & RUN_COUNT_MAX;

        if (UNLIKELY(count == 0 || out + count > ELEMENT_EXPANDED_MAX))
            return false;
        if (control & RUN_REPEAT) {
            const uint8_t byte = runs.data[in++];

            memset(to + out, byte, STRIDE_BYTES);
            if (UNLIKELY(count > STRIDE_BYTES))
                memset(to + out + STRIDE_BYTES, byte, STRIDE_BYTES);
        } else {
            memcpy(to + out, runs.data + in, STRIDE_BYTES);
            if (UNLIKELY(count > STRIDE_BYTES) && count <= runs.size - in)
                memcpy(to + out + STRIDE_BYTES, runs.data + in + STRIDE_BYTES, STRIDE_BYTES);
            in += count;
        }
        out += count;
    }
    *size = out;
    return in == runs.size; /* Else the last run is cut. */
}

static bool is_name_character(uint8_t c)
{
    return (c >= 0xC1 && c <= 0xC9) || (c >= 0xD1 && c <= 0xD9) || (c >= 0xE2 && c <= 0xE9) ||
           (c >= 0xF0 && c <= 0xF9) || c == 0x7C || c == 0x7B || c == 0x5B;
}

bool ims_name_is_valid(const uint8_t *name)
{
    size_t i = 0;

    while (i < IMS_NAME_BYTES && is_name_character(name[i]))
        i++;
    if (i == 0)
        return false;
    while (i < IMS_NAME_BYTES && name[i] == EBCDIC_BLANK)
        i++;
    return i == IMS_NAME_BYTES;
}
