#include "pipeline/ims/element.h"

/* Most runs are short, and a move of a constant size is one or two instructions. */
#define STRIDE_BYTES 32

static_assert(ROUND_UP(RUN_COUNT_MAX, STRIDE_BYTES) <= EXPAND_SLACK_BYTES,
              "room for whole strides");

bool expand_runs(struct span runs, uint8_t *to, size_t *size)
{
    size_t in = runs.size > 0 && runs.data[0] == RUN_MARK;
    size_t out = 0;

    while (in < runs.size) {
        const uint8_t control = runs.data[in++];
        const size_t count = control & RUN_COUNT_MAX;
        const size_t taken = control & RUN_REPEAT ? 1 : count;
        const size_t left = runs.size - in;

        if (UNLIKELY(count == 0 || taken > left || out + count > ELEMENT_EXPANDED_MAX))
            return false;
        if (control & RUN_REPEAT) {
            const uint8_t byte = runs.data[in];

            for (size_t i = 0; i < count; i += STRIDE_BYTES)
                memset(to + out + i, byte, STRIDE_BYTES);
        } else if (count <= STRIDE_BYTES && left >= STRIDE_BYTES) {
            memcpy(to + out, runs.data + in, STRIDE_BYTES);
        } else {
            memmove(to + out, runs.data + in, count); /* Not memcpy, which gcc inlines slowly. */
        }
        in += taken;
        out += count;
    }
    *size = out;
    return true;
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
