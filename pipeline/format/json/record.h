/* record.h - a change as one JSON object: its envelope, its parts, and what was invalid.
 *
 * Each kernel compiles its own copy, so that a whole line is written in its instruction set with
 * no call for each part.
 */
#pragma once

#include "pipeline/format/json/envelope.h"
#include "pipeline/format/json/kernel.h"
#include "pipeline/format/json/recode.h"

struct json_format {
    const struct json_plan *const *plans; /* By description, then role. */
    sheet_compiler *compile_sheet;        /* Or NULL. */
    const struct recoding *recoding;      /* NULL for UTF-8. */
    bool ends_lines;
};

MUST_USE bool json_compile(struct format *f, const struct json_kernel *kernel, struct error *err);
line_maker json_lay_out;

/* All the slots of the record that the walk has begun. */
typedef uint8_t *whole_writer(uint8_t *to, const struct json_plan *p, struct walk *w);

static inline uint8_t *json_put_whole(uint8_t *to, const struct json_plan *p, struct walk *w)
{
    return p->put_slots(to, p, w, 0, p->plan->slot_count, 0);
}

/* The part's literal, and an image that is not whole. */
uint8_t *json_put_uneven_part(uint8_t *to, const struct line_part *p, struct walk *w,
                              struct span bytes);
/* The member "invalid", and a comma. */
void json_add_invalid(const struct verdict *v, struct buffer *b);
/* The same within a line. Returns the new end, which has room for the line's last brace and
 * newline. */
uint8_t *json_put_invalid(uint8_t *to, const struct verdict *v, struct buffer *b);

/* Makes room for the whole line, and writes its envelope's pieces. */
ALWAYS_INLINE uint8_t *json_open_record(struct formatter *f, const struct record *r,
                                        const struct line *line, struct buffer *b)
{
    const size_t user_bytes = JSON_ESCAPE_MAX * r->user_data.size * line->envelope.piece_count;

    return json_put_envelope(buffer_reserve(b, line->room_bytes + user_bytes), &line->envelope, r,
                             &f->format->conf->options, &f->calendar);
}

ALWAYS_INLINE void json_write_record(struct formatter *f, const struct record *r, struct buffer *b,
                                     struct error *err, whole_writer *put_whole)
{
    const struct json_format *const j = f->format->compiled;
    const struct line *const line = lines_find(&f->lines, json_lay_out, f->format, r);
    const size_t start = b->size;
    uint8_t *to = json_open_record(f, r, line, b);

    for (const struct line_part *p = line->parts; p != line->parts_end; p++) {
        const struct span bytes = line_part_bytes(p, r);

        if (LIKELY(bytes.size >= p->whole_bytes)) {
            walk_begin_whole(&f->walk, p->plan.json->plan, bytes);
            to = literal_put(put_whole(literal_put(to, p->literal), p->plan.json, &f->walk),
                             p->tail);
        } else {
            to = json_put_uneven_part(to, p, &f->walk, bytes);
        }
        if (UNLIKELY(f->walk.faults.count > 0))
            formatter_judge_part(f, r, p, err);
    }
    to = literal_put(to, line->ending);
    if (UNLIKELY(f->verdict.listed.count > 0))
        to = json_put_invalid(to, &f->verdict, b);
    to[0] = '}';
    to[1] = '\n';
    buffer_end_at(b, to + 1 + j->ends_lines);
    if (UNLIKELY(j->recoding != NULL))
        recode(j->recoding, b, start);
}
