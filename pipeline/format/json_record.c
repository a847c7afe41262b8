/* A change as one JSON object: its envelope, its parts by section, and what was invalid. */
#include "pipeline/format/encoding.h"
#include "pipeline/format/kernel.h"
#include "pipeline/format/recode.h"

struct json_format {
    struct line_maker maker;
    const struct recoding *recoding; /* NULL for UTF-8. */
    bool ends_lines;
};

static const void *compile(struct format *f, struct error *err)
{
    const struct kernel *const kernel = kernel_choose(err);
    const uint16_t ccsid = f->conf->options.ccsid;
    const size_t plan_count = f->conf->description_count * ROLE_COUNT;
    const struct json_plan **const plans =
        ARENA_ARRAY(&f->arena, const struct json_plan *, plan_count);
    struct json_format *const j = ARENA_NEW(&f->arena, struct json_format);

    if (kernel == NULL)
        return NULL;
    if (ccsid != 0 && ccsid != CCSID_UTF8) {
        j->recoding = recoding_compile(&f->arena, ccsid, err);
        if (j->recoding == NULL)
            return NULL;
    }
    for (size_t i = 0; i < plan_count; i++)
        plans[i] = json_plan_compile(
            &f->arena, f->court.plans[i / ROLE_COUNT].by_role[i % ROLE_COUNT], kernel);
    j->maker = (struct line_maker){f->conf, f->court.plans, plans};
    j->ends_lines = f->target->kind != TARGET_KAFKA;
    return j;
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

static void write_record(struct formatter *f, const struct record *r, struct buffer *b,
                         struct error *err)
{
    const struct json_format *const j = f->format->compiled;
    const struct line *const line = lines_find(&f->lines, &j->maker, r);
    const size_t start = b->size;
    uint8_t *to = buffer_reserve(b, line->room_bytes + JSON_ESCAPE_MAX * r->user_data.size *
                                                           line->envelope.piece_count);

    to = envelope_put_pieces(to, &line->envelope, r, &j->maker.conf->options, &f->calendar);
    for (const struct line_part *p = line->parts; p != line->parts_end; p++) {
        to = json_put_image(literal_put(to, p->literal), p->plan, &f->walk, line_part_bytes(p, r));
        if (UNLIKELY(f->walk.faults.count > 0))
            verdict_add(&f->verdict, &f->format->court, r, &p->part, &f->walk, err);
    }
    to = literal_put(to, line->ending);
    if (UNLIKELY(f->verdict.listed.count > 0)) {
        *to = ',';
        buffer_end_at(b, to + 1);
        json_add_invalid(&f->verdict, b);
        to = buffer_reserve(b, 1) - 1; /* Back over its comma. */
    }
    to[0] = '}';
    to[1] = '\n';
    buffer_end_at(b, to + 1 + j->ends_lines);
    if (UNLIKELY(j->recoding != NULL))
        recode(j->recoding, b, start);
}

const struct encoding encoding_json = {compile, write_record};
