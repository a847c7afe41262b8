/* kernel.h - the ways to write a run of slots, one for each instruction set.
 *
 * Invariant: all give the same bytes, and note the same faults in the same order.
 */
#pragma once

#include "pipeline/format/avro/image.h"
#include "pipeline/format/json/kernel.h"

struct kernel {
    const char *name;
    bool (*is_supported)(void); /* NULL for always. */
    struct json_kernel json;
    struct avro_kernel avro;
};

/* On x86-64 only. */
extern const struct kernel kernel_avx2;
extern const struct kernel kernel_avx512;
avro_run_writer avx2_put_avro_run;
avro_run_writer avx512_put_avro_run;

/* The one that WEIR_KERNEL names, else the fastest that this processor has. NULL on error. */
const struct kernel *kernel_choose(struct error *err);
