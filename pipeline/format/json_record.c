/* A change as one JSON object: its envelope, its parts by section, and what was invalid. */
#include "pipeline/format/encoding.h"
#include "pipeline/format/json_envelope.h"
#include "pipeline/format/kernel.h"
#include "pipeline/format/recode.h"

#define CASCADE_MEMBER "\"cascade\":true,"

struct json_description {
    struct envelope envelopes[2][3]; /* By whether it is a row, and by operation. */
    const struct json_plan *plans[ROLE_COUNT];
    struct span name; /* As an ancestor. */
};

struct json_format {
    const struct json_description *descriptions;
    struct span sections[SECTION_COUNT]; /* `"name":`, and a brace if it holds ancestors. */
    const struct recoding *recoding;     /* NULL for UTF-8. */
    bool ends_lines;
};

static struct span name_literal(struct arena *arena, const char *name, const char *then)
{
    struct buffer text = {0};

    json_add_name(&text, span_of_text(name));
    buffer_add_text(&text, then);

    const struct span literal = literal_copy(arena, buffer_span(&text));
    buffer_free(&text);
    return literal;
}

static void compile_description(struct format *f, const struct description *d,
                                const struct kernel *kernel, struct json_description *j)
{
    const struct plans *const plans = &f->court.plans[d->index];

    for (size_t is_row = 0; is_row < 2; is_row++)
        for (enum operation op = OPERATION_INSERT; op <= OPERATION_DELETE; op++)
            j->envelopes[is_row][op] =
                envelope_compile(&f->arena, &f->conf->options, d, op, is_row);
    for (size_t role = 0; role < ROLE_COUNT; role++)
        j->plans[role] = json_plan_compile(&f->arena, plans->by_role[role], kernel);
    if (plans->name != NULL)
        j->name = name_literal(&f->arena, plans->name, "");
}

static const void *compile(struct format *f, struct error *err)
{
    const struct kernel *const kernel = kernel_choose(err);
    const uint16_t ccsid = f->conf->options.ccsid;
    struct json_format *const j = ARENA_NEW(&f->arena, struct json_format);
    struct json_description *const descriptions =
        ARENA_ARRAY(&f->arena, struct json_description, f->conf->description_count);

    if (kernel == NULL)
        return NULL;
    if (ccsid != 0 && ccsid != CCSID_UTF8) {
        j->recoding = recoding_compile(&f->arena, ccsid, err);
        if (j->recoding == NULL)
            return NULL;
    }
    for (size_t i = 0; i < f->conf->description_count; i++)
        compile_description(f, &f->conf->descriptions[i], kernel, &descriptions[i]);
    for (enum section s = 0; s < SECTION_COUNT; s++)
        j->sections[s] =
            name_literal(&f->arena, section_names[s], section_is_of_ancestors(s) ? "{" : "");
    j->descriptions = descriptions;
    j->ends_lines = f->target->kind != TARGET_KAFKA;
    return j;
}

/* Each member is written with a comma after it. */
static void add_part(struct formatter *f, const struct parts *parts, size_t i, struct buffer *b)
{
    const struct json_format *const j = f->format->compiled;
    const struct part *const part = &parts->items[i];
    const struct json_description *const d = &j->descriptions[part->description->index];
    const bool is_ancestor = section_is_of_ancestors(part->section);
    uint8_t *to = buffer_reserve(b, d->plans[part->role]->room_bytes + JSON_SLACK_BYTES);

    if (i == 0 || part[-1].section != part->section)
        to = literal_put(to, j->sections[part->section]);
    if (is_ancestor)
        to = literal_put(to, d->name);
    to = json_put_image(to, d->plans[part->role], &f->walk, part->bytes);
    if (is_ancestor && (i + 1 == parts->count || part[1].section != part->section))
        *to++ = '}';
    *to++ = ',';
    buffer_end_at(b, to);
}

void json_add_invalid(const struct verdict *v, struct buffer *b)
{
    buffer_add_text(b, "\"invalid\":{");
    for (size_t i = 0; i < v->listed.count; i++) {
        json_add_name(b, verdict_path(v, &v->listed.items[i]));
        json_add_string(b, verdict_hex(v, &v->listed.items[i]));
        buffer_add_byte(b, i + 1 < v->listed.count ? ',' : '}');
    }
    buffer_add_byte(b, ',');
}

static void write_record(struct formatter *f, const struct record *r, struct buffer *b,
                         struct error *err)
{
    const struct json_format *const j = f->format->compiled;
    const struct output_options *const options = &f->format->conf->options;
    const bool is_row = r->unit->flags & UNIT_ROWS;
    const struct envelope *const e =
        &j->descriptions[r->description->index].envelopes[is_row][r->change->operation];
    const size_t start = b->size;
    uint8_t *const to =
        buffer_reserve(b, e->room_bytes + JSON_ESCAPE_MAX * r->user_data.size * e->piece_count);
    struct parts parts;

    buffer_end_at(b, envelope_put(to, e, r, options, &f->calendar));
    if (r->change->flags & CHANGE_CASCADE)
        buffer_add_text(b, CASCADE_MEMBER);
    parts_of(r, options, &parts);
    for (size_t i = 0; i < parts.count; i++) {
        add_part(f, &parts, i, b);
        if (UNLIKELY(f->walk.faults.count > 0))
            verdict_add(&f->verdict, &f->format->court, r, &parts.items[i], &f->walk, err);
    }
    if (UNLIKELY(f->verdict.listed.count > 0))
        json_add_invalid(&f->verdict, b);

    b->size -= b->size > start + 1; /* The last comma, unless there is only the brace. */
    memcpy(buffer_reserve(b, 2), "}\n", 2);
    b->size += 1 + j->ends_lines;
    if (j->recoding != NULL)
        recode(j->recoding, b, start);
}

const struct encoding encoding_json = {compile, write_record};
