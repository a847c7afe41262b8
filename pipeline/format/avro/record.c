#include "pipeline/format/avro/record.h"

/* A line, while it is laid out. */
struct layer {
    struct arena *arena;
    const struct format *format;
    const struct record *record;
    const struct part *next;
    const struct part *end;
    struct line *line;
    struct line_part *laid; /* The next to fill. */
    struct buffer bytes;    /* Since the last piece or part. */
};

static struct envelope compile_envelope(struct arena *arena, const struct output_options *options,
                                        const struct description *d, enum operation operation,
                                        bool is_row)
{
    struct envelope_piece *const pieces =
        ARENA_ARRAY(arena, struct envelope_piece, options->tag_count);
    struct envelope e = {.pieces = pieces, .room_bytes = AVRO_SLACK_BYTES};
    struct buffer bytes = {0};

    for (size_t i = 0; i < options->tag_count; i++) {
        const enum tag tag = options->tags[i].tag;
        const char *text;
        const bool is_constant = tag_is_constant(tag, options, d, operation, is_row, &text);

        if (avro_tag_is_nullable(tag))
            buffer_add_byte(&bytes, is_constant && text == NULL ? BRANCH_NULL : BRANCH_VALUE);
        if (!is_constant)
            pieces[e.piece_count++] =
                (struct envelope_piece){envelope_take_literal(arena, &bytes, &e), tag};
        else if (text != NULL)
            avro_add_string(&bytes, span_of_text(text));
    }
    if (options->namespace_name != NULL) {
        buffer_add_byte(&bytes, BRANCH_VALUE);
        avro_add_string(&bytes, span_of_text(options->namespace_name));
    }
    e.ending = envelope_take_literal(arena, &bytes, &e);
    buffer_free(&bytes);
    return e;
}

/* A member that holds the next part if that is the one named, and else null. */
static void lay_out_part(struct layer *l, enum section section, const struct description *of)
{
    const struct avro_plan *const *const plans = l->format->compiled;
    const struct part *const part = l->next;
    const bool is_there = part != l->end && part->section == section && part->description == of;

    buffer_add_byte(&l->bytes, is_there ? BRANCH_VALUE : BRANCH_NULL);
    if (!is_there)
        return;

    const struct avro_plan *const plan = plans[of->index * ROLE_COUNT + part->role];
    buffer_add(&l->bytes, plan->lead);
    *l->laid = line_part_of(l->record, l->next++);
    l->laid->literal = literal_copy(l->arena, buffer_span(&l->bytes));
    l->laid->tail = plan->tail;
    l->laid->whole_bytes = plan->plan->whole_bytes;
    l->laid++->plan.avro = plan;
    l->line->room_bytes += l->bytes.size + plan->room_bytes;
    l->bytes.size = 0;
}

static void lay_out_ancestors(struct layer *l, enum section section,
                              const struct description *nearest)
{
    if (nearest->parent != NULL)
        lay_out_ancestors(l, section, nearest->parent);
    lay_out_part(l, section, nearest);
}

static void lay_out_section(struct layer *l, enum section section)
{
    const struct description *const own = l->record->description;
    const bool is_there = l->next != l->end && l->next->section == section;

    if (!avro_has_section(own, &l->format->conf->options, section))
        return;
    if (!section_is_of_ancestors(section)) {
        lay_out_part(l, section, own);
        return;
    }
    buffer_add_byte(&l->bytes, is_there ? BRANCH_VALUE : BRANCH_NULL);
    if (is_there)
        lay_out_ancestors(l, section, own->parent);
}

/* A boolean that is true or null. */
static void add_mark(struct buffer *bytes, bool is_set)
{
    buffer_add_byte(bytes, is_set ? BRANCH_VALUE : BRANCH_NULL);
    if (is_set)
        buffer_add_byte(bytes, true);
}

static void lay_out(struct arena *arena, const struct format *f, const struct record *r,
                    struct line *line)
{
    struct parts parts;

    parts_of(r, &f->conf->options, &parts);

    struct layer l = {arena,
                      f,
                      r,
                      parts.items,
                      parts.items + parts.count,
                      line,
                      ARENA_ARRAY(arena, struct line_part, parts.count)};
    line->parts = l.laid;
    line->envelope = compile_envelope(arena, &f->conf->options, r->description,
                                      r->change->operation, r->unit->flags & UNIT_ROWS);
    buffer_add(&l.bytes, line->envelope.ending);
    add_mark(&l.bytes, r->unit->flags & UNIT_LATE);
    add_mark(&l.bytes, r->change->flags & CHANGE_CASCADE);
    for (enum section section = 0; section < SECTION_COUNT; section++)
        lay_out_section(&l, section);
    buffer_add_byte(&l.bytes, BRANCH_NULL); /* Of "invalid". */
    line->parts_end = l.laid;
    line->ending = literal_copy(arena, buffer_span(&l.bytes));
    line->room_bytes += line->envelope.room_bytes + l.bytes.size;
    buffer_free(&l.bytes);
}

/* One with a fraction may need two bytes for its length. */
static COLD uint8_t *put_long_position(uint8_t *to, const struct record *r)
{
    uint8_t text[TAG_ROOM_BYTES];

    return avro_put_string(to, span_of(text, (size_t)(tag_put_position(text, r) - text)));
}

ALWAYS_INLINE uint8_t *put_tag(uint8_t *to, enum tag tag, const struct record *r,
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

ALWAYS_INLINE uint8_t *put_part(uint8_t *to, const struct line_part *p, struct walk *w,
                                struct span bytes)
{
    const struct avro_plan *const plan = p->plan.avro;

    to = literal_put(to, p->literal);
    if (UNLIKELY(bytes.size < p->whole_bytes))
        return avro_put_moves(to - plan->lead.size, plan, w, bytes);
    walk_begin_whole(w, plan->plan, bytes);
    return literal_put(plan->put_run(to, plan, w, 0, plan->plan->slot_count, 0), p->tail);
}

static void write_record(struct formatter *f, const struct record *r, struct buffer *b,
                         struct error *err)
{
    const struct line *const line = lines_find(&f->lines, lay_out, f->format, r);
    const struct envelope *const e = &line->envelope;
    uint8_t *to = buffer_reserve(b, line->room_bytes + r->user_data.size * e->piece_count);

    for (const struct envelope_piece *p = e->pieces; p != e->pieces + e->piece_count; p++)
        to = put_tag(literal_put(to, p->literal), p->tag, r, f);
    for (const struct line_part *p = line->parts; p != line->parts_end; p++) {
        to = put_part(to, p, &f->walk, line_part_bytes(p, r));
        if (UNLIKELY(f->walk.faults.count > 0))
            formatter_judge_part(f, r, p, err);
    }
    buffer_end_at(b, literal_put(to, line->ending));
    if (UNLIKELY(f->verdict.listed.count > 0))
        add_invalid(&f->verdict, b);
}

void avro_compile(struct format *f, const struct avro_kernel *kernel)
{
    const size_t count = f->conf->description_count * ROLE_COUNT;
    const struct avro_plan **const plans = ARENA_ARRAY(&f->arena, const struct avro_plan *, count);

    for (size_t i = 0; i < count; i++)
        plans[i] =
            avro_plan_compile(&f->arena, &f->court.plans[i / ROLE_COUNT], i % ROLE_COUNT, kernel);
    f->write = write_record;
    f->compiled = plans;
}
