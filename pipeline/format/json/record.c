#include "pipeline/format/json/record.h"

bool json_compile(struct format *f, const struct json_kernel *kernel, struct error *err)
{
    const uint16_t ccsid = f->conf->options.ccsid;
    const size_t plan_count = f->conf->description_count * ROLE_COUNT;
    const struct json_plan **const plans =
        ARENA_ARRAY(&f->arena, const struct json_plan *, plan_count);
    struct json_format *const j = ARENA_NEW(&f->arena, struct json_format);

    if (ccsid != 0 && ccsid != CCSID_UTF8) {
        j->recoding = recoding_compile(&f->arena, ccsid, err);
        if (j->recoding == NULL)
            return false;
    }
    for (size_t i = 0; i < plan_count; i++)
        plans[i] = json_plan_compile(
            &f->arena, f->court.plans[i / ROLE_COUNT].by_role[i % ROLE_COUNT], kernel);
    j->plans = plans;
    j->ends_lines = f->target->kind != TARGET_KAFKA;
    if (j->ends_lines && j->recoding == NULL && kernel->compile_sheet != NULL) {
        j->compile_sheet = kernel->compile_sheet;
        f->write_messages = kernel->write_by_sheet;
    }
    f->write = kernel->write_record;
    f->compiled = j;
    return true;
}

void json_add_invalid(const struct verdict *v, struct buffer *b)
{
    buffer_add_text(b, "\"invalid\":{");
    for (size_t i = 0; i < v->listed.count; i++) {
        json_add_name(b, verdict_path(v, &v->listed.items[i]));
        buffer_add_byte(b, '"');
        buffer_add(b, verdict_hex(v, &v->listed.items[i]));
        buffer_add_text(b, i + 1 < v->listed.count ? "\"," : "\"},");
    }
}

uint8_t *json_put_invalid(uint8_t *to, const struct verdict *v, struct buffer *b)
{
    *to = ',';
    buffer_end_at(b, to + 1);
    json_add_invalid(v, b);
    return buffer_reserve(b, 1) - 1; /* Back over its comma. */
}

uint8_t *json_put_uneven_part(uint8_t *to, const struct line_part *p, struct walk *w,
                              struct span bytes)
{
    to = literal_put(to, p->literal) - p->plan.json->lead.size;
    return json_put_moves(to, p->plan.json, w, bytes);
}
