/* Runs a template, which template.h explains. */
#include "pipeline/format/kernel/kernel.h"

#ifdef __x86_64__

#include "pipeline/format/json/record.h"
#include "pipeline/format/kernel/avx512_spell.h"
#include "pipeline/format/kernel/sheet.h"

/* A panel's lanes, ready for its stencil. */
struct spelling {
    __m512i numbers;
    __m512i text; /* Right only if none is `wide`. */
    uint64_t wide;
    uint64_t bad; /* Numbers. */
};

/* What stays the same through a run. */
struct run {
    const struct json_plan *json;
    struct walk *walk;
    const uint8_t *record;
    uint32_t shift;
};

/* A window may start before the record, when its first slots belong to missing elements. */
STEP __m512i load_window(const struct run *r, uint32_t offset)
{
    return load(r->record + ((ptrdiff_t)offset - r->shift));
}

/* Notes the faults of the fields that have `bad` lanes, and returns all their lanes. Returns 0
 * if one of them may be other than null, as with blanks before the digits. */
KERNEL static __attribute__((noinline)) uint64_t note_faults(const struct run *r,
                                                             const struct panel *p, uint64_t bad)
{
    const struct number_faults *const f = &p->faults;
    const uint64_t blanks = _mm512_cmpeq_epi8_mask(
        number_bytes(p, load_window(r, p->numbers.offset)), splat(EBCDIC_BLANK));
    const uint64_t ends = p->numbers.ends;
    const uint64_t bad_ends = (((bad & ~ends) + ~ends) | bad) & ends;

    if ((bad & f->replaced) ||
        (_pext_u64(blanks, f->zoned_firsts) & ~_pext_u64(blanks, f->zoned_lasts)))
        return 0;
    for (uint64_t left = bad_ends & ~f->excused; left != 0; left = _blsr_u64(left)) {
        const struct slot *const s =
            &r->json->plan->slots[p->first_slot + f->slots[_tzcnt_u64(left)]];

        walk_note_invalid(r->walk, slot_shifted(*s, r->shift));
    }
    return (bad_ends << 1) - _pdep_u64(_pext_u64(bad_ends, ends), p->numbers.starts);
}

/* A window that is not wanted may lie far outside the record, and is not loaded. A lane that no
 * field has is an empty number, or one more copy of the text's first byte. */
STEP struct spelling spell(const struct run *r, const struct panel *p, bool wants_text,
                           bool wants_numbers)
{
    struct spelling s = {_mm512_setzero_si512(), _mm512_setzero_si512(), 0, 0};

    if (wants_numbers) {
        s.numbers = spell_numbers(p, load_window(r, p->numbers.offset));
        s.bad = _mm512_movepi8_mask(s.numbers);
    }
    if (wants_text) {
        s.text = spell_text(p, p->text.planes, load_window(r, p->text.offset), p->text.starts);
        s.wide = _mm512_movepi8_mask(s.text);
    }
    return s;
}

STEP struct spelling spell_whole(const struct run *r, const struct panel *p)
{
    return spell(r, p, p->text.used != 0, p->numbers.used != 0);
}

/* NULL if the panel must be left to the portable kernel. */
STEP uint8_t *put_spelling(uint8_t *to, const struct run *r, const struct panel *p,
                           const struct cut *cut, struct spelling s)
{
    const __m512i text = s.text;

    if (UNLIKELY(s.bad != 0)) {
        const uint64_t nulls = note_faults(r, p, s.bad);

        if (nulls == 0)
            return NULL;
        s.numbers = _mm512_mask_mov_epi8(s.numbers, nulls, load(&p->faults.nulls));
    }
    if (s.wide == 0)
        return put_stencil(to, p->stencils, WIDTH_NARROW, cut, &text, s.numbers);
    if (UNLIKELY(p->text.masked != 0))
        return NULL;

    const __m512i codes = text_codes(p, load_window(r, p->text.offset));
    const uint64_t kept = _mm512_mask_test_epi8_mask(p->text.used, text, text);
    uint8_t *const end = p->text.planes->pairs != NULL
                             ? avx512_put_shifted(to, p, cut, codes, kept, s.numbers)
                             : NULL;

    return end != NULL ? end
                       : put_wide(to, p->stencils, cut, p->text.planes, codes, kept, s.numbers);
}

KERNEL static uint8_t *put_lone_text(uint8_t *to, const struct run *r, const struct panel *p)
{
    const struct slot *const s = &r->json->plan->slots[p->first_slot];

    return avx512_put_text(to, r->json, s->node, p->text.planes,
                           r->record + (s->offset - r->shift));
}

/* The slots of a panel from `first` up to `end`, without the gap before them. */
KERNEL static __attribute__((noinline)) uint8_t *
put_part(uint8_t *to, const struct run *r, const struct panel *p, uint32_t first, uint32_t end)
{
    const struct seat *const seats = ((const struct template *)r->json->kernel_plan)->seats;
    const size_t fault_count = r->walk->faults.count;
    uint8_t *written = NULL;

    if (p->kind == PANEL_LANES) {
        const struct seat *const a = &seats[first];
        const struct seat *const z = &seats[end - 1];
        const uint64_t text = lane_range(a->text_start, z->text_end);
        const uint64_t numbers = lane_range(a->number_start, z->number_end);
        struct spelling s = spell(r, p, text != 0, numbers != 0);

        s.text = _mm512_maskz_mov_epi8(text, s.text);
        s.wide &= text;
        s.bad &= numbers;
        written = put_spelling(to, r, p, &(struct cut){a, z}, s);
    } else if (p->kind == PANEL_LONE_TEXT) {
        written = put_lone_text(to, r, p);
    }
    if (written != NULL)
        return written;
    r->walk->faults.count = fault_count;
    return json_put_slots(to, r->json, r->walk, first, end, r->shift);
}

/* A whole panel that is anything but plain text and valid numbers. Its spelling comes in parts,
 * which stay in registers. */
KERNEL static __attribute__((noinline)) uint8_t *
put_unusual(uint8_t *to, const struct json_plan *json, struct walk *w, uint32_t shift,
            const struct panel *p, __m512i numbers, __m512i text, uint64_t wide, uint64_t bad)
{
    const struct run *const r = &(struct run){json, w, w->record.data, shift};
    const size_t fault_count = r->walk->faults.count;
    const struct spelling s = {numbers, text, wide, bad};
    uint8_t *written = p->kind == PANEL_LANES ? put_spelling(to, r, p, &(struct cut){0}, s) : NULL;

    if (written != NULL)
        return written;
    r->walk->faults.count = fault_count;
    to = literal_put(to, json_gap_before(r->json, p->first_slot));
    if (p->kind == PANEL_LONE_TEXT && (written = put_lone_text(to, r, p)) != NULL)
        return written;
    return json_put_slots(to, r->json, r->walk, p->first_slot, p->end_slot, r->shift);
}

STEP uint8_t *put_panel(uint8_t *to, const struct run *r, const struct panel *p, struct spelling s)
{
    const struct cut whole = {0};
    uint8_t *end = NULL;

    if (LIKELY((s.bad | s.wide | p->kind) == 0))
        return put_stencil(to, p->stencils, WIDTH_NARROW, &whole, &s.text, s.numbers);
    if ((s.bad | p->text.masked | p->kind) == 0)
        end = put_double(to, p->stencils, &whole, p->text.planes,
                         text_codes(p, load_window(r, p->text.offset)),
                         _mm512_test_epi8_mask(s.text, s.text), s.numbers);
    return end != NULL
               ? end
               : put_unusual(to, r->json, r->walk, r->shift, p, s.numbers, s.text, s.wide, s.bad);
}

/* Spelling a panel is one long chain of dependent instructions. Each is spelt before the one before
 * it is written, so that the processor has other work meanwhile. */
STEP uint8_t *put_panels(uint8_t *to, const struct run *r, const struct panel *p,
                         const struct panel *end)
{
    struct spelling s = spell_whole(r, p);

    for (; p + 1 != end; p++) {
        const struct spelling next = spell_whole(r, p + 1);

        to = put_panel(to, r, p, s);
        s = next;
    }
    return put_panel(to, r, p, s);
}

/* Apart from put_slots(), so that a whole record does not pay for its frame. */
KERNEL static __attribute__((noinline)) uint8_t *put_some(uint8_t *to, const struct json_plan *json,
                                                          struct walk *w, uint32_t first,
                                                          uint32_t end, uint32_t shift)
{
    const struct template *const t = json->kernel_plan;
    const struct run r = {json, w, w->record.data, shift};
    const struct panel *p = t->panels;
    const struct panel *const cut_off = end == t->slot_count ? t->end : &p[t->seats[end].panel];

    /* The first slot of all has no gap, so that a run from there can take its panel whole. */
    if (first > 0) {
        p += t->seats[first].panel;
        to = put_part(to, &r, p, first, MIN(p->end_slot, end));
        p++;
    }
    if (p < cut_off)
        to = put_panels(to, &r, p, cut_off);
    if (p <= cut_off && cut_off != t->end && cut_off->first_slot < end)
        to = put_part(literal_put(to, json_gap_before(json, cut_off->first_slot)), &r, cut_off,
                      cut_off->first_slot, end);
    return to;
}

KERNEL static uint8_t *put_slots(uint8_t *to, const struct json_plan *json, struct walk *w,
                                 uint32_t first, uint32_t end, uint32_t shift)
{
    const struct template *const t = json->kernel_plan;

    if (end - first != t->slot_count || shift != 0)
        return put_some(to, json, w, first, end, shift);
    return put_panels(to, &(struct run){json, w, w->record.data, 0}, t->panels, t->end);
}

KERNEL static inline uint8_t *put_whole(uint8_t *to, const struct json_plan *json, struct walk *w)
{
    const struct template *const t = json->kernel_plan;

    if (UNLIKELY(t == NULL))
        return json_put_whole(to, json, w);
    return put_panels(to, &(struct run){json, w, w->record.data, 0}, t->panels, t->end);
}

KERNEL static void write_record(struct formatter *f, const struct record *r, struct buffer *b,
                                struct error *err)
{
    json_write_record(f, r, b, err, put_whole);
}

static const void *compile(struct arena *arena, const struct json_plan *p)
{
    return template_compile(arena, p);
}

static bool is_supported(void)
{
    return __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vbmi") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("bmi2");
}

const struct kernel kernel_avx512 = {
    .name = "avx512",
    .is_supported = is_supported,
    .json = {compile, put_slots, write_record, sheet_compile, avx512_write_by_sheet},
    .avro = {avx512_put_avro_run, .has_panels = true},
};

#endif
