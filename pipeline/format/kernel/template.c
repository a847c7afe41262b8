#include "pipeline/format/kernel/template.h"

#include "base/map.h"
#include "pipeline/format/kernel/numeral.h"

#include <stdlib.h>

#define WORD_COUNT (LANES / DIGITS_PER_WORD)
#define CUT_TEXT_BYTES_MAX 256 /* A longer one is mostly blanks, which are better skipped. */
#define NULL_TEXT "null"
#define NULL_BYTES (sizeof NULL_TEXT - 1)

/* What one slot asks of a panel. */
struct demand {
    enum panel_kind kind;
    bool is_text;
    bool is_masked;
    size_t lanes;
    size_t words;
    struct numeral numeral;
};

/* What the slots of a panel take of one window. */
struct usage {
    uint32_t start;
    uint32_t end;
    size_t lanes;
};

struct builder {
    struct arena *arena;
    const struct json_plan *json;
    struct map planes;
    struct seat *seats;
    LIST(const struct panel *) pieces;
    bool lacks_pieces;

    /* Of the panel at hand. */
    struct panel *panel;
    struct buffer stencil; /* The narrow one. */
    size_t text_lanes;
    size_t number_lanes;
    size_t words;
    uint64_t loaded; /* The number lanes that are not constants. */
};

static const struct planes *planes_of(struct builder *b, const struct alphabet *a)
{
    void **const known = map_slot(&b->planes, span_of(&a, sizeof a));

    if (*known != NULL)
        return *known;

    struct planes *const planes = *known = lanes_array(b->arena, 1, sizeof *planes);
    planes->pairs = a->pairs;
    for (size_t code = 0; code < COUNT_OF(a->single); code++) {
        const struct glyph *const g = &a->single[code];

        planes->narrow.bytes[code] = g->size == 1 ? g->utf8[0] : BAD_LANE;
        planes->second.bytes[code] = g->size == 2 ? g->utf8[1] : g->size == 1 ? 0 : BAD_LANE;
        planes->of[0].bytes[code] = BAD_LANE;
        for (size_t i = 0; i < g->size; i++)
            planes->of[i].bytes[code] = g->utf8[i];
    }
    return planes;
}

static enum panel_kind kind_of_text(const struct node *n)
{
    const bool fits = n->field->type == FIELD_TEXT && n->size_bytes <= LANES;

    if (n->rule.conceal != CONCEAL_NONE)
        return fits && n->rule.conceal == CONCEAL_MASK && n->rule.mask_keeps < LANES
                   ? PANEL_LANES
                   : PANEL_PORTABLE;
    return fits ? PANEL_LANES : PANEL_LONE_TEXT;
}

static void demand_of(const struct json_plan *p, const struct node *n, struct demand *d)
{
    const struct json_node *const j = &p->nodes[n->index];
    const struct field *const f = n->field;

    d->kind = PANEL_PORTABLE;
    d->is_text = f->type == FIELD_TEXT || f->type == FIELD_DBCS || f->type == FIELD_NATIONAL;
    d->is_masked = n->rule.conceal == CONCEAL_MASK;
    d->lanes = d->words = 0;
    if (d->is_text) {
        d->kind = kind_of_text(n);
        d->lanes = f->size_bytes;
    } else if (j->shortcut == SHORTCUT_TEXT && f->type == FIELD_BYTES &&
               f->size_bytes <= LANES / 2) {
        d->kind = PANEL_LANES;
        d->lanes = 2 * f->size_bytes;
    } else if (j->shortcut == SHORTCUT_DECIMAL && !f->is_national &&
               numeral_of(f, LANES - 2, &d->numeral)) {
        d->kind = PANEL_LANES;
        d->lanes = MAX(d->numeral.count + (d->numeral.sign.class != LANE_EMPTY), NULL_BYTES) +
                   j->quotes_number;
        if (f->type == FIELD_BINARY)
            d->words = ROUND_UP(field_digits_held(f), DIGITS_PER_WORD) / DIGITS_PER_WORD;
    }
}

/* False, leaving it as it was, if the window has no room. */
static bool take_room(struct usage *u, const struct slot *s, size_t lanes)
{
    const uint32_t end = s->offset + s->node->size_bytes;
    const struct usage more = {u->lanes > 0 ? MIN(u->start, s->offset) : s->offset,
                               MAX(u->end, end), u->lanes + lanes};

    if (more.end - more.start > LANES || more.lanes > LANES)
        return false;
    *u = more;
    return true;
}

/* What the slots of a panel take so far. */
struct load {
    struct usage text;
    struct usage numbers;
    size_t words;
    bool has_mask;
};

static bool admit(struct builder *b, struct panel *panel, struct load *load)
{
    const struct slot *const s = &b->json->plan->slots[panel->end_slot];
    const bool is_first = panel->end_slot == panel->first_slot;
    struct demand d;

    demand_of(b->json, s->node, &d);
    if (is_first)
        panel->kind = d.kind;
    if (d.kind != panel->kind || d.kind == PANEL_PORTABLE)
        return d.kind == panel->kind;

    const struct planes *const planes =
        d.is_text ? planes_of(b, b->json->nodes[s->node->index].escaped) : panel->text.planes;
    if (!is_first && (d.kind == PANEL_LONE_TEXT || load->words + d.words > WORD_COUNT ||
                      (d.is_masked && load->has_mask) ||
                      (panel->text.planes != NULL && planes != panel->text.planes)))
        return false;
    if (d.kind == PANEL_LANES && !take_room(d.is_text ? &load->text : &load->numbers, s, d.lanes))
        return false;
    panel->text.planes = planes;
    load->words += d.words;
    load->has_mask |= d.is_masked;
    return true;
}

/* Finds how many slots fit the panel, and where its windows lie. */
static void measure_panel(struct builder *b, struct panel *panel)
{
    struct load load = {0};

    panel->end_slot = panel->first_slot;
    while (panel->end_slot < b->json->plan->slot_count && admit(b, panel, &load))
        panel->end_slot++;
    ASSERT(panel->end_slot > panel->first_slot);
    panel->text.offset = load.text.start;
    panel->numbers.offset = load.numbers.start;
}

static uint64_t bit_if(bool condition, size_t lane)
{
    ASSERT(lane < LANES);
    return (uint64_t)condition << lane;
}

/* The bytes of the field from `start` up to `end`, with its quotes if they lie there. */
static void add_text(struct builder *b, const struct slot *s, size_t start, size_t end)
{
    struct text_window *const window = &b->panel->text;
    const size_t first = b->text_lanes;
    const size_t last = first + (end - start) - 1;
    const bool is_masked = s->node->rule.conceal == CONCEAL_MASK;

    buffer_add(&b->stencil, span_of("\"", start == 0));
    for (size_t i = 0; i < end - start; i++) {
        b->panel->text_index.bytes[last - i] = (uint8_t)(s->offset + start + i - window->offset);
        buffer_add_byte(&b->stencil, (uint8_t)(FROM_TEXT + last - i));
    }
    window->goes_on = end < s->node->size_bytes;
    buffer_add(&b->stencil, span_of("\"", !window->goes_on));
    if (is_masked) {
        window->masked = lane_range(first, last + 1);
        window->mask_keeps = s->node->rule.mask_keeps;
    }
    window->starts |= bit_if(b->json->plan->options->strip_trailing_blanks || is_masked, first);
    window->ends |= bit_if(true, last);
    b->text_lanes = last + 1;
}

/* `source` is what the figure's byte counts from. Returns its byte in a stencil. */
static uint8_t add_lane(struct builder *b, struct figure f, size_t source)
{
    struct number_window *const window = &b->panel->numbers;
    const size_t lane = b->number_lanes++;

    b->panel->number_index.bytes[lane] = (uint8_t)(source + f.byte);
    b->panel->classes.bytes[lane] = (uint8_t)f.class;
    b->panel->shifts.bytes[lane] = (uint8_t)(lane % 8 * 8 + (f.is_high ? 4 : 0));
    b->panel->nibbles.bytes[lane] = figure_is_constant(f) ? 0 : 0xF;
    b->panel->floors.bytes[lane] = f.has_zone ? 0xF0 : 0;
    b->loaded |= bit_if(!figure_is_constant(f), lane);
    window->droppable |= bit_if(f.is_droppable, lane);
    return (uint8_t)(FROM_NUMBERS + lane);
}

static void add_hex(struct builder *b, const struct slot *s)
{
    buffer_add_byte(&b->stencil, '"');
    for (size_t i = 0; i < 2 * s->node->size_bytes; i++) {
        const struct figure nibble = {LANE_HEX, (uint8_t)(i / 2), .is_high = i % 2 == 0};

        buffer_add_byte(&b->stencil, add_lane(b, nibble, s->offset - b->panel->numbers.offset));
    }
    buffer_add_byte(&b->stencil, '"');
}

/* The words give a field's digits from the lowest up. Returns where those are to be found. */
static size_t add_binary_words(struct builder *b, const struct field *f, size_t source,
                               size_t count)
{
    struct binary_words *const words = &b->panel->words;
    const size_t first = b->words;

    for (; b->words < first + count; b->words++) {
        const size_t top = DIGITS_PER_WORD * b->words + DIGITS_PER_WORD - 1;

        for (size_t i = 0; i < f->size_bytes; i++) {
            b->panel->binary_index.bytes[top - i] = (uint8_t)(source + i);
            b->panel->numbers.binary_bytes |= bit_if(true, top - i);
        }
        words->spare_bits[b->words] = (uint8_t)(64 - 8 * f->size_bytes);
        words->is_signed |= (uint8_t)bit_if(f->sign != SIGN_NONE, b->words);
        words->is_upper |= (uint8_t)bit_if(b->words > first, b->words);
        words->is_topmost |= (uint8_t)bit_if(b->words > first + 1, b->words);
    }
    words->has_long |= f->size_bytes > sizeof(uint32_t);
    return LANES + DIGITS_PER_WORD * first;
}

static void note_zoned_digits(struct builder *b, uint64_t digits)
{
    b->panel->faults.zoned_firsts |= digits & -digits;
    b->panel->faults.zoned_lasts |= bit_if(true, (size_t)(LANES - 1 - __builtin_clzll(digits)));
}

/* The sign has the last lane, where the carry that finds a zero ends, but is shown first. */
static void add_number(struct builder *b, const struct slot *s, const struct demand *d)
{
    struct number_window *const window = &b->panel->numbers;
    const struct field *const f = s->node->field;
    const struct numeral *const n = &d->numeral;
    const bool has_sign = n->sign.class != LANE_EMPTY;
    const bool is_quoted = b->json->nodes[s->node->index].quotes_number;
    const size_t source = s->offset - window->offset;
    const size_t digit_source = d->words > 0 ? add_binary_words(b, f, source, d->words) : source;
    const size_t first = b->number_lanes;
    const size_t last = first + d->lanes - 1;
    const uint8_t quote = is_quoted ? add_lane(b, (struct figure){LANE_QUOTE}, 0) : 0;

    buffer_add(&b->stencil, span_of(&quote, is_quoted));

    const size_t shown_from = b->stencil.size;
    if (has_sign)
        buffer_add_byte(&b->stencil, (uint8_t)(FROM_NUMBERS + last));
    for (size_t i = 0; b->number_lanes + has_sign <= last; i++)
        buffer_add_byte(
            &b->stencil,
            add_lane(b, i < n->count ? n->figures[i] : (struct figure){LANE_EMPTY}, digit_source));
    if (f->type == FIELD_ZONED)
        note_zoned_digits(b, b->loaded & lane_range(first, LANES));
    if (has_sign)
        add_lane(b, n->sign, source);
    window->signs |= bit_if(has_sign, last);
    window->separate_signs |= bit_if(n->has_separate_sign, last);
    for (size_t i = 0; i < NULL_BYTES; i++)
        b->panel->faults.nulls.bytes[b->stencil.data[shown_from + i] - FROM_NUMBERS] =
            (uint8_t)NULL_TEXT[i];
    buffer_add(&b->stencil, span_of(&quote, is_quoted));
}

static void close_number_field(struct builder *b, uint32_t slot, size_t first_lane)
{
    const struct node *const n = b->json->plan->slots[slot].node;
    struct panel *const panel = b->panel;
    const uint64_t lanes = lane_range(first_lane, b->number_lanes);

    panel->numbers.starts |= bit_if(true, first_lane);
    panel->numbers.ends |= bit_if(true, b->number_lanes - 1);
    panel->faults.slots[b->number_lanes - 1] = (uint8_t)(slot - panel->first_slot);
    if (n->is_always_excused)
        panel->faults.excused |= lanes;
    if (n->field->blank_when_zero || (rule_replaces(&n->rule) && !n->is_always_excused))
        panel->faults.replaced |= lanes;
}

static void add_slot(struct builder *b, uint32_t slot)
{
    const struct slot *const s = &b->json->plan->slots[slot];
    struct seat *const seat = &b->seats[slot];
    struct demand d;

    buffer_add(&b->stencil, json_gap_before(b->json, slot));
    seat->start = (uint32_t)b->stencil.size;
    seat->text_start = (uint8_t)b->text_lanes;
    seat->number_start = (uint8_t)b->number_lanes;
    demand_of(b->json, s->node, &d);
    if (d.is_text)
        add_text(b, s, 0, s->node->size_bytes);
    else if (s->node->field->type == FIELD_BYTES)
        add_hex(b, s);
    else
        add_number(b, s, &d);
    if (!d.is_text)
        close_number_field(b, slot, seat->number_start);
    seat->end = (uint32_t)b->stencil.size;
    seat->text_end = (uint8_t)b->text_lanes;
    seat->number_end = (uint8_t)b->number_lanes;
}

/* Widens the narrow stencil, giving each text lane a byte for each plane. */
static struct stencil cut_stencil(const struct builder *b, enum width width)
{
    const size_t more_planes = width_bytes(width) - 1;
    const size_t count = ROUND_UP(b->stencil.size + more_planes * b->text_lanes, LANES) / LANES;
    struct lanes *const chunks = lanes_array(b->arena, count, sizeof *chunks);
    uint64_t *const masks = ARENA_ARRAY(b->arena, uint64_t, count * more_planes);
    size_t at = 0;

    for (size_t i = 0; i < b->stencil.size; i++) {
        const uint8_t byte = b->stencil.data[i];
        const bool is_text = byte >= FROM_TEXT && byte < FROM_NUMBERS;

        for (size_t plane = 0; plane <= (is_text ? more_planes : 0); plane++, at++) {
            chunks[at / LANES].bytes[at % LANES] = byte;
            if (plane > 0)
                masks[at / LANES * more_planes + plane - 1] |= bit_if(true, at % LANES);
        }
    }
    return (struct stencil){chunks, masks, (uint32_t)count};
}

static void begin_panel(struct builder *b, struct panel *panel)
{
    b->panel = panel;
    b->stencil.size = b->text_lanes = b->number_lanes = b->words = 0;
    b->loaded = 0;
    memset(&panel->classes, LANE_EMPTY, sizeof panel->classes);
}

static void end_panel(struct builder *b)
{
    b->panel->text.used = lane_range(0, b->text_lanes);
    b->panel->numbers.used = lane_range(0, b->number_lanes);
    for (enum width w = 0; w < (b->text_lanes > 0 ? WIDTH_COUNT : 1); w++)
        b->panel->stencils[w] = cut_stencil(b, w);
    *LIST_ADD(&b->pieces) = b->panel;
}

static void fill_panel(struct builder *b, struct panel *panel)
{
    begin_panel(b, panel);
    for (uint32_t slot = panel->first_slot; slot < panel->end_slot; slot++)
        add_slot(b, slot);
    end_panel(b);
}

/* Only the first piece may have lanes to spare, so another that is all blanks is spelt as zeros. */
static bool cut_text(struct builder *b, const struct panel *whole)
{
    const struct slot *const s = &b->json->plan->slots[whole->first_slot];
    const size_t size = s->node->size_bytes;

    if (whole->kind != PANEL_LONE_TEXT || s->node->field->type != FIELD_TEXT ||
        size > CUT_TEXT_BYTES_MAX)
        return false;
    for (size_t start = 0, end = (size - 1) % LANES + 1; start < size; start = end, end += LANES) {
        begin_panel(b, lanes_array(b->arena, 1, sizeof *whole));
        b->panel->text = (struct text_window){whole->text.planes, s->offset + (uint32_t)start};
        if (start == 0)
            buffer_add(&b->stencil, json_gap_before(b->json, whole->first_slot));
        add_text(b, s, start, end);
        end_panel(b);
    }
    return true;
}

/* Returns how many there are. Without `panels` it only counts them. */
static uint32_t build_panels(struct builder *b, struct panel *panels)
{
    uint32_t count = 0;

    for (uint32_t slot = 0; slot < b->json->plan->slot_count; count++) {
        struct panel panel = {.first_slot = slot};

        measure_panel(b, &panel);
        for (; slot < panel.end_slot; slot++)
            b->seats[slot].panel = count;
        if (panels == NULL)
            continue;
        panels[count] = panel;
        if (panel.kind == PANEL_LANES)
            fill_panel(b, &panels[count]);
        else if (!cut_text(b, &panel))
            b->lacks_pieces = true;
    }
    return count;
}

const struct template *template_compile(struct arena *arena, const struct json_plan *p)
{
    struct template *const t = ARENA_NEW(arena, struct template);
    struct builder b = {arena, p, .seats = ARENA_ARRAY(arena, struct seat, p->plan->slot_count)};
    struct panel *const panels = lanes_array(arena, build_panels(&b, NULL), sizeof *panels);

    t->end = panels + build_panels(&b, panels);
    t->slot_count = p->plan->slot_count;
    t->panels = panels;
    t->seats = b.seats;
    t->piece_count = b.lacks_pieces ? 0 : b.pieces.count;
    t->pieces = arena_copy(arena, span_of(b.pieces.items, t->piece_count * sizeof *t->pieces));
    b.stencil.size = 0;
    for (b.text_lanes = 0; b.text_lanes < LANES; b.text_lanes++)
        buffer_add_byte(&b.stencil, (uint8_t)(FROM_TEXT + b.text_lanes));
    for (enum width w = 0; w < WIDTH_COUNT; w++)
        t->bare_text[w] = cut_stencil(&b, w);
    buffer_free(&b.stencil);
    free(b.pieces.items);
    map_free(&b.planes);
    return t;
}
