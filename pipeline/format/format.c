#include "pipeline/format/format.h"

#include "pipeline/format/avro/record.h"
#include "pipeline/format/debezium.h"
#include "pipeline/format/json/record.h"
#include "pipeline/format/kernel/kernel.h"

#include <sodium.h>

static bool compile_encoding(struct format *f, const struct kernel *kernel, struct error *err)
{
    switch (f->target->format) {
    case FORMAT_JSON:
        return json_compile(f, &kernel->json, err);
    case FORMAT_DEBEZIUM:
        return debezium_compile(f, &kernel->json, err);
    case FORMAT_AVRO:
        avro_compile(f, &kernel->avro);
    }
    return true;
}

static bool compile(struct format *f, struct error *err)
{
    const bool labels = f->conf->options.avro_names || f->target->format == FORMAT_AVRO;

    if (f->conf->options.hash_key.size > 0 && sodium_init() < 0)
        return error_set(err, ERROR_SYSTEM, NOWHERE, "Check that /dev/urandom can be read.",
                         "could not start libsodium, which hashes fields");
    f->write_messages =
        f->target->kind == TARGET_KAFKA ? formatter_write_keyed : formatter_write_plain;
    f->court.holds_rejects = f->target->holds_rejects;
    f->court.plans = plans_compile(&f->arena, f->conf, labels, err);
    if (f->court.plans == NULL)
        return false;
    if (f->target->kind == TARGET_KAFKA || f->target->format == FORMAT_DEBEZIUM) {
        f->keys = keys_compile(&f->arena, f->conf, f->target, f->court.plans, err);
        if (f->keys == NULL)
            return false;
    }

    const struct kernel *const kernel = kernel_choose(err);
    return kernel != NULL && compile_encoding(f, kernel, err);
}

struct format *format_compile(const struct engine_conf *conf, const struct datastore *target,
                              struct error *err)
{
    struct format *const f = NEW(struct format);

    f->conf = conf;
    f->target = target;
    if (compile(f, err))
        return f;
    format_free(f);
    return NULL;
}

void format_free(struct format *f)
{
    if (f != NULL)
        arena_free(&f->arena);
    free(f);
}

const char *format_kernel_name(void)
{
    struct error err;
    const struct kernel *const k = kernel_choose(&err);

    return k != NULL ? k->name : "none";
}

struct formatter *formatter_create(const struct format *f)
{
    struct formatter *const formatter = NEW(struct formatter);

    formatter->format = f;
    formatter->key_writer.is_debezium = f->target->format == FORMAT_DEBEZIUM;
    formatter->key_writer.hash_key = f->conf->options.hash_key;
    return formatter;
}

void formatter_free(struct formatter *f)
{
    if (f == NULL)
        return;
    walk_free(&f->walk);
    verdict_free(&f->verdict);
    lines_free(&f->lines);
    key_writer_free(&f->key_writer);
    free(f);
}

enum format_result formatter_write(struct formatter *f, struct record *r, struct output *out,
                                   uint64_t *invalid_count, struct error *err)
{
    for (;; record_advance(r)) {
        const enum format_result result = f->format->write_messages(f, r, out, invalid_count, err);

        if (result != FORMAT_WRITTEN || r->followers == 0)
            return result;
    }
}
