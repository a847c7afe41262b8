/* check_sample.h - a few records, spread evenly over all that were seen, in bounded memory. */
#pragma once

#include "base/buffer.h"

#define SAMPLE_RECORDS_MAX 256

/* Zero is an empty sample. */
struct sample {
    struct buffer records[SAMPLE_RECORDS_MAX];
    size_t count;
    uint64_t seen;
    unsigned halvings; /* It keeps one record in two to this power. */
};

void sample_offer(struct sample *s, struct span record);
void sample_free(struct sample *s);
