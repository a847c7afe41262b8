#include "pipeline/format/encoding.h"

#include <sodium.h>

/* By enum output_format. */
static bool (*const compilers[])(struct format *f, struct error *err) = {
    [FORMAT_JSON] = json_compile,
    [FORMAT_AVRO] = avro_compile,
    [FORMAT_DEBEZIUM] = debezium_compile,
};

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
    return compilers[f->target->format](f, err);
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

enum format_result formatter_write(struct formatter *f, const struct record *r, struct output *out,
                                   uint64_t *invalid_count, struct error *err)
{
    return f->format->write_messages(f, r, out, invalid_count, err);
}

enum format_result formatter_write_plain(struct formatter *f, const struct record *r,
                                         struct output *out, uint64_t *invalid_count,
                                         struct error *err)
{
    const size_t start = out->values.size;

    verdict_begin(&f->verdict);
    f->format->write(f, r, &out->values, err);
    if (UNLIKELY(f->verdict.result != FORMAT_WRITTEN)) {
        out->values.size = start;
        return f->verdict.result;
    }

    format_end_message(r, out);
    *invalid_count += f->verdict.invalid_count;
    return FORMAT_WRITTEN;
}

void formatter_judge_part(struct formatter *f, const struct record *r, const struct line_part *p,
                          struct error *err)
{
    walk_end(&f->walk);
    if (f->walk.faults.count > 0)
        verdict_add(&f->verdict, &f->format->court, r, &p->part, &f->walk, err);
}
