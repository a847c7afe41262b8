/* simulate_image.h - the bytes of simulated rows.
 *
 * An image is a pure function of the seed, the segment type, the row's serial number and how often
 * it was updated. So no image is ever stored, and undoing an update is counting down.
 *
 * Ownership: a maker is the caller's, and its descriptions must outlive it.
 */
#pragma once

#include "conf/engine.h"

struct image_maker;

struct image_conf {
    uint64_t seed;
    uint64_t accent_percent;
    uint64_t invalid_percent;
};

struct image_maker *image_maker_create(const struct engine_conf *engine,
                                       const struct image_conf *conf);
void image_maker_destroy(struct image_maker *m); /* Accepts NULL. */

/* `to` has room for the segment's maximum. Returns what was written. */
struct span image_make(const struct image_maker *m, const struct description *type, uint64_t serial,
                       uint32_t updates, uint8_t *to);
/* Just the sequence field. Two serials give the same one only when they are congruent modulo the
 * capacity. */
void image_make_key(const struct image_maker *m, const struct description *type, uint64_t serial,
                    uint8_t *to);
uint64_t image_key_capacity(const struct image_maker *m, const struct description *type);
