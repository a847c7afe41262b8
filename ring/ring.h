/* ring.h - a bounded queue of batches from one thread to another, on Concurrency Kit.
 *
 * Threads:   one pushes and one pops. Neither call waits: a push rings the consumer's bell, and
 *            the producer must know by other means when there is room.
 * Ownership: pushing a batch gives it away.
 */
#pragma once

#include "ring/bell.h"

struct ring;

/* Holds at least `capacity` batches. */
struct ring *ring_create(size_t capacity, struct bell *consumer);
void ring_destroy(struct ring *r); /* Accepts NULL. */

MUST_USE bool ring_push(struct ring *r, void *batch); /* False if it is full. */
void *ring_pop(struct ring *r);                       /* NULL if it is empty. */
