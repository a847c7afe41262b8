/* pace.h - what happened between two samples of a cab's figures, and which stage was the limit.
 *
 * Each stage times its own waits. The limit is the stage that hardly waited for any other.
 */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

struct pace_interval {
    const json_t *before; /* As figures.h gives them; NULL for the first sample. */
    const json_t *now;
    double seconds;
};

/* The same interval, of one member of the figures, or of one source or engine. */
struct pace_interval pace_of_member(struct pace_interval whole, const char *name);
struct pace_interval pace_of_item(struct pace_interval figures, const char *list,
                                  const json_t *item);

/* Growth a second; 0 without an earlier sample, and for a count that has started again. */
double pace_rate(struct pace_interval of, const char *name);
/* Of a figure in seconds: the part of the interval, from 0 to 100. */
double pace_percent(struct pace_interval of, const char *name);

/* Says which stage is the limit, in a few words. */
void pace_name_limit(struct buffer *to, struct pace_interval figures);
