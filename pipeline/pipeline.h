/* pipeline.h - a capture, its logstream and its engines, wired together. `weir convert` and the
 * server both run one.
 *
 * Threads:   these functions belong to one thread, which calls pipeline_advance() whenever the
 *            `events` bell of the capture and the engines has rung.
 * Ownership: the configuration, and all that it points to, must outlive the pipeline.
 */
#pragma once

#include "pipeline/capture/probe.h"
#include "pipeline/subscriber.h"

#define ENGINES_MAX 256

struct pipeline;

struct pipeline_conf {
    struct capture_conf capture; /* Its start comes from the engines' checkpoints. */
    struct stream_conf stream;
    const struct subscriber_conf *engines;
    size_t engine_count;
    const struct retention_conf *retention; /* Or NULL. */
};

struct pipeline_status {
    struct capture_status capture;
    struct stream_status stream;
    struct retainer_status retainer; /* Without retention, as of one that has ended. */
    bool idle;                       /* All that can be delivered is. */
    bool ended;                      /* No engine is left, and none will be fed again. */
};

/* Starts the capture and every engine. NULL on error. */
struct pipeline *pipeline_start(const struct pipeline_conf *conf, struct error *err);
void pipeline_destroy(struct pipeline *p); /* Stops it if need be, and waits. Accepts NULL. */

/* Looks for a hole as the shared capture would meet it, and then as each engine that is behind. */
MUST_USE bool pipeline_probe(const struct pipeline_conf *conf, size_t source,
                             const struct skip *wanted, struct finding *found, struct error *err);

/* Returns the time, by clock_steady_micros(), by which to call again though nothing rings. */
int64_t pipeline_advance(struct pipeline *p);
/* `engines` has room for each engine's status. */
void pipeline_status(struct pipeline *p, struct pipeline_status *status,
                     struct subscriber_status *engines);

struct subscriber *pipeline_subscriber(struct pipeline *p, size_t engine);
/* Changes the receivers of every running engine, and of the logstream. */
void pipeline_change_receivers(struct pipeline *p, enum change_reason reason);
void pipeline_pause(struct pipeline *p, bool paused);
void pipeline_stop_source(struct pipeline *p, size_t source, bool stopped);
/* Stops reading, lets the engines deliver what the logstream holds for a few seconds at most, and
 * then stops them. What is left is read again at the next start. A switch does not wait at all. */
void pipeline_stop(struct pipeline *p, enum change_reason reason);
