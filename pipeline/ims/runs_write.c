#include "pipeline/ims/runs_write.h"

#include "pipeline/ims/log_format.h"

#define REPEAT_MIN 4 /* A shorter one saves nothing in the middle of literal bytes. */

static uint8_t *put_literals(uint8_t *out, struct span bytes)
{
    while (bytes.size > 0) {
        const size_t count = MIN(bytes.size, (size_t)RUN_COUNT_MAX);

        *out++ = (uint8_t)count;
        out = mempcpy(out, bytes.data, count);
        bytes = span_from(bytes, count);
    }
    return out;
}

static bool starts_repeat(const uint8_t *bytes)
{
    return load_be32(bytes) == bytes[0] * UINT32_C(0x01010101);
}

void runs_compress(struct span data, struct buffer *to)
{
    uint8_t *const start = buffer_reserve(to, data.size + data.size / RUN_COUNT_MAX + 1);
    uint8_t *out = start;
    size_t done = 0;

    for (size_t at = 0; at + REPEAT_MIN <= data.size;) {
        if (!starts_repeat(data.data + at)) {
            at++;
            continue;
        }
        const size_t limit = MIN(data.size - at, (size_t)RUN_COUNT_MAX);
        size_t count = REPEAT_MIN;

        while (count < limit && data.data[at + count] == data.data[at])
            count++;
        out = put_literals(out, span_slice(data, done, at - done));
        *out++ = (uint8_t)(RUN_REPEAT | count);
        *out++ = data.data[at];
        done = at += count;
    }
    to->size += (size_t)(put_literals(out, span_from(data, done)) - start);
}
