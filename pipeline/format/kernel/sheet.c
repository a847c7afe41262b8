#include "pipeline/format/kernel/sheet.h"

#include <stdlib.h>

#define NO_VECTOR UINT32_MAX

struct paster {
    struct buffer bytes;
    LIST(struct sheet_sources) sources;
    enum width width;
    size_t number_vector; /* The next of each kind. */
    size_t text_vector;
};

/* What the panels so far ask for. */
struct census {
    size_t text_count;
    size_t number_count;
};

static size_t count_vectors(struct census census)
{
    return census.number_count + VECTORS_PER_TEXT * census.text_count;
}

static bool admit_part(struct sheet *s, struct census *census, const struct line_part *part)
{
    const struct template *const t = part->plan.json->kernel_plan;

    if (t == NULL || t->piece_count == 0 || part->source == SOURCE_PATH ||
        part->whole_bytes == SIZE_MAX ||
        (part->source == SOURCE_KEY && part->part.bytes.size < part->whole_bytes))
        return false;
    if (part->source == SOURCE_AFTER)
        s->after_bytes = part->whole_bytes;
    if (part->source == SOURCE_BEFORE)
        s->before_bytes = part->whole_bytes;
    for (size_t i = 0; i < t->piece_count; i++) {
        const struct panel *const p = t->pieces[i];
        const bool has_text = p->text.used != 0;

        if (has_text && s->planes != NULL && s->planes != p->text.planes)
            return false;
        if (has_text)
            s->planes = p->text.planes;
        census->text_count += has_text;
        census->number_count += p->numbers.used != 0;
    }
    return count_vectors(*census) <= SHEET_VECTORS_MAX;
}

/* Zeros are dropped, so they pad a chunk that is ended early. */
static void end_chunk(struct paster *p)
{
    while (p->bytes.size % LANES != 0)
        buffer_add_byte(&p->bytes, 0);
}

static void paste_byte(struct paster *p, uint8_t byte)
{
    if (p->bytes.size % LANES == 0)
        *LIST_ADD(&p->sources) = (struct sheet_sources){NO_VECTOR, NO_VECTOR};
    buffer_add_byte(&p->bytes, byte);
}

static void paste_text(struct paster *p, struct span ascii)
{
    for (size_t i = 0; i < ascii.size; i++) {
        ASSERT(ascii.data[i] != 0 && ascii.data[i] < FROM_TEXT);
        paste_byte(p, ascii.data[i]);
    }
}

static void paste_lane(struct paster *p, size_t vector, uint8_t lane)
{
    const uint32_t at = (uint32_t)(vector * LANES);

    paste_byte(p, 0);

    struct sheet_sources *const s = &p->sources.items[p->sources.count - 1];
    if (s->first == NO_VECTOR || s->first == at) {
        s->first = at;
        p->bytes.data[p->bytes.size - 1] = FROM_TEXT + lane;
    } else if (s->second == NO_VECTOR || s->second == at) {
        s->second = at;
        p->bytes.data[p->bytes.size - 1] = FROM_NUMBERS + lane;
    } else {
        end_chunk(p);
        paste_lane(p, vector, lane);
    }
}

static void paste_panel(struct paster *p, const struct panel *panel)
{
    const struct stencil *const s = &panel->stencils[WIDTH_NARROW];
    const size_t width = width_bytes(p->width);

    for (size_t i = 0; i < (size_t)s->chunk_count * LANES; i++) {
        const uint8_t byte = s->chunks[i / LANES].bytes[i % LANES];
        const size_t glyph = width * (byte % LANES);

        if (byte >= FROM_NUMBERS)
            paste_lane(p, p->number_vector, byte % LANES);
        else if (byte >= FROM_TEXT)
            for (size_t lane = glyph; lane < glyph + width; lane++)
                paste_lane(p, p->text_vector + lane / LANES, lane % LANES);
        else if (byte != 0)
            paste_byte(p, byte);
    }
    p->number_vector += panel->numbers.used != 0;
    p->text_vector += panel->text.used != 0 ? VECTORS_PER_TEXT : 0;
}

static struct sheet_row keep_chunks(struct arena *arena, struct paster *p)
{
    const size_t count = p->sources.count;
    struct sheet_sources *const sources = ARENA_ARRAY(arena, struct sheet_sources, count);

    end_chunk(p);
    for (size_t i = 0; i < count; i++) {
        const struct sheet_sources used = p->sources.items[i];

        sources[i].first = used.first != NO_VECTOR ? used.first : 0;
        sources[i].second = used.second != NO_VECTOR ? used.second : 0;
    }
    return (struct sheet_row){
        memcpy(lanes_array(arena, count, LANES), p->bytes.data, p->bytes.size), sources, count};
}

static struct sheet_row paste_row(struct arena *arena, const struct line *line,
                                  struct census census, enum width width)
{
    struct paster p = {.width = width, .text_vector = census.number_count};

    for (const struct line_part *part = line->parts; part != line->parts_end; part++) {
        const struct template *const t = part->plan.json->kernel_plan;

        if (part != line->parts)
            paste_text(&p, part->literal);
        for (size_t i = 0; i < t->piece_count; i++)
            paste_panel(&p, t->pieces[i]);
        paste_text(&p, part->tail);
    }
    paste_text(&p, line->ending);
    paste_text(&p, span_of_text("}\n"));

    const struct sheet_row row = keep_chunks(arena, &p);
    buffer_free(&p.bytes);
    free(p.sources.items);
    return row;
}

static void list_windows(struct arena *arena, const struct line *line, struct census census,
                         struct sheet *s)
{
    struct sheet_window *numbers =
        ARENA_ARRAY(arena, struct sheet_window, census.number_count + census.text_count);
    struct sheet_window *text = numbers + census.number_count;

    s->windows = numbers;
    s->text_windows = text;
    for (const struct line_part *part = line->parts; part != line->parts_end; part++) {
        const struct template *const t = part->plan.json->kernel_plan;
        const uint32_t offset = part->source == SOURCE_KEY ? part->key_offset : line->key_bytes;
        const uint32_t after_mask = part->source == SOURCE_BEFORE ? UINT32_MAX : 0;

        for (size_t i = 0; i < t->piece_count; i++) {
            const struct panel *const p = t->pieces[i];

            if (p->text.used != 0)
                *text++ = (struct sheet_window){p, offset + p->text.offset, after_mask};
            if (p->numbers.used != 0)
                *numbers++ = (struct sheet_window){p, offset + p->numbers.offset, after_mask};
        }
    }
    s->windows_end = text;
}

const struct sheet *sheet_compile(struct arena *arena, const struct line *line)
{
    struct sheet s = {0};
    struct census census = {0};

    for (const struct line_part *part = line->parts; part != line->parts_end; part++)
        if (!admit_part(&s, &census, part))
            return NULL;
    s.vector_count = (uint32_t)count_vectors(census);
    if (s.vector_count == 0)
        return NULL;
    s.change_count = SHEET_VECTORS_MAX / s.vector_count;
    list_windows(arena, line, census, &s);
    for (enum width w = WIDTH_NARROW; w <= WIDTH_DOUBLE; w++)
        s.rows[w] = paste_row(arena, line, census, w);
    return arena_copy(arena, span_of(&s, sizeof s));
}
