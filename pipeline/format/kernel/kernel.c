#include "pipeline/format/kernel/kernel.h"

#include "pipeline/format/json/record.h"

static void write_record(struct formatter *f, const struct record *r, struct buffer *b,
                         struct error *err)
{
    json_write_record(f, r, b, err, json_put_whole);
}

static const struct kernel kernel_portable = {
    .name = "portable",
    .json = {.put_slots = json_put_slots, .write_record = write_record},
    .avro = {avro_put_run_portable},
};

/* Fastest first. */
static const struct kernel *const kernels[] = {
#ifdef __x86_64__
    &kernel_avx512,
    &kernel_avx2,
#endif
    &kernel_portable,
};

const struct kernel *kernel_choose(struct error *err)
{
    const char *const wanted = getenv("WEIR_KERNEL");

    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        const struct kernel *const k = kernels[i];

        if ((wanted == NULL || *wanted == '\0' || strcmp(wanted, k->name) == 0) &&
            (k->is_supported == NULL || k->is_supported()))
            return k;
    }
    error_fill(err, ERROR_INPUT, NOWHERE,
               "Unset it, or choose portable, avx2 or avx512 (which needs VBMI2).",
               "WEIR_KERNEL is \"%s\", which is no kernel that this processor can run", wanted);
    return NULL;
}
