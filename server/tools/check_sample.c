#include "server/tools/check_sample.h"

#define SAMPLE_BYTES MIB
#define SAMPLE_RECORDS_MIN 4

static void halve(struct sample *s)
{
    for (size_t i = 1; 2 * i < s->count; i++) {
        const struct buffer spare = s->records[i];

        s->records[i] = s->records[2 * i];
        s->records[2 * i] = spare;
    }
    s->count = (s->count + 1) / 2;
    s->halvings++;
}

void sample_offer(struct sample *s, struct span record)
{
    if ((s->seen++ & ((UINT64_C(1) << s->halvings) - 1)) != 0)
        return;
    if (s->count == SAMPLE_RECORDS_MAX ||
        (s->count >= SAMPLE_RECORDS_MIN && s->count * record.size > SAMPLE_BYTES))
        halve(s);
    s->records[s->count].size = 0;
    buffer_add(&s->records[s->count++], record);
}

void sample_free(struct sample *s)
{
    for (size_t i = 0; i < SAMPLE_RECORDS_MAX; i++)
        buffer_free(&s->records[i]);
}
