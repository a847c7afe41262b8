#include "pipeline/format/message/tag.h"

#define SECONDS_PER_MINUTE 60

bool tag_is_constant(enum tag tag, const struct output_options *options,
                     const struct description *d, enum operation operation, bool is_row,
                     const char **text)
{
    *text = NULL;
    switch (tag) {
    case TAG_DATABASE:
        *text = d->dbd != NULL ? d->dbd->name : NULL;
        return true;
    case TAG_OBJECT_NAME:
        *text = d->segment != NULL ? d->segment->name : d->layout->name;
        return true;
    case TAG_ALIAS:
        *text = d->alias;
        return true;
    case TAG_CHANGE_OP:
        /* The only delete among rows is a CHANGE_TRUNCATE. */
        *text = is_row && operation == OPERATION_DELETE ? "T" : options->operation_names[operation];
        return true;
    case TAG_TIMESTAMP:
    case TAG_STCK:
    case TAG_UOW:
        return is_row;
    case TAG_SEQ:
    case TAG_POSITION:
    case TAG_USER_DATA:
        break;
    }
    return false;
}

/* The calls of interleaved units go back and forth between seconds, and a quiet system has few in
 * each: so within an hour only the minutes and seconds are written again. */
void calendar_turn(struct calendar *c, int64_t unix_micros)
{
    const int64_t seconds_per_hour = SECONDS_PER_MINUTE * SECONDS_PER_MINUTE;
    const int64_t second = unix_micros / MICROS_PER_SECOND;
    const size_t in_hour = (size_t)(second % seconds_per_hour);
    uint8_t *const text = (uint8_t *)c->text.text;

    ASSERT(unix_micros >= 0); /* The store clock starts in 1971. */
    if (second / seconds_per_hour != c->start_micros / MICROS_PER_SECOND / seconds_per_hour)
        c->text = clock_to_iso8601(unix_micros);
    put_digit_pair(text + strlen("2023-10-27T04:"), in_hour / SECONDS_PER_MINUTE);
    put_digit_pair(text + strlen("2023-10-27T04:12:"), in_hour % SECONDS_PER_MINUTE);
    c->start_micros = second * MICROS_PER_SECOND;
    c->span_micros = MICROS_PER_SECOND;
}
