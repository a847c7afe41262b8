/* ring.h - a bounded queue of batches from one thread to another, on Concurrency Kit.
 *
 * Threads:   one pushes and one pops. Neither call waits: each rings the other side's bell, and a
 *            thread with nothing to do sleeps on its own.
 * Ownership: pushing a batch gives it away.
 */
#pragma once

#include "ring/bell.h"

struct ring;

/* Holds at least `capacity` batches. `producer` may be NULL if the ring can never be full. */
struct ring *ring_create(size_t capacity, struct bell *producer, struct bell *consumer);
void ring_destroy(struct ring *r); /* Accepts NULL. */

MUST_USE bool ring_push(struct ring *r, void *batch); /* False if it is full. */
void *ring_pop(struct ring *r);                       /* NULL if it is empty. */
