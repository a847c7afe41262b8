#include "pipeline/format/encoding.h"

#include <sodium.h>

/* By enum output_format. */
static const struct encoding *const encodings[] = {
    [FORMAT_JSON] = &encoding_json,
};

static bool compile(struct format *f, struct error *err)
{
    const bool labels = f->conf->options.avro_names || f->target->format == FORMAT_AVRO;

    if (f->target->format >= COUNT_OF(encodings))
        return error_set(err, ERROR_INPUT, f->target->where, "Use JSON.",
                         "this build cannot write the format of %s", f->target->alias);
    if (f->conf->options.hash_key.size > 0 && sodium_init() < 0)
        return error_set(err, ERROR_SYSTEM, NOWHERE, "Check that /dev/urandom can be read.",
                         "could not start libsodium, which hashes fields");
    f->encoding = encodings[f->target->format];
    f->court.holds_rejects = f->target->holds_rejects;
    f->court.plans = plans_compile(&f->arena, f->conf, labels, err);
    if (f->court.plans != NULL)
        f->compiled = f->encoding->compile(f, err);
    return f->compiled != NULL;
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
    return formatter;
}

void formatter_free(struct formatter *f)
{
    if (f == NULL)
        return;
    walk_free(&f->walk);
    verdict_free(&f->verdict);
    free(f);
}

enum format_result formatter_write(struct formatter *f, const struct record *r, struct output *out,
                                   uint64_t *invalid_count, struct error *err)
{
    const size_t start = out->values.size;

    verdict_begin(&f->verdict);
    f->format->encoding->write(f, r, &out->values, err);
    if (UNLIKELY(f->verdict.result != FORMAT_WRITTEN)) {
        out->values.size = start;
        return f->verdict.result;
    }

    /* A script may send one change to a target more than once. */
    const struct message *const last =
        out->messages.count > 0 ? &out->messages.items[out->messages.count - 1] : NULL;
    const bool is_again = last != NULL && last->index == r->index && last->unit == r->unit;
    const uint16_t number = is_again ? (uint16_t)(last->number + 1) : 0;

    *LIST_ADD(&out->messages) = (struct message){
        .unit = r->unit,
        .value_end = out->values.size,
        .key_end = (uint32_t)out->keys.size,
        .index = r->index,
        .number = number,
        .description = r->description->index,
    };
    *invalid_count += f->verdict.invalid_count;
    return FORMAT_WRITTEN;
}
