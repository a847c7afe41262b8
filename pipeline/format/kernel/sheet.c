#include "pipeline/format/kernel/sheet.h"

#include <stdlib.h>

#define NO_VECTOR UINT32_MAX

struct paster {
    struct buffer bytes;
    LIST(struct sheet_sources) sources;
};

/* What the panels so far ask for. */
struct census {
    size_t text_count;
    size_t number_count;
};

static bool admit_part(struct sheet *s, struct census *census, const struct line_part *part)
{
    const struct template *const t = part->plan.json->kernel_plan;

    if (t == NULL || part->source == SOURCE_PATH || part->whole_bytes == SIZE_MAX ||
        (part->source == SOURCE_KEY && part->part.bytes.size < part->whole_bytes))
        return false;
    if (part->source == SOURCE_AFTER)
        s->after_bytes = part->whole_bytes;
    if (part->source == SOURCE_BEFORE)
        s->before_bytes = part->whole_bytes;
    for (const struct panel *p = t->panels; p != t->end; p++) {
        const bool has_text = p->text.used != 0;

        if (p->kind != PANEL_LANES ||
            (has_text && s->planes != NULL && s->planes != p->text.planes))
            return false;
        if (has_text)
            s->planes = p->text.planes;
        census->text_count += has_text;
        census->number_count += p->numbers.used != 0;
    }
    return census->text_count + census->number_count <= SHEET_VECTORS_MAX;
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

static void paste_panel(struct paster *p, const struct panel *panel, size_t text, size_t numbers)
{
    const struct stencil *const s = &panel->stencils[WIDTH_NARROW];

    for (size_t i = 0; i < (size_t)s->chunk_count * LANES; i++) {
        const uint8_t byte = s->chunks[i / LANES].bytes[i % LANES];

        if (byte >= FROM_TEXT)
            paste_lane(p, byte >= FROM_NUMBERS ? numbers : text, byte % LANES);
        else if (byte != 0)
            paste_byte(p, byte);
    }
}

/* `next` has the places of the next window of each kind. */
static void paste_part(struct paster *p, const struct line *line, const struct line_part *part,
                       struct sheet_window *windows, struct census *next)
{
    const struct template *const t = part->plan.json->kernel_plan;
    const uint32_t offset = part->source == SOURCE_KEY ? part->key_offset : line->key_bytes;
    const uint32_t after_mask = part->source == SOURCE_BEFORE ? UINT32_MAX : 0;

    if (part != line->parts)
        paste_text(p, part->literal);
    for (const struct panel *panel = t->panels; panel != t->end; panel++) {
        paste_panel(p, panel, next->text_count, next->number_count);
        if (panel->text.used != 0)
            windows[next->text_count++] =
                (struct sheet_window){panel, offset + panel->text.offset, after_mask};
        if (panel->numbers.used != 0)
            windows[next->number_count++] =
                (struct sheet_window){panel, offset + panel->numbers.offset, after_mask};
    }
    paste_text(p, part->tail);
}

static void keep_chunks(struct arena *arena, struct paster *p, struct sheet *s)
{
    struct sheet_sources *const sources =
        ARENA_ARRAY(arena, struct sheet_sources, p->sources.count);

    end_chunk(p);
    s->chunk_count = p->sources.count;
    s->chunks = memcpy(lanes_array(arena, s->chunk_count, LANES), p->bytes.data, p->bytes.size);
    for (size_t i = 0; i < s->chunk_count; i++) {
        const struct sheet_sources used = p->sources.items[i];

        sources[i].first = used.first != NO_VECTOR ? used.first : 0;
        sources[i].second = used.second != NO_VECTOR ? used.second : 0;
    }
    s->sources = sources;
}

const struct sheet *sheet_compile(struct arena *arena, const struct line *line)
{
    struct sheet s = {0};
    struct census census = {0};

    for (const struct line_part *part = line->parts; part != line->parts_end; part++)
        if (!admit_part(&s, &census, part))
            return NULL;

    const size_t count = census.text_count + census.number_count;
    if (count == 0)
        return NULL;

    struct sheet_window *const windows = ARENA_ARRAY(arena, struct sheet_window, count);
    struct census next = {.text_count = census.number_count};
    struct paster p = {0};

    s.windows = windows;
    s.text_windows = windows + census.number_count;
    s.windows_end = windows + count;
    for (const struct line_part *part = line->parts; part != line->parts_end; part++)
        paste_part(&p, line, part, windows, &next);
    paste_text(&p, line->ending);
    paste_text(&p, span_of_text("}\n"));
    keep_chunks(arena, &p, &s);
    buffer_free(&p.bytes);
    free(p.sources.items);
    return arena_copy(arena, span_of(&s, sizeof s));
}
