/* Runs a template, which template.h explains. */
#include "pipeline/format/kernel.h"

#ifdef __x86_64__

#include "pipeline/format/avx512.h"

#define A_AND_B_OR_C 0xEA
/* Spelling a panel is one long chain of dependent instructions. Several are spelt before any is
 * written, so that the processor overlaps those chains. */
#define BATCH_PANELS 8

/* A panel's lanes, ready for its stencil. */
struct spelling {
    __m512i numbers;
    __m512i text;  /* Right only if none is `wide`. */
    __m512i codes; /* The text's own bytes. */
    uint64_t kept; /* Text, less its trailing blanks. */
    uint64_t wide;
    uint64_t bad;    /* Numbers. */
    uint64_t blanks; /* Numbers too. */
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

/* In each field, the lanes from its start up to the first that is not marked, or to its end. */
STEP uint64_t reach(uint64_t marked, uint64_t starts, uint64_t ends)
{
    const uint64_t passable = marked & ~ends;

    return (passable + starts) ^ passable;
}

/* Words below 10^8 as eight digits each, the lowest first. Each division is by a reciprocal. */
STEP __m512i digits_of_words(__m512i words)
{
    const __m512i by_10000 =
        _mm512_srli_epi64(_mm512_mul_epu32(words, _mm512_set1_epi64(109951163)), 40);
    const __m512i fours = _mm512_add_epi64(
        words, _mm512_mul_epu32(by_10000, _mm512_set1_epi64((INT64_C(1) << 32) - 10000)));
    const __m512i by_100 = _mm512_srli_epi16(_mm512_mulhi_epu16(fours, _mm512_set1_epi16(5243)), 3);
    const __m512i twos =
        _mm512_add_epi32(fours, _mm512_mullo_epi32(by_100, _mm512_set1_epi32((1 << 16) - 100)));
    const __m512i by_10 = _mm512_mulhi_epu16(twos, _mm512_set1_epi16(6554));

    return _mm512_add_epi16(twos, _mm512_mullo_epi16(by_10, _mm512_set1_epi16((1 << 8) - 10)));
}

/* Each word's quotient by 10^8 if it is in `upper`, else its remainder; for words of 40 bits. */
STEP __m512i split_short(__m512i words, __mmask8 upper)
{
    const __m512i quotient = _mm512_srli_epi64(
        _mm512_mul_epu32(_mm512_srli_epi64(words, 8), _mm512_set1_epi64(1441151881)), 49);

    return _mm512_mask_sub_epi64(quotient, (__mmask8)~upper, words,
                                 _mm512_mul_epu32(quotient, _mm512_set1_epi64(WORD_LIMIT)));
}

/* The same for any words. The estimate is never high, and is low by at most one. */
STEP __m512i split_long(__m512i words, __mmask8 upper)
{
    const __m512i limit = _mm512_set1_epi64(WORD_LIMIT);
    const __m512d low_reciprocal = _mm512_set1_pd((1 - 0x1p-48) / WORD_LIMIT);
    const __m512i estimate =
        _mm512_cvttpd_epu64(_mm512_mul_pd(_mm512_cvtepu64_pd(words), low_reciprocal));
    const __m512i rest = _mm512_sub_epi64(words, _mm512_mullo_epi64(estimate, limit));
    const __mmask8 is_low = _mm512_cmpge_epu64_mask(rest, limit);

    return _mm512_mask_blend_epi64(
        upper, _mm512_mask_sub_epi64(rest, is_low, rest, limit),
        _mm512_mask_add_epi64(estimate, is_low, estimate, _mm512_set1_epi64(1)));
}

STEP __m512i binary_digits(const struct panel *p, __m512i window)
{
    const __m512i at_top =
        _mm512_maskz_permutexvar_epi8(p->numbers.binary_bytes, load(&p->binary_index), window);
    const __m512i magnitudes = _mm512_mask_abs_epi64(at_top, p->words.is_signed, at_top);
    const __m512i words =
        _mm512_srlv_epi64(magnitudes, _mm512_cvtepu8_epi64(_mm_loadu_si64(p->words.spare_bits)));

    return digits_of_words(
        p->words.has_long ? split_short(split_long(words, p->words.is_upper), p->words.is_topmost)
                          : split_short(words, p->words.is_upper));
}

/* Gives + and - the zones of an overpunched sign, and anything else none. */
STEP __m512i overpunch(__m512i bytes, uint64_t signs)
{
    const __m512i cleared = _mm512_maskz_mov_epi8(~signs, bytes);
    const __m512i with_plus = _mm512_mask_mov_epi8(
        cleared, _mm512_mask_cmpeq_epi8_mask(signs, bytes, splat(EBCDIC_PLUS)), splat(0xC0));

    return _mm512_mask_mov_epi8(
        with_plus, _mm512_mask_cmpeq_epi8_mask(signs, bytes, splat(EBCDIC_MINUS)), splat(0xD0));
}

/* Notes the faults of the fields that have `bad` lanes, and returns all their lanes. Returns 0
 * if one of them may be other than null, as with blanks before the digits. */
KERNEL static __attribute__((noinline)) uint64_t
note_faults(const struct run *r, const struct panel *p, uint64_t bad, uint64_t blanks)
{
    const struct number_faults *const f = &p->faults;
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

STEP void spell_numbers(const struct run *r, const struct panel *p, uint64_t live,
                        struct spelling *s)
{
    const struct number_window *const n = &p->numbers;
    const __m512i window = load_window(r, n->offset);
    const __m512i digits = n->binary_bytes != 0 ? binary_digits(p, window) : window;
    __m512i bytes =
        _mm512_maskz_permutex2var_epi8(n->loaded, window, load(&p->number_index), digits);

    if (UNLIKELY(n->separate_signs != 0))
        bytes = overpunch(bytes, n->separate_signs);

    const __m512i nibbles = _mm512_mask_blend_epi8(n->high, bytes, _mm512_srli_epi16(bytes, 4));
    const __m512i codes =
        _mm512_ternarylogic_epi32(nibbles, splat(0xF), load(&p->classes), A_AND_B_OR_C);
    const __m512i spelt =
        _mm512_permutex2var_epi8(load(lane_spellings), codes, load(lane_spellings + LANES));
    const uint64_t zeros = _mm512_testn_epi8_mask(nibbles, splat(0xF));
    const uint64_t dropped = reach(zeros, n->starts, n->ends) & ((zeros & n->droppable) | n->signs);

    s->numbers = _mm512_maskz_mov_epi8(~dropped, spelt);
    s->bad =
        (_mm512_movepi8_mask(spelt) | _mm512_mask_cmplt_epu8_mask(n->zoned, bytes, splat(0xF0))) &
        live;
    s->blanks = _mm512_mask_cmpeq_epi8_mask(live, bytes, splat(EBCDIC_BLANK));
}

STEP void spell_text(const struct run *r, const struct panel *p, uint64_t live, struct spelling *s)
{
    const __m512i codes =
        _mm512_permutexvar_epi8(load(&p->text_index), load_window(r, p->text.offset));
    const __m512i narrow = look_up(&p->text.planes->narrow, codes);
    const uint64_t blanks = _mm512_cmpeq_epi8_mask(narrow, splat(' '));
    const uint64_t kept = live & ~(reach(blanks, p->text.starts, p->text.ends) & blanks);

    s->text = _mm512_maskz_mov_epi8(kept, narrow);
    if (UNLIKELY(p->text.masked != 0))
        s->text = _mm512_mask_mov_epi8(
            s->text, (kept & p->text.masked) << p->text.mask_keeps & p->text.masked, splat('*'));
    s->codes = codes;
    s->kept = kept;
    s->wide = _mm512_movepi8_mask(narrow) & live;
}

/* A window with no `live` lanes may lie far outside the record, and is not loaded. */
STEP void spell(const struct run *r, const struct panel *p, uint64_t live_text,
                uint64_t live_numbers, struct spelling *s)
{
    if (live_numbers != 0) {
        spell_numbers(r, p, live_numbers, s);
    } else {
        s->numbers = _mm512_setzero_si512();
        s->bad = 0;
    }
    if (live_text != 0) {
        spell_text(r, p, live_text, s);
    } else {
        s->text = _mm512_setzero_si512();
        s->wide = 0;
    }
}

/* NULL if the panel must be left to the portable kernel. */
STEP uint8_t *put_spelling(uint8_t *to, const struct run *r, const struct panel *p,
                           const struct cut *cut, const struct spelling *s)
{
    const __m512i text = s->text;
    __m512i numbers = s->numbers;

    if (UNLIKELY(s->bad != 0)) {
        const uint64_t nulls = note_faults(r, p, s->bad, s->blanks);

        if (nulls == 0)
            return NULL;
        numbers = _mm512_mask_mov_epi8(numbers, nulls, load(&p->faults.nulls));
    }
    if (UNLIKELY(s->wide != 0 && p->text.masked != 0))
        return NULL;
    if (UNLIKELY(s->wide != 0))
        return put_wide(to, p->stencils, cut, p->text.planes, s->codes, s->kept, numbers);
    return put_stencil(to, p->stencils, WIDTH_NARROW, cut, &text, numbers);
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
        struct spelling s;

        spell(r, p, lane_range(a->text_start, z->text_end),
              lane_range(a->number_start, z->number_end), &s);
        written = put_spelling(to, r, p, &(struct cut){a, z}, &s);
    } else if (p->kind == PANEL_LONE_TEXT) {
        written = put_lone_text(to, r, p);
    }
    if (written != NULL)
        return written;
    r->walk->faults.count = fault_count;
    return json_put_slots(to, r->json, r->walk, first, end, r->shift);
}

/* A whole panel that is anything but plain text and valid numbers. */
KERNEL static __attribute__((noinline)) uint8_t *
put_unusual(uint8_t *to, const struct run *r, const struct panel *p, const struct spelling *s)
{
    const size_t fault_count = r->walk->faults.count;
    uint8_t *written = p->kind == PANEL_LANES ? put_spelling(to, r, p, &(struct cut){0}, s) : NULL;

    if (written != NULL)
        return written;
    r->walk->faults.count = fault_count;
    to = literal_put(to, json_gap_before(r->json, p->first_slot));
    if (p->kind == PANEL_LONE_TEXT && (written = put_lone_text(to, r, p)) != NULL)
        return written;
    return json_put_slots(to, r->json, r->walk, p->first_slot, p->end_slot, r->shift);
}

STEP uint8_t *put_batch(uint8_t *to, const struct run *r, const struct panel *panels,
                        ptrdiff_t count)
{
    struct spelling spellings[BATCH_PANELS];

    for (ptrdiff_t i = 0; i < count; i++)
        spell(r, &panels[i], panels[i].text.used, panels[i].numbers.used, &spellings[i]);
    for (ptrdiff_t i = 0; i < count; i++) {
        const struct panel *const p = &panels[i];
        const struct spelling *const s = &spellings[i];
        const __m512i text = s->text;

        if (LIKELY((s->bad | s->wide | p->kind) == 0))
            to = put_stencil(to, p->stencils, WIDTH_NARROW, &(struct cut){0}, &text, s->numbers);
        else
            to = put_unusual(to, r, p, s);
    }
    return to;
}

KERNEL static uint8_t *put_slots(uint8_t *to, const struct json_plan *json, struct walk *w,
                                 uint32_t first, uint32_t end, uint32_t shift)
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
    for (; p < cut_off; p += MIN(cut_off - p, BATCH_PANELS))
        to = put_batch(to, &r, p, MIN(cut_off - p, BATCH_PANELS));
    if (p == cut_off && p != t->end && p->first_slot < end)
        to = put_part(literal_put(to, json_gap_before(json, p->first_slot)), &r, p, p->first_slot,
                      end);
    return to;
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

const struct kernel kernel_avx512 = {"avx512", is_supported, compile, put_slots};

#endif
