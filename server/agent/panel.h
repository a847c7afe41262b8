/* panel.h - a cab's figures, laid out for a person. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

struct panel_sample {
    json_t *figures; /* As figures.h gives them. */
    int64_t steady_micros;
};

/* Shows rates too, if `before` has figures. */
void panel_draw(struct buffer *to, const char *cab, const struct panel_sample *now,
                const struct panel_sample *before);
