/* format.h - a change, written as a message for one target.
 *
 * Threads: a format is compiled once and shared. A formatter belongs to one thread, and holds
 *          all the scratch space, so that nothing is allocated per change.
 */
#pragma once

#include "pipeline/format/message/record.h"

struct format;
struct formatter;

struct format *format_compile(const struct engine_conf *conf, const struct datastore *target,
                              struct error *err);
void format_free(struct format *f); /* Accepts NULL. */

/* The vector kernel that writes JSON: "avx512", "avx2" or "portable". WEIR_KERNEL forces one. */
const char *format_kernel_name(void);

struct formatter *formatter_create(const struct format *f);
void formatter_free(struct formatter *f); /* Accepts NULL. */
/* Adds the messages of the record and its followers to `out`, and the number of their invalid
 * fields to `*invalid_count`. The record ends up as the last of them, or the one that failed.
 * For a target that holds rejects, INVALID_EXCEPTION acts as INVALID_SET_NULL. */
enum format_result formatter_write(struct formatter *f, struct record *r, struct output *out,
                                   uint64_t *invalid_count, struct error *err);
