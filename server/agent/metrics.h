/* metrics.h - a cab's figures, as Prometheus's text format and as a verdict on its health. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

#define METRICS_MEDIA_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* `figures` are those of figures_for_metrics(). */
void metrics_write(struct buffer *to, const json_t *figures);
/* Writes "ok", or a line for each thing that is amiss. The server's own figures are enough. */
bool metrics_judge_health(struct buffer *to, const json_t *figures);
