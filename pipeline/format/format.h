/* format.h - a change, written as a message for one target.
 *
 * Threads: a format is compiled once and shared. A formatter belongs to one thread, and holds
 *          all the scratch space, so that nothing is allocated per change.
 */
#pragma once

#include "conf/engine.h"
#include "pipeline/change/output.h"

struct format;
struct formatter;

/* One change, known to fit its description. */
struct record {
    const struct description *description;
    const struct unit *unit;
    const struct change *change;
    uint32_t index;        /* In the unit. */
    struct span before;    /* Cut to its true size. */
    struct span user_data; /* UTF-8, for TAG_USER_DATA. */
};

enum format_result {
    FORMAT_WRITTEN,
    FORMAT_REJECTED, /* By INVALID_EXCEPTION; nothing was added. */
    FORMAT_STOPPED,  /* By INVALID_STOP; nothing was added, and the error is set. */
};

struct format *format_compile(const struct engine_conf *conf, const struct datastore *target,
                              struct error *err);
void format_free(struct format *f); /* Accepts NULL. */

/* The vector kernel that writes JSON: "avx512", "avx2" or "portable". WEIR_KERNEL forces one. */
const char *format_kernel_name(void);

struct formatter *formatter_create(const struct format *f);
void formatter_free(struct formatter *f); /* Accepts NULL. */
/* Adds the record's messages to `out`, and the number of its invalid fields to `*invalid_count`.
 * For a target that holds rejects, INVALID_EXCEPTION acts as INVALID_SET_NULL. */
enum format_result formatter_write(struct formatter *f, const struct record *r, struct output *out,
                                   uint64_t *invalid_count, struct error *err);
