/* panel.h - a cab's figures, laid out for a person. */
#pragma once

#include "server/agent/pace.h"

/* `figures` are as figures.h gives them. */
void panel_draw(struct buffer *to, const char *cab, const json_t *figures);
/* Rates and the limit, in place of the details. It lists the sources and engines of `listed`. */
void panel_glance(struct buffer *to, const char *cab, const json_t *listed,
                  struct pace_interval all);
