/* kernel.h - the ways to write a run of slots, one for each instruction set.
 *
 * Invariant: all give the same bytes, and note the same faults in the same order.
 */
#pragma once

#include "pipeline/format/avro_image.h"
#include "pipeline/format/encoding.h"
#include "pipeline/format/json_image.h"

/* A plan with more is left to the portable kernel, whose tables are the smallest. */
#define KERNEL_SLOTS_MAX 65535

struct kernel {
    const char *name;
    bool (*is_supported)(void);                                             /* NULL for always. */
    const void *(*compile)(struct arena *arena, const struct json_plan *p); /* Or NULL. */
    slot_writer *put_slots;
    value_writer *write_record; /* Its copy of json_write_record(). */
    /* Both or neither: a quicker way to a whole line of a file, in UTF-8. */
    const struct sheet *(*compile_sheet)(struct arena *arena, const struct line *line);
    message_writer *write_by_sheet;
    avro_run_writer *put_avro_run;
    bool has_avro_panels;
};

extern const struct kernel kernel_portable;
/* On x86-64 only. */
extern const struct kernel kernel_avx2;
extern const struct kernel kernel_avx512;

/* The one that WEIR_KERNEL names, else the fastest that this processor has. NULL on error. */
const struct kernel *kernel_choose(struct error *err);
