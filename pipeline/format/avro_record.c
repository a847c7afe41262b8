/* A change as one Avro datum, in the order of the fields that avro_schema.c gives it. */
#include "pipeline/format/avro_image.h"
#include "pipeline/format/encoding.h"
#include "pipeline/format/json_envelope.h"
#include "pipeline/format/kernel.h"

#define FRAME_BYTES (4 + SECTION_COUNT + 2 * DBD_LEVELS_MAX + 1) /* Branches outside any part. */

struct avro_description {
    struct envelope envelopes[2][3]; /* By whether it is a row, and by operation. */
    const struct avro_plan *plans[ROLE_COUNT];
};

/* One datum, while it is written. */
struct datum {
    struct formatter *formatter;
    const struct record *record;
    const struct avro_description *descriptions;
    const struct part *next;
    const struct part *end;
    struct error *err;
};

static struct span take_literal(struct arena *arena, struct buffer *bytes, struct envelope *e)
{
    const struct span literal = literal_copy(arena, buffer_span(bytes));

    e->room_bytes += literal.size + TAG_ROOM_BYTES;
    bytes->size = 0;
    return literal;
}

static struct envelope compile_envelope(struct arena *arena, const struct output_options *options,
                                        const struct description *d, enum operation operation,
                                        bool is_row)
{
    struct envelope_piece *const pieces =
        ARENA_ARRAY(arena, struct envelope_piece, options->tag_count);
    struct envelope e = {.pieces = pieces, .room_bytes = FRAME_BYTES + AVRO_SLACK_BYTES};
    struct buffer bytes = {0};

    for (size_t i = 0; i < options->tag_count; i++) {
        const enum tag tag = options->tags[i].tag;
        const char *text;
        const bool is_constant = tag_is_constant(tag, options, d, operation, is_row, &text);

        if (avro_tag_is_nullable(tag))
            buffer_add_byte(&bytes, is_constant && text == NULL ? BRANCH_NULL : BRANCH_VALUE);
        if (!is_constant)
            pieces[e.piece_count++] = (struct envelope_piece){take_literal(arena, &bytes, &e), tag};
        else if (text != NULL)
            avro_add_string(&bytes, span_of_text(text));
    }
    if (options->namespace_name != NULL) {
        buffer_add_byte(&bytes, BRANCH_VALUE);
        avro_add_string(&bytes, span_of_text(options->namespace_name));
    }
    e.ending = take_literal(arena, &bytes, &e);
    buffer_free(&bytes);
    return e;
}

static const struct avro_description *describe(struct format *f, struct error *err)
{
    const struct kernel *const kernel = kernel_choose(err);
    struct avro_description *const all =
        ARENA_ARRAY(&f->arena, struct avro_description, f->conf->description_count);

    for (size_t i = 0; kernel != NULL && i < f->conf->description_count; i++) {
        for (size_t is_row = 0; is_row < 2; is_row++)
            for (enum operation op = OPERATION_INSERT; op <= OPERATION_DELETE; op++)
                all[i].envelopes[is_row][op] = compile_envelope(
                    &f->arena, &f->conf->options, &f->conf->descriptions[i], op, is_row);
        for (enum plan_role role = 0; role < ROLE_COUNT; role++)
            all[i].plans[role] = avro_plan_compile(&f->arena, &f->court.plans[i], role,
                                                   strcmp(kernel->name, "avx512") == 0);
    }
    return kernel != NULL ? all : NULL;
}

/* One with a fraction may need two bytes for its length. */
static COLD uint8_t *put_long_position(uint8_t *to, const struct record *r)
{
    uint8_t text[TAG_ROOM_BYTES];

    return avro_put_string(to, span_of(text, (size_t)(tag_put_position(text, r) - text)));
}

static inline uint8_t *put_tag(uint8_t *to, enum tag tag, const struct record *r,
                               struct formatter *f)
{
    uint8_t *end;

    if (tag == TAG_SEQ)
        return avro_put_long(to, r->index);
    if (tag == TAG_TIMESTAMP)
        end = tag_put_timestamp(to + 1, r, &f->format->conf->options, &f->calendar);
    else if (tag == TAG_UOW)
        end = tag_put_uow(to + 1, r);
    else if (tag == TAG_POSITION && UNLIKELY(r->unit->first.fraction != 0))
        return put_long_position(to, r);
    else if (tag == TAG_POSITION)
        end = tag_put_position(to + 1, r);
    else if (tag == TAG_STCK)
        end = tag_put_stck(to + 1, r);
    else
        return avro_put_string(to, r->user_data);
    DEBUG_ASSERT(end - to <= 64); /* So that its length is one byte. */
    *to = (uint8_t)(2 * (end - to - 1));
    return end;
}

static inline const struct avro_plan *plan_of(const struct datum *d, const struct part *part)
{
    return d->descriptions[part->description->index].plans[part->role];
}

/* A member that holds the next part if that is the one named, and else null. */
static inline uint8_t *put_part(uint8_t *to, struct datum *d, enum section section,
                                const struct description *of)
{
    struct formatter *const f = d->formatter;
    const struct part *const part = d->next;

    *to = BRANCH_NULL;
    if (part == d->end || part->section != section || part->description != of)
        return to + 1;
    *to = BRANCH_VALUE;
    to = avro_put_image(to + 1, plan_of(d, part), &f->walk, part->bytes);
    if (UNLIKELY(f->walk.faults.count > 0))
        verdict_add(&f->verdict, &f->format->court, d->record, part, &f->walk, d->err);
    d->next++;
    return to;
}

static uint8_t *put_ancestors(uint8_t *to, struct datum *d, enum section section,
                              const struct description *nearest)
{
    if (nearest->parent != NULL)
        to = put_ancestors(to, d, section, nearest->parent);
    return put_part(to, d, section, nearest);
}

static inline uint8_t *put_section(uint8_t *to, struct datum *d, enum section section)
{
    const struct description *const own = d->record->description;

    if (!avro_has_section(own, &d->formatter->format->conf->options, section))
        return to;
    if (!section_is_of_ancestors(section))
        return put_part(to, d, section, own);

    const bool is_there = d->next != d->end && d->next->section == section;
    *to = is_there ? BRANCH_VALUE : BRANCH_NULL;
    return is_there ? put_ancestors(to + 1, d, section, own->parent) : to + 1;
}

static COLD void add_invalid(const struct verdict *v, struct buffer *b)
{
    b->data[b->size - 1] = BRANCH_VALUE;
    avro_add_long(b, (int64_t)v->listed.count);
    for (size_t i = 0; i < v->listed.count; i++) {
        avro_add_string(b, verdict_path(v, &v->listed.items[i]));
        avro_add_string(b, verdict_hex(v, &v->listed.items[i]));
    }
    buffer_add_byte(b, AVRO_END_OF_BLOCKS);
}

/* A boolean that is true or null. */
static inline uint8_t *put_mark(uint8_t *to, bool is_set)
{
    to[0] = is_set ? BRANCH_VALUE : BRANCH_NULL;
    to[1] = true;
    return to + 1 + is_set;
}

static void write_record(struct formatter *f, const struct record *r, struct buffer *b,
                         struct error *err)
{
    struct parts parts;

    parts_of(r, &f->format->conf->options, &parts);

    struct datum d = {f, r, f->format->compiled, parts.items, parts.items + parts.count, err};
    const bool is_row = r->unit->flags & UNIT_ROWS;
    const struct envelope *const e =
        &d.descriptions[r->description->index].envelopes[is_row][r->change->operation];
    size_t room_bytes = e->room_bytes + r->user_data.size;

    for (const struct part *part = d.next; part != d.end; part++)
        room_bytes += plan_of(&d, part)->room_bytes;

    uint8_t *to = buffer_reserve(b, room_bytes);
    for (const struct envelope_piece *p = e->pieces; p != e->pieces + e->piece_count; p++)
        to = put_tag(literal_put(to, p->literal), p->tag, r, f);
    to = put_mark(literal_put(to, e->ending), r->unit->flags & UNIT_LATE);
    to = put_mark(to, r->change->flags & CHANGE_CASCADE);
    to = put_section(to, &d, SECTION_PARENT_KEY);
    to = put_section(to, &d, SECTION_PATH);
    to = put_section(to, &d, SECTION_AFTER);
    to = put_section(to, &d, SECTION_BEFORE);
    *to = BRANCH_NULL;
    buffer_end_at(b, to + 1);
    if (UNLIKELY(f->verdict.listed.count > 0))
        add_invalid(&f->verdict, b);
}

bool avro_compile(struct format *f, struct error *err)
{
    f->write = write_record;
    f->compiled = describe(f, err);
    return f->compiled != NULL;
}
